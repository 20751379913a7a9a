"""What is particular to a store in a SQLite file."""

import os
import shutil
import sqlite3
import tempfile
import threading
from contextlib import closing
from pathlib import Path

import optuna
import pytest
from sqlalchemy.engine.default import DefaultDialect

from tests.store.examples import (
    example_record,
    example_trials,
    save_study,
    start_python,
    stored_trials,
)
from tuner.errors import StoreError
from tuner.study.store import open_store
from tuner.study.store.sqlite import SqliteFile


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def kill_a_writer(path):
    code = """
        import os
        with open_store(sys.argv[1], write=True) as store, store.writer("study") as writer:
            writer.save(example_record(), example_trials())
            os.kill(os.getpid(), 9)
    """
    assert start_python(code, path).wait() == -9


def test_the_default_is_the_variable_and_then_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_study(None)
    monkeypatch.delenv("TUNER_STORAGE")
    save_study(None)
    assert set(contents(tmp_path)) == {"default.db", "tuner.db"}


@pytest.mark.parametrize("name", ["a?b=c", "a%20b", "{x} é#1", "file:a@b", "postgres.db", "\udcff"])
def test_odd_names_open_that_very_file(tmp_path, name):
    save_study(tmp_path / name)
    assert set(contents(tmp_path)) == {name}
    with open_store(tmp_path / name) as store:
        assert len(optuna.load_study(study_name="study", storage=store.read_only_url).trials) == 25


def test_links_to_one_file_share_its_locks(tmp_path):
    (tmp_path / "link.db").symlink_to("store.db")
    with open_store(tmp_path / "store.db", write=True) as store, store.writer("study"):
        save_study(tmp_path / "link.db", "another")
        with pytest.raises(StoreError, match="already being run"):
            save_study(tmp_path / "link.db")


def test_reading_changes_nothing(tmp_path):
    save_study(tmp_path / "store.db")
    before = contents(tmp_path)
    stored_trials(tmp_path / "store.db")
    assert contents(tmp_path) == before


