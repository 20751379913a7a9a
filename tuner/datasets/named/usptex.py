"""USPtex: odd samples train and even ones test."""

from itertools import product
from pathlib import Path

from tuner.datasets.dataset import Dataset, Sample, Task
from tuner.datasets.named.file_names import loose_files, match_files, refuse_gaps
from tuner.datasets.notes import partial_copy, same_specimens
from tuner.datasets.splits import standard_splits
from tuner.errors import DataError

_IMAGES = 191 * 12


def load_usptex(folder: Path) -> Dataset | None:
    files = match_files(loose_files(folder), r"(c\d{3})_(\d{3})\.png")
    if not files:
        return None
    expected = product(*(sorted(set(part)) for part in zip(*files, strict=True)))
    refuse_gaps("USPtex", [f"{'_'.join(key)}.png" for key in expected if key not in files])
    samples = tuple(Sample(image, label, image.name) for (label, _), image in files.items())
    splits = standard_splits(samples, (int(number) % 2 == 1 for _, number in files))
    if not splits:
        raise DataError(f"The copy of USPtex in {folder} needs both odd and even samples.")
    partial = partial_copy("USPtex", len(files), _IMAGES, "images")
    notes = (*partial, same_specimens("a class's images are crops of one photograph"))
    tasks = (Task("classification", splits),)
    return Dataset("usptex", samples, tasks, paper="usptex", notes=notes, complete=not partial)
