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
from tuner.datasets.images import ArrayImage, check_scale
from tuner.datasets.labels import one_spelling
from tuner.datasets.notes import findings, pixel_notes
from tuner.datasets.splits import connected, standard_splits, training_groups
from tuner.errors import DataError, bullets, some
from tuner.parallel import Workers

MAX_CONDITIONS = 300  # the splits grow as their square
VALIDATION = ("val", "valid", "validation")
SIDES = ("train", "test", *VALIDATION)
_SUBFOLDER_HINT = (
    "The groups are the class folders' sub-folders; if those are not specimens, add "
    "--no-subfolder-groups."
)


class LabelledImage(NamedTuple):
    """One labelled image. What the user did not give is empty."""

    source: Source
    label: str
    split: str = ""
    condition: str = ""
    group: str = ""


def _tidied(entries: Sequence[LabelledImage]) -> tuple[list[LabelledImage], list[str]]:
    """The entries with one spelling of each number and with no validation side; and a note on it.

    Validation images are the test images if there are no others, and are otherwise left out.
    """
    tidy = list(entries)
    for field in ("label", "condition", "group"):
        names = one_spelling(getattr(entry, field) for entry in tidy)
        tidy = [
            entry if getattr(entry, field) == name else entry._replace(**{field: name})  # type: ignore[arg-type]
            for entry, name in zip(tidy, names, strict=True)
        ]
    kept = [entry for entry in tidy if entry.split.lower() not in VALIDATION]
    if len(kept) == len(tidy):
        return tidy, []
    validation = f"The {len(tidy) - len(kept):,} validation images"
    if any(entry.split.lower() == "test" for entry in kept):
        return kept, [
            f"{validation} were left out: tuning uses only those in train, and accuracy is "
            "measured on those in test. To train on them too, put them in train."
        ]
    renamed = [e._replace(split="test") if e.split.lower() in VALIDATION else e for e in tidy]
    return renamed, [f"{validation} are the test images, since there are no labelled others."]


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
    joined = _joining_copies(samples, copies)
    return Dataset(name, joined, (), synthetic, user_groups=True, decoded=True, facts=facts), copies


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
    move_inexact_copies: bool = True,
) -> Dataset:
    """The dataset, with the split that the entries give or else with one drawn by the seed.

    Version 0.1.0 did not `move_inexact_copies` to one side, and its studies need its split.
    """
    rebuild = partial(assemble, name, entries, notes, split_seed, None, folder)
    entries, validation_notes = _tidied(entries)
    subfolder_groups = folder is not None and folder.subfolder_groups
    conditions = len({entry.condition for entry in entries})
    varied = conditions > 1
    faults = entry_faults(entries) + _condition_faults(entries, conditions)
    dataset, copies = _read(name, entries, faults, workers)
    samples, facts = dataset.samples, dataset.facts
    if entries[0].split:
        trains = [entry.split.lower() == "train" for entry in entries]
    else:
        known = (
            facts
            if move_inexact_copies
            else {n: f._replace(original=None) for n, f in facts.items()}
        )
        by_name = {sample.source.name: sample for sample in samples}
        moved = [[by_name[name] for name in names] for names in copy_sets(known)]
        members = [(sample.group, sample.label) for sample in samples]
        groups = training_groups(members, ([s.group for s in c] for c in moved), split_seed)
        trains = [sample.group in groups for sample in samples]
        notes = (*notes, *_note(f"{copy_wording(known)} were kept on one side of the split", moved))
    splits = standard_splits(samples, trains)
    if not splits:
        no_split = _no_split(samples, trains, subfolder_groups)
        refuse_faults(dataset, [*image_faults(samples, facts, 1), no_split])
    mixed = [found for found in copies if len({sample.label for sample in found}) > 1]
    return replace(
        dataset,
        tasks=(Task("across conditions" if varied else "classification", splits),),
        notes=(
            *notes,
            *validation_notes,
            *pixel_notes(facts),
            *_note(f"{copy_wording(facts)} have different labels", mixed),
            *_kept_together(samples, trains, subfolder_groups),
            *split_notes(samples, trains),
            *(_condition_notes(entries, samples, splits) if varied else ()),
        ),
        drawn_split=not entries[0].split,
        folder=folder,
        rebuild=rebuild,
    )


def entry_faults(entries: Sequence[LabelledImage]) -> list[str]:
    faults = []
    for field in ("label", "split", "condition", "group"):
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
    return faults


def _condition_faults(entries: Sequence[LabelledImage], n_conditions: int) -> list[str]:
    faults = []
    if n_conditions > MAX_CONDITIONS:
        faults.append(f"There are {n_conditions} conditions; the limit is {MAX_CONDITIONS}.")
    if n_conditions > 1 and not any(entry.split or entry.group for entry in entries):
        faults.append(
            "With two or more conditions, give a split or a group for each image: otherwise one "
            "surface could train under one condition and be tested under another."
        )
    return faults


def _joining_copies(
    samples: Sequence[Sample], copies: Sequence[Sequence[Sample]]
) -> tuple[Sample, ...]:
    """The samples, with the groups that hold copies of one image marked as one surface."""
    joined = connected([sample.group for sample in found] for found in copies)
    first = {group: groups[0] for groups in joined for group in groups}
    return tuple(
        replace(s, joined_group=first[s.group]) if s.group in first else s for s in samples
    )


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
    return [f"{note} {_SUBFOLDER_HINT}" if subfolder_groups else note]


def _no_split(samples: Sequence[Sample], trains: Sequence[bool], subfolder_groups: bool) -> str:
    if not any(trains):
        return "No image is marked 'train'."
    classes = some(sorted({sample.label for sample in samples}))
    fault = (
        f"No image is left for testing among the classes {classes}. Give each class several "
        "images that are neither copies nor in one group, or mark some as 'test' in a manifest."
    )
    return f"{fault} {_SUBFOLDER_HINT}" if subfolder_groups else fault


def _note(text: str, copies: Sequence[Sequence[Sample]]) -> list[str]:
    sets = some(" = ".join(sample.name for sample in found[:4]) for found in copies)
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
            "Labels that differ only in case count as different classes": _case_twins(
                trained_labels | tested_labels
            ),
            "Groups that differ only in case count as different groups": _case_twins(
                {s.group for s in samples if s.group != s.source.name}
            ),
        }
    )


def _condition_notes(
    entries: Sequence[LabelledImage], samples: Sequence[Sample], splits: Sequence[Split]
) -> list[str]:
    """What a table with conditions may not have meant."""
    trains = {id(split.train): split.train for split in splits}.values()
    tests = {id(split.test): split.test for split in splits}.values()
    trained = {(samples[i].label, samples[i].condition) for side in trains for i in side}
    pairs = product({label for label, _ in trained}, {condition for _, condition in trained})
    unused = set(range(len(samples))).difference(*trains, *tests)
    return findings(
        {
            "Conditions that differ only in case count as different conditions": _case_twins(
                {entry.condition for entry in entries}
            ),
            "Images left out, since the other side has no other condition": {
                samples[index].name for index in unused
            },
            "Classes with no training image under a condition, so never right in its splits": {
                f"{label} ({condition})" for label, condition in set(pairs) - trained
            },
        }
    )


def _case_twins(names: set[str]) -> set[str]:
    spellings = defaultdict(list)
    for name in sorted(names):
        spellings[name.casefold()].append(name)
    return {" / ".join(found) for found in spellings.values() if len(found) > 1}
