"""Which commands continue a stored study, and which are refused."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from PIL import Image

from tests.commands import run, run_json
from tests.service.processes import records, trials
from tests.textures import texture, write_folder
from tuner.api import tuning
from tuner.datasets.dataset import Dataset, Sample, Split, Task
from tuner.datasets.images import ArrayImage
from tuner.datasets.sampling import draw_per_class
from tuner.errors import TunerError

GA = ("ga", "--q", 8, "--generations", 4)


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "textures")


@pytest.fixture
def store(tmp_path):
    return tmp_path / "default.db"


@pytest.fixture
def named(folder, store):
    """A finished study's record, and a function that gives the refusal of a changed command."""
    run(*GA, "--dataset", folder, "--study", "mine")
    before = store.read_bytes()

    def refusal(*options):
        message = run(*GA, "--dataset", folder, "--study", "mine", *options, status=2).stderr
        assert store.read_bytes() == before
        changes, _, remedy = message.partition("since it was started: ")[2].partition(". ")
        raised = changes == "max_generations (was 4, now 5)"
        assert ("--start mine" in remedy, "Undo that" in remedy) == (raised, not raised)
        return changes

    return records(store)[0], refusal


@pytest.fixture
def no_more_work(monkeypatch):
    def forbid():
        for name in ("tuner.study.fitness.BlockCache", "tuner.study.held_out.evaluate_models"):
            monkeypatch.setattr(name, lambda *args, name=name, **_: pytest.fail(name))

    return forbid


@pytest.mark.parametrize(
    ("options", "change"),
    [
        (("--seed", 3), "seed (was 0, now 3); search_seed (was 0, now 3)"),
        (("--search-seed", 3), "search_seed (was 0, now 3)"),
        (("--split-seed", 3), "split_seed (was 0, now 3); the split"),
        (("--generations", 5), "max_generations (was 4, now 5)"),
        (("--generations", 3), "max_generations (was 4, now 3)"),
        (("--generations", 5, "--q", 16), "max_generations (was 4, now 5); the search space (q)"),
        (("--crossover", "cxBlend"), "crossover (was the default, now cxBlend:alpha=0.5)"),
        (("--start", "published"), "start (was the default, now published)"),
        (("--per-class", 3), "per_class (was 2, now 3)"),
        (("--objective", "margin"), "objective (was accuracy, now margin)"),
        (("--q", 16), "the search space (q)"),
        (("--range", "beta_color_8=1:10"), "the search space (beta_color_8)"),
    ],
)
def test_a_changed_setting_is_named(named, options, change):
    assert named[1](*options) == change


def test_changed_pixels_are_named(named, folder):
    record, refusal = named
    tuned_on = record.data.tuning_set[0]
    other = next(p for p in sorted(folder.glob("*/*")) if p.name not in str(record.data.tuning_set))
    Image.fromarray(texture(998)).save(other)
    assert refusal() == "the pixels"
    Image.fromarray(texture(999)).save(folder / tuned_on)
    assert refusal() == f"the pixels of {tuned_on}"


def test_changed_labels_are_named(folder, tmp_path):
    rows = [f"{path},{path.parent.name}" for path in sorted(folder.glob("*/*"))]
    manifest = tmp_path / "labels.csv"
    command = (*GA, "--dataset", manifest, "--study", "mine")
    manifest.write_text("\n".join(["path,label", *rows]))
    run(*command)
    manifest.write_text("\n".join(["path,label", rows[0][:-1] + "1", *rows[1:]]))
    assert "the labels" in run(*command, status=2).stderr


def test_without_a_name_changed_data_starts_another_study(folder, store):
    first = run_json(*GA, "--dataset", folder)
    Image.fromarray(texture(999)).save(next(folder.glob("*/*")))
    second = run_json(*GA, "--dataset", folder)
    assert [record.study for record in records(store)] == [first["study"], second["study"]]


@pytest.mark.parametrize("name", [(), ("--study", "mine")])
@pytest.mark.parametrize("place", ["elsewhere/textures", "renamed é"])
def test_a_moved_folder_is_the_same_study(folder, store, tmp_path, no_more_work, name, place):
    first = run_json(*GA, "--dataset", folder, *name)
    (tmp_path / place).parent.mkdir(exist_ok=True)
    shutil.move(folder, tmp_path / place)
    no_more_work()
    second = run_json(*GA, "--dataset", tmp_path / place, *name)
    assert second | {"data": None} == first | {"data": None}
    assert len(records(store)) == 1
    assert run_json("evaluate", "--study", first["study"])["tasks"] == first["held_out"]["tasks"]


