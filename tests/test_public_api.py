"""Every public name documents its parameters, and refuses a wrong type with a TunerError."""

import doctest
import inspect
import re
from functools import reduce

import numpy as np
import pytest

import tuner
from tests.textures import labelled, write_folder
from tuner.search.ga import GaResult

NAMES = [*tuner._MODULES, "Model.predict", "Model.transform", "Model.save"]
IMAGES, LABELS = labelled()
BETAS = (20, 10, 2, 1)
QUICK = {"q": 8, "generations": 1}

# By name, what a parameter takes. Any other takes text, a path, a function or one of our objects.
NUMBERS = {
    *("crossover_fraction", "elite_count", "fitness_limit", "function_tolerance", "generations"),
    *("high", "jobs", "low", "max_generations", "max_stall_generations", "max_time", "min_side"),
    *("nvars", "per_class", "population_size", "q", "repeats", "search_seed", "seed"),
    *("split_seed", "splits", "tile", "time_limit", "train_fraction", "trials"),
}
FLAGS = {
    *("across_conditions", "across_groups", "continuous", "evaluate", "log", "published"),
    *("subfolder_groups", "svm"),
}
LISTS_OF_NUMBERS = {"betas", "conditions", "groups", "initial_range", "labels", "values"}
NUMBERS_OR_LISTS = {"lb", "ub"}


def public(name):
    return reduce(getattr, name.split("."), tuner)


def parameters(thing):
    if thing is tuner.TunerError:  # it takes any message, as ValueError does
        return {}
    return {name: p for name, p in inspect.signature(thing).parameters.items() if name != "self"}


def wrong_values(parameter):
    if parameter in NUMBERS | FLAGS:
        return [object(), [1, 2], "text"]
    if parameter == "folds":  # a number or "groups"; in `from_arrays`, one for each image
        return [object(), [1, 2], "text"]
    if parameter in NUMBERS_OR_LISTS:
        return [object(), [1, 2, 3], "text"]
    if parameter == "initial_population":
        return [object(), 3, "text"]
    if parameter in LISTS_OF_NUMBERS:
        return [object(), 3]
    return [object(), 3, [1, 2]]


@pytest.mark.parametrize("name", [*NAMES, "GaResult"])
def test_the_docstring_has_each_parameter_and_an_example(name):
    thing = GaResult if name == "GaResult" else public(name)
    text = inspect.cleandoc(thing.__doc__)
    entries = re.findall(r"(?m)^    ([\w*, ]+):", text)
    assert set(parameters(thing)) <= set(re.findall(r"\w+", " ".join(entries)))
    assert doctest.DocTestParser().get_examples(text.partition("\nExample:\n")[2])
    if inspect.isfunction(thing):
        assert "\nRaises:\n" in text
        assert "\nReturns:\n" in text or inspect.signature(thing).return_annotation is None


@pytest.mark.parametrize(
    "name",
    [
        *("Choice", "GaOptions", "GaResult", "Integer", "Interval", "TunerError"),
        *("eclmp", "ga", "replay_ga", "tunable"),
    ],
)
def test_an_example_that_needs_no_files_gives_what_it_shows(name):
    thing = GaResult if name == "GaResult" else public(name)
    names = {"tuner": tuner, "np": np}
    example = doctest.DocTestParser().get_doctest(thing.__doc__, names, name, None, None)
    assert not doctest.DocTestRunner().run(example).failed


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """For each name, what to call and arguments that it accepts."""
    root = tmp_path_factory.mktemp("public")
    folder, storage = write_folder(root / "textures"), root / "store.db"
    stored = {"storage": storage}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TUNER_CACHE", str(root / "cache"))
        tuner.tune(folder, study="study", **QUICK, **stored)
    tuner.export("study", output=root / "model.tuner", **stored)
    tuner.export("study", output=root / "study.json", **stored)
    (root / "steps.toml").write_text(
        f"title = 't'\ndataset = '{folder}'\n[[evaluate]]\npublished_for = 'usptex'\n"
    )
    model = tuner.load_model(root / "model.tuner")
    arguments = {
        "Choice": {"name": "n", "values": (1, 2)},
        "DescriptorTransformer": {"betas": BETAS, "q": 8},
        "GaOptions": {},
        "Integer": {"name": "n", "low": 0, "high": 1},
        "Interval": {"name": "x", "low": 0, "high": 1},
        "Model": {"descriptor": model.descriptor, "params": model.params, "origin": "a test"},
        "Model.predict": {"images": IMAGES},
        "Model.save": {"path": root / "saved.tuner"},
        "Model.transform": {"images": IMAGES},
        "TextureClassifier": {"search": "ga", **QUICK},
        "analyze": {"dataset": folder, "svm": False},
        "auto": {"dataset": folder},
        "combine": {},
        "compare": {"dataset": folder, "descriptors": "hist-l"},
        "delete_study": {"name": "study", **stored},
        "eclmp": {"image": IMAGES[0], "betas": BETAS},
        "evaluate": {"dataset": folder, "betas": BETAS, "q": 8},
        "export": {"names": "study", **stored},
        "features": {"images": IMAGES, "betas": BETAS, "q": 8},
        "from_arrays": {"images": IMAGES, "labels": LABELS},
        "ga": {"fun": np.sum, "nvars": 2, "max_generations": 1},
        "list_studies": stored,
        "load_dataset": {"dataset": folder},
        "load_model": {"path": root / "model.tuner"},
        "load_study": {"name": "study", **stored},
        "predict": {"images": IMAGES, "study": "study", **stored},
        "read_export": {"path": root / "study.json"},
        "read_image": {"path": next(folder.glob("*/*.png"))},
        "repeat": {"repeats": 1, "dataset": folder, **QUICK},
        "replay_ga": {"study": "study", **stored},
        "run": {"file": root / "steps.toml"},
        "tunable": {},
        "tune": {"dataset": folder, **QUICK},
        "write_report": {"name": "study", "output": root / "report.html", **stored},
    }
    functions = {name: public(name) for name in arguments} | {
        # scikit-learn's estimators check nothing until they are fitted.
        "DescriptorTransformer": lambda **given: tuner.DescriptorTransformer(**given).fit(IMAGES),
        "TextureClassifier": lambda **given: tuner.TextureClassifier(**given).fit(IMAGES, LABELS),
        "Model.predict": model.predict,
        "Model.save": model.save,
        "Model.transform": model.transform,
    }
    return {name: (functions[name], arguments[name]) for name in arguments}


def cases():
    for name in NAMES:
        for parameter in parameters(public(name)).values():
            if parameter.kind is parameter.VAR_KEYWORD:  # these are passed on to `tune`
                others = parameters(tuner.tune).keys() - parameters(public(name)).keys()
                yield from ((name, other) for other in sorted(others - {"search"}))
            else:
                yield name, parameter.name


@pytest.mark.parametrize(("name", "parameter"), list(cases()))
def test_a_wrong_type_is_a_tuner_error(calls, name, parameter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    function, valid = calls[name]
    for value in wrong_values(parameter):
        with pytest.raises(tuner.TunerError):
            if parameter == "dimensions" or name == "combine":
                function(value)
            else:
                function(**valid | {parameter: value})


def test_only_a_function_can_be_made_tunable():
    with pytest.raises(tuner.TunerError, match="must be a function"):
        tuner.tunable()(3)


def test_one_text_is_not_taken_for_a_list_of_letters():
    with pytest.raises(tuner.TunerError, match="must be a list"):
        tuner.Choice("channel", "red")
