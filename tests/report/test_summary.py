import pytest
from msgspec.structs import replace

from tests.report.samples import PARAMS, evaluation, study, weighted_study
from tuner.records import Comparison, TaskScore
from tuner.report.repeats import repeats_statistics, repeats_summary
from tuner.report.summary import (
    evaluation_summary,
    study_list,
    study_summary,
    tuned_summary,
    verdict,
)
from tuner.report.text import text_lines

TASKS = (TaskScore("Daylight", 80, 71.5, {"a": 71.5, "b": 88.5}), TaskScore("LED", 60, 60, {}))


def read(tables):
    """What an 80-column terminal shows, with its spacing evened out."""
    lines = [line for table in tables for line in [table.title, *text_lines(table, 80)]]
    assert max(map(len, lines)) <= 80
    return " ".join(" ".join(lines).split())


def test_a_finished_study_says_everything():
    text = read(study_summary(study()))
    for part in [
        "demo (synthetic), 12 classes, 24 tuning images",
        "2,600 asked for, 1,186 distinct",
        "66.49 %",
        "7 trials have that score",
        "did not improve for 50 generations",
        "beta_luminance_16 0.30000000000000004",
        "tuned 88.35 [86.35, 89.85]",
        "untuned mid-range parameters 85.35 [83.35, 86.85]",
        "difference, paired 3.00 [1.25, 4.50]",
        "Tuning helped",
    ]:
        assert part in text
    assert "88.35" not in read(tuned_summary(study()))


def test_real_data_is_not_called_synthetic_and_its_notes_come_once():
    notes = ("Two images are identical.",)
    data = replace(study().data, synthetic=False, notes=notes)
    held_out = evaluation(synthetic=False, notes=(*notes, "One more thing."))
    text = read(study_summary(study(data=data, held_out=held_out, unmatched=3)))
    assert "synthetic" not in text
    assert text.count(notes[0]) == text.count("One more thing.") == 1
    assert "3 tuning images with no legal match" in text


@pytest.mark.parametrize(
    ("difference", "interval", "expected"),
    [
        (2.0, (0.1, 4), "Tuning helped: 2.00 points better."),
        (2.0, (0, 4), "Tuning did not clearly help: 2.00 points better, which is within noise."),
        (-1.0, (-3, 1), "Tuning did not help: 1.00 points worse, which is within noise."),
        (-2.0, (-3, -1), "Tuning did not help: 2.00 points worse."),
        (0.0, (0, 0), "Tuning did not help: the accuracy is the same."),
    ],
)
def test_the_verdict_follows_the_paired_interval(difference, interval, expected):
    assert verdict(Comparison(evaluation(), difference, interval), "eclmp") == expected


def test_an_unfinished_study_says_how_to_go_on():
    started = study(params=None, tuning_score=None, finished=False, held_out=None, tied=0)
    assert "the same command goes on" in read(study_summary(started))
    text = read(study_summary(study(finished=False, held_out=None)))
    assert "Best parameters so far" in text and "Not measured" in text


def test_tasks_have_a_mean_and_a_minimum():
    assert "Daylight 2 80.00 71.50" in read(evaluation_summary(evaluation(70, tasks=TASKS)))


def test_missing_tasks_are_named_and_nothing_is_averaged():
    whole = evaluation(tasks=TASKS[:1], missing_tasks=("LED", "Direction"))
    partial = replace(whole, accuracy=None, interval=None)
    text = read(study_summary(study(held_out=partial, comparison=Comparison(partial, None, None))))
    assert "No overall mean, because these tasks could not be run: LED, Direction." in text
    assert "Daylight 2 80.00" in text and "Tuning helped" not in text


def test_weighted_blocks_come_by_contribution():
    text = read(study_summary(weighted_study()))
    assert "rgb 12 2 0.2500 color_8 4.7 0.125 0.0123" in text
    assert "Dropped (weight 0): log_8." in text
    assert "q 16 (fixed) transform sqrt" in text


def test_the_list_has_a_row_per_study():
    (table,) = study_list([study("a"), study("b", held_out=None, finished=False)])
    assert table.texts() == [
        ["a", "demo (synthetic)", "1186", "66.49", "88.35", "yes"],
        ["b", "demo (synthetic)", "1186", "66.49", "", "no"],
    ]


def test_repeats_are_averaged_geometrically_for_log_parameters():
    records = [study(f"s{n}", n, 80 + 2 * n, params=PARAMS | {"q": 8 * 2**n}) for n in range(3)]
    repeats = repeats_statistics(records)
    assert (repeats.held_out.mean, repeats.held_out.deviation) == (82, 2)
    assert (repeats.params["q"].mean, repeats.params["q"].deviation) == pytest.approx((16, 2))
    text = read(repeats_summary(records))
    assert "82.00 2.00 80.00 84.00" in text and "q 16 2 8 32 geometric" in text
    assert "synthetic" in text


def test_repeats_count_choices_and_average_no_partial_accuracies():
    first = weighted_study()
    second = replace(
        first,
        settings=replace(first.settings, seed=1),
        params=first.params | {"transform": "none", "weight_log_8": 2.0},
        held_out=None,
    )
    repeats = repeats_statistics([first, second])
    assert repeats.held_out is None
    assert repeats.choices == {"transform": {"sqrt": 1, "none": 1}}
    assert repeats.params["weight_log_8"].mean == 1 and "q" not in repeats.params


@pytest.mark.parametrize(
    "others",
    [
        [],
        [study("same seed")],
        [study("unfinished", 1, finished=False)],
        [study("search", settings=replace(study(seed=1).settings, search="tpe"))],
        [study("split", settings=replace(study(seed=1).settings, split_seed=1))],
        [study("folder", 1, data=replace(study().data, dataset="elsewhere/demo"))],
        [study("space", 1, space=study().space.adjusted(fixed={"q": 32}))],
    ],
)
def test_other_studies_are_not_repeats(others):
    assert repeats_statistics([study(), *others]) is None
    assert repeats_summary([study(), *others]) == []
