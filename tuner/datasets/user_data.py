"""The rules that folders, manifests and arrays share, from labelled images to a dataset."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

from tuner.datasets.checking import (
    copy_sets,
    copy_wording,
    image_faults,
    inspect_with_copies,
    refuse_faults,
)
from tuner.datasets.dataset import Dataset, FolderOptions, Sample, Source, Split, Task
from tuner.datasets.filesystem import portable
from tuner.datasets.folds import with_folds
from tuner.datasets.images import ArrayImage, check_scale
from tuner.datasets.labels import one_spelling, refuse_missing
from tuner.datasets.notes import SUBFOLDER_HINT, findings, pixel_notes
from tuner.datasets.splits import joining_groups, standard_splits, training_groups
from tuner.errors import DataError, bullets, some
from tuner.parallel import Workers
from tuner.records import Resampling

MAX_CONDITIONS = 300  # the splits grow as their square
VALIDATION = ("val", "valid", "validation")
SIDES = ("train", "test", *VALIDATION)


class LabelledImage(NamedTuple):
    """One labelled image. What the user did not give is empty."""

    source: Source
    label: str
    split: str = ""
    condition: str = ""
    group: str = ""
    fold: str = ""


def _tidied(entries: Sequence[LabelledImage]) -> tuple[list[LabelledImage], list[str]]:
    """The entries with one spelling of each number and with no validation side; and a note on it.

    Validation images are the test images if there are no others, and are otherwise left out.
    """
    tidy, notes = list(entries), []
    if any(entry.split for entry in tidy) and any(entry.fold for entry in tidy):
        tidy = [entry._replace(fold="") for entry in tidy]
        notes.append("The folds were ignored, since there is a split. Remove that to use them.")
    for field in ("label", "condition", "group", "fold"):
        names = one_spelling(getattr(entry, field) for entry in tidy)
        tidy = [
            entry if getattr(entry, field) == name else entry._replace(**{field: name})  # type: ignore[arg-type]
            for entry, name in zip(tidy, names, strict=True)
        ]
    kept = [entry for entry in tidy if entry.split.lower() not in VALIDATION]
    if len(kept) == len(tidy):
        return tidy, notes
    validation = f"The {len(tidy) - len(kept):,} validation images"
    if any(entry.split.lower() == "test" for entry in kept):
        return kept, [
            *notes,
            f"{validation} were left out: tuning uses only those in train, and accuracy is "
            "measured on those in test. To train on them too, put them in train.",
        ]
    renamed = [e._replace(split="test") if e.split.lower() in VALIDATION else e for e in tidy]
    return renamed, [
        *notes,
        f"{validation} are the test images, since there are no labelled others.",
    ]


def _read(
    name: str, entries: Sequence[LabelledImage], faults: Sequence[str], workers: Workers | None
) -> tuple[Dataset, list[list[Sample]]]:
    """The images as a dataset with no protocol yet, and the sets of copies among them.

    Every image is decoded once. Unreadable ones are reported later, together, by `check_images`.
    """
    if not entries:
        raise DataError(f"The dataset '{name}' has no images.")
    if faults:
        raise DataError(bullets(f"The dataset '{name}' cannot be used:", faults))
    check_scale(entry.source for entry in entries if isinstance(entry.source, ArrayImage))
    varied = len({entry.condition for entry in entries}) > 1  # a single condition counts as none
    samples = [
        Sample(e.source, e.label, e.group or e.source.name, e.condition if varied else None)
        for e in entries
    ]
    facts = inspect_with_copies([entry.source for entry in entries], workers)
    by_name = {sample.source.name: sample for sample in samples}
    copies = [[by_name[name] for name in names] for names in copy_sets(facts)]
    synthetic = any(fact.synthetic for fact in facts.values())
    joined = joining_groups(samples, ([sample.group for sample in found] for found in copies))
    dataset = Dataset(name, joined, (), synthetic, user_groups=True, decoded=True, facts=facts)
    return replace(dataset, has_groups=any(entry.group for entry in entries)), copies


def training_images(
    name: str, entries: Sequence[LabelledImage], notes: Sequence[str], workers: Workers | None
) -> Dataset:
    """Those that are not marked for testing or validation, which are the only ones opened."""
    entries, _ = _tidied(entries)
    kept = [entry for entry in entries if entry.split.lower() != "test"]
    dataset, _ = _read(name, kept, entry_faults(entries), workers)
    return replace(dataset, notes=(*notes, *pixel_notes(dataset.facts)))


def assemble(
    name: str,
    entries: Sequence[LabelledImage],
    notes: Sequence[str],
    split_seed: int,
    workers: Workers | None,
    folder: FolderOptions | None = None,
    *,
    as_first_released: bool = False,
) -> Dataset:
    """The dataset, with the split or the folds that the entries give, or else a drawn split.

    Studies of version 0.1.0 need its split `as_first_released`: that ignored any folds, and did
    not move inexact copies to one side.
    """
    rebuild = partial(assemble, name, entries, notes, split_seed, None, folder)
    entries, tidying_notes = _tidied(
        [e._replace(fold="") for e in entries] if as_first_released else entries
    )
    conditions = len({entry.condition for entry in entries})
    faults = entry_faults(entries) + _condition_faults(entries, conditions)
    dataset, copies = _read(name, entries, faults, workers)
    mixed = [found for found in copies if len({sample.label for sample in found}) > 1]
    notes = (
        *notes,
        *tidying_notes,
        *pixel_notes(dataset.facts),
        *_note(f"{copy_wording(dataset.facts)} have different labels", mixed),
        *_spelling_notes(entries),
    )
    dataset = replace(dataset, notes=notes, folder=folder, rebuild=rebuild)
    if entries[0].fold:
        return _with_given_folds(dataset, [entry.fold for entry in entries])
    if entries[0].split:
        return _with_split(dataset, [entry.split.lower() == "train" for entry in entries], [])
    facts = dataset.facts
    if as_first_released:
        facts = {name: fact._replace(original=None) for name, fact in facts.items()}
    by_name = {sample.source.name: sample for sample in dataset.samples}
    moved = [[by_name[name] for name in names] for names in copy_sets(facts)]
    members = [(sample.group, sample.label) for sample in dataset.samples]
    groups = training_groups(members, ([s.group for s in c] for c in moved), split_seed)
    return _with_split(
        replace(dataset, drawn_split=True, split_seed=split_seed),
        [sample.group in groups for sample in dataset.samples],
        _note(f"{copy_wording(facts)} were kept on one side of the split", moved),
    )


def _with_split(dataset: Dataset, trains: Sequence[bool], notes: Sequence[str]) -> Dataset:
    samples = dataset.samples
    subfolder_groups = dataset.grouped_by_subfolder
    varied = samples[0].condition is not None
    if not (splits := standard_splits(samples, trains)):
        no_split = _no_split(samples, trains, subfolder_groups)
        refuse_faults(dataset, [*image_faults(samples, dataset.facts, 1), no_split])
    own = (
        *notes,
        *_kept_together(samples, trains, subfolder_groups),
        *split_notes(samples, trains),
        *(_condition_notes(samples, splits) if varied else ()),
    )
    tasks = (Task("across conditions" if varied else "classification", splits),)
    return replace(dataset, tasks=tasks, notes=dataset.notes + own, split_notes=own)


def _with_given_folds(dataset: Dataset, folds: Sequence[str]) -> Dataset:
    by_group, by_class = defaultdict(set), defaultdict(set)
    for sample, fold in zip(dataset.samples, folds, strict=True):
        by_group[sample.group].add(fold)
        by_class[sample.label].add(fold)
    own = findings(
        {
            "Groups in several folds, which flatters accuracy": [
                group for group, found in by_group.items() if len(found) > 1
            ],
            "Classes in a single fold, so never trained on when they are tested": [
                label for label, found in by_class.items() if len(found) == 1
            ],
        }
    )
    noted = replace(dataset, notes=(*dataset.notes, *own), split_notes=tuple(own))
    names = [f"fold {fold}" if fold[0].isdecimal() else fold for fold in folds]
    return with_folds(noted, names, Resampling())


def refuse_missing_values(entries: Sequence[LabelledImage]) -> None:
    """For those from a table, which a program may have written. A folder's names are meant."""
    for field in ("label", "condition", "group", "fold"):
        refuse_missing(field, ((entry.source.name, getattr(entry, field)) for entry in entries))


