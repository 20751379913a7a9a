"""Newton's method for a linear SVM with squared hinge loss, along a path of costs.

With ridge = 1 / (2 C), the loss is ridge |w|^2 plus the sum of the squared slacks, 1 - sign w.row,
of the active rows, which are those whose slack is positive.
"""

import math

import numpy as np

from tuner.kernels.compiling import helper, kernel, scratch
from tuner.kernels.filters import add_rows, clear
from tuner.kernels.simd import SHORT_LANES, at, fma, load_short, maximum, store

_NEWTON_STEPS, _HALVINGS, _TOLERANCE = 100, 30, 1e-7
_ROWS_AT_ONCE = 64  # few enough to stay in the fastest cache


@helper
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@helper
def _upper_row(matrix: np.ndarray, row: int) -> tuple[int, np.ndarray]:
    """The part of a row that holds the upper triangle's, in whole vectors; and its first column."""
    first = row - row % SHORT_LANES
    return first, matrix[row, first:]


@helper
def _add_products(
    hessian: np.ndarray, rows: np.ndarray, starts: np.ndarray, signs: np.ndarray, work: np.ndarray
) -> None:
    """Adds sign * outer(row, row) to the upper triangle, for the row at each of `starts`."""
    for done in range(0, len(starts), _ROWS_AT_ONCE):
        some = starts[done : done + _ROWS_AT_ONCE]
        for j in range(len(hessian)):
            for i in range(len(some)):
                work[i] = at(signs, done + i) * at(rows, some[i] + j)
            first, out = _upper_row(hessian, j)
            add_rows(rows[0, first:], some, work, out)


@helper
def _factorise(
    hessian: np.ndarray, ridge: float, starts: np.ndarray, work: np.ndarray, factor: np.ndarray
) -> None:
    """Cholesky's upper triangle for the Hessian plus the ridge. `starts` are its rows' offsets."""
    for j in range(len(hessian)):
        first, out = _upper_row(factor, j)
        for x in range(len(out)):
            out[x] = at(hessian, starts[j] + first + x)
        factor[j, j] += ridge
        for k in range(j):
            work[k] = -factor[k, j]
        add_rows(factor[0, first:], starts[:j], work, out)
        scale = 1 / math.sqrt(factor[j, j])
        for x in range(len(out)):
            out[x] *= scale


@helper
def _solve(factor: np.ndarray, vector: np.ndarray) -> None:
    """Divides `vector` by the matrix that `factor` is from, in place."""
    size = len(vector)
    for j in range(size):
        vector[j] /= factor[j, j]
        value, rest = vector[j], vector[j + 1 :]
        for x in range(len(rest)):
            rest[x] -= value * at(factor, j * size + j + 1 + x)
    for j in range(size - 1, -1, -1):
        vector[j] = (vector[j] - _dot(factor[j, j + 1 :], vector[j + 1 :])) / factor[j, j]


@helper
def _hinge_loss(
    slack: np.ndarray, signs: np.ndarray, change: np.ndarray, length: float, work: np.ndarray
) -> float:
    """The sum of the squared positive slacks after a step of this length."""
    clear(work[:SHORT_LANES])
    sums = load_short(work, 0)
    for i in range(0, len(slack), SHORT_LANES):
        moved = load_short(signs, i) * load_short(change, i)
        left = maximum(load_short(slack, i) - length * moved, 0)
        sums = fma(left, left, sums)
    store(work, 0, sums)
    total = 0.0
    for lane in range(SHORT_LANES):
        total += work[lane]
    return total


@kernel
def newton_path(
    rows: np.ndarray, columns: np.ndarray, signs: np.ndarray, costs: np.ndarray,
    hessian: np.ndarray, factor: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """Writes the weights for each cost to a row of `out`, starting from the last cost's answer.

    `rows` is padded with zeros to a multiple of SHORT_LANES both ways, and so is `signs`. `columns`
    is its transpose. `hessian` comes as `columns @ rows`, and is updated only with the rows that
    cross the margin. `factor` is working space of its shape.
    """
    count, size = rows.shape
    slack, change = scratch(count, np.float64), scratch(count, np.float64)
    picked, amounts = scratch(count, np.intp), scratch(count, np.float64)
    weights, descent = scratch(size, np.float64), scratch(size, np.float64)
    step, work = scratch(size, np.float64), scratch(size + _ROWS_AT_ONCE, np.float64)
    column_starts, factor_starts = scratch(size, np.intp), scratch(size, np.intp)
    for j in range(size):
        weights[j], column_starts[j], factor_starts[j] = 0, j * count, j * size
    for i in range(count):
        slack[i], change[i] = abs(signs[i]), 0
    hinge = _hinge_loss(slack, signs, change, 0.0, work)
    for index in range(len(costs)):
        ridge = 0.5 / costs[index]
        loss = ridge * _dot(weights, weights) + hinge
        for _ in range(_NEWTON_STEPS):
            active = 0
            for i in range(count):
                picked[np.uintp(active)], amounts[np.uintp(active)] = i * size, signs[i] * slack[i]
                active += slack[i] > 0
            for j in range(size):
                descent[j] = -ridge * weights[j]
            add_rows(rows[0], picked[:active], amounts, descent)
            for j in range(size):
                step[j] = descent[j]
            _factorise(hessian, ridge, factor_starts, work, factor)
            _solve(factor, step)
            if _dot(step, descent) <= _TOLERANCE * loss:
                break

            clear(change)
            add_rows(columns[0], column_starts, step, change)
            length, before = 2.0, loss
            for _ in range(_HALVINGS):
                length /= 2
                loss = hinge = _hinge_loss(slack, signs, change, length, work)
                for j in range(size):
                    tried = weights[j] + length * step[j]
                    loss += ridge * tried * tried
                if loss < before:
                    break
            for j in range(size):
                weights[j] += length * step[j]

            crossed = 0
            for i in range(count):
                was_active = slack[i] > 0
                slack[i] -= length * (signs[i] * change[i])
                if was_active != (slack[i] > 0):
                    picked[crossed], amounts[crossed] = i * size, -1 if was_active else 1
                    crossed += 1
            _add_products(hessian, rows, picked[:crossed], amounts, work)
        for j in range(size):
            out[index, j] = weights[j]
