"""The classifier and its regularisation as parameters, which follow the descriptor's own.

Parameters that name no classifier mean the papers': the nearest neighbour.
"""

from collections.abc import Callable, Collection, Mapping

from msgspec.structs import replace

from tuner.classifier_names import CLASSIFIERS, NEAREST
from tuner.errors import TunerError, unknown
from tuner.scoring.linear import Lda, LinearClassifier, Svm
from tuner.space import Choice, Params, Space

# Each linear classifier, and the values of its regularisation. The middle one is untuned.
_LINEAR: dict[str, tuple[Callable[[float], LinearClassifier], tuple[float, ...]]] = {
    "lda": (Lda, (0.016, 0.08, 0.4, 2.0, 10.0)),
    "svm": (Svm, (0.1, 0.3, 1.0, 3.0, 10.0)),
}
CLASSIFIER = Choice("classifier", tuple(CLASSIFIERS))
REGULARISATION = {
    name: Choice(CLASSIFIERS[name].regularisation, values, log=True)
    for name, (_, values) in _LINEAR.items()
}
CLASSIFIER_SPACE = Space((CLASSIFIER, *REGULARISATION.values()))
_LEAST, _MOST = 1e-4, 1e4


def check_classifier(name: str | None) -> str | None:
    if name is not None and name not in CLASSIFIER.values:
        raise unknown("classifier", name, map(str, CLASSIFIER.values))
    return name


def with_classifier(space: Space, name: str | None, searched: Collection[str] | None) -> Space:
    """A descriptor's space, followed by that classifier's parameters or, for None, by a choice.

    Its regularisation is fixed, unless it is among the `searched` parameters or those are None.
    """
    if name == NEAREST:
        return space
    added = CLASSIFIER_SPACE.dimensions
    if name is not None:
        own = REGULARISATION[name]
        if searched is not None and own.name not in searched:
            own = replace(own, values=(own.decode(0.5),))
        added = replace(CLASSIFIER, values=(name,)), own
    return Space((*space.dimensions, *added))


def _classifiers_own(space: Space, params: Mapping[str, object]) -> Params:
    """Checked. A user's descriptor may have parameters of the same names, which stay its own."""
    names = (name for name in CLASSIFIER_SPACE.names if name not in space.names)
    own = {name: CLASSIFIER_SPACE[name].check(params[name]) for name in names if name in params}
    for name in own.keys() - {CLASSIFIER.name}:
        if not _LEAST <= float(own[name]) <= _MOST:
            raise TunerError(f"{name} must be from {_LEAST:g} to {_MOST:g}, not {own[name]}.")
    return own


def check_some_params(space: Space, params: Mapping[str, object]) -> Params:
    """Any of the parameters of a descriptor with that `space`, and of its classifier."""
    own = _classifiers_own(space, params)
    return {name: space[name].check(v) for name, v in params.items() if name not in own} | own


def check_overrides(params: Params, overrides: Mapping[str, object], space: Space) -> None:
    """Refuses to set the regularisation of a classifier that is not the one in use."""
    for name, own in REGULARISATION.items():
        given = own.name in overrides and own.name not in space.names
        if given and params.get(CLASSIFIER.name) != name and overrides[own.name] != own.decode(0.5):
            raise TunerError(f"{own.name} needs --classifier {name}.")


def check_params(space: Space, params: Mapping[str, object]) -> Params:
    """A whole set of them. A classifier's regularisation has a default."""
    own = _classifiers_own(space, params)
    checked = space.check({name: value for name, value in params.items() if name not in own})
    if regularisation := REGULARISATION.get(str(own.get(CLASSIFIER.name))):
        own.setdefault(regularisation.name, regularisation.decode(0.5))
    elif own == {CLASSIFIER.name: NEAREST}:
        return checked
    return checked | own


def linear_classifier(space: Space, params: Params) -> LinearClassifier | None:
    """The one that these parameters of a descriptor with that `space` name; None for 1-NN."""
    own = _classifiers_own(space, params)
    if (name := str(own.get(CLASSIFIER.name, NEAREST))) == NEAREST:
        return None
    return _LINEAR[name][0](float(own[REGULARISATION[name].name]))
