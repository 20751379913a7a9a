"""What a search is asked to do, checked before any image is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec.structs import replace

from tuner.arguments import checked_seed, int_if_whole, whole_number
from tuner.classifier_names import NEAREST
from tuner.descriptors.catalog import find_descriptor
from tuner.descriptors.descriptor import Descriptor
from tuner.descriptors.networks import with_network
from tuner.descriptors.networks.cache import opened_network
from tuner.descriptors.validity import valid_region
from tuner.errors import TunerError, unknown
from tuner.files import FilePath
from tuner.records import BlockRecord, GaOptions, Settings, StudyRecord
from tuner.records.settings import Start
from tuner.scoring.classifier_choice import check_classifier, check_params, with_classifier
from tuner.scoring.cross_validation import CAUTIOUS
from tuner.scoring.fitness import NEIGHBOUR_OBJECTIVES
from tuner.search.base import Search
from tuner.search.coordinate import CoordinateSearch
from tuner.search.recipes import RecipeSearch
from tuner.space import Space, with_q

OBJECTIVES = (*NEIGHBOUR_OBJECTIVES, CAUTIOUS, "laplacian")


class Recipe(NamedTuple):
    """What goes with a search. The defaults here are the ECLMP paper's."""

    descriptor: str = "eclmp"
    objective: str = "accuracy"
    per_class: int | None = 2  # None: every training image that fits in memory
    trials: int | None = None  # for a search that has no end of its own
    classifier: str | None = NEAREST  # None: the search chooses
    whitens: bool = False  # whether blocks may learn from the tuning images after the search


RECIPES = {
    "ga": Recipe(),
    "tpe": Recipe(trials=400),
    "random": Recipe(trials=2000),
    "grid": Recipe(),
    "auto": Recipe("blend", CAUTIOUS, None, classifier=None, whitens=True),
}


@dataclass(frozen=True)
class Plan:
    settings: Settings
    descriptor: Descriptor
    space: Space
    trials: int | None
    # The rules on which tuning images may match, as given. None leaves one to the data.
    across_conditions: bool | None
    across_groups: bool | None
    ga: GaOptions | None = None  # as given, with any functions that `settings.ga` only names
    fold_starts: tuple[Start, ...] = ()  # where each fold has a start of its own

    @property
    def recipe(self) -> Recipe:
        return RECIPES[self.settings.search]

    @property
    def blocks(self) -> tuple[BlockRecord, ...]:
        return tuple(block.record for block in self.descriptor.blocks)

    @property
    def key(self) -> object:
        """What tells it from other plans for the same data."""
        rules = self.across_conditions, self.across_groups
        return self.settings, rules, self.space, self.descriptor.code_digest

    def new_search(self, record: StudyRecord | None = None) -> Search:
        """For that study. Each is imported only when it is wanted: Optuna and DEAP take a while."""
        seed, space = self.settings.search_seed, self.space
        start = self.settings.start.points if self.settings.start else ()
        match self.settings.search:
            case "ga":
                from tuner.search.ga import GaSearch

                operators = self.ga.operators if self.ga else {}
                options = replace(self.settings.ga or GaOptions(), **operators)
                return GaSearch(space, seed, options, start)
            case "tpe":
                from tuner.search.tpe import TpeSearch

                return TpeSearch(space, seed, self.trials or 0, start)
            case "random":
                from tuner.search.random import RandomSearch

                return RandomSearch(space, seed, self.trials or 0)
            case "grid":
                from tuner.search.grid import GridSearch

                return GridSearch(space)
        if record and self.settings.objective == CAUTIOUS:
            images, one_group = len(record.data.tuning_set), record.settings.one_group
            return RecipeSearch(self.descriptor, space, seed, images, one_group)
        return CoordinateSearch(space, seed, self.blocks)


def make_plan(
    search: str,
    *,
    descriptor: str | Descriptor | None,
    plugin: FilePath | None,
    network: FilePath | None,
    classifier: str | None,
    objective: str | None,
    per_class: int | None,
    across_conditions: bool | None,
    across_groups: bool | None,
    q: int | None,
    fixed: Mapping[str, Any] | None,
    ranges: Mapping[str, Sequence[float]] | None,
    continuous: bool,
    seed: int,
    search_seed: int | None,
    split_seed: int,
    generations: int | None,
    ga: GaOptions | None,
    trials: int | None,
) -> Plan:
    """From the arguments of `tuner.tune`, with the search's own defaults in place of None."""
    if search not in RECIPES:
        raise unknown("search", search, RECIPES)
    recipe = RECIPES[search]
    chosen = find_descriptor(descriptor or (None if plugin else recipe.descriptor), plugin)
    if objective is not None and objective not in OBJECTIVES:
        raise unknown("objective", objective, OBJECTIVES)
    classifier = _classifier(classifier, objective, recipe)
    if network is not None:
        chosen = with_network(chosen, opened_network(network))
    space = with_classifier(chosen.space, classifier, (ranges or ()) if recipe.classifier else None)
    space = space.adjusted(fixed=with_q(fixed, q), ranges=ranges, continuous=continuous)
    check_params(chosen.space, space.middle())
    if search != "ga" and not (generations is ga is None):
        raise TunerError(f"generations and ga are options of the ga search, not of {search}.")
    if recipe.trials is None and trials is not None:
        raise TunerError(f"trials is an option of the tpe and random searches, not of {search}.")
    settings = Settings(
        search=search,
        descriptor=chosen.name,
        objective=objective or recipe.objective,
        per_class=recipe.per_class
        if per_class is None
        else whole_number("per_class", per_class, 2),
        seed=checked_seed(seed),
        search_seed=checked_seed(seed if search_seed is None else search_seed),
        split_seed=whole_number("split_seed", split_seed, 0),
        across_conditions=bool(across_conditions),
        rules_off=search == "auto"
        and objective in (None, CAUTIOUS)
        and False in (across_conditions, across_groups),
        ga=_ga_options(ga, generations, space) if search == "ga" else None,
        valid_region=valid_region(chosen, space),
    )
    trials = recipe.trials if trials is None else whole_number("trials", trials, 1)
    plan = Plan(settings, chosen, space, trials, across_conditions, across_groups, ga)
    plan.new_search()  # which refuses any options that it cannot run with
    return plan


def _classifier(given: str | None, objective: str | None, recipe: Recipe) -> str | None:
    """None if the search is to choose one, which only a score of its predictions can do."""
    if objective == "separation" and check_classifier(given) not in (None, NEAREST):
        raise TunerError(f"The objective separation is for 1-NN, not for --classifier {given}.")
    default = NEAREST if objective in ("separation", "laplacian") else recipe.classifier
    return check_classifier(given) or default


def _ga_options(given: GaOptions | None, generations: int | None, space: Space) -> GaOptions:
    from tuner.search.ga.search import stored_options  # DEAP is slow to import

    options = given or GaOptions()
    if generations is not None:
        limit = whole_number("generations", int_if_whole(generations), 1)
        options = replace(options, max_generations=limit)
    return stored_options(options, space)
