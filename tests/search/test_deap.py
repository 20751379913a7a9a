"""The genetic algorithm as DEAP's users meet it: its objects, and its operators swapped in."""

import math
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from deap import base, tools

import tuner
from tests.commands import run, run_json
from tests.service.processes import trials
from tests.textures import labelled, write_folder
from tuner import GaOptions, TunerError, ga
from tuner.descriptors.catalog import find_descriptor
from tuner.report.rerun import rerun

IMAGES, LABELS = labelled()
SWAPPED = {"selection": "selTournament", "crossover": "cxBlend", "mutation": "mutGaussian"}


def sphere(x):
    return x @ x


def tune(options=None, **more):
    more = {"q": 8, "generations": 4, "evaluate": False} | more
    return tuner.tune(IMAGES, LABELS, ga=GaOptions(**options or {}), **more)


def jitter(width):
    def mutate(individual):
        individual[random.randrange(len(individual))] += np.random.normal(0, width[0])
        return (individual,)

    return mutate


def global_states():
    return pickle.dumps((random.getstate(), np.random.get_state()))


def test_each_generation_goes_through_the_map_as_individuals_that_can_be_pickled():
    batches = []

    def remote_map(evaluate, individuals):
        batches.append(individuals)
        return map(*pickle.loads(pickle.dumps((evaluate, individuals))))

    result = ga(sphere, 2, max_generations=3, map=remote_map)
    assert list(result.mean) == list(ga(sphere, 2, max_generations=3).mean)
    assert [len(batch) for batch in batches] == [50] * 4
    assert isinstance(batches[-1][0].fitness, base.Fitness)
    assert [each.fitness.values[0] for each in batches[-1]] == list(result.scores)


def test_the_hall_of_fame_keeps_what_a_run_without_elites_loses():
    seen = set()

    def cost(x):
        if x[0] > 5:
            return math.nan
        seen.add(sphere(x))
        return sphere(x)

    result = ga(cost, 2, max_generations=5, elite_count=0, crossover_fraction=0)
    assert isinstance(result.hall_of_fame, tools.HallOfFame)
    assert [each.fitness.values[0] for each in result.hall_of_fame] == sorted(seen)[:10]
    assert min(seen) < result.fun


@pytest.mark.parametrize(
    ("role", "name"),
    [
        *(("selection", f"sel{n}") for n in ("Tournament", "Roulette", "Best", "Random")),
        ("selection", "selStochasticUniversalSampling"),
        *(("crossover", f"cx{n}") for n in ("OnePoint", "TwoPoint", "Uniform", "Blend")),
        *(("crossover", f"cxSimulatedBinary{end}") for end in ("", "Bounded")),
        *(("mutation", f"mut{n}") for n in ("Gaussian", "PolynomialBounded")),
    ],
)
def test_an_operator_changes_the_run_and_still_minimises(role, name):
    options = {"lb": -5, "ub": 5, "max_generations": 20}
    by_name, by_function, usual = (
        ga(lambda x: sphere(x) - 50, 3, **options, **{role: given})
        for given in (name, getattr(tools, name), None)
    )
    assert list(by_name.mean) == list(by_function.mean) != list(usual.mean)
    assert by_name.fun < -49


def test_the_seed_alone_decides_and_the_callers_generators_are_left_alone():
    def means(seed):
        own = SWAPPED | {"mutation": jitter([1])}
        return list(ga(sphere, 3, seed=seed, max_generations=30, **own).mean)

    np.random.normal()  # which leaves a second value in the state
    before, first = global_states(), means(1)
    assert global_states() == before
    with pytest.raises(TunerError, match="ZeroDivisionError"):
        ga(sphere, 2, mutation=lambda individual: random.random() / 0)
    assert global_states() == before
    random.random(), np.random.random()
    with ThreadPoolExecutor(3) as pool:
        again, other, once_more = pool.map(means, (1, 2, 1))
    assert first == again == once_more != other


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"selection": "selTornament"}, "Did you mean 'selTournament'"),
        ({"selection": "cxBlend"}, "Unknown selection operator"),
        ({"selection": "selTournament:size=3"}, "Unknown argument of selTournament 'size'"),
        ({"selection": "selTournament:3"}, "ARGUMENT=NUMBER"),
        ({"selection": "selTournament:tournsize=print(1)"}, "ARGUMENT=NUMBER"),
        ({"selection": lambda individuals, k: range(k)}, "must return individuals"),
        ({"selection": lambda individuals, k: [0] * k}, "some of the individuals"),
        ({"crossover": "cxMessyOnePoint"}, "each of 2 finite"),
        ({"mutation": "mutPolynomialBounded"}, "low and up, or else finite lb and ub"),
        ({"mutation": lambda individual: individual}, "a tuple of individuals"),
        ({"mutation": 3}, "mutation must be text or a function"),
    ],
)
def test_a_bad_operator_is_named(options, message):
    with pytest.raises(TunerError, match=message):
        ga(sphere, 2, **options)


