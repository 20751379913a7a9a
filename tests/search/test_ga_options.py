import math
import random

import numpy as np
import pytest

from tuner.errors import TunerError
from tuner.search.ga import ga


def sphere(x):
    return x @ x


def test_a_constant_function_stalls_one_generation_after_the_window():
    for constant in (0, math.inf):
        result = ga(lambda x, constant=constant: constant, 2, max_stall_generations=7)
        assert (result.generations, result.exit_flag) == (8, 1)
        assert "stalled for 7" in result.message


@pytest.mark.parametrize(("tolerance", "flag"), [(0.011, 1), (0.009, 0)])
def test_the_tolerance_applies_to_the_mean_change_per_generation(tolerance, flag):
    seen = []
    limits = {"max_generations": 20, "max_stall_generations": 10}
    options = {"function_tolerance": tolerance, "callback": seen.append}
    assert ga(lambda x: -0.01 * len(seen), 1, **limits, **options).exit_flag == flag


def test_it_stops_at_the_first_generation_within_the_fitness_limit():
    result = ga(sphere, 3, fitness_limit=0.5)
    assert result.exit_flag == 5
    assert result.best[-2] > 0.5 >= result.fun == sphere(result.x)


def test_a_callback_and_a_time_limit_stop_it():
    result = ga(sphere, 2, callback=lambda state: state.generations == 3)
    assert (result.generations, result.exit_flag, len(result.best)) == (3, -1, 4)
    assert str(result.logbook).split()[:4] == ["generation", "evaluations", "best", "mean"]
    assert ga(sphere, 2, max_time=0).exit_flag == -5


def test_the_evaluations_reported_are_the_calls_made():
    calls = []
    result = ga(lambda x: calls.append(x) or 0, 6, max_generations=2)
    assert result.evaluations == len(calls) == 200 * 3


@pytest.mark.parametrize(("fraction", "mutants"), [(0, 5), (0.5, 2), (1, 0)])
def test_a_generation_is_elites_then_crossovers_then_mutants(fraction, mutants):
    states = []
    options = {"population_size": 7, "elite_count": 2, "crossover_fraction": fraction}
    ga(sphere, 3, max_generations=2, callback=states.append, **options)
    old, new = states[0].population, states[1].population
    assert (new[:2] == old[np.argsort(states[0].scores)[:2]]).all()
    assert list(np.isin(new, old).sum(axis=1)) == [3] * (7 - mutants) + [0] * mutants


def test_each_variable_starts_in_its_own_range():
    start = ga(sphere, 2, initial_range=([0, 100], [1, 200]), callback=lambda _: True).population
    assert ((start > [0, 100]) & (start < [1, 200])).all()


def test_nan_ranks_last():
    assert ga(lambda x: math.nan if x[0] < 0 else x[0], 1).fun < 0.1


def test_the_function_cannot_disturb_the_run():
    def meddling(x):
        cost = sphere(x)
        x[:] = 0
        random.seed(1)
        np.random.seed(1)
        return np.array([cost])

    meddled, plain = (ga(fun, 2, max_generations=5) for fun in (meddling, sphere))
    assert list(meddled.mean) == list(plain.mean)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("fun", None),
        ("fun", lambda x: x),
        ("fun", lambda x: None),
        ("nvars", 0),
        ("seed", -1),
        ("seed", 2**32),
        ("max_generations", 0),
        ("max_generations", 2.5),
        ("max_stall_generations", True),
        ("population_size", 1),
        ("population_size", 10**9),
        ("elite_count", 50),
        ("crossover_fraction", 1.1),
        ("function_tolerance", -1),
        ("fitness_limit", math.nan),
        ("max_time", "1"),
        ("initial_range", (1, 0)),
        ("initial_range", (0, math.inf)),
        ("initial_range", (1,)),
        ("initial_range", ([0, 0, 0], [1, 1, 1])),
        ("callback", 3),
    ],
)
def test_bad_options_are_refused_by_name(name, value):
    with pytest.raises(TunerError, match=name):
        ga(**{"fun": sphere, "nvars": 2, name: value})


