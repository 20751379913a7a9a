"""Continuing a TPE study whose search no longer proposes what was stored."""

import pytest

import tuner
from tests.test_stored_formats import IMAGES, LABELS
from tuner.search import tpe
from tuner.study.store import open_store


@pytest.fixture
def study(tmp_path):
    def go(trials, **options):
        # Few points, so that some are asked for again.
        ranges = {"beta_color_8": (1, 100), "beta_color_16": (1, 2)}
        fixed = {"beta_luminance_8": 1, "beta_luminance_16": 1, "q": 8}
        record = tuner.tune(
            IMAGES, LABELS, search="tpe", trials=trials, ranges=ranges, fixed=fixed,
            study="moved", storage=tmp_path / "store.db", evaluate=False, **options,
        )  # fmt: skip
        with open_store(tmp_path / "store.db") as store:
            return record, store.trials("moved")

    return go


def propose_otherwise(monkeypatch):
    monkeypatch.setattr(tpe, "checked_seed", lambda seed: seed + 1)


def test_tpe_keeps_its_trials_and_goes_on(study, monkeypatch):
    before, kept = study(44)
    assert before.distinct < before.evaluations
    propose_otherwise(monkeypatch)
    for total in (70, 90):
        after, trials = study(total)
        assert (after.evaluations, after.finished) == (total, True)
        assert trials[: len(kept)] == kept
        assert after.history[: len(before.history)] == before.history
        assert len(kept) < after.distinct == len({tuple(t.params.values()) for t in trials})
        assert after.distinct == len(trials)
        assert after.tuning_score == max(trial.score for trial in trials)
        before, kept = after, trials


def test_tpe_ends_at_a_limit_that_it_has_just_reached(study, monkeypatch):
    paused, kept = study(40, time_limit=1e-9)
    assert not paused.finished
    propose_otherwise(monkeypatch)
    after, trials = study(paused.evaluations)
    assert (after.finished, after.evaluations, trials) == (True, paused.evaluations, kept)
