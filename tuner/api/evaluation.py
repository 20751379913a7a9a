"""Measures given parameters on a dataset's whole protocol."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from tuner.api.leaks import refuse_tuning_images
from tuner.api.sources import DatasetLike, DataSource, Location
from tuner.datasets.model import Dataset
from tuner.datasets.survey import survey
from tuner.descriptors.catalog import find_descriptor
from tuner.descriptors.mapped import PAPER_Q, beta_params
from tuner.descriptors.model import Descriptor
from tuner.descriptors.probes import probe
from tuner.descriptors.whitening import whitened
from tuner.errors import TunerError, unknown
from tuner.kernels.compiling import announcing
from tuner.parallel import Workers
from tuner.progress import Progress, silent
from tuner.records import Evaluation, StudyRecord
from tuner.scoring.held_out import Candidate, evaluate_candidates
from tuner.space import Params, Space, is_fixed


def evaluate(
    dataset: DatasetLike | None = None,
    labels: Iterable[object] | None = None,
    *,
    data: Location = None,
    pattern: str | None = None,
    subfolder_groups: bool | None = None,
    descriptor: str | Descriptor | None = None,
    plugin: Location = None,
    published: bool = False,
    published_for: str | None = None,
    study: str | StudyRecord | None = None,
    betas: Iterable[float] | None = None,
    params: Mapping[str, Any] | None = None,
    q: int | None = None,
    split_seed: int | None = None,
    storage: Location = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Held-out accuracy of the paper's parameters, a study's, or the given `betas`.

    `params` and `q` give parameters by name, and override the others. A study is evaluated on its
    own dataset and split unless others are given, and never on images that it was tuned on.
    """
    record = None if study is None else finished_study(study, storage)
    complete = choose_candidate(
        record, descriptor=descriptor, plugin=plugin, published=published,
        published_for=published_for, betas=betas, params=params, q=q,
    )  # fmt: skip
    studies = [record] if record else []
    source = DataSource(dataset, labels, data, split_seed, pattern, subfolder_groups)
    with Workers(jobs, scheduler) as workers, announcing(progress):
        loaded, _ = (source.or_own(record) if record else source).open(workers, progress)
        candidate = complete(loaded)
        notes = check_images(loaded, candidate.descriptor.min_side, studies, workers, progress)
        [outcome] = evaluate_candidates(loaded, [candidate], workers, progress)
    return replace(outcome.evaluation, notes=notes + outcome.evaluation.notes)


def choose_candidate(
    record: StudyRecord | None,
    *,
    descriptor: str | Descriptor | None = None,
    plugin: Location = None,
    published: bool = False,
    published_for: str | None = None,
    betas: Iterable[float] | None = None,
    params: Mapping[str, Any] | None = None,
    q: int | None = None,
    paper_option: str = "--published",
) -> Callable[[Dataset | None], Candidate]:
    """Checks the choice before any slow work. Only `published` needs a dataset to complete it."""
    if sum([published or published_for is not None, record is not None, betas is not None]) > 1:
        raise TunerError(f"Give only one of {paper_option}, --study and --beta.")
    if record:
        chosen = whitened(study_descriptor(record, descriptor, plugin), record.whitening)
    else:
        chosen = find_descriptor(descriptor, plugin)
    overrides = with_q(params, q)
    overrides = {name: chosen.space[name].check(value) for name, value in overrides.items()}
    values: Params = {"q": PAPER_Q} if "q" in chosen.space.names else {}
    origin = "the given parameters" if chosen.space.dimensions else "no parameters"
    if record:
        values, origin = record.params or {}, f"tuned in {record.study}"
        origin += "" if record.finished else " (unfinished)"
    elif betas is not None:
        values |= beta_params(chosen.space, betas)
    elif not (published or published_for or params or not chosen.space.free):
        raise TunerError(f"Say which parameters: {paper_option}, --study NAME or --beta A,B,C,D.")

    def complete(dataset: Dataset | None) -> Candidate:
        base = Candidate(chosen, values, origin)
        if published or published_for:
            base = published_candidate(chosen, published_for, dataset)
        changed = [n for n, value in overrides.items() if base.params.get(n, value) != value]
        change = f", with another {', '.join(changed)}" if changed and betas is None else ""
        return Candidate(chosen, chosen.space.check(base.params | overrides), base.origin + change)

    return complete


