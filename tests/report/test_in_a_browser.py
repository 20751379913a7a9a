"""What a person sees of the report in Chromium: on a phone, on a desktop and on paper."""

import shutil
import subprocess

import pytest
from msgspec.structs import replace

import tuner
from tests.datasets.make import class_folders
from tests.report.samples import study
from tests.service.processes import PATIENCE
from tuner.records import Analysis, Combination, Extremes
from tuner.report.page import Chapter, Findings, render_page
from tuner.report.profiles import Profile
from tuner.space import Choice

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # such as a collapsed layout

BATCHES = ("K17", "K18", "K19")
CLASSES = [f"granite_from_the_northern_quarry_{b}_polished_on_both_sides_and_dry" for b in BATCHES]
# Each plot that is on view is laid out again inline, at its size, where its text can be measured.
PLOT_TEXTS = """() => [...document.images].filter(image => image.checkVisibility()).map(image => {
    const holder = document.body.appendChild(document.createElement("div"));
    const bytes = Uint8Array.from(atob(image.src.split(",")[1]), char => char.charCodeAt(0));
    const source = new TextDecoder().decode(bytes);
    const parsed = new DOMParser().parseFromString(source, "image/svg+xml");
    const svg = holder.appendChild(parsed.documentElement);
    svg.style.cssText = `width: ${image.clientWidth}px; height: ${image.clientHeight}px`;
    const frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll("text:not(:has(tspan)), tspan")].map(text => {
        const box = text.getBoundingClientRect(), {a, b} = text.getScreenCTM();
        return {
            text: text.textContent,
            pixels: parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b),
            cut: box.left < frame.left - 1 || box.right > frame.right + 1,
        };
    });
    holder.remove();
    return [image.closest("section").id, image.naturalWidth ? texts : []];
})"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Two studies of classes with long names."""
    root = tmp_path_factory.mktemp("report")
    folder, storage = class_folders(root / "rocks", CLASSES), root / "store.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TUNER_CACHE", str(root / "cache"))
        studies = [
            tuner.tune(folder, generations=1, storage=storage),
            tuner.tune(folder, search="tpe", trials=4, q=256, evaluate=False, storage=storage),
        ]
        return tuner.write_report(studies, storage=storage, output=root / "both.html").page


@pytest.fixture(scope="module")
def invented(tmp_path_factory):
    """A study with so many parameters that their table is folded, and more for wide tables."""
    values = [1, 2, 3]
    profiles = [Profile(Choice(f"p{n}", values), values, [50, 50, 50 + n], 0) for n in range(13)]
    svm = {"f1": Extremes(71, 72, 73), "precision": Extremes(74, 75, 76)}
    svm["recall"] = Extremes(77, 78, 79.25)
    combination = Combination(
        conversion="yuv601", normalization="global-stretch", intra=1234.5, inter=2345.6, ratio=1.9,
        svm=svm, costs=(1, 1),
    )  # fmt: skip
    analysis = Analysis(
        combinations=(combination,), patches=12, features=10, rounds=("a", "b"),
        correlations=dict.fromkeys(("intra", "inter", "ratio")),
    )  # fmt: skip
    analyzed = study("mono", held_out=None, analysis=analysis)
    analyzed = replace(analyzed, settings=replace(analyzed.settings, search="analyze"))
    chapters = [
        Chapter(study(held_out=None), Findings(profiles), ("Run", "tuner ga"), "1-"),
        Chapter(analyzed, Findings(), ("Run", "tuner analyze"), "2-"),
        *(
            Chapter(study("x" * 20 * n, held_out=None), Findings(), ("", ""), f"{n}-")
            for n in (3, 4, 5)
        ),
    ]
    path = tmp_path_factory.mktemp("invented") / "page.html"
    path.write_text(render_page(chapters), "utf-8")
    return path


def opened(browser, path, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri(), timeout=1000 * PATIENCE)
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    return page


@pytest.mark.parametrize("width", [400, 800])
@pytest.mark.parametrize(("which", "count"), [("report", 12), ("invented", 2)])
def test_every_label_can_be_read_without_scrolling_sideways(browser, request, which, count, width):
    page = opened(browser, request.getfixturevalue(which), width)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    plots = page.evaluate(PLOT_TEXTS)
    assert len(plots) == count
    for name, texts in plots:
        assert min(text["pixels"] for text in texts) >= (10 if width == 400 else 9), name
        assert [text["text"] for text in texts if text["cut"]] == [], name


@pytest.mark.parametrize("width", [400, 800])
def test_long_class_names_can_be_told_apart(browser, report, width):
    plots = dict(opened(browser, report, width).evaluate(PLOT_TEXTS))
    for name in ("1-classes", "1-confusion-matrix"):
        labels = " ".join(text["text"] for text in plots[name])
        assert all(batch in labels for batch in BATCHES)


def test_a_missed_optimum_and_the_repeat_command_are_in_plain_view(browser, invented):
    page = opened(browser, invented, 400)
    assert not page.get_by_role("cell", name="p12").is_visible()
    assert page.get_by_text("missed a higher tuning score: p12 = 3 gives 62.00 %").is_visible()
    assert page.get_by_text("missed a higher tuning score along p1, p2").is_visible()
    heading = page.get_by_role("heading", name="Repeat this study").first
    assert heading.locator("~ pre").inner_text() == "tuner ga"


@pytest.mark.parametrize("which", ["report", "invented"])
def test_a_pdf_has_every_cell_of_every_table(browser, request, which, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not installed")
    page = opened(browser, request.getfixturevalue(which), 400)
    page.pdf(path=tmp_path / "page.pdf", format="A4")
    command = ["pdftotext", "-raw", tmp_path / "page.pdf", "-"]
    printed = "".join(subprocess.check_output(command, encoding="utf-8").split())
    rows = page.locator("tbody tr").all_text_contents()
    assert page.locator("details:not([open]) tbody tr").count() > 3
    assert [row for row in rows if "".join(row.split()) not in printed] == []

    # Chromium would shrink a page that is too wide, and other browsers would cut it.
    page.set_viewport_size({"width": 703, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == 703
