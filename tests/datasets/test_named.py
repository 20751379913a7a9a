import pickle
import shutil
import tarfile
from itertools import product

import numpy as np
import pytest
from PIL import Image

import tuner
from tests.datasets.make import class_folders, names, noise, only_split, save
from tuner.datasets import checking, images
from tuner.datasets.catalog import load_dataset
from tuner.datasets.checking import check_images
from tuner.datasets.dataset import Region
from tuner.datasets.fingerprint import layout_digests
from tuner.datasets.images import read_image
from tuner.datasets.named.stand_in import write_stand_in
from tuner.datasets.sampling import draw_per_class, training_samples
from tuner.errors import DataError


def splits_of(dataset):
    return [split for task in dataset.tasks for split in task.splits]


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-in")
    write_stand_in(folder, 3, side=64)
    return folder


def test_the_demo_is_synthetic_repeatable_and_split_by_surface():
    demo = load_dataset("demo")
    assert demo.synthetic and demo.paper is None
    for split in splits_of(demo):
        train, test = ([demo.samples[i] for i in side] for side in (split.train, split.test))
        assert {s.group for s in train}.isdisjoint(s.group for s in test)
        assert {s.condition for s in train}.isdisjoint(s.condition for s in test)
    source = demo.samples[5].source
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(source)).read(), source.read())
    assert len({sample.source.read().tobytes() for sample in demo.samples[:40]}) == 40


@pytest.mark.parametrize("name", ["rawfoot", "kth-tips2b", "usptex", "outex", "tasmania"])
def test_a_missing_dataset_says_how_to_obtain_it(name):
    with pytest.raises(DataError, match=r"is not in .*tuner-data.*(ownload|publishes)"):
        load_dataset(name)


def test_a_named_dataset_that_is_given_otherwise_is_pointed_out(tmp_path):
    with pytest.raises(DataError, match=r"'USPtex'\. Did you mean 'usptex'"):
        load_dataset("USPtex")
    [note] = load_dataset(class_folders(tmp_path / "KTH-TIPS2-b")).notes
    assert "give --dataset kth-tips2b" in note
    assert not load_dataset(class_folders(tmp_path / "demo")).notes


def test_rawfoot_has_the_papers_protocol(stand_in):
    dataset = load_dataset("rawfoot", stand_in)
    assert [len(task.splits) for task in dataset.tasks] == [46, 12, 72, 132, 30, 72, 72, 36, 6]
    assert len(dataset.samples) == 3 * 46 * 16
    assert len({id(side) for s in splits_of(dataset) for side in (s.train, s.test)}) == 92
    assert len({id(sample.source) for sample in dataset.samples}) == 3 * 46
    both = {split.name for split in dataset.tasks[7].splits}
    assert "32 -> 36" in both and not {"32 -> 33", "32 -> 35"} & both
    split = dataset.tasks[5].splits[0]
    assert {dataset.samples[i].condition for i in split.train} == {"14"}
    assert {dataset.samples[i].condition for i in split.test} == {"26"}
    corners = [(0, 0), (0, 32), (16, 16), (16, 48), (32, 0), (32, 32), (48, 16), (48, 48)]
    assert {dataset.samples[i].region for i in split.train} == {(*c, 16, 16) for c in corners}
    tested = {dataset.samples[i].group for split in splits_of(dataset) for i in split.test}
    assert len(training_samples(dataset)) == 3 * 46 * 8
    assert tested.isdisjoint(dataset.samples[i].group for i in training_samples(dataset))


def test_the_stand_in_stays_synthetic_in_a_tar_or_in_class_folders(stand_in, tmp_path):
    with tarfile.open(tmp_path / "rawfoot-images.tar", "w") as tar:
        tar.add(stand_in, "./RawFooT/images")
    loose = load_dataset("rawfoot", stand_in)
    for place in tmp_path, tmp_path / "rawfoot-images.tar":
        packed = load_dataset("rawfoot", place)
        assert packed.synthetic and packed.paper is None
        assert layout_digests(packed) == layout_digests(loose)
        assert check_images(packed.subset(range(99)), 7, None) == check_images(
            loose.subset(range(99)), 7, None
        )
        assert np.array_equal(packed.samples[-1].source.read(), loose.samples[-1].source.read())
    for label, light in product(("0001", "0002"), ("01", "02")):
        (tmp_path / "own" / label).mkdir(parents=True, exist_ok=True)
        shutil.copy(stand_in / f"{label}-{light}.png", tmp_path / "own" / label)
    assert load_dataset(tmp_path / "own").synthetic


