"""What a search is asked to do."""

from msgspec import Struct

from tuner.arguments import check_type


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

    Raises:
        TunerError: An option is not a number. Ranges are checked when the options are used.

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

    def __post_init__(self) -> None:
        for name, annotation in GaOptions.__annotations__.items():
            check_type(name, getattr(self, name), annotation)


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
