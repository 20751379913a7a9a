"""A password typed in the wrong place is not shown, stored or made into a file's name."""

import shutil
import traceback
from pathlib import Path

import pytest

import tuner
from tests.commands import run, run_json
from tests.store.examples import execute, save_study
from tests.textures import write_folder
from tuner.passwords import holds_password

SECRET = "hunter2"
URL = f"postgresql://u:{SECRET}@h/db"
MISTYPED = [
    f"u:{SECRET}@h/db",
    f"u:{SECRET}@h",
    f"me@corp:a/b {SECRET}@h:5432/db",
    f"//u:{SECRET}@h/db",
    f"postgresql//u:{SECRET}@h/db",
    f"postgresql:/u:{SECRET}@h/db",
    f"postgresql:///u:{SECRET}@h/db",
    f"postgresql://u:{SECRET}/db",
    f"sqlite:///{URL}",
    f"password={SECRET}",
    f"PGPASSWORD={SECRET}",
    f"host=h password = '{SECRET}'",
    f"h/db?password={SECRET}",
    f"postgresql://u@h/db&password={SECRET}",
    f"postgresql://u@h/db?sslmode=require;password={SECRET}",
]
QUICK = ("--q", 8, "--trials", 2, "--no-evaluate")


@pytest.fixture(autouse=True)
def leaves_no_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("psycopg.connect", lambda *_, **__: pytest.fail("it tried to connect"))
    save_study(None)
    yield
    for path in tmp_path.rglob("*"):
        assert SECRET not in path.name
        assert path.is_dir() or SECRET.encode() not in path.read_bytes()


def refused(*args):
    output = run(*args, status=2).output
    assert SECRET not in output
    return output


@pytest.mark.parametrize(
    "command",
    [
        "{}",
        "list {}",
        "list --json {}",
        "list -- --storage {}",
        "list -storage={}",
        "list --format {}",
        "list --output {}",
        "list --output={} --format csv",
        "show {}",
        "export study {}",
        "report {}",
        "delete {}",
        "evaluate --study {}",
        "ga --dataset {}",
        "ga --dataset usptex --data {}",
        "ga --dataset demo --plugin {}",
        "ga --dataset demo --seed {}",
        "ga --dataset demo --study --storage {}",  # as after an empty shell variable
        "predict {} --study study",
        "run {}",
        "data {}",
        "data check --json {}",
        "data synth {}",
    ],
)
def test_in_any_argument(command):
    for text in (URL, *MISTYPED):
        assert "not shown" in refused(*(word.format(text) for word in command.split()))


@pytest.mark.parametrize("text", MISTYPED)
def test_as_the_store(text, monkeypatch):
    refused("list", "--storage", text)
    refused("random", "--dataset", "demo", *QUICK, f"--storage={text}")
    monkeypatch.setenv("TUNER_STORAGE", text)
    refused("list")
    refused("random", "--dataset", "demo", *QUICK)


def test_as_the_scheduler():
    refused("random", "--dataset", "demo", *QUICK, "--scheduler", URL)


@pytest.mark.parametrize("variable", ["TUNER_DATA", "TUNER_CACHE"])
def test_in_a_folders_variable(variable, monkeypatch):
    monkeypatch.setenv(variable, URL)
    assert variable in refused("data", "list")


@pytest.mark.parametrize("more", [(), ("--repeats", 2)])
def test_as_a_new_studys_name(more):
    assert "not shown" in refused("random", "--dataset", "demo", *QUICK, "--study", URL, *more)


@pytest.mark.parametrize(
    "call",
    [
        lambda: tuner.list_studies(MISTYPED[0]),
        lambda: tuner.list_studies(Path(MISTYPED[0])),
        lambda: tuner.list_studies(Path(URL)),
        lambda: tuner.load_study(URL),
        lambda: tuner.delete_study(URL),
        lambda: tuner.export(URL),
        lambda: tuner.write_report(URL),
        lambda: tuner.evaluate("demo", study=URL),
        lambda: tuner.tune("demo", q=8, evaluate=False, study=URL + "\n"),
        lambda: tuner.tune("demo", storage=MISTYPED[1]),
    ],
)
def test_from_python(call):
    with pytest.raises(tuner.TunerError) as caught:
        call()
    assert SECRET not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "text",
    [
        r"C:\Users\me@corp\tuner.db",
        "c:/Users/me@corp/tuner.db",
        r"\\?\C:\me@corp\tuner.db",
        r"\\server\share\me@corp",
        "results/12:30@lab.db",
        "./12:30@lab.db",
        "me@corp.db",
        "run 12:30 @ lab",
        "lbp-hf:8x1",
        "q=8:32",
        "tcp://[::1]:8786",
        "postgresql://u@h:5432/db",
    ],
)
def test_other_texts_are_not_taken_for_passwords(text):
    assert not holds_password(text)


def test_real_files_with_such_names_work(tmp_path):
    write_folder(tmp_path / "12:30@lab", classes=2, each=4, shape=(32, 32))
    run("random", "--dataset", "12:30@lab", *QUICK, "--storage", tmp_path / "a:b@c.db")
    run("list", "--storage", "a:b@c.db", "--output", "12:30@lab/new.csv")
    run("list", "--storage", shutil.copy("a:b@c.db", "12:30@lab/copy.db"))
    assert Path("12:30@lab/new.csv").is_file()


def test_a_study_that_already_has_such_a_name_works(tmp_path):
    storage = f"sqlite:///{tmp_path}/old.db"
    command = ("random", "--dataset", "demo", *QUICK, "--storage", storage)
    run(*command, "--study", "plain")
    execute(storage, "UPDATE studies SET study_name = 'ga:1@lab'")
    assert run_json(*command, "--study", "ga:1@lab")["study"] == "ga:1@lab"
    for name in ("show", "export", "delete"):
        assert "ga:1@lab" in run(name, "ga:1@lab", "--storage", storage).stdout
