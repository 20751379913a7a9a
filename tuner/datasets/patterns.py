"""File-name patterns, such as {label}_{group}_*, that say where a name holds what."""

import re

from tuner.datasets.filesystem import portable
from tuner.errors import DataError

FIELDS = ("label", "group", "condition", "split")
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
        if (field := part[1:-1]) not in FIELDS:
            raise self._mistake(f"has the unknown field {part}")
        if field in self.fields:
            return f"(?P={field})"
        self.fields.append(field)
        return f"(?P<{field}>.+?)"

    def _mistake(self, what: str) -> DataError:
        known = ", ".join(f"{{{field}}}" for field in FIELDS)
        return DataError(f"The pattern '{self.text}' {what}. Use {known}, and * for anything.")

    def read(self, path: str) -> dict[str, str] | None:
        """The fields in a path with forward slashes; None if it does not match."""
        name = path if "/" in self.text else path.rpartition("/")[2]
        # The extension is no part of a field, but a pattern may spell it out.
        match = self._regex.fullmatch(name.rpartition(".")[0]) or (
            "." in self.text.rpartition("}")[2] and self._regex.fullmatch(name)
        )
        return match.groupdict() if match else None
