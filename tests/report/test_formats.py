import csv
import io
import json
import math
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from scipy.io import loadmat

from tests.report.samples import HOSTILE, study, weighted_study
from tuner.errors import TunerError
from tuner.report.formats import EXTENSIONS, render, write
from tuner.report.parameters import export_tables
from tuner.report.summary import study_summary
from tuner.report.table import Rounded, Table, printable, shown
from tuner.report.text import text_lines

NAMES = Table("Names", ("=name", "n"), [[name, -1.5] for name in HOSTILE], notes=HOSTILE)
NUMBERS = Table(
    "Numbers",
    ("kind", "column", "cell"),
    [["a", 91.8, Rounded(1 / 3, 1)], ["b", None, 1.2e-5], ["c", np.float64(2), np.int64(7)]],
    decimals={"column": 2},
)


@given(st.floats(min_value=1e-300, max_value=1e300))
def test_a_bare_number_parses_back_to_the_same_float(value):
    assert float(shown(value)) == value == float(shown(np.float64(value)))


def test_people_see_decimals_and_data_formats_keep_everything():
    assert NUMBERS.texts() == [["a", "91.80", "0.3"], ["b", "", "1.2e-05"], ["c", "2.00", "7"]]
    assert render(NUMBERS, "csv").splitlines()[:2] == ["kind,column,cell", f"a,91.8,{1 / 3}"]
    rows = json.loads(render(NUMBERS, "json"))["tables"][0]["rows"]
    assert rows == [["a", 91.8, 1 / 3], ["b", None, 1.2e-5], ["c", 2, 7]]
    assert shown(Rounded(-0.001)) == "0.00"


def test_json_is_strict_and_keeps_names_exactly():
    assert json.loads(render([], "json", data=[math.nan, *HOSTILE])) == [None, *HOSTILE]


def test_controls_are_spelt_out_and_letters_are_kept():
    assert printable("é布\x1b[0m\n\x9b\u202e\udcff") == r"é布\x1b[0m\n\x9b\u202e\udcff"


@pytest.mark.parametrize("format", ["csv", "md", "latex", "json", "text"])
def test_no_text_format_can_command_a_terminal(format):
    text = "".join(text_lines(NAMES)) if format == "text" else render(NAMES, format)
    assert text.replace("\n", "").isprintable()


def test_csv_has_no_formula_and_keeps_negative_numbers():
    header, *rows = csv.reader(io.StringIO(render(NAMES, "csv")))
    assert header == ["'=name", "n"]
    for name, row in zip(HOSTILE, rows, strict=False):
        assert row == [("'" if name[0] in "=@" else "") + printable(name), "-1.5"]
    assert len(rows) == 2 * len(HOSTILE)


def test_markdown_renders_every_name_as_its_own_text():
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(render(NAMES, "md"))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    texts = [children[0].content for children in inline]
    assert texts[3 : 3 + 2 * len(HOSTILE) : 2] == [printable(name) for name in HOSTILE]


def test_xlsx_holds_text_as_text_and_numbers_as_numbers(tmp_path):
    write([NAMES, NUMBERS, Table("'a/b[c]:*?" * 9, (), [])], tmp_path / "t.xlsx")
    names, numbers, _ = openpyxl.load_workbook(tmp_path / "t.xlsx")
    cells = [row[0] for row in names.iter_rows(min_row=3, max_row=2 + len(HOSTILE))]
    assert [(c.data_type, c.value.strip()) for c in cells] == [("s", printable(n)) for n in HOSTILE]
    assert (numbers["B3"].value, numbers["B3"].number_format) == (91.8, "0.00")
    assert numbers["C4"].value == 1.2e-5
    write(Table("", ("beta",), [[0.1 + 0.2]]), tmp_path / "t.xlsx")
    assert openpyxl.load_workbook(tmp_path / "t.xlsx").active["A3"].value == 0.1 + 0.2


def test_mat_holds_tables_as_cell_arrays(tmp_path):
    write([NAMES, NUMBERS], tmp_path / "t.mat")
    names, numbers = loadmat(tmp_path / "t.mat", squeeze_me=True)["tables"]
    assert list(names["rows"][:, 0]) == HOSTILE
    assert numbers["rows"][0, 2] == 1 / 3 and math.isnan(numbers["rows"][1, 1])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_with_booktabs_alone_and_fits_the_page(tmp_path):
    tables = [
        NAMES,
        NUMBERS,
        *export_tables([study(name, seed) for seed, name in enumerate(HOSTILE)]),
        *export_tables([study(), weighted_study()]),
        *study_summary(study(" ".join(HOSTILE), held_out=None)),
    ]
    write(tables, tmp_path / "tables.tex")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{tables}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout
    assert "Overfull" not in run.stdout and "too large" not in run.stdout


def test_latex_sets_accents():
    assert r"caf\'{e} {\L}\'{o}d\'{z}" in render(NAMES, "latex")


def test_text_continues_wide_tables_below_and_cuts_nothing():
    long = "a-very-long-study-name-" * 2
    table = Table("", ("name", "first", "second"), [[long, "x" * 20, 0.1 + 0.2]])
    lines = text_lines(table, 80)
    assert max(map(len, lines)) <= 80
    assert [line.split() for line in lines if long in line] == [
        [long, "x" * 20],
        [long, "0.30000000000000004"],
    ]
    assert len(text_lines(table)) == 3


def test_text_aligns_wide_characters():
    lines = text_lines(Table("", ("name", "n"), [["布布", 1], ["e\u0301", 2]]))
    assert lines[2:] == ["  布布  1", "  e\u0301     2"]


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_the_extension_names_the_format_and_an_empty_table_is_fine(tmp_path, extension):
    path = tmp_path / f"table{extension.upper()}"
    write(Table("Empty", ("a", "b"), []), path)
    start = {"csv": b"a,b", "md": b"###", "latex": b"%", "json": b"{", "xlsx": b"PK", "mat": b"MAT"}
    assert path.read_bytes().startswith(start[EXTENSIONS[extension]])
    assert list(tmp_path.iterdir()) == [path]


def test_unusable_destinations_are_named(tmp_path):
    with pytest.raises(TunerError, match="--format"):
        write(NUMBERS, tmp_path / "table.doc")
    with pytest.raises(TunerError, match="Unknown format 'tex'"):
        write(NUMBERS, tmp_path / "table.tex", "tex")
    with pytest.raises(TunerError, match="--output"):
        render(NUMBERS, "xlsx")
    with pytest.raises(TunerError, match="Cannot write"):
        write(NUMBERS, tmp_path / "missing" / "table.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_special_file_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(TunerError, match="not an ordinary file"):
        write(NUMBERS, tmp_path / "pipe", "csv")


@pytest.mark.parametrize("name", ["studies.db", "studies.db-wal", "link.csv"])
def test_a_database_is_never_overwritten(tmp_path, name):
    store = tmp_path / "studies.db"
    with closing(sqlite3.connect(store)) as connection:
        connection.execute("create table kept (x)")
    (tmp_path / "link.csv").symlink_to(store)
    before = store.read_bytes()
    with pytest.raises(TunerError, match="Will not overwrite the store"):
        write(NUMBERS, tmp_path / name, "csv")
    assert store.read_bytes() == before
