"""What a study and an evaluation leave behind. These are stored and printed as JSON.

Accuracies are percentages. A stored field is never renamed or removed, and a new one has a default.
"""

from tuner.records.analysis import Analysis, Combination, Extremes
from tuner.records.applying import FeatureMatrix, Layout, Prediction, Predictions
from tuner.records.display import Displayed
from tuner.records.evaluation import (
    BY_FOLD,
    Comparison,
    Confusion,
    Evaluation,
    FoldScore,
    PairedTest,
    PredictionTable,
    Ranked,
    Ranking,
    Resampling,
    TaskScore,
)
from tuner.records.settings import GaOptions, Settings
from tuner.records.several_studies import (
    ExperimentResult,
    Export,
    Figure,
    Repeats,
    Spread,
    StudyList,
)
from tuner.records.study import (
    PIXEL_SCALE,
    BlockRecord,
    DataRecord,
    FoldStudy,
    Generation,
    Network,
    Probe,
    StudyRecord,
    Trial,
    Whitening,
)

__all__ = [
    "BY_FOLD",
    "PIXEL_SCALE",
    "Analysis",
    "BlockRecord",
    "Combination",
    "Comparison",
    "Confusion",
    "DataRecord",
    "Displayed",
    "Evaluation",
    "ExperimentResult",
    "Export",
    "Extremes",
    "FeatureMatrix",
    "Figure",
    "FoldScore",
    "FoldStudy",
    "GaOptions",
    "Generation",
    "Layout",
    "Network",
    "PairedTest",
    "Prediction",
    "PredictionTable",
    "Predictions",
    "Probe",
    "Ranked",
    "Ranking",
    "Repeats",
    "Resampling",
    "Settings",
    "Spread",
    "StudyList",
    "StudyRecord",
    "TaskScore",
    "Trial",
    "Whitening",
]
