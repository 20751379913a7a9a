"""What is particular to URLs and to PostgreSQL."""

import sys
import traceback

import pytest

from tests.postgres import PASSWORD, disconnect_everyone, run_sql
from tests.store.examples import example_record, example_trials, save_study, stored_trials
from tuner.errors import StoreError
from tuner.study.store import open_store


def refusal(storage):
    with pytest.raises(StoreError) as caught:
        save_study(storage)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("mysql://me:{}@127.0.0.1/db", "cannot be kept in mysql"),
        ("postgresql://me:a@{}@127.0.0.1/db", "%40"),
        ("postgresql://me:{}/db", "cannot be read"),
        ("postgresql:/me:{}@127.0.0.1/db", "cannot be read"),
        ("host=127.0.0.1 password={}", "cannot be read"),
        ("sqlite:///what?.db", "no '?' options"),
        ("sqlite://", "memory"),
        (":memory:", "memory"),
    ],
)
def test_unusable_urls_are_refused_without_being_shown(url, message):
    assert message in refusal(url.format(PASSWORD))


def test_the_servers_refusals_show_no_password(postgres_url):
    assert "does not exist" in refusal(f"{postgres_url}_not")
    assert "authentication failed" in refusal(postgres_url.replace(PASSWORD, f"{PASSWORD}-not"))


def test_the_display_has_no_password(postgres_url):
    plain = postgres_url.replace(f":{PASSWORD}", "")
    for url in (postgres_url, f"{plain}?password={PASSWORD}"):
        with open_store(url, write=True) as store:
            assert store.display == plain


def test_a_missing_driver_is_named(postgres_url, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "pip install" in refusal(postgres_url)


def test_other_tables_may_share_the_database_unless_their_names_clash(postgres_url):
    run_sql(postgres_url, "CREATE TABLE trials (patient text)")
    assert "not Optuna's" in refusal(postgres_url)
    run_sql(postgres_url, "ALTER TABLE trials RENAME TO patients")
    save_study(postgres_url)


def test_a_writer_that_lost_its_connection_writes_no_more(postgres_url):
    with open_store(postgres_url, write=True) as store, store.writer("study") as writer:
        writer.save(example_record(), example_trials())
        disconnect_everyone(postgres_url)
        for _ in range(2):
            with pytest.raises(StoreError, match="connection") as caught:
                writer.save(example_record(), example_trials(generation=1))
            assert PASSWORD not in str(caught.value)
    assert stored_trials(postgres_url) == example_trials()
    save_study(postgres_url)
    assert stored_trials(postgres_url) == example_trials() * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("port=x", "A port is a number"),
        ("port={}", "A port is a number"),
        ("port=1,2", "A port is a number"),
        ("port=1&port=2", "twice"),
        ("connect_timeout=x", "connect_timeout"),
        ("sslmode=x", "sslmode"),
        ("client_encoding=x", "client_encoding"),
        ("pwd={}", "does not know"),
        ("plugin=x", "does not know"),
        ("context=x", "does not know"),
        ("row_factory=x", "does not know"),
    ],
)
def test_unusable_options_get_a_message(postgres_url, options, message):
    assert message in refusal(f"{postgres_url}?{options.format(PASSWORD)}")


def test_a_url_that_cannot_be_encoded_gets_a_message(postgres_url):
    assert "cannot be printed" in refusal(f"{postgres_url}\udcff")


def test_an_impossible_host_name_gets_a_message(postgres_url, monkeypatch):
    monkeypatch.setattr("psycopg.connect", lambda *_, **__: "a..b".encode("idna"))
    assert "name is not valid" in refusal(postgres_url)
