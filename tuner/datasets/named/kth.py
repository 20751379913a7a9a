"""KTH-TIPS2-b: by the ECLMP paper's protocol, or by the standard one of whole specimens."""

from itertools import combinations, product
from pathlib import Path

from tuner.datasets.dataset import Dataset, Sample, Task
from tuner.datasets.named.file_names import loose_files, match_files, refuse_gaps
from tuner.datasets.notes import partial_copy, same_specimens
from tuner.datasets.splits import condition_splits, sides, standard_splits
from tuner.errors import DataError
from tuner.records import Resampling

_LIGHTS = {"1": "frontal", "2": "top", "3": "side"}
_SCALES, _TRAINING_SCALES = "23456", "346"
_SPECIMENS, _IMAGES = 11 * 4, 4752


def load_kth(folder: Path, protocol: str = "paper") -> Dataset | None:
    return _papers(folder) if protocol == "paper" else _by_specimen(folder, protocol)


def _by_specimen(folder: Path, protocol: str) -> Dataset | None:
    """Every image present. Each fold trains on three of each material's specimens, or on one."""
    files = match_files(loose_files(folder), r"(\d\d[a-d])-scale_(\d+)_im_(\d+)_col\.png")
    if not files:
        return None
    samples = [Sample(image, _material(Path(image.path), k[0]), k[0]) for k, image in files.items()]
    samples.sort(key=lambda sample: (sample.label, sample.name))
    letters = sorted({sample.group[-1] for sample in samples})
    if len(letters) < 2:
        raise DataError(f"The copy of KTH-TIPS2-b in {folder} has one specimen of each material.")
    alone_trains = protocol == "train-one"
    tasks = tuple(
        Task(
            f"{'train' if alone_trains else 'test'} on sample {letter}",
            standard_splits(samples, ((s.group[-1] == letter) == alone_trains for s in samples)),
        )
        for letter in letters
    )
    partial = partial_copy("KTH-TIPS2-b", len(samples), _IMAGES, "images")
    return Dataset(
        "kth-tips2b", tuple(samples), tasks, paper="kth-tips2b", notes=partial,
        resampling=Resampling(protocol=protocol), complete=not partial,
    )  # fmt: skip


def _papers(folder: Path) -> Dataset | None:
    """The frontal pose at five scales under three lights."""
    files = match_files(loose_files(folder), r"(\d\d[a-d])-scale_([2-6])_im_([1-3])_col\.png")
    if not files:
        return None
    specimens = {key[0]: _material(Path(image.path), key[0]) for key, image in files.items()}
    missing = [key for key in product(specimens, _SCALES, _LIGHTS) if key not in files]
    refuse_gaps("KTH-TIPS2-b", ["{}-scale_{}_im_{}_col.png".format(*key) for key in missing])
    keys = sorted(files, key=lambda key: (specimens[key[0]], key))
    samples = tuple(
        Sample(files[key], specimens[key[0]], f"{key[0]}-scale_{key[1]}", _LIGHTS[key[2]])
        for key in keys
    )
    train, test = sides(samples, (scale in _TRAINING_SCALES for _, scale, _ in keys))
    tasks = tuple(
        Task(f"experiment {number}", condition_splits(train, test, [(a, b), (b, a)]))
        for number, (a, b) in enumerate(combinations(_LIGHTS.values(), 2), 1)
    )
    partial = partial_copy("KTH-TIPS2-b", len(specimens), _SPECIMENS, "specimens")
    notes = (
        *partial,
        f"The ECLMP paper's protocol uses {len(samples):,} of KTH-TIPS2-b's {_IMAGES:,} images: "
        "the frontal pose, at five scales and under three lights.",
        same_specimens("at other scales and under other lights"),
    )
    return Dataset(
        "kth-tips2b", samples, tasks, paper="kth-tips2b", notes=notes, complete=not partial
    )


def _material(path: Path, specimen: str) -> str:
    """The class folder's name; in a copy without those folders, the material's number."""
    in_layout = path.parent.name.lower().startswith("sample_")
    return path.parent.parent.name if in_layout else specimen[:2]
