"""Deals a dataset's samples into folds or repeated splits. No image is read here.

Each fold or repeated split becomes one task, so the overall accuracy is the mean over them.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from tuner.arguments import type_checked, whole_number
from tuner.datasets.dataset import Dataset, Sample, SharedSide, Task, numbered
from tuner.datasets.notes import SUBFOLDER_HINT, findings
from tuner.datasets.splits import paired_splits, shuffled, sides, standard_splits
from tuner.errors import DataError, TunerError, some, unknown
from tuner.records import Resampling

MOST_SPLITS = 200
KTH_PROTOCOLS = ("paper", "train-three", "train-one")
# Past this many folds, listing each one's training samples would take memory that grows as the
# square of the dataset, so the folds share one list.
_MOST_LISTED = 32
_NOTED_SHORTFALL = 0.03  # in the share of the images that train


@type_checked
def asked_resampling(
    folds: int | str | None, splits: int | None, train_fraction: float | None, protocol: str | None
) -> Resampling | None:
    """Those options, checked. None if none of them was given."""
    if isinstance(folds, str):
        named = {"groups": "groups", "loo": "groups"}.get(word := folds.strip().lower())
        if not (named or word.isdecimal()):
            raise TunerError(f"folds must be a number or 'groups', not {folds!r}.")
        folds = named or int(word)
    if folds not in (None, "groups"):
        folds = whole_number("folds", folds, 2)
    if splits is not None or train_fraction is not None:
        if folds is not None:
            raise TunerError("Give either --folds, or --splits with --train-fraction.")
        splits = 1 if splits is None else whole_number("splits", splits, 1)
        if splits > MOST_SPLITS:
            raise TunerError(f"splits must be at most {MOST_SPLITS}, not {splits}.")
        train_fraction = 0.5 if train_fraction is None else float(train_fraction)
        if not 0 < train_fraction < 1:
            raise TunerError(f"train_fraction must lie between 0 and 1, not {train_fraction:g}.")
    if protocol is not None and protocol not in KTH_PROTOCOLS:
        raise unknown("protocol", protocol, KTH_PROTOCOLS)
    asked = Resampling(folds=folds, splits=splits, train_fraction=train_fraction, protocol=protocol)
    return None if asked == Resampling() else asked


def resampled(dataset: Dataset, asked: Resampling, seed: int) -> Dataset:
    """The dataset with folds or repeated splits of all its samples, in place of its own split."""
    samples = dataset.samples
    if samples[0].condition is not None and not dataset.has_groups:
        raise DataError(
            "With two or more conditions, --folds and --splits need a group for each image: "
            "otherwise one surface could train under one condition and be tested under another."
        )
    if asked.folds == len({sample.surface for sample in samples}):
        asked = structs.replace(asked, folds="groups")
    _check_groups(samples, asked, SUBFOLDER_HINT if dataset.grouped_by_subfolder else "")
    pooled = () if dataset.drawn_split else ("The dataset's own split was not used.",)
    notes = (*(note for note in dataset.notes if note not in dataset.split_notes), *pooled)
    bare = replace(dataset, notes=notes, split_notes=(), missing_tasks=(), drawn_split=True)
    if asked.splits is not None:
        fraction = asked.train_fraction or 0.5
        drawn = dict(_repeated_splits(samples, asked.splits, fraction, seed))
        bare = replace(bare, notes=notes + _shortfalls([*drawn.values()], fraction))
        tasks = tuple(Task(f"split {n}", standard_splits(samples, t)) for n, t in drawn.items())
        made = _checked(replace(bare, tasks=tasks, fold_numbers=None, resampling=asked))
    elif isinstance(asked.folds, int):
        names = [f"fold {fold + 1}" for fold in _stratified_folds(samples, asked.folds, seed)]
        made = with_folds(bare, names, asked)
    else:
        made = with_folds(bare, [sample.surface for sample in samples], asked)
    return replace(made, notes=made.notes + _notes(dataset, asked))


def with_folds(dataset: Dataset, names: Sequence[str], resampling: Resampling) -> Dataset:
    """Each fold is tested against all the others. `names` gives each sample's fold."""
    samples = dataset.samples
    order = sorted(set(names), key=lambda name: (len(name), name))  # fold 2 before fold 10
    if len(order) <= _MOST_LISTED:
        tasks = [Task(n, standard_splits(samples, (own != n for own in names))) for n in order]
        return _checked(
            replace(dataset, tasks=tuple(tasks), fold_numbers=None, resampling=resampling)
        )
    everything, _ = sides(samples, [True] * len(samples))
    train = {condition: SharedSide(side) for condition, side in everything.items()}
    tests: dict[str, dict[str | None, list[int]]] = {name: defaultdict(list) for name in order}
    for index, (sample, name) in enumerate(zip(samples, names, strict=True)):
        tests[name][sample.condition].append(index)
    tasks = []
    for name, test in tests.items():
        # A condition that only this fold has leaves nothing to train on.
        others = {c: side for c, side in train.items() if len(side) > len(test.get(c, ()))}
        tasks.append(Task(name, paired_splits(others, {c: tuple(s) for c, s in test.items()})))
    numbers = tuple(numbered(names).tolist())
    return _checked(
        replace(dataset, tasks=tuple(tasks), fold_numbers=numbers, resampling=resampling)
    )


