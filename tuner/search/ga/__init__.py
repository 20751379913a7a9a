"""MATLAB's genetic algorithm, for any function (`ga`) and over a space (`GaSearch`)."""

from tuner.search.ga.function import GaResult, ga
from tuner.search.ga.search import GaSearch

__all__ = ["GaResult", "GaSearch", "ga"]
