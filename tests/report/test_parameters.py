import codecs
import json

import numpy as np
import pytest
from scipy.io import loadmat

from tests.report.samples import PARAMS, study, weighted_study
from tuner.errors import TunerError
from tuner.records import BlockRecord
from tuner.report.formats import json_text, write
from tuner.report.parameters import (
    export_data,
    export_tables,
    export_variables,
    parameter_table,
    read_export,
)
from tuner.space import Choice, Interval, Space

PLUGIN = study(
    "mine",
    params={"radius": 3, "größe": 0.25},
    space=Space((Choice("radius", (1, 3)), Interval("größe", 0, 1))),
    blocks=(BlockRecord("mine", "Custom", "", ("radius", "größe")),),
)


def test_one_study_is_shaped_like_the_papers_table():
    table = parameter_table([study("a")])
    assert table.headers() == ["Information type", "a: Configuration", "a: Beta"]
    assert table.texts() == [
        ["Colour-texture", "(8, 2, 1)", "68"],
        ["Colour-texture", "(16, 3, 2)", "100000"],
        ["Texture", "(8, 2, 1)", "0.00012"],
        ["Texture", "(16, 3, 2)", "0.30000000000000004"],
        ["Q", "", "32"],
        ["Descriptor", "eclmp", ""],
        ["Dataset", "demo (synthetic)", ""],
        ["Search, seed", "ga", "0"],
        ["Tuning score", "accuracy", "66.49"],
        ["Held-out accuracy (%)", "", "88.35"],
        ["95 % interval", "[86.35, 89.85]", ""],
    ]
    assert "0..255" in table.notes[0]


def test_different_descriptors_share_rows_and_lose_no_parameter():
    records = [weighted_study(), study(), PLUGIN]
    table = parameter_table(records)
    rows = table.values()
    assert [row[0] for row in rows[:6]] == [
        *["Colour-texture"] * 2,
        *["Log luminance", "Colour"],
        *["Texture"] * 2,
    ]
    assert list(table.columns[1:5]) == ["Configuration", "Beta", "Bins", "Weight"]
    assert rows[0][1:7] == ["(8, 2, 1)", 4.7, None, 0.125, "(8, 2, 1)", 68]
    for record, (_, span) in zip(records, list(table.spans())[1:], strict=True):
        assert set(record.params.values()) <= {row[i] for row in rows for i in span}


def test_an_unfinished_study_is_marked():
    empty = study("b", params=None, tuning_score=None, held_out=None, finished=False)
    notes = parameter_table([study("a"), empty]).notes
    assert notes[-1].startswith("Unfinished") and notes[-1].endswith("(b)")


def test_repeats_are_exported_only_when_due():
    repeats = [study("a", 0, 80), study("b", 1, 90)]
    assert json.loads(json_text(export_data(repeats)))["repeats"]["held_out"]["mean"] == 85
    assert len(export_tables(repeats)) == 2
    assert list(json.loads(json_text(export_data(repeats[:1])))) == ["studies"]


@pytest.mark.parametrize("prefix", [b"", codecs.BOM_UTF8])
def test_json_reads_back_whole(tmp_path, prefix):
    path = tmp_path / "export.json"
    for records in [study("café"), weighted_study(), PLUGIN], [study("a"), study("b", 1)]:
        path.write_bytes(prefix + json_text(export_data(records)).encode())
        assert read_export(path) == records
    path.write_bytes(prefix + json_text(study()).encode())
    assert read_export(path) == [study()]


@pytest.mark.parametrize("content", [b"", b"a,b", b"\xff\xd8\xff", b"[]", b'{"studies": [{}]}'])
def test_another_file_is_refused_by_name(tmp_path, content):
    (tmp_path / "other.json").write_bytes(content)
    with pytest.raises(TunerError, match=r"other\.json is not a JSON export"):
        read_export(tmp_path / "other.json")
    with pytest.raises(TunerError, match="Cannot read"):
        read_export(tmp_path / "missing.json")


def test_mat_holds_a_struct_array_of_doubles(tmp_path):
    records = [study("café"), study("b", held_out=None, params=None), PLUGIN]
    write(export_tables(records), tmp_path / "t.mat", variables=export_variables(records))
    studies = loadmat(tmp_path / "t.mat", struct_as_record=False)["studies"]
    assert studies.shape == (1, 3)
    first, second, third = studies[0]
    assert first.name[0] == "café" and first.synthetic
    assert first.beta.tolist() == [list(PARAMS.values())[:4]]
    assert first.params[0, 0].q.dtype == np.float64 and first.params[0, 0].q == 32
    assert first.held_out_accuracy == 88.3456
    assert np.isnan(second.held_out_interval).all() and np.isnan(second.beta).all()
    assert third.params[0, 0].x2_gr__e == 0.25
