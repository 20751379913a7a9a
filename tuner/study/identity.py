"""What makes two runs the same study: its name, and the check that nothing has changed under it."""

import hashlib
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import metadata
from platform import python_version
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from tuner import __version__
from tuner.errors import StoreError, some
from tuner.records import DataRecord, Settings, StudyRecord
from tuner.records.settings import OPERATORS
from tuner.study.store import Store

_LIBRARIES = ("numpy", "numba", "deap", "optuna", "pillow", "imagecodecs")
_ORIGINAL_SETTINGS = (
    *("search", "descriptor", "objective", "per_class", "seed", "search_seed", "split_seed"),
    *("across_conditions", "ga"),
)
CODE = "descriptor's code"  # its key in a fingerprint


def current_versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    return {"tuner": __version__, "python": python_version(), **libraries}


def _digest(identity: object) -> str:
    return hashlib.sha256(msgspec.json.encode(identity, order="sorted")).hexdigest()[:8]


def _hashed_settings(settings: Settings) -> dict[str, Any]:
    """A setting that came after version 0.1.0 counts only where it departs from its default.

    Otherwise adding one would rename every study, and no earlier command would resume.
    """
    hashed = {
        field.name: getattr(settings, field.name)
        for field in msgspec.structs.fields(Settings)
        if field.name in _ORIGINAL_SETTINGS or getattr(settings, field.name) != field.default
    }
    if ga := settings.ga:
        numbers = {n: v for n, v in asdict(ga).items() if n not in OPERATORS}
        hashed["ga"] = numbers | ga.operators
    if start := settings.start:  # its ancestors decide what may be tested, and no trial
        hashed["start"] = start.source, start.points
    return hashed


def default_name(new: StudyRecord, store: Store) -> str:
    """Ends in a digest of the settings and the data, which survives a renamed folder."""
    identity = (_hashed_settings(new.settings), new.space, new.data.fingerprint)
    search, names = new.settings.search, store.names()
    ending = f"-{search}-{_digest(identity)}"
    taken = next((name for name in names if name.endswith(ending)), None)
    if new.probes or new.data.rendered:
        # The digest covers source code and rendered pixels, which do not decide whether a study
        # is the same. So the stored studies with default names are compared one by one.
        for name in (name for name in names if re.search(rf"-{search}-[0-9a-f]{{8}}$", name)):
            with suppress(StoreError):  # a damaged study is not this one
                if not any(_changes(store.record(name), new)):
                    return name
        if taken and new.probes:
            taken, ending = None, f"-{search}-{_digest((identity, new.probes))}"
    words = re.findall(r"\w+", new.data.name[:40])
    if new.settings.descriptor != "eclmp":
        words += re.findall(r"\w+", new.settings.descriptor[:40])
    return taken or ("-".join(words) or "study") + ending


def _flat(settings: Settings) -> dict[str, Any]:
    fields = msgspec.to_builtins(settings) | {"start": settings.start and settings.start.source}
    del fields["valid_region"]  # a digest, which would tell the user nothing
    return (fields.pop("ga") or {}) | fields


def _changes(stored: StudyRecord, new: StudyRecord) -> Iterator[str]:
    before, now = _flat(stored.settings), _flat(new.settings)
    changed = [name for name in now if name in before and before[name] != now[name]]
    for name in changed:
        was, given = ("the default" if v is None else v for v in (before[name], now[name]))
        yield f"{name} (was {was}, now {given})"
    if stored.space != new.space:
        moved = [d.name for d in new.space.dimensions if d not in stored.space.dimensions]
        yield f"the search space ({', '.join(moved or stored.space.names)})"
    elif stored.settings.valid_region != new.settings.valid_region:
        yield "which points are valid"
    elif "start" not in changed and _start_points(stored) != _start_points(new):
        yield "the points that it starts from"
    data = list(_data_changes(stored.data, new.data, bool(changed)))
    yield from data
    tested_on_others = new.test_digest and stored.test_digest not in (None, new.test_digest)
    if tested_on_others and not (data or new.data.rendered):
        yield "the pixels of the images that it is evaluated on"
    if not _same_descriptor(stored, new):
        yield f"the {CODE}"


def _start_points(record: StudyRecord) -> object:
    return record.settings.start and record.settings.start.points


def _same_descriptor(first: StudyRecord, second: StudyRecord) -> bool:
    """By what a user's descriptor computes or, where that is not known, by its source code."""
    if first.probes and second.probes:
        return not first.computes_unlike(second.probes)
    return first.data.fingerprint.get(CODE) == second.data.fingerprint.get(CODE)


def _data_changes(stored: DataRecord, new: DataRecord, other_settings: bool) -> Iterator[str]:
    parts = [p for p, digest in new.fingerprint.items() if stored.fingerprint.get(p) != digest]
    parts = [part for part in parts if part != CODE]
    if new.rendered:
        yield from (f"the {part}" for part in parts if not part.endswith("pixels"))
        return
    known = dict(zip(stored.tuning_set, stored.tuning_digests, strict=True))
    drawn = zip(new.tuning_set, new.tuning_digests, strict=True)
    if edited := [name for name, digest in drawn if known.get(name, digest) != digest]:
        yield f"the pixels of {some(edited)}"
        parts = [part for part in parts if not part.endswith("pixels")]
    elif stored.tuning_set != new.tuning_set and (other_settings or len(parts) > 1):
        # The draw differs because something else does.
        parts = [part for part in parts if part != "tuning pixels"]
    yield from (f"the {part}" for part in parts)


def changed_since(
    study: str, changes: Iterable[str], remedy: str = "Undo that to go on, or give another --study"
) -> StoreError:
    return StoreError(
        f"The study '{study}' exists, and this has changed since it was started: "
        f"{'; '.join(changes)}. {remedy}."
    )


def _asks_for_more_generations(stored: StudyRecord, new: StudyRecord) -> bool:
    """Whether a finished study is given more generations, and differs only in the GA's options."""
    before, now, genes = stored.settings.ga, new.settings.ga, len(new.space.free)
    if not (stored.finished and before and now):
        return False
    otherwise = replace(new, settings=replace(new.settings, ga=before))
    raised = now.generation_limit(genes) > before.generation_limit(genes)
    return raised and not any(_changes(stored, otherwise))


def check_unchanged(stored: StudyRecord, new: StudyRecord) -> None:
    if not (changes := list(_changes(stored, new))):
        return
    if _asks_for_more_generations(stored, new):
        remedy = (
            "The limit sets the width of every mutation, so a run cannot be extended. To go on "
            f"from its best trials, give --start {shlex.quote(stored.study)} and another --study"
        )
        raise changed_since(stored.study, changes, remedy)
    raise changed_since(stored.study, changes)