def test_a_cut_tar_is_refused(stand_in, tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w", format=tarfile.GNU_FORMAT) as tar:
        tar.add(stand_in, "images")
    (tmp_path / "a.tar").write_bytes((tmp_path / "a.tar").read_bytes()[:100_100])
    with pytest.raises(DataError, match="download it again"):
        load_dataset("rawfoot", tmp_path / "a.tar")


def test_the_stand_ins_lights_differ_as_rawfoots_do(stand_in):
    mean = {n: read_image(stand_in / f"0001-{n:02}.png").mean((0, 1)) for n in range(1, 47)}
    assert (np.diff([mean[n].sum() for n in range(1, 5)]) < 0).all()
    assert (np.diff([mean[n].sum() for n in range(5, 14)]) > 0).all()
    assert (np.diff([mean[n][2] / mean[n][0] for n in range(14, 26)]) > 0).all()
    assert [mean[n].argmax() for n in (44, 45, 46)] == [0, 1, 2]


def test_a_partial_rawfoot_names_what_it_cannot_run(tmp_path):
    for label, light in product((1, 2), (1, 2, 3, 4, 5, 41, 42, 43)):
        save(tmp_path / f"{label:04}-{light:02}.png")
    dataset = load_dataset("rawfoot", tmp_path)
    assert [task.name for task in dataset.tasks] == ["2 intensity", "9 multiple illuminants"]
    assert len(dataset.missing_tasks) == 7
    assert (dataset.paper, dataset.synthetic, dataset.complete) == ("rawfoot", False, False)
    with pytest.raises(DataError, match="holds other images"):
        write_stand_in(tmp_path, 2, side=64)


def test_a_named_survey_checks_only_its_samples_and_decodes_none(stand_in, tmp_path, monkeypatch):
    folder = shutil.copytree(stand_in, tmp_path / "copy")
    damaged = bytearray((folder / "0001-02.png").read_bytes())
    damaged[500] ^= 1
    (folder / "0001-02.png").write_bytes(damaged)
    for module in images, checking:
        monkeypatch.setattr(module, "decode", None)
    dataset = load_dataset("rawfoot", folder)
    check_images(dataset.subset(range(16)), 7, None)
    assert len(dataset.facts) == 1
    with pytest.raises(DataError, match=r"checksum\): 0001-02\.png"):
        check_images(dataset.subset(range(17)), 7, None)
    with pytest.raises(DataError, match=r"Too small \(16 x 16"):
        check_images(dataset.subset([0]), 17, None)


def test_usptex_trains_on_odd_samples(tmp_path):
    for label, number in product((1, 2), range(1, 13)):
        save(tmp_path / f"USPtex/images/c{label:03}_{number:03}.png")
    dataset = load_dataset("usptex", tmp_path)
    train = names(dataset, only_split(dataset).train)
    assert train == {f"c{c:03}_{n:03}.png" for c in (1, 2) for n in (1, 3, 5, 7, 9, 11)}
    assert not dataset.complete and "2292" in dataset.notes[0]
    (tmp_path / "USPtex/images/c002_004.png").unlink()
    with pytest.raises(DataError, match=r"missing files: c002_004\.png"):
        load_dataset("usptex", tmp_path)
    save(tmp_path / "USPtex/old/c001_001.png")
    with pytest.raises(DataError, match="two copies"):
        load_dataset("usptex", tmp_path)


def test_kth_selects_the_papers_images(tmp_path):
    materials = (("wool", 22), ("cork", 16))
    for (label, number), scale, image in product(materials, range(2, 11), (1, 2, 3, 4, 11)):
        save(tmp_path / f"{label}/sample_a/{number}a-scale_{scale}_im_{image}_col.png")
    dataset = load_dataset("kth-tips2b", tmp_path)
    assert len(dataset.samples) == 2 * 5 * 3
    assert [[split.name for split in task.splits] for task in dataset.tasks] == [
        ["frontal -> top", "top -> frontal"],
        ["frontal -> side", "side -> frontal"],
        ["top -> side", "side -> top"],
    ]
    split = dataset.tasks[2].splits[0]
    for side, scales, image in (split.train, (3, 4, 6), 2), (split.test, (2, 5), 3):
        assert {(dataset.samples[i].label, dataset.samples[i].name) for i in side} == {
            (label, f"{number}a-scale_{scale}_im_{image}_col.png")
            for (label, number), scale in product(materials, scales)
        }


def outex_suite(suite, problems):
    def write(path, lines):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\r\n".join([str(len(lines)), *lines, ""]))

    lights = ("inca", "tl84", "horizon")
    write(suite / "defs.txt", [f"{n:06}.bmp {lights[n // 4]} 100dpi 00" for n in range(12)])
    for name, sides in problems.items():
        write(suite / name / "classes.txt", ["canvas001 0 1", "tile005 1 1"])
        for side, numbers in zip(("train", "test"), sides, strict=True):
            write(suite / name / f"{side}.txt", [f"{n:06}.bmp {n % 2}" for n in numbers])
    return suite


def test_outex_has_a_task_for_each_problem(tmp_path):
    problems = {"000": (range(4), range(4, 8)), "001": (range(4), range(8, 12))}
    outex_suite(tmp_path / "outex/Outex_TC_00012", problems)
    dataset = load_dataset("outex", tmp_path)
    first, second = splits_of(dataset)
    assert first.train is second.train
    assert (first.test, second.test) == ((4, 5, 6, 7), (8, 9, 10, 11))
    assert (dataset.samples[9].label, dataset.samples[9].condition) == ("tile005", "horizon")
    with pytest.raises(DataError, match=r"Missing file: 000000\.bmp, 000001\.bmp"):
        check_images(dataset.subset(first.train), 7, None)


@pytest.mark.parametrize("retested", [4, 3])
def test_rotating_problems_are_folds(tmp_path, retested):
    problems = {"000": (range(4), range(4, 8)), "001": (range(4, 8), range(retested))}
    suite = outex_suite(tmp_path / "my suite", problems)
    for number in range(8):
        save(suite / "images" / f"{number:06}.bmp", noise(number, 20, 20))
    whole = tuner.tune("outex", data=tmp_path, q=8, generations=1)
    alone = [tuner.tune("outex", data=suite / name, q=8, generations=1) for name in problems]
    assert [fold.params for fold in whole.folds] == [study.params for study in alone]
    assert [fold.accuracy for fold in whole.held_out.folds] == [s.held_out.accuracy for s in alone]


def point_frames(folder, extra=""):
    rows = ["Image_Name;Row;Col;Label"]
    for frame in range(6):
        save(folder / f"dive/frame.{frame}.png", noise(frame, 50, 70))
        rows += [f"frame.{frame};20.0;3.000e+01;kelp", f"frame.{frame}.png;2;69;sand"]
    (folder / "labels.csv").write_text("\n".join([*rows, extra]))
    (folder / "codes.csv").write_text("code,name\n1,kelp\n")
    return folder


def test_points_become_patches_split_by_frame(tmp_path):
    dataset = load_dataset("tasmania", point_frames(tmp_path))
    regions = {(sample.label, sample.region) for sample in dataset.samples}
    assert regions == {("kelp", Region(5, 15, 31, 31)), ("sand", Region(0, 39, 31, 31))}
    assert "6 of 12" in dataset.notes[0]
    split = only_split(dataset)
    train, test = ({dataset.samples[i].group for i in side} for side in (split.train, split.test))
    assert (len(train), len(test), len(train | test)) == (4, 2, 6)
    original, copy = (tmp_path / "dive" / min(side) for side in (train, test))
    Image.fromarray(read_image(original)).save(copy, compress_level=0)
    assert copy.read_bytes() != original.read_bytes()
    changed = load_dataset("tasmania", tmp_path / "labels.csv")
    train_now = {changed.samples[i].group for i in only_split(changed).train}
    assert (min(train) in train_now) == (min(test) in train_now)
    folded = tuner.evaluate("tasmania", data=tmp_path, betas=(1, 1, 1, 1), folds="groups")
    assert len(folded.folds) == 5


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("lost;1;1;kelp", "Missing file: lost"),
        ("frame.0;60;1;kelp", r"outside their frame: frame\.0\.png \(row 60"),
        ("frame.0;1.000;1;kelp", r"line 14 \(frame\.0, 1\.000"),
    ],
)
def test_a_bad_point_is_refused(tmp_path, row, cause):
    with pytest.raises(DataError, match=cause):
        load_dataset("tasmania", point_frames(tmp_path, row))


@pytest.mark.parametrize(
    ("name", "classes", "sides"), [("usptex", 191, (1146, 1146)), ("kth-tips2b", 11, (132, 88))]
)
def test_the_real_sets_have_the_papers_sizes(real_data, name, classes, sides):
    dataset = load_dataset(name, real_data)
    assert (dataset.paper, dataset.complete) == (name, True)
    assert not any("This copy" in note for note in dataset.notes)
    assert {(len(split.train), len(split.test)) for split in splits_of(dataset)} == {sides}
    assert len(draw_per_class(dataset, 2, 0)) == 2 * classes
    check_images(dataset, 7, None)
    assert len(dataset.facts) == len(dataset.samples)


def test_the_real_outex_lists_and_sun_raster(real_data):
    dataset = load_dataset("outex", real_data / "outex/Outex_TC_00012")
    lights = [{dataset.samples[i].condition for i in s.test} for s in splits_of(dataset)]
    assert lights == [{"tl84"}, {"horizon"}]
    assert training_samples(dataset) == tuple(range(480))
    assert dataset.samples[0].source.read().shape == (128, 128, 3)
