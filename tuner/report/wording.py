"""How the parts of a record are named and rounded, in every table alike."""

from collections import Counter
from collections.abc import Iterable, Mapping

from tuner.classifier_names import CLASSIFIERS, NEAREST
from tuner.records import BY_FOLD, Comparison, Evaluation, Network, Resampling, StudyRecord
from tuner.report.table import Rounded, shown
from tuner.space import Beta, Levels

_FEW_GROUPS = 10
_PERCENTAGES = ("accuracy", "cautious")  # of the objectives


def counted(count: int, one: str, many: str = "") -> str:
    """Such as "1,200 images". `many` is the plural, where adding an s does not make it."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def dataset_label(name: str, synthetic: bool) -> str:
    return f"{name} (synthetic)" if synthetic and "synthetic" not in name else name


def network_text(network: Network) -> str:
    version = f"revision {network.revision}" if network.revision else f"digest {network.digest}"
    return f"{network.source if network.revision else network.name}, {version}"


def interval_text(interval: tuple[float, float] | None) -> str | None:
    return None if interval is None else f"[{interval[0]:z.2f}, {interval[1]:z.2f}]"


def resampling_text(resampling: Resampling, count: int) -> str:
    """Such as "5 stratified folds". `count` is how many folds or splits there were."""
    if resampling.splits:
        noun = "split that aims" if count == 1 else "splits that aim"
        return f"{count} random {noun} to train on {100 * (resampling.train_fraction or 0):g} %"
    if resampling.folds == "groups":
        return f"{count:,} folds of one group or image each"
    if resampling.folds:
        return f"{count:,} stratified folds"
    if resampling.protocol:
        trained = "one specimen" if resampling.protocol == "train-one" else "all specimens but one"
        return f"{count} folds that train on {trained} of each material"
    return f"the dataset's own {count:,} folds"


def with_spread(evaluation: Evaluation) -> Rounded:
    """The accuracy with its deviation over any folds."""
    return Rounded(evaluation.accuracy, sd=evaluation.sd)


def whitening_notes(record: StudyRecord) -> list[str]:
    note = (
        "After the search, the covariance blocks were whitened against their variation within the "
        "tuning images' classes. The held-out accuracy needs those matrices as well as the "
        "parameters; the store and the JSON export hold them."
    )
    return [note] if record.whitening else []


def seeds(record: StudyRecord) -> int | str:
    drawn, searched = record.settings.seed, record.settings.search_seed
    return drawn if drawn == searched else f"{drawn} (search: {searched})"


def classifier_name(params: Mapping[str, object]) -> str:
    """Without its regularisation, "classifier" is a parameter of a user's descriptor."""
    own = CLASSIFIERS.get(str(params.get("classifier")))
    return (own if own and own.regularisation in params else CLASSIFIERS[NEAREST]).title


def evaluation_label(evaluation: Evaluation) -> str:
    """Such as "eclmp, Q = 16, tuned"."""
    return ", ".join([evaluation.descriptor, *main_settings(evaluation), evaluation.origin])


def main_settings(evaluation: Evaluation) -> list[str]:
    """Q, where it sets the whole descriptor's length, and any classifier that was named."""
    params = evaluation.params
    if evaluation.origin.endswith(BY_FOLD):  # each fold has its own
        return []
    has_q = "q" in params and not any(name.startswith("weight_") for name in params)
    q = [f"Q = {params['q']}"] if has_q else []
    return q + ([classifier_name(params)] if "classifier" in params else [])


def unused_parameters(params: Mapping[str, object]) -> set[str]:
    """The regularisation of the classifiers that were not chosen."""
    others = (own for name, own in CLASSIFIERS.items() if params.get("classifier", name) != name)
    return {own.regularisation for own in others}


def references(record: StudyRecord) -> list[Comparison]:
    """What the study's held-out accuracy was compared with, its own descriptor first."""
    return [each for each in (record.comparison, record.baseline) if each]


def interval_notes(evaluation: Evaluation) -> list[str]:
    """What a reader must know about the interval, or about its absence."""
    groups = evaluation.test_groups
    if evaluation.accuracy is None:
        return []
    if groups is None:
        method = "Wilson's, over the groups" if evaluation.wilson else "a bootstrap's"
        note = (
            f"This interval was stored by version 0.1.0. It is {method}, and may be too narrow "
            "where there are few test groups. Run the study's command again to replace it."
        )
        return [note] if evaluation.interval else []
    if groups == 1:
        return ["The test images are all of one group, so there is no interval."]
    if groups < min(_FEW_GROUPS, evaluation.test_images):
        return [
            f"The test images come from only {groups} groups, so the interval is wide. More "
            "groups would narrow it; more images of the same groups would not."
        ]
    return []


def _has_large_class(evaluation: Evaluation) -> bool:
    return (evaluation.majority_share or 0) >= 1.2 * 100 / len(evaluation.by_class)


def is_unbalanced(evaluation: Evaluation) -> bool:
    """Whether the classes' or the splits' sizes differ enough for plain accuracy to mislead."""
    accuracy, balanced = evaluation.accuracy, evaluation.balanced_accuracy
    if accuracy is None or balanced is None:
        return False
    return _has_large_class(evaluation) or abs(accuracy - balanced) >= 1


def balance_notes(evaluation: Evaluation) -> list[str]:
    if not is_unbalanced(evaluation):
        return []
    uneven = "classes" if _has_large_class(evaluation) else "classes or the splits"
    return [
        f"The {uneven} are unbalanced. Balanced accuracy, the mean over the classes, is "
        f"{evaluation.balanced_accuracy:.2f} %; always naming the majority class would score "
        f"{evaluation.majority_share:.2f} %."
    ]


def score_name(objective: str) -> str:
    """It says "tuning", so that nobody takes the best score for the accuracy."""
    if objective == "cautious":
        return "Cautious tuning accuracy (%)"
    return "Tuning accuracy (%)" if objective == "accuracy" else f"Tuning score ({objective})"


def tuning_score(record: StudyRecord) -> Rounded:
    return Rounded(record.tuning_score, 2 if record.settings.objective in _PERCENTAGES else 4)


def tuning_score_text(record: StudyRecord) -> str:
    """With its unit, if it has one."""
    score = shown(tuning_score(record))
    return f"{score} %" if record.settings.objective in _PERCENTAGES else score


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
