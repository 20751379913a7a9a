import csv
import io
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from tests.report.samples import PARAMS, study, weighted_study
from tuner import __version__
from tuner.api.studies import export
from tuner.cli.main import cli
from tuner.records import Trial
from tuner.report.formats import EXTENSIONS
from tuner.report.parameters import read_export
from tuner.study.store import open_store

RECORDS = [study("first"), study("=[red]a|b 100%_x é", seed=1), weighted_study("wide")]


@pytest.fixture
def store():
    """The default store, holding RECORDS."""
    with open_store(None, write=True) as store:
        for record in RECORDS:
            with store.writer(record.study) as writer:
                writer.save(record, [Trial(record.params, record.tuning_score, 0)])


def run(*arguments, status=0):
    result = CliRunner().invoke(cli, [str(argument) for argument in arguments])
    assert result.exit_code == status, (result.output, result.exception)
    return result


def modules_imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "tuner", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.split("|")[-1].strip().split(".")[0] for line in log.splitlines()}


def test_version():
    assert run("--version").stdout == f"tuner {__version__}\n"


def test_help_imports_nothing_slow():
    imported = modules_imported_by("--help")
    assert "click" in imported
    assert not imported & {"numba", "optuna", "sqlalchemy", "numpy", "rich"}


@pytest.mark.parametrize("arguments", [["list"], ["show", "first", "--json"], ["export"]])
def test_reading_commands_import_no_numba(store, arguments):
    imported = modules_imported_by(*arguments)
    assert "msgspec" in imported
    assert not imported & {"numba", "rich"}


def test_list_names_every_study(store):
    text = run("list").stdout
    assert all(record.study in text for record in RECORDS)
    listed = json.loads(run("list", "--json").stdout)["studies"]
    assert {item["study"] for item in listed} == {record.study for record in RECORDS}
    rows = list(csv.DictReader(io.StringIO(run("list", "--format", "csv").stdout)))
    assert len(rows) == 3 and {row["Held out"] for row in rows} == {"88.3456"}


def test_show_prints_the_summary_or_the_record(store, tmp_path):
    assert "Tuning helped" in run("show", RECORDS[1].study).stdout
    shown = json.loads(run("show", "first", "--json", "--output", tmp_path / "s.md").stdout)
    assert (shown["params"], shown["held_out"]["accuracy"]) == (PARAMS, 88.3456)
    assert "Tuning helped" in (tmp_path / "s.md").read_text()
    assert "Did you mean 'first'?" in run("show", "frist", status=2).stderr


def test_export_prints_csv_in_the_order_asked(store):
    header, *rows = csv.reader(io.StringIO(run("export", "wide", "first", "wide").stdout))
    assert (header[1], header[-1], len(header)) == ("wide: Configuration", "first: Beta", 7)
    assert [float(row[-1]) for row in rows if row[-2].startswith("(")] == [*PARAMS.values()][:4]
    assert export("first") == run("export", "first").stdout


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_export_writes_every_format(store, tmp_path, extension):
    path = tmp_path / f"table{extension}"
    assert run("export", "--output", path).stdout == ""
    assert path.stat().st_size > 300
    if extension == ".json":
        assert sorted(read_export(path), key=str) == sorted(RECORDS, key=str)


def test_a_failed_export_keeps_the_old_file(store, tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    run("export", "first", "nothing", "--output", path, status=2)
    assert path.read_text() == "old"


@pytest.mark.parametrize("command", [["export"], ["list"], ["show", "first"]])
def test_the_store_is_not_an_output(store, tmp_path, command):
    result = run(*command, "--output", tmp_path / "default.db", "--format", "csv", status=2)
    assert "Will not overwrite the store" in result.stderr
    run("show", "first")


def test_formats_are_checked_before_any_work():
    assert "--output" in run("show", "x", "--format", "mat", status=2).stderr
    assert "--format" in run("show", "x", "--output", "table.doc", status=2).stderr


def test_reading_commands_create_no_store(tmp_path):
    assert "No studies yet" in run("list").stdout
    assert json.loads(run("list", "--json").stdout) == {"studies": []}
    for command in ["list"], ["show", "x"], ["export"], ["dashboard"]:
        assert "typo.db" in run(*command, "--storage", tmp_path / "typo.db", status=2).stderr
    assert not list(tmp_path.iterdir())
