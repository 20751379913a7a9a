"""MATLAB's genetic algorithm on DEAP, for any function (`ga`) and over a space (`GaSearch`)."""

from tuner.search.ga.function import ga
from tuner.search.ga.result import GaResult
from tuner.search.ga.search import GaSearch

__all__ = ["GaResult", "GaSearch", "ga"]
