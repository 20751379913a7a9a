import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import tuner
from tests.report.pages import Page, prediction_table
from tests.report.samples import study
from tests.textures import write_folder
from tuner.descriptors.neighbourhoods import Ring
from tuner.report.codings import Coding
from tuner.report.confusion_matrix import MOST_LISTED, Confusions, error_table, matrix_plot
from tuner.report.figures import NARROW, WIDTH, figure_bytes, log_ticks, plot_style
from tuner.report.labels import plot_labels
from tuner.report.pictures import coding_figure
from tuner.report.table import text_width

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # such as a collapsed layout


def drawn(plot, *arguments):
    with plot_style():
        return plot(study(), *arguments)


def cells(axes):
    """The counts that are written in a matrix, by the names of their row and column."""
    rows, columns = ([t.get_text() for t in a.get_ticklabels()] for a in (axes.yaxis, axes.xaxis))
    places = ((text.get_position(), int(text.get_text())) for text in axes.texts)
    return {(rows[y], columns[x]): count for (x, y), count in places}


def test_long_names_keep_the_part_in_which_they_differ():
    names = [f"granite from the north, batch {batch}, polished on both sides" for batch in (17, 18)]
    assert list(plot_labels([*names, "sand"], 22).values()) == [
        "granite from the n…17…",
        "granite from the n…18…",
        "sand",
    ]


@given(
    st.lists(
        st.lists(st.sampled_from(["a" * 9, "布" * 5, " ", "1", "2", "\n", "\\n"]), max_size=12)
    ),
    st.integers(14, 44),
)
def test_labels_are_distinct_and_short(parts, most):
    names = {"x" * 30 + "".join(own) + "y" * 30 for own in parts}
    labels = plot_labels(names, most)
    assert len(set(labels.values())) == len(names)
    assert all(text_width(label) <= most for label in labels.values())


@pytest.mark.parametrize(
    ("low", "high", "labels"),
    [(1e-4, 1e3, "0.0001 0.01 1 100"), (2, 30, "2 5 10 20"), (3, 3.9, "3 3.9"), (1, 1, "1")],
)
def test_a_log_axis_has_plain_numbers(low, high, labels):
    assert log_ticks(low, high, 4)[1] == labels.split()


def test_a_row_is_the_true_class_and_a_column_the_predicted_one():
    table = prediction_table("abc", [(0, 0), (0, 1), (0, 1), (0, 1), (1, 1), (2, 0)])
    matrix = Confusions.of(table)
    axes = drawn(matrix_plot, matrix).axes[0]
    assert cells(axes) == {("a", "a"): 1, ("a", "b"): 3, ("b", "b"): 1, ("c", "a"): 1}
    assert (axes.get_ylabel(), axes.images[0].get_array()[0, 1]) == ("True class", 75)
    assert error_table(matrix).texts() == [["a", "b", "3", "75.0"], ["c", "a", "1", "100.0"]]


@pytest.mark.parametrize("width", [WIDTH, NARROW])
def test_a_thousand_classes_give_a_bounded_matrix_that_names_the_worst(width):
    pairs = [*np.random.RandomState(0).randint(0, 1000, (20_000, 2)).tolist(), *[(700, 3)] * 9]
    matrix = Confusions.of(prediction_table([f"c{n:03}" for n in range(1000)], pairs))
    figure = drawn(matrix_plot, matrix, width)
    named, everything, _ = figure.axes
    assert cells(named)["c700", "c003"] == 9 and len(named.get_yticks()) <= 30
    assert len(everything.collections[0].get_offsets()) == len(set(map(tuple, pairs)))
    assert len(figure_bytes(figure, "svg")) < 1e6
    assert len(error_table(matrix).rows) == MOST_LISTED


def test_many_classes_without_an_error_show_the_diagonal():
    table = prediction_table(map(str, range(50)), [(n, n) for n in range(50)])
    assert b"All 50 classes" in figure_bytes(drawn(matrix_plot, Confusions.of(table)), "svg")


def test_a_nested_study_pools_its_folds(tmp_path):
    options = {"search": "random", "trials": 2, "q": 4, "folds": 2, "study": "s"}
    record = tuner.tune(write_folder(tmp_path / "d"), **options)
    page = Page(tuner.write_report("s", output=tmp_path / "s.html").page)
    assert "The folds are pooled" in page.text("confusion-matrix")
    assert all(name in page.plots["confusion-matrix"] for name in record.held_out.by_class)


def test_a_study_without_predictions_says_how_to_get_its_matrix(tmp_path):
    storage = shutil.copy(Path(__file__).parents[1] / "fixtures" / "store-1.db", tmp_path)
    written = tuner.write_report("ga", storage=storage, output=tmp_path / "s.html")
    page = Page(written.page)
    assert "classes" in page.plots and "confusion-matrix" not in page.plots
    assert "Run its command again" in page.text("confusion-matrix")
    assert "no stored predictions" in written.left_out[-1]


# A small beta puts the codes on a lattice, and a large one crowds them into the middle.
@pytest.mark.parametrize("codes", [np.arange(0, 256, 32), np.arange(126, 131)])
def test_a_fine_histogram_fills_a_visible_part_of_its_panel(codes):
    histogram = np.zeros((256, 256))
    histogram[np.ix_(codes, codes)] = 1 / len(codes) ** 2
    coding = Coding("color_8", Ring(8, 2, 1), 1.0, np.zeros((4, 4), int), histogram)
    [shown] = drawn(coding_figure, Image.new("RGB", (8, 8)), [coding]).axes[3].images
    shares, (left, right, *_) = shown.get_array(), shown.get_extent()
    assert shares.sum() == pytest.approx(100) and shares.count() > shares.size / 20
    assert left < codes[0] and codes[-1] < right