def test_every_way_to_give_an_operator_is_the_same_study():
    toolbox = base.Toolbox()
    toolbox.register("select", tools.selTournament, tournsize=np.int64(3))
    ways = ["selTournament(tournsize=3.0)", "selTournament", tools.selTournament, toolbox.select]
    assert len({tune({"selection": way}).study for way in ways}) == 1
    other = tune({"selection": partial(tools.selTournament, tournsize=4)})
    assert other.settings.ga.selection == "selTournament:tournsize=4"
    assert len(tuner.list_studies()) == 2


def test_a_study_with_swapped_operators_resumes_and_its_command_repeats_it(tmp_path):
    command = ("ga", "--dataset", write_folder(tmp_path / "a"), "--q", 8, "--generations", 3)
    usual = run_json(*command, "--storage", tmp_path / "usual.db")
    command += ("--selection", "selRoulette", "--crossover", "cxSimulatedBinaryBounded:eta=2")
    command += ("--mutation", "mutGaussian:sigma=[0.1,0.2,0.3,0.4]")
    whole = run_json(*command, "--storage", tmp_path / "whole.db")
    assert whole["history"] != usual["history"]
    for _ in whole["history"]:
        random.random()
        last = run_json(*command, "--time-limit", 0)
    assert last == whole
    assert trials(tmp_path / "default.db") == trials(tmp_path / "whole.db")
    words = rerun(tuner.load_study(whole["study"]), find_descriptor("eclmp").space, True)[1]
    assert run_json(*[word.strip("'") for word in words.split()[1:]]) == whole


def test_an_experiment_file_names_operators(tmp_path):
    write_folder(tmp_path / "a")
    step = "[[tune]]\nq = 8\ngenerations = 1\nga = { crossover = 'cxUniform:indpb=0.2' }"
    (tmp_path / "e.toml").write_text(f"title = 't'\ndataset = 'a'\n{step}")
    assert tuner.run(tmp_path / "e.toml").studies[0].settings.ga.crossover == "cxUniform:indpb=0.2"


def test_an_operator_of_ones_own_is_known_by_what_it_does():
    before = global_states()
    assert not tune({"mutation": jitter([0.1])}, study="own", time_limit=0).finished
    resumed = tune({"mutation": jitter([0.1])}, study="own")
    assert resumed.history == tune({"mutation": jitter([0.1])}).history
    assert global_states() == before
    with pytest.raises(TunerError, match=r"mutation \(was own function mutate"):
        tune({"mutation": jitter([0.2])}, study="own")
    lead, call = rerun(resumed, None, True)
    assert "the same mutation function" in lead
    assert "mutation=mutation)" in call
    with pytest.raises(TunerError, match="Give that again"):
        tuner.replay_ga("own")
    assert tuner.replay_ga("own", ga=GaOptions(mutation=jitter([0.1]))).generations == 4


def test_an_operator_that_cannot_work_is_refused_before_the_images_are_read():
    fixed = {"beta_color_8": 1, "beta_color_16": 1, "beta_luminance_8": 1, "q": 8}
    with pytest.raises(TunerError, match=r"cxOnePoint failed: .* with one gene"):
        tuner.tune("nowhere", fixed=fixed, ga=GaOptions(crossover="cxOnePoint"))


def test_a_study_takes_matlabs_numbers():
    record = tune({"population_size": 1e1, "max_stall_generations": math.inf}, generations=3.0)
    assert (record.evaluations, tuner.load_study(record.study)) == (40, record)
    with pytest.raises(TunerError, match="finite max_generations"):
        tune({"max_generations": math.inf}, generations=None)


@pytest.mark.parametrize("more", [{}, {"time_limit": 0}, {"start": "published"}])
def test_a_stored_study_gives_its_logbook_and_hall_of_fame(more, tmp_path):
    record = tune(objective="margin", **more)
    replayed = tuner.replay_ga(record)
    assert replayed.logbook.select("best") == [each.best for each in record.history]
    assert replayed.mean == pytest.approx([each.mean for each in record.history])
    assert replayed.message == (record.stop_reason if record.finished else None)
    assert replayed.hall_of_fame[0].params == record.params
    assert len({str(each.params) for each in replayed.hall_of_fame}) == 10


def test_only_a_study_of_the_ga_is_replayed(tmp_path):
    folder = write_folder(tmp_path / "a")
    run("random", "--dataset", folder, "--q", 8, "--trials", 2, "--study", "other")
    with pytest.raises(TunerError, match="bred no generation"):
        tuner.replay_ga("other")
