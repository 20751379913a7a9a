"""The demo: synthetic textures under four lights, rendered when they are read."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from tuner.datasets.dataset import Dataset, Sample, Task
from tuner.datasets.named.render import Light, black_body, make_surface
from tuner.datasets.splits import standard_splits

_SEED, _CLASSES, _SPECIMENS, _SIDE = 0, 16, 8, 64
_LIGHTS = {
    "daylight": Light(black_body(6500), elevation=60),
    "dim": Light(black_body(6500), elevation=60, strength=0.55),
    "warm": Light(black_body(4000), elevation=68, strength=0.85),
    "low": Light(black_body(8000), elevation=50),
}


@dataclass(frozen=True, slots=True)
class DemoImage:
    name: str
    material: int
    specimen: int
    light: str

    def read(self) -> np.ndarray:
        surface = make_surface(_SEED, self.material, _SIDE, self.specimen)
        return surface.photograph(_LIGHTS[self.light], list(_LIGHTS).index(self.light))


def load_demo() -> Dataset:
    """Half of each material's specimens train. A split is a pair of different lights."""
    samples, trains = [], []
    for material, specimen, light in product(range(_CLASSES), range(_SPECIMENS), _LIGHTS):
        label = f"synthetic-{material + 1:02}"
        group = f"{label}/{specimen + 1}"
        image = DemoImage(f"{group}-{light}", material, specimen, light)
        samples.append(Sample(image, label, group, light))
        trains.append(specimen % 2 == 0)
    tasks = (Task("across conditions", standard_splits(samples, trains)),)
    notes = ("The demo's images are synthetic; its figures say nothing about real textures.",)
    return Dataset("demo", tuple(samples), tasks, synthetic=True, notes=notes, rendered=True)
