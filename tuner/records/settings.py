"""What a search is asked to do."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from tuner.arguments import check_type
from tuner.space import Params

OPERATORS = ("selection", "crossover", "mutation")
OWN_OPERATOR = "own function "  # begins the text that is stored for an operator that is not DEAP's
PUBLISHED = "published"


class GaOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The options of MATLAB's genetic algorithm, for `tuner.tune`. The defaults are MATLAB's.

    Args:
        population_size: The individuals in a generation. None means 50, or 200 if more than five
            parameters are searched.
        max_generations: The most generations after the first. None means 100 for each parameter.
        max_stall_generations: Stops once the best score has stalled for this many generations.
        elite_count: How many of the best survive unchanged. None means 5 %, rounded up.
        crossover_fraction: The share of the other children that come from crossover, from 0 to 1.
            The rest come from mutation.
        function_tolerance: The best score has stalled if its mean relative change in a generation
            is no more than this.
        fitness_limit: Stops once the best score reaches this. None means no limit.
        selection, crossover, mutation: An operator in place of MATLAB's. It is one of `deap.tools`,
            as text such as "selTournament:tournsize=4" or as a function or `functools.partial`; or
            a function of your own that is called in the same way. A study stores it as text.

    Raises:
        TunerError: An option has the wrong type. Ranges are checked when the options are used.

    Example:
        >>> options = tuner.GaOptions(population_size=30, max_generations=5)
        >>> tuner.tune("demo", q=16, ga=options).settings.ga.population_size
        30
    """

    population_size: int | None = None
    max_generations: int | None = None
    max_stall_generations: int = 50
    elite_count: int | None = None
    crossover_fraction: float = 0.8
    function_tolerance: float = 1e-6
    fitness_limit: float | None = None
    # Text, a function or None. msgspec could not read a stored study if the annotation said so.
    selection: Any = None
    crossover: Any = None
    mutation: Any = None

    def __post_init__(self) -> None:
        for name, annotation in GaOptions.__annotations__.items():
            allowed = str | Callable | None if name in OPERATORS else annotation
            check_type(name, getattr(self, name), allowed)

    @property
    def operators(self) -> dict[str, Any]:
        """Those that replace MATLAB's."""
        return {role: given for role in OPERATORS if (given := getattr(self, role)) is not None}

    def generation_limit(self, nvars: int) -> int:
        return 100 * nvars if self.max_generations is None else self.max_generations


class Ancestor(Struct, frozen=True, kw_only=True):
    """A study that another started from, directly or not, and how to recognise its tuning images.

    The fields are copied from its record, so that they outlive its deletion.
    """

    study: str
    tuning_set: tuple[str, ...]
    tuning_digests: tuple[str, ...]
    tuning_sketches: bytes
    fingerprint: dict[str, str]  # empty if it drew on all its images, so that no split is its own
    test_digest: str | None


class Start(Struct, frozen=True):
    """The points with which a search begins."""

    source: str  # "published", or a study's name
    points: tuple[Params, ...]  # within the search's own space, the best first
    ancestors: tuple[Ancestor, ...] = ()  # the nearest first; none for the paper's parameters
    parent: str | None = None  # the study that was named, if `source` is its matching fold


class Settings(Struct, frozen=True, kw_only=True):
    """With the space and the data, everything that decides which trials a study has."""

    search: str  # ga, tpe, random, grid, auto or analyze
    descriptor: str
    objective: str  # accuracy, margin, separation, cautious or laplacian
    per_class: int | None  # None: every training image
    seed: int
    search_seed: int
    split_seed: int
    across_conditions: bool = False
    ga: GaOptions | None = None
    # Whether groups and copies restrict the matches, beyond what `across_conditions` does.
    across_groups: bool = False
    # Whether most classes have a single group, so that `auto` can learn nothing about new ones.
    one_group: bool = False
    rules_off: bool = False  # whether `auto` was told to ignore groups or conditions
    start: Start | None = None
    valid_region: str | None = None  # a digest of which points a user's descriptor calls valid
