"""MATLAB's default operators, with the signatures of DEAP's once their stream is bound.

DEAP's own cannot stand in for them: they draw from the global `random`, and in another order.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tuner.search.ga.individuals import Individual
from tuner.search.ga.stream import Floats, MatlabStream


def create_uniform(stream: MatlabStream, low: Floats, width: Floats, size: int) -> Floats:
    """`gacreationuniform`. MATLAB fills a matrix column by column."""
    return low + width * stream.uniform(len(low), size).T


def scale_by_rank(ranking: NDArray[np.intp]) -> Floats:
    """`fitscalingrank`: each individual's share of the parents, in population order."""
    shares = np.empty(len(ranking))
    shares[ranking] = np.arange(1, len(ranking) + 1) ** -0.5
    return shares / shares.sum()


def select_stochastic_uniform(
    stream: MatlabStream, individuals: Sequence[Individual], count: int
) -> list[Individual]:
    """`selectionstochunif`: evenly spaced pointers on a wheel of the expectations."""
    edges = np.cumsum([individual.expectation.wvalues[0] for individual in individuals])
    pointers = (stream.uniform(1) + np.arange(count)) / count
    # The last edge is left out because rounding may put it just under the last pointer.
    return [individuals[i] for i in np.searchsorted(edges[:-1], pointers, side="right").tolist()]


def cross_scattered(
    stream: MatlabStream, first: Individual, second: Individual
) -> tuple[Individual, Individual]:
    """`crossoverscattered`. MATLAB's child is the first."""
    for gene, draw in enumerate(stream.uniform(len(first)).tolist()):
        if draw <= 0.5:
            first[gene], second[gene] = second[gene], first[gene]
    return first, second


def mutate_gaussian(
    stream: MatlabStream, individual: Individual, sigma: Floats
) -> tuple[Individual]:
    """`mutationgaussian`, which moves every gene."""
    individual[:] = (np.array(individual) + sigma * stream.normal(len(individual))).tolist()
    return (individual,)
