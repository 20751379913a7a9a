"""File-name patterns, such as {label}_{group}_*, that say where a name holds what."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from tuner.datasets.filesystem import portable
from tuner.errors import DataError

FIELDS = ("label", "group", "condition", "split", "fold")
_NUMBER = "{number}"  # any digits; it ends a label that has no separator after it, as in bark12
_SEPARATOR = re.compile(r"[-_ .,+#(]+")
_MOST_FIELDS = 6  # of a name, among which a label is looked for
_LEAST_MATCHING = 0.9  # the share of the files that a suggested pattern must match
_SPECIAL = re.compile(r"(\*+|\{[^{}]*\})")


class NamePattern:
    """Matches a file's name or, if the pattern has a slash, its path below the dataset's folder."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise DataError(f"pattern must be text such as '{{label}}_*', not {text!r}.")
        self.text = portable(text).replace("\\", "/")
        self.fields: list[str] = []
        parts = map(self._expression, _SPECIAL.split(self.text))
        self._regex = re.compile("".join(parts), re.DOTALL)
        if not self.fields:
            raise self._mistake("reads nothing")

    def _expression(self, part: str) -> str:
        if not _SPECIAL.fullmatch(part):
            return re.escape(part)
        if part.startswith("*"):
            return ".*?"
        if part == _NUMBER:
            return r"\d+"
        if (field := part[1:-1]) not in FIELDS:
            raise self._mistake(f"has the unknown field {part}")
        if field in self.fields:
            return f"(?P={field})"
        self.fields.append(field)
        return f"(?P<{field}>.+?)"

    def _mistake(self, what: str) -> DataError:
        known = ", ".join(f"{{{field}}}" for field in FIELDS)
        return DataError(
            f"The pattern '{self.text}' {what}. Use {known}, {_NUMBER} for digits and * for "
            "anything."
        )

    def _match(self, path: str) -> re.Match[str] | None:
        name = path if "/" in self.text else path.rpartition("/")[2]
        # The extension is no part of a field, but a pattern may spell it out.
        match = self._regex.fullmatch(name.rpartition(".")[0])
        spelt_out = "." in self.text.rpartition("}")[2]
        return match or (self._regex.fullmatch(name) if spelt_out else None)

    def read(self, path: str) -> dict[str, str] | None:
        """The fields in a path with forward slashes; None if it does not match."""
        return match.groupdict() if (match := self._match(path)) else None

    def levels(self, path: str) -> dict[str, int]:
        """For each field of a path that matches, how many folders lie above its end."""
        match = self._match(path)
        assert match is not None
        above = path.count("/") - match.string.count("/")
        return {f: above + match.string.count("/", 0, match.end(f)) for f in self.fields}


def fitting_patterns(paths: Sequence[str]) -> dict[str, Counter[str]]:
    """Patterns that divide these files into classes, the likeliest first, with the class sizes."""
    fitting: dict[str, Counter[str]] = {}
    for text in _candidates([path.rpartition("/")[2].rpartition(".")[0] for path in paths]):
        sizes = Counter(f["label"] for f in map(NamePattern(text).read, paths) if f)
        matches_most = sizes.total() >= _LEAST_MATCHING * len(paths)
        if matches_most and 2 <= len(sizes) <= sizes.total() / 2 and sizes not in fitting.values():
            fitting[text] = sizes

    def likelihood(text: str) -> tuple[bool, bool]:
        """Words are likelier than numbers, and brown_rice is likelier than just brown."""
        labels = fitting[text]
        are_words = all(len(label) > 1 and not label.isdigit() for label in labels)
        has_digits = any(re.search(r"\d", label) for label in labels)
        return are_words, text.endswith(_NUMBER) and not has_digits

    return {text: fitting[text] for text in sorted(fitting, key=likelihood, reverse=True)}


def _candidates(stems: Sequence[str]) -> Iterator[str]:
    """Each field of the commonest kind of name as the label; then all before a final number."""
    shapes = Counter(tuple(_SEPARATOR.findall(stem)) for stem in stems)
    for separators, _ in shapes.most_common(2):
        for field in range(min(len(separators) + 1, _MOST_FIELDS) if separators else 0):
            before = "".join(f"*{separator}" for separator in separators[:field])
            after = f"{separators[field]}*" if field < len(separators) else ""
            yield f"{before}{{label}}{after}"
    endings = Counter(m[1] for stem in stems if (m := re.search(r"([-_ .]*)\d+$", stem)))
    for separator, _ in endings.most_common(1):
        yield f"{{label}}{separator}{_NUMBER}"
