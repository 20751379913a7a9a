from msgspec.structs import replace

import tuner
from tests.commands import run, run_json
from tests.report.pages import store_record
from tests.report.samples import PARAMS, study, weighted_study
from tests.textures import write_folder
from tuner.records import Trial
from tuner.report.summary import study_summary
from tuner.report.trade_offs import find_trade_offs
from tuner.study.store import open_store


def trial(q, beta, score, margin=0.0):
    return Trial(PARAMS | {"q": q, "beta_color_8": beta}, score, 0, {"margin": margin})


TRIALS = [
    trial(32, 68.0, 80, 0.9),
    trial(8, 1000.0, 79.999),
    trial(16, 2.2, 80, 0.1),
    trial(16, 4.7, 80, 0.2),
    trial(16, 0.1, 50, 0.8),
]
RECORD = study("s", tuning_score=80.0, tied=3, distinct=5)


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_the_shortest_tie_is_marked_and_no_accuracy_is_claimed_for_it():
    store_record(RECORD, TRIALS)
    text = run("show", "s").stdout
    rest = "100000, 0.00012, 0.30000000000000004"
    for line in (
        f"8 256 1 80.00 1000, {rest}",
        f"16 1024 3 80.00 shortest tie 4.7, {rest}",
        f"32 4096 1 80.00 winner 68, {rest}",
        "beta_color_8 68 2.2 to 68",
        "beta_color_16 100000 the same",
    ):
        assert line in lines(text)
    assert "on the tuning score: its held-out accuracy was not measured" in " ".join(text.split())
    shown = run_json("show", "s")
    assert [(row["length"], row["ties"], row["shortest_tie"]) for row in shown["lengths"]] == [
        (256, False, False),
        (1024, True, True),
        (4096, True, False),
    ]
    assert shown["tied_ranges"]["beta_color_8"] == [2.2, 68]


def test_trials_that_came_after_the_record_are_not_counted():
    store_record(RECORD, [*TRIALS, trial(8, 1.0, 99)])
    assert run_json("show", "s")["lengths"][0]["tuning_score"] == 79.999


def test_a_search_prints_the_lengths_of_its_real_vectors(tmp_path):
    folder, storage = write_folder(tmp_path / "d"), tmp_path / "own.db"
    options = ["--dataset", folder, "--trials", 30, "--range", "q=8:32", "--storage", storage]
    result = run("random", *options, "--no-evaluate", "--study", "s")
    assert "Best trial at each length" in result.stdout
    found = run_json("random", *options, "--no-evaluate", "--study", "s")
    with open_store(storage) as store:
        trials = store.trials("s")
    image = tuner.read_image(next(folder.glob("*/*.png")))
    assert [row["q"] for row in found["lengths"]] == [8, 16, 32]
    for row in found["lengths"]:
        *betas, q = row["params"].values()
        assert row["length"] == len(tuner.eclmp(image, betas, q))
        assert row["tuning_score"] == max(t.score for t in trials if t.params["q"] == q)
    assert found["params"] in [row["params"] for row in found["lengths"]]


def test_one_length_and_no_tie_add_nothing_to_the_summary():
    record = replace(RECORD, tied=1)
    assert study_summary(record, find_trade_offs(record, TRIALS[:1])) == study_summary(record)


def test_another_descriptor_has_ranges_of_text_and_of_blocks_but_no_lengths():
    record = replace(weighted_study(), tied=2)
    other = record.params | {"transform": "none", "beta_a": 10.0}
    trials = [Trial(params, record.tuning_score, 0) for params in (record.params, other)]
    found = find_trade_offs(record, trials)
    _, shared, blocks, *_ = study_summary(record, found)
    assert not found.lengths
    assert ["transform", "sqrt", "sqrt, none"] in shared.texts()
    assert "In the 2 tied trials: beta_a 4.7 to 10." in blocks.notes


def test_a_plugin_that_takes_the_name_of_eclmp_has_no_known_length():
    data = replace(RECORD.data, fingerprint={"descriptor's code": "0123"})
    assert not find_trade_offs(replace(RECORD, data=data), TRIALS).lengths
