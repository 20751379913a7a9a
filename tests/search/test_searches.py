import math
import statistics
import subprocess
import sys

import numpy as np
import pytest

from tuner.errors import TunerError
from tuner.records import GaOptions, Trial
from tuner.search.ga import GaSearch, ga
from tuner.search.grid import GridSearch
from tuner.search.random import RandomSearch
from tuner.search.tpe import TpeSearch
from tuner.space import Beta, Choice, Interval, Levels, Space, coordinate

GRID = Space(
    (Beta("beta", 0.1, 100), Levels("q", (16,)), Choice("kind", ("a", "b")), Levels("n", (2, 4)))
)
MIXED = Space((*GRID.dimensions, Interval("x", 1e-3, 10, log=True)))
SEARCHES = {
    "ga": lambda space, seed: GaSearch(space, seed, GaOptions(max_generations=6)),
    "tpe": lambda space, seed: TpeSearch(space, seed, 27),
    "random": lambda space, seed: RandomSearch(space, seed, 70),
    "grid": lambda space, seed: GridSearch(space),
}


def score(params):
    return (params["kind"] == "b") - abs(math.log10(params["beta"] / 3.3))


def run(search):
    batches = []
    while batch := search.ask():
        assert search.stop_reason is None
        search.tell([score(params) for params in batch])
        batches.append(batch)
    assert search.stop_reason
    assert search.ask() == []
    assert len(batches) <= search.batches
    return batches


def points(search):
    return [params for batch in run(search) for params in batch]


@pytest.mark.parametrize("name", SEARCHES)
def test_points_are_plain_values_of_the_space(name):
    for params in points(SEARCHES[name](GRID, 0)):
        assert [type(value) for value in params.values()] == [float, int, str, int]
        assert all(params[d.name] in d.values for d in GRID.dimensions)


@pytest.mark.parametrize("name", ["ga", "tpe", "random"])
def test_the_seed_decides_the_points(name):
    first, other, again = (points(SEARCHES[name](MIXED, seed)) for seed in (1, 2, 1))
    assert first == again != other
    assert all(1e-3 <= params["x"] <= 10 for params in first)


@pytest.mark.parametrize("name", SEARCHES)
def test_a_space_with_nothing_free_gives_its_one_point(name):
    space = GRID.adjusted(fixed={"beta": 2, "kind": "a", "n": 4})
    search = SEARCHES[name](space, 0)
    assert points(search) == [{"beta": 2, "q": 16, "kind": "a", "n": 4}]
    assert (search.batches, search.expected_points) == (1, 1)


@pytest.mark.parametrize("name", ["ga", "tpe", "random"])
def test_a_bad_seed_is_refused(name):
    with pytest.raises(TunerError, match="seed"):
        SEARCHES[name](GRID, -1)


@pytest.mark.parametrize("kind", [TpeSearch, RandomSearch])
def test_more_trials_extend_fewer(kind):
    longer = points(kind(MIXED, 0, 60))
    assert len(longer) == 60
    for trials in (3, 16, 21, 53):
        assert points(kind(MIXED, 0, trials)) == longer[:trials]
    with pytest.raises(TunerError, match="trials"):
        kind(MIXED, 0, 0)


def test_tpe_maximises_in_batches_of_eight():
    batches = run(TpeSearch(GRID, 0, 84))
    assert [len(batch) for batch in batches] == [8] * 10 + [4]
    late = statistics.mean(score(params) for batch in batches[5:] for params in batch)
    assert late > statistics.mean(map(score, points(GridSearch(GRID)))) + 0.3


def test_tpe_does_not_depend_on_how_a_sort_orders_equals(monkeypatch):
    usual, argsort = points(TpeSearch(GRID, 0, 120)), np.argsort

    def last_first(values, kind=None):
        if kind:
            return argsort(values, kind=kind)
        return len(values) - 1 - argsort(values[::-1], kind="stable")

    monkeypatch.setattr(np, "argsort", last_first)
    assert points(TpeSearch(GRID, 0, 120)) == usual


def test_tpe_learns_from_the_trials_that_it_adopts():
    drawn = points(RandomSearch(MIXED, 1, 100))
    search = TpeSearch(MIXED, 0, 108)
    search.ask()
    for outside in ({"beta": 1.234}, {"x": 11}, {"x": -1}, {"kind": "c"}):
        assert not search.adopt([Trial(drawn[0] | outside, 0, 0)], 1)
    assert search.adopt([Trial(params, score(params), 0) for params in drawn], 100)
    [batch] = run(search)
    assert statistics.mean(map(score, batch)) > statistics.mean(map(score, drawn)) + 0.6


@pytest.mark.parametrize("dimension", [*MIXED.free, Interval("y", -2, 6)])
def test_a_coordinate_decodes_to_its_value(dimension):
    for value in map(dimension.decode, np.linspace(0, 1, 41)):
        assert dimension.decode(coordinate(dimension, value)) == pytest.approx(value)


def test_tpe_is_silent_and_the_ga_does_not_import_optuna():
    code = """if True:
        import sys
        from tuner.records import GaOptions
        from tuner.space import Beta, Space
        from tuner.search.ga import GaSearch
        space = Space((Beta("a", 1, 10), Beta("b", 1, 10)))
        GaSearch(space, 0, GaOptions()).ask()
        assert "optuna" not in sys.modules
        from tuner.search.tpe import TpeSearch
        search = TpeSearch(space, 0, 24)
        while batch := search.ask():
            search.tell([params["a"] for params in batch])
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_grid_has_every_point_once():
    search = GridSearch(GRID)
    found = [tuple(params.values()) for params in points(search)]
    assert len(found) == len(set(found)) == search.expected_points == 37 * 2 * 2


def test_endless_and_huge_grids_are_refused():
    with pytest.raises(TunerError, match="x, which is continuous"):
        GridSearch(MIXED)
    with pytest.raises(TunerError, match="limit"):
        GridSearch(Space(tuple(Beta(name, 0.1, 1e5) for name in "abcd")))


def test_the_ga_search_is_matlabs_ga_on_folded_genes():
    asked = []

    def cost(genes):
        asked.append(MIXED.decode(1 - abs(gene % 2 - 1) for gene in genes))
        return -score(asked[-1])

    result = ga(cost, 4, seed=5, initial_range=(0, 1))
    search = GaSearch(MIXED, 5, GaOptions())
    assert points(search) == asked
    assert (result.fun, search.stop_reason) == (-1, result.message)
    assert (search.batches, search.expected_points) == (401, 50 + 9 * 51)


def test_the_ga_searchs_fitness_limit_is_a_score_to_reach():
    search = GaSearch(GRID, 3, GaOptions(population_size=6, fitness_limit=0.99))
    best = [max(map(score, batch)) for batch in run(search)]
    assert best[-2] < 0.99 <= best[-1]
    assert "fitness limit" in search.stop_reason