def test_a_finished_study_evaluates_nothing_and_writes_nothing(folder, store, no_more_work):
    first = run_json(*GA, "--dataset", folder)
    before = store.read_bytes()
    no_more_work()
    for options in ((), ("--jobs", 1), ("--time-limit", 0), ("--no-evaluate",)):
        assert run_json(*GA, "--dataset", folder, *options) == first
    assert store.read_bytes() == before


def with_a_copy_in_the_test_set(copied):
    """Like a named dataset, whose pixels are not known when the tuning set is drawn."""
    seeds = [*range(9), copied]
    samples = [
        Sample(ArrayImage(texture(s), str(i)), str(i % 2), str(i)) for i, s in enumerate(seeds)
    ]
    task = Task("task", (Split("split", (0, 1, 2, 3, 4, 5), (6, 7, 8, 9)),))
    return Dataset("twins", tuple(samples), (task,))


DRAWN = draw_per_class(with_a_copy_in_the_test_set(9), 2, 0)


def test_a_tuning_image_among_the_test_images_gives_no_held_out_figure():
    with pytest.raises(TunerError, match="no held-out figure"):
        tuning.tune(with_a_copy_in_the_test_set(DRAWN[0]), q=8, generations=1)


def test_a_run_that_reads_no_test_image_keeps_the_notes_on_them():
    dataset = with_a_copy_in_the_test_set(min(set(range(6)) - set(DRAWN)))
    first = tuning.tune(dataset, q=8, generations=1)
    assert "both sides" in first.data.notes[0]
    assert tuning.tune(dataset, q=8, generations=1, evaluate=False) == first


def test_the_evaluation_can_be_added_later(folder, tmp_path):
    assert run_json(*GA, "--dataset", folder, "--no-evaluate")["held_out"] is None
    whole = run_json(*GA, "--dataset", folder, "--storage", tmp_path / "whole.db")
    assert run_json(*GA, "--dataset", folder) == whole


@pytest.mark.parametrize(("search", "totals"), [("tpe", (5, 21, 40)), ("random", (30, 70, 150))])
def test_raising_trials_continues_and_lowering_loses_none(folder, store, tmp_path, search, totals):
    command = (search, "--dataset", folder, "--q", 8, "--trials")
    whole = run_json(*command, totals[-1], "--storage", tmp_path / "whole.db")
    assert [run_json(*command, total)["evaluations"] for total in totals] == list(totals)
    assert run_json(*command, totals[0]) == whole
    assert trials(store) == trials(tmp_path / "whole.db")


def test_lowering_trials_ends_an_unfinished_study(folder, store, tmp_path):
    command = ("random", "--dataset", folder, "--q", 8, "--trials")
    run(*command, 200, "--time-limit", 0)
    ended = run_json(*command, 20)
    assert (ended["finished"], ended["trials"], ended["evaluations"]) == (True, 50, 50)
    assert ended["stop_reason"] == "already had 50 trials when the limit became 20"
    run(*command, 200, "--time-limit", 0)
    assert run_json(*command, 120) == run_json(*command, 120, "--storage", tmp_path / "whole.db")


@pytest.mark.parametrize(
    "search", [GA, ("tpe", "--q", 8, "--trials", 36), ("random", "--q", 8, "--trials", 230)]
)
def test_a_time_limit_pauses_after_at_least_one_batch(folder, store, tmp_path, search):
    command = (*search, "--dataset", folder)
    whole = run_json(*command, "--storage", tmp_path / "whole.db")
    *pauses, last = (run_json(*command, "--time-limit", 0) for _ in whole["history"])
    for batches, paused in enumerate(pauses, 1):
        assert (paused["finished"], paused["stop_reason"]) == (False, "paused at the time limit")
        assert paused["history"] == whole["history"][:batches]
        assert paused["held_out"]["params"] == paused["params"]
    assert last == whole
    assert trials(store) == trials(tmp_path / "whole.db")


def test_a_replay_that_meets_another_trial_stops(folder, store):
    command = (*GA, "--dataset", folder)
    run(*command, "--time-limit", 0)
    with closing(sqlite3.connect(store)) as database, database:
        database.execute(
            "UPDATE trial_params SET param_value = 1.234 "
            "WHERE trial_id = 3 AND param_name = 'beta_color_8'"
        )
    before = trials(store)
    assert "trial 2 is not the one" in run(*command, status=2).stderr
    assert trials(store) == before
