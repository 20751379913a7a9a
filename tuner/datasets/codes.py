"""Whole numbers that stand for samples' labels, groups or conditions."""

from collections.abc import Hashable, Iterable

import numpy as np


def coded(keys: Iterable[Hashable]) -> np.ndarray:
    """Each key's number, from 0 in the order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