def test_a_callback_may_return_its_state_as_matlabs_does():
    for callback in (lambda state: state, lambda _: None, lambda state: np.bool_(False)):
        assert ga(sphere, 2, max_generations=5, callback=callback).generations == 5
    assert ga(sphere, 2, callback=lambda state: state.best[-1] < math.inf).generations == 0


@pytest.mark.parametrize("callback", [lambda state: (state, {}, False), lambda _: 1, lambda _: "y"])
def test_any_other_answer_of_a_callback_is_refused(callback):
    with pytest.raises(TunerError, match="callback must return True"):
        ga(sphere, 2, callback=callback)


def test_matlabs_linear_constraints_are_not_taken_for_options():
    with pytest.raises(TypeError, match="positional"):
        ga(sphere, 1, 1, 2)


def test_counts_may_be_doubles():
    counts = {"seed": 1, "population_size": 50, "elite_count": 2, "max_stall_generations": 3}
    doubles = {name: float(value) for name, value in counts.items()}
    first = ga(sphere, 2.0, max_generations=1e3, **doubles)
    assert list(first.mean) == list(ga(sphere, 2, max_generations=1000, **counts).mean)
    assert "for 3 generations" in first.message


def test_limits_may_be_infinite():
    never = {"max_time": math.inf, "fitness_limit": -math.inf}
    assert ga(lambda x: 0, 1, max_stall_generations=np.inf, **never).generations == 100
    assert (
        ga(lambda x: 0, 1, max_generations=math.inf, max_stall_generations=120).generations == 121
    )
    endless = {"max_generations": math.inf, "max_stall_generations": math.inf}
    assert ga(sphere, 1, fitness_limit=0.01, **endless).exit_flag == 5
    with pytest.raises(TunerError, match="nothing would stop"):
        ga(sphere, 1, **endless, **never)


def test_no_point_lies_outside_the_bounds():
    lb, ub, seen = [1, -math.inf, 100, 5], [2, -30, math.inf, 5], []
    result = ga(lambda x: seen.append(x) or sphere(x), 4, lb=lb, ub=ub, max_generations=60)
    assert (np.clip(seen, lb, ub) == seen).all()
    assert result.x.tolist() == [1, -30, 100, 5]
    assert "does not follow MATLAB's random stream" in result.message
    assert np.ptp(seen[:50], axis=0) == pytest.approx([1, 20, 20, 0], rel=0.2)
    assert np.isin(np.unique(seen, axis=0)[:, 0], 2).mean() < 0.1  # wide mutations do not pile up


def test_empty_or_infinite_bounds_are_none():
    plain = ga(sphere, 2, max_generations=5)
    for lb, ub in (([], []), (-math.inf, [math.inf] * 2)):
        result = ga(sphere, 2, lb=lb, ub=ub, max_generations=5)
        assert (list(result.mean), result.message) == (list(plain.mean), plain.message)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lb": 2, "ub": 1}, "no greater"),
        ({"lb": [0, 0, 0]}, "lb must be one number or 2"),
        ({"ub": math.nan}, "ub must"),
        ({"lb": math.inf}, "lb must"),
        ({"lb": 5, "initial_range": (0, 1)}, "initial_range lies outside"),
        ({"lb": 5, "initial_population": [1, 6]}, "initial_population lies outside"),
        ({"initial_population": [[1, 2, 3]]}, "rows of 2"),
    ],
)
def test_bad_bounds_and_first_rows_are_refused(options, message):
    with pytest.raises(TunerError, match=message):
        ga(sphere, 2, **options)


def test_given_rows_begin_the_first_population():
    first = ga(sphere, 2, initial_population=[[0, 0], [70, 1]], callback=lambda _: True)
    assert (first.population[:2].tolist(), len(first.population)) == ([[0, 0], [70, 1]], 50)
