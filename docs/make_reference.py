"""Writes reference.md from the public names' signatures and docstrings."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """\
# Python reference

<!-- fmt: off -->

`python docs/make_reference.py` writes this page from the docstrings. [Python](python.md) is the
guide. The examples assume `import tuner`, `import numpy as np`, a study called `bark` and images.
"""
TOPICS = {
    "Tuning": "tune auto repeat GaOptions TextureClassifier",
    "Inspecting": "list_studies load_study StudyRecord.to_frame StudyRecord.plot write_report "
    "delete_study",
    "Exporting": "export read_export",
    "Applying": "load_model Model Model.predict Model.transform Model.save predict features "
    "DescriptorTransformer",
    "Measuring and comparing": "evaluate compare run analyze",
    "Images": "load_dataset from_arrays read_image",
    "Descriptors": "eclmp tunable Choice Integer Interval combine",
    "Genetic algorithm": "ga GaResult replay_ga",
    "Errors": "TunerError",
}
# Results, which are returned and not imported.
RESULT_MODULES = {"StudyRecord": "tuner.records", "GaResult": "tuner.search.ga"}


class ByName:
    """Shows a function in a signature by its name, and not by its address."""

    def __init__(self, function: Any) -> None:
        self._name = function.__name__

    def __repr__(self) -> str:
        return self._name


def has_function(parameter: inspect.Parameter) -> bool:
    return callable(parameter.default) and parameter.default is not parameter.empty


def signature(name: str, thing: Any) -> str:
    """Without annotations, whose text differs between Python's versions."""
    parameters = [
        p.replace(annotation=p.empty, default=ByName(p.default) if has_function(p) else p.default)
        for p in inspect.signature(thing).parameters.values()
        if p.name != "self"
    ]
    text = ("" if "." in name else "tuner.") + name + str(inspect.Signature(parameters))
    return textwrap.fill(text, 100, subsequent_indent="    ")


def prose(text: str) -> str:
    """On one line, with what Markdown would take for markup escaped outside code."""
    markup = r"(`[^`]*`)|[*<]|(?<!\w)_|_(?!\w)"
    return re.sub(markup, lambda found: found[1] or f"\\{found[0]}", " ".join(text.split()))


def section(heading: str, body: str) -> str:
    if heading == "Example":
        return f"```pycon\n{body}\n```"
    if heading in ("Args", "Attributes"):
        entries = (entry.split(": ", 1) for entry in re.split(r"\n(?=\S)", body))
        items = "\n".join(f"- `{names}`: {prose(text)}" for names, text in entries)
        return items if heading == "Args" else f"**Attributes**\n\n{items}"
    return f"**{heading}** {prose(body)}"


def entry(name: str) -> Iterator[str]:
    thing = resolve_name(f"{RESULT_MODULES.get(name.partition('.')[0], 'tuner')}:{name}")
    summary, *rest = re.split(r"(?m)^(\w+):\n", inspect.cleandoc(thing.__doc__))
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    yield f"### `{name}`"
    if inspect.isfunction(thing) or ("Args" in sections and not issubclass(thing, Exception)):
        yield f"```text\n{signature(name, thing)}\n```"
    yield from map(prose, summary.strip().split("\n\n"))
    for heading, body in sections.items():
        yield section(heading, textwrap.dedent(body).strip())


def reference() -> str:
    rows, parts = ["| Topic | Names |", "|---|---|"], []
    for topic, listed in TOPICS.items():
        names = listed.split()
        links = (f"[`{name}`](#{name.lower().replace('.', '')})" for name in names)
        rows.append(f"| {topic} | {', '.join(links)} |")
        parts += [f"## {topic}", *(part for name in names for part in entry(name))]
    return "\n\n".join([INTRODUCTION.strip(), "\n".join(rows), *parts]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
