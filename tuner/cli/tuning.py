"""The commands that tune a descriptor."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from tuner.cli import parsing
from tuner.cli.options import (
    classifier_option,
    dataset_options,
    descriptor_options,
    fold_options,
    json_option,
    machine_sections,
    network_option,
    plugin_option,
    predictions_option,
)
from tuner.cli.output import emit, print_tables, print_text, progress_display
from tuner.cli.sections import Sections, sectioned
from tuner.records import GaOptions, StudyRecord

range_options = (
    click.option("--q", type=int, metavar="N", help="Fix Q, instead of searching for it."),
    click.option(
        "--fix", "fixed", multiple=True, metavar="NAME=VALUE", callback=parsing.assignments,
        help="Fix a parameter. May be repeated.",
    ),
    click.option(
        "--range", "ranges", multiple=True, metavar="NAME=LOW:HIGH", callback=parsing.ranges,
        help="Give a parameter another range. May be repeated.",
    ),
    click.option("--continuous", is_flag=True, help="Search any beta, not twelve a decade."),
)  # fmt: skip
_ACROSS = "Match a tuning image only with those under another condition and in another group."
tuned_options = (*descriptor_options, classifier_option("1nn, as in the paper"), *range_options)
tuning_set_options = (
    click.option(
        "--across-groups/--no-across-groups", default=None,
        help="Match a tuning image only outside its group. Default: unless the dataset is named.",
    ),
    click.option("--seed", type=int, metavar="N", help="Draws the tuning set. Default: 0."),
)  # fmt: skip
fitness_options = (
    click.option(
        "--per-class", type=int, metavar="N", help="Tuning images of each class. Default: 2."
    ),
    click.option(
        "--objective", metavar="NAME",
        help="accuracy (the default), margin, cautious, separation or laplacian.",
    ),
    click.option("--across-conditions", is_flag=True, help=_ACROSS),
    *tuning_set_options,
)  # fmt: skip
search_options = (
    click.option("--search-seed", type=int, metavar="N", help="Seeds the search. Default: --seed."),
    click.option(
        "--repeats", type=int, metavar="N",
        help="Run N studies from consecutive seeds, and report their mean and spread.",
    ),
    click.option(
        "--time-limit", type=float, metavar="SECONDS",
        help="Pause the search after this long. The same command goes on.",
    ),
)  # fmt: skip
held_out_options = (
    *fold_options,
    click.option("--no-evaluate", is_flag=True, help="Skip the held-out evaluation."),
)
result_options = (
    click.option(
        "--study", metavar="NAME",
        help="The study's name. Default: made from the data and settings, so it resumes.",
    ),
    predictions_option,
    json_option,
)  # fmt: skip
start_option = click.option(
    "--start", metavar="published|STUDY",
    help="Begin with the paper's betas, or with the best trials of a study in the store.",
)  # fmt: skip


def _operator_option(role: str, example: str) -> Any:
    text = f"A DEAP operator in place of MATLAB's, such as {example}."
    return click.option(f"--{role}", metavar="NAME[:ARG=X,...]", help=text)


def _trials_option(default: int) -> Any:
    text = f"The total; raising it continues a study. Default: {default}."
    return click.option("--trials", type=int, metavar="N", help=text)


def _search_command(
    search: Sequence[Any],
    tuned: Sequence[Any] = tuned_options,
    fitness: Sequence[Any] = fitness_options,
    own: Sections | None = None,
) -> Callable[[Callable[..., Any]], click.Command]:
    return sectioned(
        {
            "Images": dataset_options,
            "What is tuned": tuned,
            "Tuning score": fitness,
            "Search": [*search, *search_options],
            "Held-out test": held_out_options,
            "Result": result_options,
            **(own or {}),
            **machine_sections,
        }
    )


def run_study(
    search: str, dataset: str, as_json: bool, no_evaluate: bool, repeats: int | None, **given: Any
) -> None:
    from tuner.api.summaries import load_trade_offs
    from tuner.api.tuning import repeat, tune
    from tuner.report.repeats import repeats_statistics, repeats_summary
    from tuner.report.summary import held_out_summary, study_list, tuned_summary
    from tuner.report.trade_offs import summary_data

    def show_tuned(record: StudyRecord) -> None:
        if not (as_json and no_evaluate):
            trade_offs = load_trade_offs(record, given["storage"])
            print_tables(tuned_summary(record, trade_offs), stderr=as_json)

    options = {name: value for name, value in given.items() if value is not None}
    with progress_display() as progress:
        options |= {"search": search, "evaluate": not no_evaluate, "progress": progress}
        if repeats is None or repeats == 1:
            records = [tune(dataset, on_tuned=show_tuned, **options)]
        else:
            records = repeat(repeats, dataset, **options)
    if given.get("predictions") and not all(record.held_out for record in records):
        print_text("A study that is paused in its folds writes no predictions.\n", stderr=True)
    first = records[0]
    data = summary_data(first, load_trade_offs(first, given["storage"])) if as_json else {}
    if len(records) == 1:
        emit(held_out_summary(first), data=data, as_json=as_json)
    else:
        data |= {"studies": records, "repeats": repeats_statistics(records)}
        emit(study_list(records) + repeats_summary(records), data=data, as_json=as_json)


generations_option = click.option(
    "--generations", type=int, metavar="N", help="The most generations. Default: 100 a parameter."
)
ga_options = (
    click.option(
        "--population", "population_size", type=int, metavar="N",
        help="PopulationSize. Default: 50, or 200 for more than five parameters.",
    ),
    click.option(
        "--stall", "max_stall_generations", type=int, metavar="N",
        help="MaxStallGenerations. Default: 50.",
    ),
    click.option("--elite-count", type=int, metavar="N", help="EliteCount. Default: the top 5 %."),
    click.option(
        "--crossover-fraction", type=float, metavar="X", help="CrossoverFraction. Default: 0.8."
    ),
    click.option(
        "--function-tolerance", type=float, metavar="X", help="FunctionTolerance. Default: 1e-6."
    ),
    click.option("--fitness-limit", type=float, metavar="X", help="Stop at this tuning score."),
    _operator_option("selection", "selTournament:tournsize=3"),
    _operator_option("crossover", "cxBlend:alpha=0.5"),
    _operator_option("mutation", "mutGaussian:sigma=0.1"),
)  # fmt: skip


@_search_command([generations_option, start_option], own={"Genetic algorithm": ga_options})
def ga(**options: Any) -> None:
    """Tune with MATLAB's genetic algorithm, as in the ECLMP paper.

    Example: tuner ga --dataset usptex --data ~/USPtex
    """
    given = {name: options.pop(name, None) for name in GaOptions.__struct_fields__}
    own = GaOptions(**{name: value for name, value in given.items() if value is not None})
    run_study("ga", ga=own, **options)


@_search_command([_trials_option(400), start_option])
def tpe(**options: Any) -> None:
    """Tune with Optuna's tree-structured Parzen estimator.

    Example: tuner tpe --dataset demo --trials 200
    """
    run_study("tpe", **options)


@_search_command([_trials_option(2000)])
def random(**options: Any) -> None:
    """Tune by random search, the baseline for the other searches.

    Example: tuner random --dataset demo --trials 500
    """
    run_study("random", **options)


@_search_command(
    [],
    tuned=[
        click.option(
            "--descriptor", metavar="NAME",
            help="Default: blend, or the plugin's. For both, blend+NAME.",
        ),
        plugin_option,
        network_option("Add a pretrained model's layers, such as facebook/dinov2-small's."),
        classifier_option("chosen by cross-validation"),
        *range_options,
    ],
    fitness=[
        click.option(
            "--per-class", type=int, metavar="N",
            help="The most tuning images of a class. Default: all, up to 2,000 images.",
        ),
        click.option(
            "--objective", metavar="NAME",
            help="cautious (the default), accuracy, margin or separation.",
        ),
        click.option(
            "--across-conditions/--no-across-conditions", default=None,
            help=f"{_ACROSS} Default: if the data has them.",
        ),
        *tuning_set_options,
    ],
)  # fmt: skip
def auto(**options: Any) -> None:
    """Choose a descriptor and a classifier, with no settings.

    Cross-validation inside the training images chooses the classifier and weights the families of
    blocks. The held-out accuracy is given beside that of the untuned recipe, and of ECLMP.

    Example: tuner auto --dataset ~/my-textures
    """
    run_study("auto", **options)
