"""How the parts of a record are named and rounded, in every table alike."""

from collections import Counter
from collections.abc import Iterable, Mapping

from tuner.records import Evaluation, StudyRecord
from tuner.report.table import Rounded
from tuner.space import Beta, Levels


def dataset_label(name: str, synthetic: bool) -> str:
    return f"{name} (synthetic)" if synthetic and "synthetic" not in name else name


def interval_text(interval: tuple[float, float] | None) -> str | None:
    return None if interval is None else f"[{interval[0]:z.2f}, {interval[1]:z.2f}]"


def whitening_notes(record: StudyRecord) -> list[str]:
    note = (
        "After the search, the covariance blocks were whitened against their variation within the "
        "tuning images' classes. The held-out accuracy needs those matrices as well as the "
        "parameters; the store and the JSON export hold them."
    )
    return [note] * bool(record.whitening)


def interval_notes(*evaluations: Evaluation | None) -> list[str]:
    """What to say of any interval among these that is not the bootstrap's."""
    note = (
        "Where every group of test images scored alike, resampling shows no spread, so the "
        "interval is Wilson's over the groups."
    )
    return [note] * any(evaluation and evaluation.wilson for evaluation in evaluations)


def tuning_score(record: StudyRecord) -> Rounded:
    return Rounded(record.tuning_score, 2 if record.settings.objective == "accuracy" else 4)


def column_headings(blocks: Iterable[Mapping[str, str]]) -> list[str]:
    """The headings that these values of `block_columns` use."""
    return sorted({heading for columns in blocks for heading in columns})


def block_columns(record: StudyRecord) -> dict[str, dict[str, str]]:
    """Per block, column heading -> the parameter there. Shared parameters are in no column."""
    users = Counter(name for b in record.blocks for name in {*b.parameters, b.weight})
    columns: dict[str, dict[str, str]] = {}
    for block in record.blocks:
        own = columns[block.name] = {}
        for name in block.parameters:
            if users[name] == 1 and name not in ("q", block.weight):
                dimension = record.space[name]
                if isinstance(dimension, Beta | Levels):
                    own.setdefault("Beta" if isinstance(dimension, Beta) else "Bins", name)
                elif name.endswith(f"_{block.name}"):
                    own[name.removesuffix(f"_{block.name}").capitalize()] = name
        if block.weight:
            own["Weight"] = block.weight
    return columns
