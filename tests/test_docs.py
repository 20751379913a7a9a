"""Runs the docs' `sh`, `python` and `toml` blocks, and parses the commands in the others."""

import re
import shlex
from pathlib import Path

import click
import pytest

from tests.commands import run
from tuner.cli.main import COMMANDS, cli

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def words(line):
    return shlex.split(line.removeprefix("$ "), comments=True)


def find_command(arguments):
    command = cli
    while isinstance(command, click.Group):
        command = command.get_command(None, arguments.pop(0))
    return command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, text in blocks(page):
        assert language, "a block must say what it is"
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
                find_command(arguments).make_context(None, arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_is_in_the_manual(name):
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert f"`tuner {name}`" in (ROOT / "docs" / "commands.md").read_text("utf-8")
    command = cli.get_command(None, name)
    options = [
        parameter.opts[0]
        for each in getattr(command, "commands", {name: command}).values()
        for parameter in each.params
        if isinstance(parameter, click.Option)
    ]
    assert [option for option in options if option not in manual] == []
