"""Runs the docs' examples, and holds their links, options, names and formats to the code."""

import json
import re
import runpy
import shlex
import zipfile
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

import click
import numpy as np
import pytest
from markdown_it import MarkdownIt

import tuner
from tests.commands import run
from tests.textures import labelled
from tuner.cli.main import COMMANDS, cli
from tuner.descriptors.catalog import find_descriptor
from tuner.study import experiment
from tuner.study.plan import OBJECTIVES

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
MANUAL = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md"]
NOT_RUN = {"csv", "matlab", "pycon", "text"}
OTHER_PROGRAMS = {"dask", "docker", "pip", "py-spy", "pytest", "python", "python3"}
OPTION = re.compile(r"(?<![\w-])--[a-z]\w*(?:-\w+)*(?![\w-])")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@cache
def tokens(page):
    outer = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    return [each for token in outer for each in (token, *(token.children or ()))]


def of_type(page, *types):
    return [token for token in tokens(page) if token.type in types]


def code_lines(page):
    code = of_type(page, "code_inline", "fence")
    return [line.removeprefix("$ ") for token in code for line in token.content.splitlines()]


def words(line):
    return shlex.split(line.removeprefix("$ "), comments=True)


def find_command(arguments):
    command = cli
    while isinstance(command, click.Group):
        command = command.get_command(None, arguments.pop(0))
    return command


def options_of(command):
    """With those of any commands below it."""
    own = {name for p in command.params for name in (*p.opts, *p.secondary_opts)}
    below = command.list_commands(None) if isinstance(command, click.Group) else ()
    return {"--help", *filter(OPTION.fullmatch, own)}.union(
        *(options_of(command.get_command(None, name)) for name in below)
    )


def unknown_options(line):
    """Of the command that the line names, or else of any."""
    command, rest = cli, line.split()
    if found := re.search(rf"(?:^|\btuner )((?:{'|'.join(COMMANDS)}) .*)", line):
        rest = found[1].split()
    elif rest and rest[0] in OTHER_PROGRAMS:
        return []
    while rest and isinstance(command, click.Group) and rest[0] in command.list_commands(None):
        command = command.get_command(None, rest.pop(0))
    return sorted({*OPTION.findall(" ".join(rest))} - options_of(command))


def links(page):
    """Those within the project, as (file, anchor)."""
    targets = (t.attrGet("href") or t.attrGet("src") for t in of_type(page, "link_open", "image"))
    parts = (target.partition("#") for target in targets if "://" not in target)
    return [((page.parent / file).resolve() if file else page, anchor) for file, _, anchor in parts]


def anchors(page):
    """As GitHub makes them of headings."""
    pairs = zip(tokens(page), tokens(page)[1:], strict=False)
    headings = (text.content for start, text in pairs if start.type == "heading_open")
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@each_page
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in of_type(page, "fence"):
        language, text = block.info, block.content
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "toml":
            Path("example.toml").write_text(text)
            run("run", "example.toml")
        elif language == "sh":
            for program, *arguments in map(words, text.splitlines()):
                assert program == "tuner"
                run(*arguments)
        elif language == "console":
            for _, *arguments in (w for w in map(words, text.splitlines()) if w[:1] == ["tuner"]):
                find_command(arguments).make_context(None, arguments).close()
        else:
            assert language in NOT_RUN


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [(f.name, a) for f, a in links(page) if a and anchors(f).count(a) != 1] == []


def test_the_readme_links_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {file for file, _ in links(PAGES[0])}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_is_in_the_manual(name):
    assert f"tuner {name}" in code_lines(DOCS / "commands.md")
    named = {o for page in MANUAL for line in code_lines(page) for o in OPTION.findall(line)}
    assert options_of(cli.get_command(None, name)) - named == set()


@each_page
def test_no_option_is_unknown(page):
    lines = code_lines(page) + [token.content for token in of_type(page, "text")]
    assert {
        line: unknown for line in lines if "--" in line and (unknown := unknown_options(line))
    } == {}


@pytest.mark.parametrize(
    ("line", "unknown"),
    [
        ("--datas demo", ["--datas"]),
        ("tuner tpe --trials 5 --generations 5", ["--generations"]),
        ("data list --url X", ["--url"]),
        ("docker compose run --rm tuner ga --trials 5", ["--trials"]),
        ("docker compose down --volumes", []),
    ],
)
def test_an_unknown_option_is_noticed(line, unknown):
    assert unknown_options(line) == unknown


