"""Stores written by released versions open whole. Never write these fixtures again."""

import json
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest

import tuner
from tests.commands import run
from tuner.study.store import open_store

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = json.loads((FIXTURES / "store-1.json").read_text("utf-8"))

# What the studies were tuned on: whole numbers from a frozen generator, the same on every machine.
LABELS = [60, 64, 68] * 8
IMAGES = [np.random.RandomState(i).randint(0, n, (31, 31, 3), "u1") for i, n in enumerate(LABELS)]


@pytest.fixture
def store_1(tmp_path):
    return shutil.copy(FIXTURES / "store-1.db", tmp_path)


def holds(now, then):
    """Later versions may add fields, and nothing else."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("name", EXPECTED)
def test_every_record_and_trial_is_read(store_1, name):
    with open_store(store_1) as store:
        found = {"record": store.record(name), "trials": store.trials(name)}
    assert holds(json.loads(msgspec.json.encode(found)), EXPECTED[name])
    assert name in run("show", name, "--storage", store_1).stdout
    assert name in run("export", name, "--storage", store_1).stdout


def test_a_paused_study_goes_on(store_1):
    options = {"search": "random", "q": 8, "trials": 70, "evaluate": False}
    resumed = tuner.tune(IMAGES, LABELS, study="paused", storage=store_1, **options)
    unbroken = tuner.tune(IMAGES, LABELS, **options)
    assert EXPECTED["paused"]["record"]["distinct"] == 50
    assert (resumed.distinct, resumed.params) == (70, unbroken.params)


def test_a_stored_result_can_be_measured_again(store_1):
    accuracy = tuner.evaluate(IMAGES, LABELS, study="ga", storage=store_1).accuracy
    assert accuracy == pytest.approx(EXPECTED["ga"]["record"]["held_out"]["accuracy"])


def test_a_tpe_study_goes_on_though_its_replay_differs(store_1):
    options = {"search": "tpe", "continuous": True, "trials": 30, "evaluate": False}
    resumed = tuner.tune(IMAGES, LABELS, study="tpe", storage=store_1, **options)
    assert (resumed.evaluations, resumed.distinct, resumed.finished) == (30, 30, True)
    with open_store(store_1) as store:
        kept = json.loads(msgspec.json.encode(store.trials("tpe")[:12]))
    assert holds(kept, EXPECTED["tpe"]["trials"])


RELEASE_2 = FIXTURES / "0.2.0"


def test_what_0_2_0_stored_and_exported_is_read_whole(tmp_path):
    store = shutil.copy(RELEASE_2 / "store.db", tmp_path)
    exported = json.loads((RELEASE_2 / "export.json").read_text("utf-8"))["studies"]
    trials = json.loads((RELEASE_2 / "trials.json").read_text("utf-8"))
    assert holds(
        json.loads(msgspec.json.encode(list(tuner.read_export(RELEASE_2 / "export.json")))),
        exported,
    )
    for expected in exported:
        name = expected["study"]
        with open_store(store) as opened:
            record, found = opened.record(name), [opened.record(name), opened.trials(name)]
            assert len(opened.predictions(name).tested) == record.held_out.test_images
        assert holds(json.loads(msgspec.json.encode(found)), [expected, trials[name]])
        assert name in run("show", name, "--storage", store).stdout
        again = tuner.evaluate(IMAGES, LABELS, study=name, storage=store)
        assert again.accuracy == pytest.approx(record.held_out.accuracy)


def test_a_linear_model_of_0_2_0_gives_the_same_labels():
    expected = json.loads((RELEASE_2 / "labels.json").read_text("utf-8"))
    found = tuner.load_model(RELEASE_2 / "lda.tuner").predict(IMAGES).predictions
    assert [[p.label, p.nearest] for p in found] == [row[:2] for row in expected]
    assert [p.distance for p in found] == pytest.approx([row[2] for row in expected], abs=1e-3)