def entry_faults(entries: Sequence[LabelledImage]) -> list[str]:
    faults = []
    for field in ("label", "split", "condition", "group", "fold"):
        blank = [entry.source.name for entry in entries if not getattr(entry, field)]
        if blank and (field == "label" or len(blank) < len(entries)):
            faults.append(f"No {field} is given for {some(blank)}.")
    if twice := [name for name, n in Counter(e.source.name for e in entries).items() if n > 1]:
        faults.append(
            f"Two files have the name {some(twice)}, with its accents stored differently."
        )
    sides = ("", "train", "test")
    if odd := [f"'{e.split}' ({e.source.name})" for e in entries if e.split.lower() not in sides]:
        faults.append(f"A split must be 'train', 'test' or 'val', not {some(odd)}.")
    folds = {entry.fold.lower() for entry in entries} - {""}
    if len(folds) == 1:
        faults.append(f"Every image is in the fold '{min(folds)}'; there must be two or more.")
    elif folds.intersection(SIDES):
        faults.append("The folds are named like sides of a split. Call that column 'split'.")
    return faults


def _condition_faults(entries: Sequence[LabelledImage], n_conditions: int) -> list[str]:
    faults = []
    if n_conditions > MAX_CONDITIONS:
        faults.append(f"There are {n_conditions} conditions; the limit is {MAX_CONDITIONS}.")
    if n_conditions > 1 and not any(entry.split or entry.group or entry.fold for entry in entries):
        faults.append(
            "With two or more conditions, give a split or a group for each image: otherwise one "
            "surface could train under one condition and be tested under another."
        )
    return faults