@each_page
def test_names_and_paths_exist(page):
    code = "\n".join(code_lines(page))
    for name in re.findall(r"(?<![\w/.-])tuner\.(?!db\b)[\w.]*\w", code):
        resolve_name(name)
    paths = re.findall(r"(?<![\w/])(?:tuner|tests|docs|studies|benchmarks)/[\w/-]+\.\w+", code)
    new = re.findall(r"a new\s+`(.*?)`", page.read_text("utf-8"))
    assert [path for path in paths if not (ROOT / path).exists() and path not in new] == []


def test_the_names_that_extending_changes_are_in_their_files():
    rows = re.findall(r"(?m)^\| `(tuner/\S+)` \| (.*)", (DOCS / "extending.md").read_text("utf-8"))
    places = [(file, name) for file, text in rows for name in re.findall(r"to `(\w+)`", text)]
    assert places
    for file, name in places:
        assert re.search(rf"\b{name}\b", (ROOT / file).read_text("utf-8")), (file, name)


def test_every_objective_is_in_the_method():
    assert set(OBJECTIVES) <= set(code_lines(DOCS / "method.md"))


@pytest.mark.parametrize("step", ["Evaluate", "Tune", "Analyze", "Compare"])
def test_the_keys_of_experiment_files(step):
    page = (DOCS / "experiments.md").read_text("utf-8")
    [row] = re.findall(rf"(?m)^\| `\[\[{step.lower()}\]\]` \|(.*)", page)
    keys = {*getattr(experiment, step).__struct_fields__} - {*experiment.Folding.__struct_fields__}
    assert set(re.findall(r"`(\w+)`", row)) == keys


def test_the_blend_has_the_families_and_the_length_given():
    page, blend = (DOCS / "blocks.md").read_text("utf-8"), find_descriptor("blend")
    rows = re.findall(r"(?m)^\| `(\w+)` \| ([\d.]+) \|", page)
    untuned = blend.space.middle()
    weights = {name: value for name, value in untuned.items() if name.startswith("weight_")}
    assert {f"weight_{family}": float(weight) for family, weight in rows} == weights
    values, _ = tuner.features(labelled()[0][:1], descriptor="blend", params=untuned)
    assert f"The blend has {values.size:,} features" in page


def test_the_reference_is_up_to_date_and_whole():
    written = runpy.run_path(str(DOCS / "make_reference.py"))["reference"]()
    page = DOCS / "reference.md"
    assert page.read_text("utf-8") == written, "Run: python docs/make_reference.py"
    assert set(dir(tuner)) <= set(re.findall(r"(?m)^### `(\w+)`", written))


def test_a_linear_model_file_is_as_described(tmp_path):
    """The page's description is enough to read the features and to predict."""
    images, labels = labelled()
    fixed = {"weight_hist_l": 3}
    options = {"descriptor": "eclmp+hist-l", "classifier": "lda", "q": 8, "fixed": fixed}
    study = tuner.tune(images, labels, search="random", trials=1, evaluate=False, **options)
    tuner.export(study, output=tmp_path / "m.tuner", dataset=images, labels=labels)
    with zipfile.ZipFile(tmp_path / "m.tuner") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert {re.sub(r"^\d+", "N", name) for name in members} <= {*code_lines(DOCS / "applying.md")}

    def array(name, kind):
        return np.frombuffer(members[name], kind)

    header, model = json.loads(members["tuner-model.json"]), tuner.load_model(tmp_path / "m.tuner")
    blocks, features = header["blocks"], model.transform(images)
    parts = np.split(features, np.cumsum([block["width"] for block in blocks])[:-1], axis=1)
    x = []
    for n, (block, part) in enumerate(zip(blocks, parts, strict=True)):
        part, end = part / block["weight"], array(f"{n}/ends", "<i8")[0]
        first = np.zeros(block["width"])
        values = array(f"{n}/values", block["values"])[:end] / array(f"{n}/totals", "<f8")[0]
        first[array(f"{n}/bins", block["bins"])[:end]] = values
        assert np.isclose(part, first).all(axis=1).any()
        x.append(part[:, array(f"{n}/weighted_bins", "<i8")])
    offsets = array("offsets", "<f8")
    scores = np.hstack(x) @ array("weights", "<f8").reshape(-1, len(offsets)) + offsets
    predicted = np.take(header["training"]["classes"], scores.argmax(axis=1))
    assert header["classifier"] == "linear" and len(set(predicted)) > 1
    assert predicted.tolist() == list(model.predict(images))
