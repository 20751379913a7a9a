"""MATLAB's default operators as a DEAP toolbox. A population is an array, one row an individual.

DEAP's own operators draw from the global `random`, select on raw fitness and give two children
for each pair of parents, so none of them can replace these.
"""

import numpy as np
from deap.base import Toolbox
from numpy.typing import NDArray

from tuner.search.ga.stream import Floats, MatlabStream

Indices = NDArray[np.intp]


def create_uniform(stream: MatlabStream, low: Floats, width: Floats, size: int) -> Floats:
    """`gacreationuniform`. MATLAB fills a matrix column by column."""
    return low + width * stream.uniform(len(low), size).T


def scale_by_rank(ranking: Indices) -> Floats:
    """`fitscalingrank`: each individual's share of the parents, in population order."""
    shares = np.empty(len(ranking))
    shares[ranking] = np.arange(1, len(ranking) + 1) ** -0.5
    return shares / shares.sum()


def select_stochastic_uniform(stream: MatlabStream, shares: Floats, count: int) -> Indices:
    """`selectionstochunif`: evenly spaced pointers on a wheel of shares, then a shuffle."""
    pointers = (stream.uniform(1) + np.arange(count)) / count
    # The last edge is left out because rounding may put it just under the last pointer.
    parents = np.searchsorted(np.cumsum(shares)[:-1], pointers, side="right")
    return parents[stream.permutation(count)]


def cross_scattered(stream: MatlabStream, parents: Floats) -> Floats:
    """`crossoverscattered`: one child from each consecutive pair."""
    first, second = parents[0::2], parents[1::2]
    return np.where(stream.uniform(*first.shape) > 0.5, first, second)


def mutate_gaussian(stream: MatlabStream, width: Floats, parents: Floats, elapsed: float) -> Floats:
    """`mutationgaussian`: moves every gene, less far as `elapsed` goes from 0 to 1."""
    return parents + (1 - elapsed) * width * stream.normal(*parents.shape)


def matlab_toolbox(seed: int, low: Floats, high: Floats) -> Toolbox:
    stream = MatlabStream(seed)
    toolbox = Toolbox()
    toolbox.register("population", create_uniform, stream, low, high - low)
    toolbox.register("scale", scale_by_rank)
    toolbox.register("select", select_stochastic_uniform, stream)
    toolbox.register("mate", cross_scattered, stream)
    toolbox.register("mutate", mutate_gaussian, stream, high - low)
    return toolbox
