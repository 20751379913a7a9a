import openpyxl
import pytest

from tests.datasets.make import only_split, save
from tuner.datasets.catalog import load_dataset
from tuner.datasets.checking import check_images
from tuner.datasets.fingerprint import layout_digests
from tuner.errors import DataError

ROWS = [(f"{label}/{n}.png", label) for label in ("maçã", "€uro", "7") for n in range(4)]
CLEAN = "path,label\n" + "".join(f"{path},{label}\n" for path, label in ROWS)
SAVED = {
    "semicolons": CLEAN.replace(",", ";").encode(),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "windows-1252": CLEAN.encode("cp1252"),
    "header case": CLEAN.replace("path,label", " Path , LABEL").encode(),
    "title and blank rows": ("My images, 2024\n\n" + CLEAN.replace("\n", "\n,\n\n")).encode(),
    "separator hint": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "backslashes": CLEAN.replace("/", "\\").encode(),
    "two files joined": (CLEAN.replace("7/0", "path,label\n7/0")).encode(),
    "sorted, with more columns": "".join(
        f'"{label}","a, b","./{path}"\n' for path, label in [*ROWS, ("", "label")][::-1]
    )
    .replace('"./"', "path")
    .encode(),
}


@pytest.fixture
def folder(tmp_path):
    for path, _ in ROWS:
        save(tmp_path / "set" / path)
    return tmp_path / "set"


def load(folder, content):
    (folder / "list.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_dataset(folder / "list.csv")


def assert_same(dataset, folder):
    expected = load_dataset(folder)
    assert layout_digests(dataset) == layout_digests(expected)
    assert dataset.facts == expected.facts


@pytest.mark.parametrize("way", SAVED)
def test_however_it_is_saved_a_manifest_equals_its_folders(folder, way):
    dataset = load(folder, SAVED[way])
    assert_same(dataset, folder)
    assert any("Windows-1252" in note for note in dataset.notes) == (way == "windows-1252")


def test_a_workbook_with_a_title_and_numeric_labels(folder):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    sheet = book.create_sheet()
    for row in (["My images"], [], ["Path", "Label"], *ROWS):
        sheet.append([7.0 if cell == "7" else cell for cell in row])
    sheet["E6"] = "a remark"
    book.save(folder / "list.xlsx")
    assert_same(load_dataset(folder / "list.xlsx"), folder)
    book.copy_worksheet(sheet)
    book.save(folder / "list.xlsx")
    with pytest.raises(DataError, match="Several sheets"):
        load_dataset(folder / "list.xlsx")


def test_absolute_paths_leave_no_trace_in_the_names(folder, tmp_path):
    (tmp_path / "lists").mkdir()
    content = "path,label\n" + "".join(f"{folder / path},{label}\n" for path, label in ROWS)
    assert_same(load(tmp_path / "lists", content), folder)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header row"),
        ("file,class\na.png,x\n", "no header row with the columns path, label"),
        ("path,label\n", "no images"),
        ("path,label,label\na.png,x,y\n", "two columns named 'label'"),
        (CLEAN + "7/0.png,bread, white\n", "Line 14 .* more cells"),
        (CLEAN + ",x\n", "no path on line 14"),
        (CLEAN + "7/9.png\n", r"No label is given for 7/9\.png"),
        (CLEAN.replace("0.png,7", '0.png,"7'), "quote left open"),
        (b"path,label\n\x81\x8d.png,x\n", "known encoding"),
    ],
)
def test_an_ambiguous_table_is_refused(folder, content, cause):
    with pytest.raises(DataError, match=cause):
        load(folder, content)


def test_missing_files_are_all_named(folder):
    with pytest.raises(DataError, match=r"Missing file: 7/8\.png, 7/9\.png"):
        check_images(load(folder, CLEAN + "7/8.png,7\n7/9.png,7\n"), 7, None)


def test_likely_slips_are_noted(folder):
    content = CLEAN.replace("label", "label,groups").replace("3.png,maçã", "3.png,Maçã")
    notes = " ".join(load(folder, content).notes)
    assert "Was 'group' meant?" in notes
    assert "Maçã / maçã" in notes


def test_a_file_listed_on_both_sides_is_reported(folder):
    rows = [f"{path},{label},{'Train' if path[-5] in '01' else 'test'}" for path, label in ROWS]
    dataset = load(folder, "\n".join(["path,label,split", *rows, "7/0.png,7,test"]))
    assert (len(only_split(dataset).train), len(only_split(dataset).test)) == (6, 7)
    assert "both sides" in check_images(dataset, 7, None).notes[0]


def test_a_split_under_another_name_is_not_ignored_in_silence(folder):
    dataset = load(folder, CLEAN.replace("\n", ",train\n").replace("label,train", "label,Set"))
    assert dataset.notes == ("The column 'set' was ignored. Was 'split' meant?",)
