"""What makes two runs the same study: its name, and the check that nothing has changed under it."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from importlib import metadata
from platform import python_version
from typing import Any

import msgspec

from tuner import __version__
from tuner.datasets.wording import some
from tuner.errors import StoreError
from tuner.records import DataRecord, StudyRecord

_LIBRARIES = ("numpy", "numba", "deap", "optuna", "pillow", "imagecodecs")


def current_versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    return {"tuner": __version__, "python": python_version(), **libraries}


def default_name(draft: StudyRecord, existing: Iterable[str]) -> str:
    """Ends in a digest of the settings and the data, which survives a renamed folder."""
    identity = (draft.settings, draft.space, draft.data.fingerprint)
    digest = hashlib.sha256(msgspec.json.encode(identity, order="sorted")).hexdigest()[:8]
    ending = f"-{draft.settings.search}-{digest}"
    words = re.findall(r"\w+", draft.data.name[:40])
    if draft.settings.descriptor != "eclmp":
        words += re.findall(r"\w+", draft.settings.descriptor[:40])
    own = ("-".join(words) or "study") + ending
    return next((name for name in existing if name.endswith(ending)), own)


def _flat(settings: Any) -> dict[str, Any]:
    fields = msgspec.to_builtins(settings)
    return (fields.pop("ga") or {}) | fields


def _changes(stored: StudyRecord, draft: StudyRecord) -> Iterator[str]:
    before, now = _flat(stored.settings), _flat(draft.settings)
    changed = [name for name in now if name in before and before[name] != now[name]]
    for name in changed:
        was, given = ("the default" if v is None else v for v in (before[name], now[name]))
        yield f"{name} (was {was}, now {given})"
    if stored.space != draft.space:
        moved = [d.name for d in draft.space.dimensions if d not in stored.space.dimensions]
        yield f"the search space ({', '.join(moved or stored.space.names)})"
    data = list(_data_changes(stored.data, draft.data, bool(changed)))
    yield from data
    if draft.test_digest and stored.test_digest not in (None, draft.test_digest) and not data:
        yield "the pixels of the images that it is evaluated on"


def _data_changes(stored: DataRecord, draft: DataRecord, other_settings: bool) -> Iterator[str]:
    parts = [p for p, digest in draft.fingerprint.items() if stored.fingerprint.get(p) != digest]
    known = dict(zip(stored.tuning_set, stored.tuning_digests, strict=True))
    drawn = zip(draft.tuning_set, draft.tuning_digests, strict=True)
    if edited := [name for name, digest in drawn if known.get(name, digest) != digest]:
        yield f"the pixels of {some(edited)}"
        parts = [part for part in parts if not part.endswith("pixels")]
    elif stored.tuning_set != draft.tuning_set and (other_settings or len(parts) > 1):
        # The draw differs because something else does.
        parts = [part for part in parts if part != "tuning pixels"]
    yield from (f"the {part}" for part in parts)


def check_unchanged(stored: StudyRecord, draft: StudyRecord) -> None:
    if changes := list(_changes(stored, draft)):
        raise StoreError(
            f"The study '{stored.study}' exists, and this has changed since it was started: "
            f"{'; '.join(changes)}. Undo that to go on, or give another --study."
        )