def with_q(values: Mapping[str, Any] | None, q: int | None) -> dict[str, Any]:
    """`--q` is short for giving the parameter of that name."""
    if q is not None and "q" in (values or {}):
        raise TunerError("q is given twice: with --q, and by name.")
    return {**(values or {}), **({} if q is None else {"q": q})}


def finished_study(study: str | StudyRecord, storage: Location) -> StudyRecord:
    """A study that has parameters to give."""
    from tuner.api.studies import load_study, protect_inputs

    study = load_study(study, storage) if isinstance(study, str) else protect_inputs([study])[0]
    if study.params is None:
        raise TunerError(f"The study '{study.study}' has no finished trial yet.")
    return study


def study_descriptor(
    record: StudyRecord, given: str | Descriptor | None = None, plugin: Location = None
) -> Descriptor:
    """The descriptor that a study tuned. A store never decides on its own which file is run."""
    name = record.settings.descriptor
    if record.plugin and plugin is None and not isinstance(given, Descriptor):
        raise TunerError(
            f"The study '{record.study}' tuned a descriptor from a file. If you trust that file, "
            f"add --plugin {record.plugin}"
        )
    descriptor = find_descriptor(given or name, plugin)
    if descriptor.name != name:
        raise TunerError(f"The study '{record.study}' tuned {name}, not {descriptor.name}.")
    if not _computes_the_same(record, descriptor):
        raise TunerError(f"The code of {name} has changed since '{record.study}' tuned it.")
    return descriptor


def _computes_the_same(record: StudyRecord, descriptor: Descriptor) -> bool:
    code = record.data.fingerprint.get("descriptor's code")
    if not (code and descriptor.code_digest):
        return code == descriptor.code_digest
    if record.probes:
        needed = [each for each in record.probes if each.params == record.params] or record.probes
        return not record.computes_unlike(probe(descriptor, p.params, p.side) for p in needed)
    # A plugin's digest has a second part, of its file, which a function in Python lacks.
    return all(a == b for a, b in zip(descriptor.code_digest.split(), code.split(), strict=False))


def published_candidate(
    descriptor: Descriptor, name: str | None, dataset: Dataset | None
) -> Candidate:
    """The paper's parameters for the dataset `name`, or else for this one."""
    known = descriptor.published
    if not known:
        raise TunerError(f"The paper gives no parameters for {descriptor.name}.")
    own = dataset.paper if dataset else None
    if dataset and name is None and own is None:
        raise TunerError(
            f"The paper has no parameters for the {'synthetic ' * dataset.synthetic}dataset "
            f"'{dataset.name}'. Borrow some with --published-for {' | '.join(known)}."
        )
    source = name or own or ""
    if source not in known:
        raise unknown("dataset of the paper", source, known)
    borrowed = "" if source == own else f" for {source}"
    return Candidate(descriptor, known[source], f"the paper's parameters{borrowed}")


def untuned_candidate(descriptor: Descriptor, space: Space, dataset: Dataset) -> Candidate:
    """What a researcher would use without tuning."""
    if dataset.paper in descriptor.published:
        # What the user fixed was not tuned, so it must not be credited to the search.
        paper = published_candidate(descriptor, None, dataset)
        fixed = {d.name: d.decode(0) for d in space.dimensions if is_fixed(d)}
        changed = [name for name, value in fixed.items() if paper.params[name] != value]
        change = f", with another {', '.join(changed)}" if set(changed) - {"q"} else ""
        return Candidate(descriptor, paper.params | fixed, paper.origin + change)
    origin = "untuned mid-range parameters" if space.dimensions else "no parameters"
    return Candidate(descriptor, space.middle(), origin)


def check_images(
    dataset: Dataset,
    min_side: int,
    studies: Sequence[StudyRecord],
    workers: Workers,
    progress: Progress,
) -> tuple[str, ...]:
    """Refuses unusable images, and test images that a study was tuned on. Returns the notes."""
    found = survey(dataset, range(len(dataset.samples)), min_side, workers, progress)
    refuse_tuning_images(dataset, found, studies, workers)
    return dataset.notes + found.notes