def _checked(dataset: Dataset) -> Dataset:
    if empty := [task.name for task in dataset.tasks if not task.splits]:
        raise DataError(
            f"Nothing can be tested in {some(empty)}: an image is tested against the training "
            "images, under another condition if there are conditions, and there are none."
        )
    return dataset


def _groups_by_class(samples: Sequence[Sample]) -> Counter[str]:
    return Counter(label for label, _ in {(sample.label, sample.surface) for sample in samples})


def _check_groups(samples: Sequence[Sample], asked: Resampling, hint: str) -> None:
    counts = _groups_by_class(samples)
    if lone := sorted(label for label, count in counts.items() if count < 2):
        raise DataError(
            f"These classes have a single image, or a single group of images or copies, so none "
            f"can be both trained on and tested: {some(lone)}. Add images or remove those classes."
            f" {hint}".rstrip()
        )
    if isinstance(asked.folds, int) and asked.folds > (most := max(counts.values())):
        raise DataError(
            f"No class has more than {most} independent images or groups, too few to stratify "
            f"{asked.folds} folds. Give --folds {most} or fewer, or --folds groups. {hint}".rstrip()
        )


def _notes(dataset: Dataset, asked: Resampling) -> tuple[str, ...]:
    samples = dataset.samples
    sizes = Counter(sample.surface for sample in samples)
    whole = sorted(surface for surface, size in sizes.items() if size > 1)
    notes = [f"Groups and copies kept whole ({len(whole):,}): {some(whole, 3)}."] if whole else []
    if whole and dataset.grouped_by_subfolder:
        notes.append(SUBFOLDER_HINT)
    least = asked.folds if isinstance(asked.folds, int) else 0
    few = [label for label, count in _groups_by_class(samples).items() if count < least]
    return (*notes, *findings({"Classes with too few groups to be tested in every fold": few}))


def _shortfalls(trains: Sequence[Sequence[bool]], fraction: float) -> tuple[str, ...]:
    """Notes on where few images or large groups keep the splits from being what was asked."""
    notes = []
    if abs((share := float(np.mean(trains))) - fraction) > _NOTED_SHORTFALL:
        notes.append(
            f"The splits train on {100 * share:.0f} % of the images, not {100 * fraction:g} %: "
            "groups stay whole, and each class keeps one on each side."
        )
    if (distinct := len({*map(tuple, trains)})) < len(trains):
        notes.append(f"Only {distinct} of the {len(trains)} splits differ from each other.")
    return tuple(notes)


def _stratified_folds(samples: Sequence[Sample], count: int, seed: int) -> list[int]:
    groups, labels = [s.surface for s in samples], [s.label for s in samples]
    folds = stratified_folds(groups, labels, count, seed)
    if (filled := len(set(folds))) < count:
        raise DataError(f"The groups fill only {filled} folds. Give fewer --folds.")
    return folds


def stratified_folds(
    groups: Sequence[Hashable], labels: Sequence[Hashable], count: int, seed: int
) -> list[int]:
    """Each sample's fold. A group goes to the fold that has had the least of its classes."""
    classes = numbered(labels)
    class_sizes = np.bincount(classes)
    members: dict[Hashable, Counter[int]] = defaultdict(Counter)
    for group, number in zip(groups, classes.tolist(), strict=True):
        members[group][number] += 1
    held, totals = np.zeros((count, len(class_sizes))), np.zeros(count)
    fold_of = {}
    # The largest first, so that the small ones can even out what those leave.
    for surface in sorted(shuffled(members, "folds", seed), key=lambda s: -members[s].total()):
        own, sizes = list(members[surface]), np.array([*members[surface].values()])
        share = (held[:, own] * sizes / class_sizes[own] ** 2).sum(axis=1)
        fold_of[surface] = fold = int(np.lexsort((totals, share))[0])
        held[fold, own] += sizes
        totals[fold] += sizes.sum()
    return [fold_of[group] for group in groups]


def _repeated_splits(
    samples: Sequence[Sample], count: int, fraction: float, seed: int
) -> Iterator[tuple[int, list[bool]]]:
    """Each split's number, from 1, and whether each sample trains in it."""
    members = [(sample.surface, sample.label) for sample in samples]
    for number in range(1, count + 1):
        groups = _stratified_draw(members, fraction, number, seed)
        trains = [sample.surface in groups for sample in samples]
        if all(trains):
            raise DataError(
                f"Split {number} leaves nothing to test, since its groups hold several classes "
                "each. Lower --train-fraction, or give --folds groups."
            )
        yield number, trains


def _stratified_draw(
    members: Sequence[tuple[str, str]], fraction: float, number: int, seed: int
) -> set[str]:
    """Groups that hold about that fraction of each class, given each item's (group, class).

    A class keeps a group on each side wherever it can.
    """
    by_group: dict[str, Counter[str]] = defaultdict(Counter)
    for group, label in members:
        by_group[group][label] += 1
    sizes = Counter(label for _, label in members)
    taken: Counter[str] = Counter()
    chosen = set()
    for group in shuffled(by_group, f"split {number}", seed):
        own = by_group[group].items()
        # Whether taking the group brings its classes nearer to their quotas.
        room = sum((2 * (fraction * sizes[c] - taken[c]) - n) * n / sizes[c] ** 2 for c, n in own)
        needed = any(taken[c] == 0 for c, _ in own)
        last = any(taken[c] + n == sizes[c] for c, n in own)
        if needed or (room >= 0 and not last):
            chosen.add(group)
            taken.update(by_group[group])
    return chosen