def test_an_open_reader_does_not_fail_a_writer(tmp_path):
    save_study(tmp_path / "store.db", "first")
    with closing(sqlite3.connect(tmp_path / "store.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM trials").fetchone()
        save_study(tmp_path / "store.db")
        assert stored_trials(tmp_path / "store.db") == example_trials()


def test_a_copy_of_the_file_alone_is_whole_after_a_run_and_after_reopening(tmp_path):
    path, copy = tmp_path / "store.db", tmp_path / "copy.db"
    kill_a_writer(path)
    before = contents(tmp_path)
    assert stored_trials(path) == example_trials()
    assert all(contents(tmp_path)[name] == before[name] for name in ("store.db", "store.db-wal"))
    # While another connection is open, closing ours does not empty the log.
    with closing(sqlite3.connect(path)) as dashboard:
        dashboard.execute("SELECT * FROM studies").fetchall()
        with open_store(path, write=True) as store, store.writer("study") as writer:
            assert stored_trials(shutil.copy(path, copy)) == example_trials()
            writer.save(writer.record, example_trials())
        assert stored_trials(shutil.copy(path, copy)) == example_trials() * 2
    assert set(contents(tmp_path)) == {"store.db", "copy.db"}


@pytest.mark.parametrize("content", [b"\n", b"path,label\n", b"path,label\n" * 1000])
def test_a_file_that_is_not_a_database_is_kept(tmp_path, content):
    (tmp_path / "notes").write_bytes(content)
    for attempt in (save_study, stored_trials):
        with pytest.raises(StoreError, match="notes: file is not a database"):
            attempt(tmp_path / "notes")
    assert contents(tmp_path) == {"notes": content}


def test_another_programs_database_is_kept(tmp_path):
    with closing(sqlite3.connect(tmp_path / "mail.db")) as connection:
        connection.execute("CREATE TABLE letters (text)")
    before = contents(tmp_path)
    for attempt in (save_study, stored_trials):
        with pytest.raises(StoreError, match="not Optuna's"):
            attempt(tmp_path / "mail.db")
    assert contents(tmp_path) == before


def test_a_refused_name_leaves_an_optuna_file_as_it_was(tmp_path):
    optuna.create_study(study_name="study", storage=f"sqlite:///{tmp_path}/theirs.db")
    before = contents(tmp_path)
    with pytest.raises(StoreError, match="someone else's"):
        save_study(tmp_path / "theirs.db")
    assert contents(tmp_path) == before


def test_a_truncated_store_is_refused(tmp_path):
    save_study(tmp_path / "store.db")
    os.truncate(tmp_path / "store.db", 20_000)
    before = contents(tmp_path)
    for attempt in (save_study, stored_trials):
        with pytest.raises(StoreError, match="malformed"):
            attempt(tmp_path / "store.db")
    assert contents(tmp_path) == before


def test_paths_that_cannot_be_a_store(tmp_path):
    with pytest.raises(StoreError, match="is a folder"):
        save_study(tmp_path)
    with pytest.raises(StoreError, match="no folder"):
        save_study(tmp_path / "no" / "store.db")
    with pytest.raises(StoreError, match="too long"):
        save_study(tmp_path / ("x" * 300))
    assert not contents(tmp_path)


@pytest.mark.parametrize("killed", [False, True])
def test_a_read_only_folder_can_be_read_and_not_written(killed):
    code = """
        import os
        stored_trials(sys.argv[1])  # loads every module while they can be read
        if os.getuid() == 0:  # root may write anywhere
            os.setuid(65534)
        print(len(stored_trials(sys.argv[1])))
        for path in (sys.argv[1], sys.argv[1] + "2"):
            try:
                save_study(path)
            except ValueError as error:
                print(error)
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "store.db")
        (kill_a_writer if killed else save_study)(path)
        for each in (*path.parent.iterdir(), path.parent):
            each.chmod(0o555)
        names = set(contents(folder))
        count, *errors = start_python(code, path).communicate()[0].splitlines()
        assert count == "25"
        assert ["read-only" in error for error in errors] == [True, True]
        assert set(contents(folder)) == names


def test_running_out_of_space_keeps_what_was_saved(tmp_path):
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))
        try:
            save_study(sys.argv[1], generations=100)
        except ValueError as error:
            print(error)
    """
    assert "disk may be full" in start_python(code, tmp_path / "store.db").communicate()[0]
    saved = stored_trials(tmp_path / "store.db")
    assert saved
    assert saved == [t for g in range(len(saved) // 25) for t in example_trials(generation=g)]
    save_study(tmp_path / "store.db")
    assert stored_trials(tmp_path / "store.db") == saved + example_trials()


def test_ctrl_c_inside_a_statement_frees_the_file_at_once(tmp_path, monkeypatch):
    def interrupted(dialect, cursor, statement, rows, context=None):
        cursor.executemany(statement, rows)
        raise KeyboardInterrupt

    save_study(tmp_path / "store.db")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as caught:
        patch.setattr(DefaultDialect, "do_executemany", interrupted)
        save_study(tmp_path / "store.db")
    assert caught.traceback  # a notebook keeps it, and with it the cursor
    assert set(contents(tmp_path)) == {"store.db"}
    assert stored_trials(tmp_path / "store.db") == example_trials()


@pytest.mark.parametrize("mode", ["ro", "rw"])
def test_a_reader_of_a_removed_store_does_not_spoil_the_next(tmp_path, mode):
    code = """
        import sqlite3
        reader = sqlite3.connect(f"file:{sys.argv[1]}?mode={sys.argv[2]}", uri=True)
        for _ in sys.stdin:
            print(reader.execute("SELECT count(*) FROM trials").fetchall(), flush=True)
        reader.close()
    """
    path = tmp_path / "store.db"
    save_study(path)
    with start_python(code, path, mode) as reader:
        for name in ("second", "third"):
            print(file=reader.stdin, flush=True)
            assert reader.stdout.readline()
            save_study(path, name, generations=8)
        path.unlink()
        with open_store(path, write=True) as store, store.writer("study") as writer:
            writer.save(example_record(), example_trials())
            reader.communicate()
            writer.save(example_record(), example_trials())
    assert stored_trials(path) == example_trials() * 2
    assert set(contents(tmp_path)) == {"store.db"}


def test_the_log_of_a_store_renamed_after_a_kill_is_kept(tmp_path):
    path = tmp_path / "store.db"
    kill_a_writer(path)
    path.rename(tmp_path / "old.db")
    save_study(path, "next")
    [orphan] = tmp_path.glob("store.db-orphan-*-wal")
    orphan.rename(tmp_path / "old.db-wal")
    assert stored_trials(tmp_path / "old.db") == stored_trials(path, "next") == example_trials()


def test_a_store_renamed_during_a_run_gets_all_of_its_trials(tmp_path):
    path = tmp_path / "store.db"
    with open_store(path, write=True) as store, store.writer("study") as writer:
        writer.save(example_record(), example_trials())
        path.rename(tmp_path / "old.db")
        assert start_python("save_study(sys.argv[1], 'next')", path).wait() == 0
        writer.save(example_record(), example_trials())
    assert stored_trials(tmp_path / "old.db") == example_trials() * 2
    assert stored_trials(path, "next") == example_trials()


def test_a_creator_that_comes_second_leaves_the_log_of_the_first(tmp_path):
    path = tmp_path / "store.db"
    with open_store(path, write=True) as store, store.writer("study") as writer:
        writer.save(example_record(), example_trials())
        before = contents(tmp_path).keys()
        SqliteFile(path)._create()  # as if it had found no file a moment ago
        assert contents(tmp_path).keys() == before


def test_a_finishing_run_waits_for_a_short_read(tmp_path):
    path = tmp_path / "store.db"
    save_study(path, "first")
    uri = f"file:{path}?mode=ro"
    with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as reader:
        with open_store(path, write=True) as store, store.writer("study") as writer:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM trials").fetchone()
            writer.save(example_record(), example_trials())
            (ending := threading.Timer(0.6, reader.rollback)).start()
        ending.join()
    assert stored_trials(path.rename(tmp_path / "old.db")) == example_trials()
