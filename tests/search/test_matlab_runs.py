"""Seeded runs that MathWorks publishes in its Global Optimization Toolbox documentation."""

import numpy as np

from tuner.search.ga import ga
from tuner.search.ga.stream import TAIL_START, MatlabStream


def rastrigin(x):
    return 10 * len(x) + np.sum(x**2 - 10 * np.cos(2 * np.pi * x))


def log_rastrigin(x):
    return np.log(rastrigin(x))


def shubert(x):
    i = np.arange(1, 6)
    return np.prod(np.cos(np.outer(x, i + 1) + i) @ i)


def printed(values):
    return " ".join(f"{value:.4f}" for value in values)


def test_rastrigin():
    result = ga(rastrigin, 2, seed=1)
    assert printed([*result.x, result.fun]) == "-1.0421 -1.0018 2.4385"
    assert (result.generations, result.exit_flag) == (52, 1)


def test_shubert():
    result = ga(shubert, 2)
    assert f"{result.fun:g}" == "-186.199"
    assert (result.generations, result.evaluations, result.exit_flag) == (124, 6250, 1)


def test_log_rastrigin_until_it_stalls():
    result = ga(log_rastrigin, 10)
    assert f"{result.fun:g} {result.mean[-1]:g}" == "1.45396 4.52748"
    assert printed(result.x) == (
        "-0.0495 -0.0670 -0.0485 0.0174 -0.0087 0.0275 -0.0383 0.0620 -1.0047 -0.0298"
    )
    assert (result.generations, result.exit_flag) == (341, 1)


def test_log_rastrigin_until_the_generation_limit():
    result = ga(log_rastrigin, 10, max_generations=1000, max_stall_generations=500)
    assert f"{result.fun:g} {result.mean[-1]:g}" == "-3.14667 -1.31642"
    assert printed(result.x[:3]) == "0.0025 -0.0039 0.0021"
    assert (result.generations, result.exit_flag) == (1000, 0)


def test_the_stream_starts_as_matlabs_does():
    assert printed(MatlabStream(0).uniform(3)) == "0.8147 0.9058 0.1270"
    assert list(MatlabStream(0).permutation(6) + 1) == [6, 3, 5, 1, 2, 4]
    assert printed(MatlabStream(0).normal(5)) == "0.5377 1.8339 -2.2588 0.8622 0.3188"


def test_normal_values_have_both_tails():
    values = MatlabStream(3).normal(200_000)
    assert abs(values.std() - 1) < 0.01
    for tail in (values > TAIL_START, values < -TAIL_START):
        assert 12 < tail.sum() < 42  # 25.8 are expected