def _kept_together(
    samples: Sequence[Sample], trains: Sequence[bool], subfolder_groups: bool
) -> list[str]:
    """The note on the groups of several images that lie on one side of the split."""
    sides = defaultdict(list)
    for sample, training in zip(samples, trains, strict=True):
        sides[sample.group].append(training)
    whole = sorted(group for group, own in sides.items() if len(own) > 1 and len(set(own)) == 1)
    if not whole:
        return []
    note = f"Groups kept together on one side of the split ({len(whole):,}): {some(whole, 3)}."
    return [f"{note} {SUBFOLDER_HINT}" if subfolder_groups else note]


def _no_split(samples: Sequence[Sample], trains: Sequence[bool], subfolder_groups: bool) -> str:
    if not any(trains):
        return "No image is marked 'train'."
    classes = some(sorted({sample.label for sample in samples}))
    fault = (
        f"No image is left for testing among the classes {classes}. Give each class several "
        "images that are neither copies nor in one group, or mark some as 'test' in a manifest."
    )
    return f"{fault} {SUBFOLDER_HINT}" if subfolder_groups else fault


def _note(text: str, copies: Sequence[Sequence[Sample]]) -> list[str]:
    sets = some(
        " = ".join(sample.name for sample in found[:4])
        + (f" = {len(found) - 4:,} more" if found[4:] else "")
        for found in copies
    )
    return [f"{text}: {sets}."] if copies else []


def split_notes(samples: Sequence[Sample], trains: Sequence[bool]) -> list[str]:
    """What is odd about the classes and groups on the two sides."""
    trained = [sample for sample, training in zip(samples, trains, strict=True) if training]
    tested = [sample for sample, training in zip(samples, trains, strict=True) if not training]
    trained_labels, tested_labels = {s.label for s in trained}, {s.label for s in tested}
    return findings(
        {
            "Classes with no test image": trained_labels - tested_labels,
            "Classes with no training image": tested_labels - trained_labels,
            "Groups on both sides of the split, which flatters accuracy": (
                {s.group for s in trained} & {s.group for s in tested}
            ),
        }
    )


def _condition_notes(samples: Sequence[Sample], splits: Sequence[Split]) -> list[str]:
    """What a table with conditions may not have meant."""
    trains = {id(split.train): split.train for split in splits}.values()
    tests = {id(split.test): split.test for split in splits}.values()
    trained = {(samples[i].label, samples[i].condition) for side in trains for i in side}
    pairs = product({label for label, _ in trained}, {condition for _, condition in trained})
    unused = set(range(len(samples))).difference(*trains, *tests)
    return findings(
        {
            "Images left out, since the other side has no other condition": {
                samples[index].name for index in unused
            },
            "Classes with no training image under a condition, so never right in its splits": {
                f"{label} ({condition})" for label, condition in set(pairs) - trained
            },
        }
    )


def _spelling_notes(entries: Sequence[LabelledImage]) -> list[str]:
    kinds = {"label": "classes", "group": "groups", "condition": "conditions", "fold": "folds"}
    return findings(
        {
            f"{field.capitalize()}s that differ only in case or spacing are different {things}": (
                _case_twins({getattr(entry, field) for entry in entries})
            )
            for field, things in kinds.items()
        }
    )


def _case_twins(names: set[str]) -> set[str]:
    spellings = defaultdict(list)
    for name in sorted(names):
        spellings[portable(" ".join(name.split())).casefold()].append(name)
    return {" / ".join(found) for found in spellings.values() if len(found) > 1}
