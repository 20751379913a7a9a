"""The untuned models that a result is set beside: the paper's parameters, or mid-range ones."""

from tuner.datasets.dataset import Dataset
from tuner.descriptors.catalog import find_descriptor
from tuner.descriptors.descriptor import Descriptor
from tuner.descriptors.validity import valid_middle
from tuner.errors import TunerError, unknown
from tuner.model.model import Model
from tuner.space import Space, is_fixed


def published_model(descriptor: Descriptor, name: str | None, dataset: Dataset | None) -> Model:
    """The paper's parameters for the dataset `name`, or else for this one."""
    known = descriptor.published
    if not known:
        raise TunerError(f"The paper gives no parameters for {descriptor.name}.")
    own = dataset.paper if dataset else None
    if dataset and name is None and own is None:
        kind = "synthetic dataset" if dataset.synthetic else "dataset"
        raise TunerError(
            f"The paper has no parameters for the {kind} "
            f"'{dataset.name}'. Borrow some with --published-for {' | '.join(known)}."
        )
    source = name or own or ""
    if source not in known:
        raise unknown("dataset of the paper", source, known)
    borrowed = "" if source == own else f" for {source}"
    return Model(descriptor, known[source], f"the paper's parameters{borrowed}")


def untuned_model(descriptor: Descriptor, space: Space, dataset: Dataset) -> Model:
    """What a researcher would use without tuning."""
    if dataset.paper in descriptor.published:
        # What the user fixed was not tuned, so it must not be credited to the search.
        paper = published_model(descriptor, None, dataset)
        fixed = {d.name: d.decode(0) for d in space.dimensions if is_fixed(d)}
        changed = [name for name, value in fixed.items() if paper.params.get(name, value) != value]
        change = f", with another {', '.join(changed)}" if set(changed) - {"q"} else ""
        classifier = {name: v for name, v in space.middle().items() if name not in paper.params}
        return Model(descriptor, paper.params | classifier | fixed, paper.origin + change)
    return Model(descriptor, valid_middle(descriptor, space), untuned_origin(descriptor))


def untuned_origin(descriptor: Descriptor) -> str:
    return "untuned mid-range parameters" if descriptor.space.dimensions else "no parameters"


def reference_models(descriptor: Descriptor, space: Space, dataset: Dataset) -> list[Model]:
    """The descriptor untuned within a study's `space`; then the one that it extends, if any."""
    models = [untuned_model(descriptor, space, dataset)]
    if descriptor.baseline:
        extended = find_descriptor(descriptor.baseline)
        models.append(untuned_model(extended, extended.space, dataset))
    return models
