"""Tunes colour-texture descriptors. Names load on first use, so that `tuner --help` starts fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from tuner.api.analysis import analyze as analyze
    from tuner.api.applying import features as features
    from tuner.api.applying import predict as predict
    from tuner.api.classifier import TextureClassifier as TextureClassifier
    from tuner.api.comparison import compare as compare
    from tuner.api.evaluation import evaluate as evaluate
    from tuner.api.evolution import replay_ga as replay_ga
    from tuner.api.experiments import run as run
    from tuner.api.models import load_model as load_model
    from tuner.api.reporting import write_report as write_report
    from tuner.api.studies import delete_study as delete_study
    from tuner.api.studies import export as export
    from tuner.api.studies import list_studies as list_studies
    from tuner.api.studies import load_study as load_study
    from tuner.api.transformer import DescriptorTransformer as DescriptorTransformer
    from tuner.api.tuning import auto as auto
    from tuner.api.tuning import repeat as repeat
    from tuner.api.tuning import tune as tune
    from tuner.datasets.arrays import from_arrays as from_arrays
    from tuner.datasets.catalog import load_dataset as load_dataset
    from tuner.datasets.images import read_image as read_image
    from tuner.descriptors.catalog import combine as combine
    from tuner.descriptors.functions import tunable as tunable
    from tuner.descriptors.mapped import eclmp as eclmp
    from tuner.errors import TunerError as TunerError
    from tuner.model.model import Model as Model
    from tuner.records import GaOptions as GaOptions
    from tuner.report.parameters import read_export as read_export
    from tuner.search.ga import ga as ga
    from tuner.space import Choice as Choice
    from tuner.space import Integer as Integer
    from tuner.space import Interval as Interval

_MODULES = {
    "Choice": "space",
    "DescriptorTransformer": "api.transformer",
    "GaOptions": "records",
    "Integer": "space",
    "Interval": "space",
    "Model": "model.model",
    "TextureClassifier": "api.classifier",
    "TunerError": "errors",
    "analyze": "api.analysis",
    "auto": "api.tuning",
    "combine": "descriptors.catalog",
    "compare": "api.comparison",
    "delete_study": "api.studies",
    "eclmp": "descriptors.mapped",
    "evaluate": "api.evaluation",
    "export": "api.studies",
    "features": "api.applying",
    "from_arrays": "datasets.arrays",
    "ga": "search.ga",
    "list_studies": "api.studies",
    "load_dataset": "datasets.catalog",
    "load_model": "api.models",
    "load_study": "api.studies",
    "predict": "api.applying",
    "read_export": "report.parameters",
    "read_image": "datasets.images",
    "repeat": "api.tuning",
    "replay_ga": "api.evolution",
    "write_report": "api.reporting",
    "run": "api.experiments",
    "tunable": "descriptors.functions",
    "tune": "api.tuning",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tuner' has no attribute '{name}'")
    globals()[name] = getattr(import_module(f"tuner.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(_MODULES)
