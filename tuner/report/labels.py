"""Users' names as the labels of plots: short, on one line, never a formula, and distinct."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from os.path import commonprefix

from tuner.report.table import printable, text_width

_LAST_WORD = re.compile(r"(?<![^\W_])[^\W_]{1,6}$")  # if it is short


def _cut(text: str, most: int) -> str:
    """Without its middle, if it is wider than `most` Latin letters."""
    short, kept = text, most
    while text_width(short) > most and kept > 2:
        short = f"{text[: kept // 2]}…{text[-((kept - 1) // 2) :]}"
        kept -= 1
    return short


def _shared_start(texts: Sequence[str]) -> int:
    """How many characters they all start with, less those of a short word in which they part."""
    shared = commonprefix(texts)  # noqa: RUF071 (these are no paths)
    word = _LAST_WORD.search(shared)
    return word.start() if word else len(shared)


def _differences(texts: Sequence[str], most: int) -> list[str]:
    """Each text's first letters, and then the part in which the texts differ."""
    start = _shared_start(texts)
    end = _shared_start([text[start:][::-1] for text in texts])
    cores = [text[start : len(text) - end] for text in texts]
    tail = "…" if end else ""
    room = max(most - len(tail) - 1 - max(map(text_width, cores)), most // 4)
    head = texts[0][: min(start, room)]
    while text_width(head) > room:
        head = head[:-1]
    if len(head) < start:
        head = f"{head.rstrip()}…"
    return [head + _cut(core, most - text_width(head) - len(tail)) + tail for core in cores]


def plot_labels(names: Iterable[str], most: int) -> dict[str, str]:
    """By name, labels of about `most` letters that differ, however alike the names are."""
    texts = {name: printable(name) for name in sorted(set(names))}
    alike = defaultdict(list)
    for name, text in texts.items():
        alike[_cut(text, most)].append(name)
    labels: dict[str, str] = {}
    for label, group in alike.items():
        own = _differences([texts[name] for name in group], most) if len(group) > 1 else [label]
        labels.update(zip(group, own, strict=True))
    uses = Counter(labels.values())
    for number, name in enumerate(texts, 1):
        if uses[labels[name]] > 1:  # they differ in too many places to show
            labels[name] = f"{_cut(labels[name], most - len(str(number)) - 2)} #{number}"
    return {name: label.replace("$", r"\$") for name, label in labels.items()}


def plot_text(name: str, most: int = 60) -> str:
    """The label of a name that stands alone."""
    return plot_labels([name], most)[name]
