"""MATLAB's default random stream: `rand`, `randperm` and `randn` after `rng(seed)`."""

import math

import numpy as np
from numpy.typing import NDArray

from tuner.arguments import checked_seed

Floats = NDArray[np.float64]

DEFAULT_SEED = 5489  # what MATLAB's seed 0 stands for
LAYERS = 256
TAIL_START = 3.6541528853610088
LAYER_AREA = 0.00492867323399


def _density(x: float) -> float:
    return math.exp(-x * x / 2)


def _layer_edges() -> list[float]:
    """Where each layer of Marsaglia and Tsang's ziggurat ends, from the peak to the base."""
    edges = [LAYER_AREA / _density(TAIL_START), TAIL_START]
    while len(edges) < LAYERS:
        edges.append(math.sqrt(-2 * math.log(LAYER_AREA / edges[-1] + _density(edges[-1]))))
    return [0.0, *reversed(edges)]


EDGES = _layer_edges()


class MatlabStream:
    """A private Mersenne Twister, so that runs in one process cannot disturb each other."""

    def __init__(self, seed: int) -> None:
        bits = np.random.MT19937()
        # Only RandomState seeds the twister in the classic way, as MATLAB does.
        self._twister = np.random.RandomState(bits)
        self._twister.seed(checked_seed(seed) or DEFAULT_SEED)
        self._word = bits.random_raw

    def uniform(self, *shape: int) -> Floats:
        """Uniform values, drawn row by row."""
        return self._twister.random_sample(shape)

    def permutation(self, count: int) -> NDArray[np.intp]:
        return np.argsort(self.uniform(count), kind="stable")

    def normal(self, *shape: int) -> Floats:
        """Standard normal values, drawn row by row."""
        return np.reshape([self._one_normal() for _ in range(math.prod(shape))], shape)

    def _one_normal(self) -> float:
        uniform = self._twister.random_sample
        while True:
            first, second = self._word(), self._word()
            layer = (second >> 24) + 1
            inner, outer = EDGES[layer - 1], EDGES[layer]
            z = outer * (((first >> 3) << 24 | second & 0xFFFFFF) * 2.0**-52 - 1)
            if abs(z) <= inner:
                return z
            if layer == LAYERS:
                while True:
                    excess = -math.log(uniform()) / TAIL_START
                    if excess**2 < -2 * math.log(uniform()):
                        return math.copysign(TAIL_START + excess, z)
            if _density(outer) + uniform() * (_density(inner) - _density(outer)) < _density(z):
                return z
