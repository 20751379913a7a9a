"""A study as the methods paragraph of a paper."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from os.path import commonprefix

from tuner.datasets.patches import PATCH_SIDE
from tuner.records import Evaluation, GaOptions, StudyRecord
from tuner.records.study import BASELINE
from tuner.report.profiles import brief
from tuner.report.rerun import ends
from tuner.report.search_options import option_sentences
from tuner.report.spread import parameter_spreads
from tuner.report.table import Rounded, shown
from tuner.report.wording import (
    balance_notes,
    classifier_name,
    counted,
    interval_notes,
    main_settings,
    network_text,
    references,
    resampling_text,
    tuning_score_text,
    whitening_notes,
)
from tuner.scoring.cross_validation import RIVALS
from tuner.scoring.fitness import LEAST_SPREAD, MARGIN_SCALE
from tuner.search.ga.evolution import Evolution
from tuner.space import BETA_STEPS, Beta, Choice, Dimension, Integer, is_fixed
from tuner.study.identity import CODE

_DESCRIPTORS = {
    "eclmp": "the extended color local mapped pattern (ECLMP; Negri et al., 2018)",
    "wide": "the wide descriptor of tuner",
    "blend": "the blend descriptor of tuner",
    "cilmp": "the color intensity local mapped pattern (CILMP)",
}
_MOST_NAMED = 8  # blocks or parameters, before a sentence counts them instead
_NEAREST = (
    "where s and o are the L1 distances from an image to the nearest other image of its own and "
    "of another class"
)
_OBJECTIVES = {
    "accuracy": "the leave-one-out accuracy of a nearest-neighbour classifier with the L1 "
    "distance (a tie between the right class and a wrong one counted as wrong)",
    "margin": f"the mean margin tanh((o - s) / (o + s) / {MARGIN_SCALE}), {_NEAREST}",
    "separation": f"the mean of tanh((o - s) / (sd(o - s) + {LEAST_SPREAD} mean(o + s))), "
    f"{_NEAREST}",
    "laplacian": "the ratio of the features' mean inter-class to their mean intra-class Laplacian "
    "score",
}
_SEARCHES = {
    "tpe": "Optuna's multivariate tree-structured Parzen estimator",
    "random": "random search",
    "grid": "a grid search",
    "auto": "a coordinate search from the middle of every range",
}
_BALANCED = "on blocks that were scaled to unit variance and then weighted"
_CLASSIFIERS = {
    "1-NN": "a nearest-neighbour classifier with the L1 distance",
    "LDA": f"regularised linear discriminant analysis {_BALANCED}",
    "SVM": f"a one-against-the-rest linear SVM {_BALANCED}",
}
_FOLDS = "in up to five stratified folds of the tuning images"
_VALIDATED = {
    "accuracy": f"the cross-validated accuracy {_FOLDS}",
    "margin": "the mean of tanh(lead / sd(lead)), where an image's lead is its own class's score "
    f"less the best other's, {_FOLDS}",
    "cautious": f"the untuned recipe's cross-validated accuracy {_FOLDS}, plus the lower end of "
    f"the paired 95 % interval of a trial's gain over it, corrected for {RIVALS} comparisons",
}


def _listed(parts: Iterable[str]) -> str:
    *first, last = parts
    return f"{', '.join(first)} and {last}" if first else last


def _descriptor(record: StudyRecord) -> str:
    name = record.descriptor_without_network
    kinds = defaultdict(list)
    for block in record.blocks:
        if block.configuration and block.information != BASELINE:
            kinds[block.information].append(block.configuration)
    blocks = "; ".join(
        f"{kind[:1].lower()}{kind[1:]} {_listed(members)}"
        if len(record.blocks) <= _MOST_NAMED
        else f"{kind.lower()} ({len(members)})"
        for kind, members in kinds.items()
    )
    noun = "weighted block" if any(block.weight for block in record.blocks) else "block"
    made = f", in {counted(len(record.blocks), noun)}: {blocks}" if blocks else ""
    if name == "eclmp":
        made = made.replace(":", " of P samples on two circles, written (P, r_out, r_in):", 1)
    is_ours = name in _DESCRIPTORS and CODE not in record.data.fingerprint
    what = _DESCRIPTORS[name] if is_ours else f"the descriptor {name}"
    if record.network:
        what += f" and the pooled layers of a pretrained network ({network_text(record.network)})"
    return (
        f"Images were described by {what}{made}. "
        f"Pixel values were on the scale {record.pixel_scale}."
    )


def _source(record: StudyRecord) -> str:
    data = record.data
    kind = "synthetic dataset" if data.synthetic else "dataset"
    return f"the {data.samples:,} images of the {kind} {data.name} ({data.classes:,} classes)"


def _tuning_set(record: StudyRecord) -> str:
    data, settings = record.data, record.settings
    drawn = "every training image"
    if settings.per_class is not None:
        most = "at most " if settings.search == "auto" else ""
        drawn = f"{most}{settings.per_class} per class, drawn with seed {settings.seed}"
    if record.is_nested and not record.held_out:
        return (
            f"The parameters were tuned on {len(data.tuning_set):,} of {_source(record)}: {drawn}. "
            "The searches inside the folds have not finished."
        )
    if record.is_nested:
        return (
            f"The search was run inside each fold, on its training images alone, and last on all "
            f"the images for the parameters reported. That last one used {len(data.tuning_set):,} "
            f"of {_source(record)}: {drawn}."
        )
    return (
        f"The parameters were tuned on {len(data.tuning_set):,} of {_source(record)}: "
        f"{drawn}, from those that no split tests."
    )


def _splitting(record: StudyRecord) -> str:
    data, seed = record.data, record.settings.split_seed
    whole = ""
    if data.groups is not None and data.groups < data.samples:
        whole = f", keeping each of the {data.groups:,} groups of related images on one side"
    if data.resampling is None:
        if data.drawn_split:
            return f"About half of each class was drawn for the test (seed {seed}){whole}."
        if data.groups is None:  # version 0.1.0 did not record who made the split
            return "The data had one fixed split into training and test images."
        return "The split into training and test images was the dataset's own."
    if data.fold is not None:
        return f"The split was fold {data.fold + 1} of the study {record.parent}."
    if record.held_out is None:
        return "The images were to be tested in folds."
    drawn = (
        f" (seed {seed})"
        if data.resampling.folds not in (None, "groups") or data.resampling.splits
        else ""
    )
    folds = resampling_text(data.resampling, len(record.held_out.folds))
    return f"The images were divided into {folds}{drawn}{whole if data.drawn_split else ''}."


def _extent(dimension: Dimension) -> str:
    if isinstance(dimension, Choice) and (len(dimension.values) <= 10 or not dimension.numeric):
        return f"over {{{', '.join(map(shown, dimension.values))}}}"
    span = "from {} to {}".format(*map(brief, ends(dimension)))
    if isinstance(dimension, Choice):
        return f"over {len(dimension.values):,} values {span}"
    if isinstance(dimension, Integer):
        return f"over the whole numbers {span}{' on a logarithmic scale' if dimension.log else ''}"
    if isinstance(dimension, Beta) and dimension.grid:
        return f"{span} at {len(BETA_STEPS)} values a decade"
    return f"continuously {span}{' on a logarithmic scale' if dimension.log else ''}"


def _named(names: list[str]) -> str:
    prefix = commonprefix(names)  # noqa: RUF071
    many = len(names) > _MOST_NAMED // 2 and prefix.endswith("_")
    return f"{len(names)} parameters named {prefix}*" if many else _listed(names)


def _space(record: StudyRecord) -> Iterator[str]:
    alike = defaultdict(list)
    for dimension in record.space.free:
        alike[_extent(dimension)].append(dimension.name)
    if alike and not record.settings.one_group:
        ranges = (f"{_named(names)} {extent}" for extent, names in alike.items())
        yield f"We varied {'; '.join(ranges)}."
    fixed = [f"{d.name} at {shown(d.decode(0))}" for d in record.space.dimensions if is_fixed(d)]
    if fixed:
        yield f"We fixed {_listed(fixed)}."


def _algorithm(record: StudyRecord) -> str:
    settings = record.settings
    seed = f"seed {settings.search_seed}"
    if settings.search != "ga":
        name = _SEARCHES[settings.search]
        return f"{name} ({seed})" if settings.search != "grid" else name
    options = settings.ga or GaOptions()
    run = Evolution(len(record.space.free), 0, options, (0, 1))  # it knows MATLAB's defaults
    limit = "" if options.fitness_limit is None else f"fitness limit {options.fitness_limit:g}, "
    return (
        f"a reimplementation of MATLAB's genetic algorithm (population {run.size}, elite count "
        f"{run.elites}, crossover fraction {options.crossover_fraction:g}, at most "
        f"{counted(run.max_generations, 'generation')}, stall limit {run.max_stall}, function "
        f"tolerance {options.function_tolerance:g}, {limit}{seed})"
    )


def _search(record: StudyRecord) -> Iterator[str]:
    settings = record.settings
    validated = settings.objective == "cautious" or (
        settings.objective in _VALIDATED and classifier_name(record.space.middle()) != "1-NN"
    )
    fitness = f"The fitness was {(_VALIDATED if validated else _OBJECTIVES)[settings.objective]}"
    if validated:
        if settings.across_conditions or settings.across_groups:
            fitness += "; the folds kept groups whole"
        if settings.across_conditions:
            fitness += ", and trained under one condition and tested under any others"
    elif settings.across_conditions:
        fitness += (
            "; an image could match only those under another condition and from another group, "
            "where its data had more than one"
        )
        if settings.objective == "separation":
            fitness += ", and was scored against each of those conditions in turn"
    elif settings.across_groups and settings.objective != "laplacian":
        fitness += "; an image could match only those from another group, where its class had one"
    yield f"{fitness}."
    if record.unmatched:
        yield f"It left out {counted(record.unmatched, 'image')} with no such match."
    if settings.one_group:
        yield "Most classes had one group, which no fold could hold out, so there was no search."
        return
    if not record.space.free:
        yield "With no free parameter, there was no search."
        return
    points = counted(record.distinct, "distinct point")
    done = f"{counted(record.evaluations, 'evaluation')} of {points}"
    if settings.search == "ga" and record.history:
        done = f"{counted(len(record.history) - 1, 'generation')} and {done}"
    ending = f"stopped after {done} ({record.stop_reason})"
    if not record.finished:
        ending = f"is unfinished after {done}, so these results are provisional"
    yield f"It was maximised by {_algorithm(record)}. The search {ending}."
    yield from option_sentences(record.settings)


def _winner(record: StudyRecord) -> Iterator[str]:
    if record.params is None:
        return
    score = tuning_score_text(record)
    if record.tied > 1:
        rule = (
            "with the best margin"
            if record.settings.objective in ("accuracy", "separation")
            else "found first"
        )
        yield f"Of the {record.tied:,} trials tied at the best fitness, we kept the one {rule}."
    free = record.space.free
    if 0 < len(free) <= _MOST_NAMED:
        values = _listed(f"{d.name} = {shown(record.params[d.name])}" for d in free)
        yield f"The chosen values, {values}, have a fitness of {score}."
    else:
        kept = [b for b in record.blocks if not b.weight or record.params[b.weight]]
        keep = f"keep {len(kept)} of the blocks and " if len(kept) < len(record.blocks) else ""
        yield f"The tabulated values {keep}have a fitness of {score}."


def _between(interval: tuple[float, float] | None) -> str:
    return "" if interval is None else " (95 % interval {:z.2f} to {:z.2f})".format(*interval)


def _protocol(evaluation: Evaluation) -> str:
    splits = sum(len(task.splits) for task in evaluation.tasks)
    text = counted(evaluation.test_images, "held-out image")
    if evaluation.folds:
        return text
    if len(evaluation.tasks) > 1:
        return f"{text} (the mean of {len(evaluation.tasks)} tasks' means, {splits} splits in all)"
    return f"{text} (the mean of {splits} splits)" if splits > 1 else text


def _folds(record: StudyRecord, evaluation: Evaluation) -> Iterator[str]:
    if evaluation.sd is None:
        return
    scores = [fold.accuracy for fold in evaluation.folds]
    each = f"from {min(scores):.2f} to {max(scores):.2f}"
    if len(scores) <= 10:
        each = _listed(f"{score:.2f}" for score in scores)
    summary = shown(Rounded(evaluation.accuracy, sd=evaluation.sd))
    yield f"That is the mean over the folds ({each}; mean ± sd {summary})."
    if len(record.folds) < 2:
        return
    spreads, choices = parameter_spreads(record.space, [fold.params for fold in record.folds])
    ranges = [
        f"{name} from {brief(own.minimum)} to {brief(own.maximum)}"
        for name, own in spreads.items()
        if own.minimum < own.maximum
    ] + [f"{name} over {_listed(counts)}" for name, counts in choices.items() if len(counts) > 1]
    if len(ranges) > _MOST_NAMED:
        yield f"Between the folds, {len(ranges)} of the {len(record.space.free)} parameters varied."
    elif ranges:
        yield f"Between the folds, the tuned values ranged: {_listed(ranges)}."
    elif record.space.free:
        yield "Every fold chose the same values."


def _held_out(record: StudyRecord) -> Iterator[str]:
    evaluation = record.held_out
    if evaluation is None:
        yield "Held-out accuracy was not measured, and the fitness is no estimate of it."
        return
    chosen = {classifier_name(fold.params) for fold in record.folds} or {
        classifier_name(evaluation.params)
    }
    classifier = "each fold's own classifier" if len(chosen) > 1 else _CLASSIFIERS[chosen.pop()]
    if evaluation.accuracy is None:
        yield (
            f"The accuracy of {classifier} was measured on held-out images for "
            f"{counted(len(evaluation.tasks), 'task')}. There is no overall mean, because "
            f"{len(evaluation.missing_tasks)} more could not be run on this copy of the data."
        )
        return
    yield (
        f"On {_protocol(evaluation)}, {classifier} reached "
        f"{evaluation.accuracy:.2f} %{_between(evaluation.interval)}."
    )
    yield from _folds(record, evaluation)
    yield from balance_notes(evaluation)
    for comparison in references(record):
        other = comparison.reference
        origin = other.origin.replace("the paper's", "the published")
        if settings := main_settings(other):
            origin += f" ({', '.join(settings)})"
        yield (
            f"On the same images, {other.descriptor} with {origin} gave {other.accuracy:.2f} %, "
            f"a paired difference of {comparison.difference:+z.2f} points"
            f"{_between(comparison.interval)}."
        )
    if evaluation.interval and evaluation.test_groups:
        yield (
            "Intervals are Clopper and Pearson's for an accuracy and Bonett and Price's for a "
            "difference, at an effective sample size that allows for the "
            f"{evaluation.test_groups:,} groups of test images"
        ) + (
            ", halved because the folds share their images."
            if len(evaluation.folds) > 1
            else ". They leave out the variation between tuning sets."
        )
    else:
        yield from interval_notes(evaluation)
    yield from (note for note in evaluation.notes if note not in record.data.notes)


def _tuning(record: StudyRecord) -> Iterator[str]:
    yield _splitting(record)
    yield _tuning_set(record)
    for part in (_space, _search, _winner, whitening_notes, _held_out):
        yield from part(record)


def _analysis(record: StudyRecord) -> Iterator[str]:
    settings, analysis = record.settings, record.analysis
    patches = (
        f"Patches of {PATCH_SIDE} x {PATCH_SIDE} pixels were cut, without overlap, "
        f"from {_source(record)}"
    )
    if settings.per_class is not None:
        patches += (
            f", and at most {settings.per_class:,} of each class under each condition were drawn "
            f"with seed {settings.seed}"
        )
    yield f"{patches}."
    yield from _space(record)
    if analysis is None:
        yield f"The study is unfinished after {counted(record.distinct, 'combination')}."
        return
    first = analysis.combinations[0]
    yield (
        f"All {len(analysis.combinations)} combinations were ranked on {analysis.patches:,} "
        f"patches by {_OBJECTIVES['laplacian']}, which was highest for the conversion "
        f"{first.conversion} with the normalisation {first.normalization}."
    )
    if rounds := analysis.rounds:
        yield (
            "Each was also checked with a one-against-the-rest linear SVM on standardised "
            f"features, in {counted(len(rounds), 'round')} ({'; '.join(rounds)}); "
            f"that combination's mean F1 was {first.svm['f1'].mean:.2f} %."
        )
    yield "Every patch took part in the ranking, so no figure is held out from the choice."


def methods_paragraph(record: StudyRecord) -> str:
    body = _analysis if record.settings.search == "analyze" else _tuning
    sentences = [_descriptor(record), *body(record), *record.data.notes]
    if record.versions:
        versions = _listed(f"{name} {version}" for name, version in record.versions.items())
        sentences.append(f"The software was {versions}.")
    return " ".join(sentences)
