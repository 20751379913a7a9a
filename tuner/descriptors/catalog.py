"""Finds a descriptor: by its name, in a plugin file, or as the one that a study tuned."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pkgutil import resolve_name

from msgspec import structs

from tuner.arguments import check_type, type_checked
from tuner.descriptors.combining import combined, part_names
from tuner.descriptors.descriptor import Descriptor
from tuner.descriptors.networks import with_network
from tuner.descriptors.networks.fetching import find_network
from tuner.descriptors.plugins import code_digest, installed, load_plugin
from tuner.descriptors.probes import probe
from tuner.errors import TunerError, unknown
from tuner.files import FilePath
from tuner.records import Network, StudyRecord

# Functions of this package that make a descriptor, imported on demand.
_TUNABLE = {
    "eclmp": "mapped:eclmp_descriptor",
    "eclmp-monochrome": "monochrome:eclmp_monochrome_descriptor",
    "cilmp": "mapped:cilmp_descriptor",
    "blend": "blend:blend_descriptor",
    "wide": "wide:wide_descriptor",
}
# These are followed by their rings, as in lbp-hf:8x1+24x3.
_LBP_FAMILIES = ("lbp-riu2", "lbp-hf", "lbp-riu2-monochrome", "lbp-hf-monochrome")


def find_descriptor(
    descriptor: str | Descriptor | None, plugin: str | PathLike[str] | None = None
) -> Descriptor:
    """The named descriptor: by default the only one in the `plugin` file, or else ECLMP."""
    check_type("descriptor", descriptor, str | Descriptor | None)
    own = {} if plugin is None else load_plugin(plugin)
    if descriptor is None and len(own) > 1:
        raise TunerError(f"{plugin} defines {', '.join(own)}. Choose one with --descriptor.")
    return among(own, descriptor or next(iter(own), "eclmp"))


def among(own: Mapping[str, Descriptor], wanted: str | Descriptor) -> Descriptor:
    """That descriptor, of a user's `own` or ours. Plus signs in a name combine several."""
    if isinstance(wanted, str):
        names = [wanted] if wanted in own else part_names(wanted)
        found = combined([own.get(name) or _named(name) for name in names])
    else:
        found = wanted
    if found.function is None:
        return found
    file_digest = found.code_digest.split()[-1:] if found.plugin and found.code_digest else []
    return replace(found, code_digest=" ".join([code_digest(found.function), *file_digest]))


@type_checked
def combine(*descriptors: str | Descriptor) -> Descriptor:
    """Sets descriptors side by side as one, in which a search weights each.

    Args:
        *descriptors: Names such as "blend", or functions marked with `tunable`.

    Returns:
        A descriptor with all their blocks and parameters, and a weight for each that had none.

    Raises:
        TunerError: There is none, a name is unknown, or two have a parameter of the same name.

    Example:
        >>> tuner.combine("blend", "gabor-rgb").name
        'blend+gabor-rgb'
    """
    if not descriptors:
        raise TunerError("combine needs descriptors, as in combine('blend', mine).")
    return combined([find_descriptor(descriptor) for descriptor in descriptors])


def _named(name: str) -> Descriptor:
    if name in _TUNABLE:
        return resolve_name(f"tuner.descriptors.{_TUNABLE[name]}")()
    if name.partition(":")[0] in _LBP_FAMILIES:
        from tuner.descriptors.lbp import lbp_descriptor

        return lbp_descriptor(name)
    from tuner.descriptors.baselines import BASELINES

    others = installed() | BASELINES
    if name not in others:
        raise unknown("descriptor", name, [*_TUNABLE, *_LBP_FAMILIES, *others])
    return others[name]()


def study_descriptor(
    record: StudyRecord,
    given: str | Descriptor | None = None,
    plugin: FilePath | None = None,
    network: FilePath | None = None,
) -> Descriptor:
    """The descriptor that a study tuned, checked to be unchanged.

    A plugin file is run only if the caller names it, never because a stored record does.
    `network` says where the study's network lies now.
    """
    name = record.settings.descriptor
    if record.plugin and plugin is None and not isinstance(given, Descriptor):
        raise TunerError(
            f"The study '{record.study}' tuned a descriptor from a file. If you trust that file, "
            f"add --plugin {record.plugin}"
        )
    if isinstance(given, Descriptor):
        own = {given.name: given}
    else:
        own = {} if plugin is None else load_plugin(plugin)
    descriptor = _as_tuned(record, given, own, _own_network(record, network))
    if descriptor.name != name:
        raise TunerError(f"The study '{record.study}' tuned {name}, not {descriptor.name}.")
    if not _computes_the_same(record, descriptor):
        raise TunerError(f"The code of {name} has changed since '{record.study}' tuned it.")
    return descriptor


def _own_network(record: StudyRecord, moved: FilePath | None) -> Network | None:
    if moved is None:
        return record.network
    if record.network is None:
        raise TunerError(f"The study '{record.study}' used no network. Leave out --network.")
    if (found := find_network(moved)).digest != record.network.digest:
        raise TunerError(
            f"The study '{record.study}' used {record.network.source}, and the files of {moved} "
            "are other ones."
        )
    return structs.replace(found, name=record.network.name)


def _as_tuned(
    record: StudyRecord,
    given: str | Descriptor | None,
    own: Mapping[str, Descriptor],
    network: Network | None,
) -> Descriptor:
    """The `given` descriptor may be the study's whole one, or just the user's part of it."""
    name, base = record.settings.descriptor, record.descriptor_without_network
    if isinstance(given, Descriptor) and given.network:
        return among(own, given)
    if given and (given if isinstance(given, str) else given.name) not in (
        name,
        base,
        *part_names(base),
    ):
        return among(own, given)
    descriptor = among(own, base)
    return with_network(descriptor, network) if network else descriptor


def _computes_the_same(record: StudyRecord, descriptor: Descriptor) -> bool:
    code = record.data.fingerprint.get("descriptor's code")
    if not (code and descriptor.code_digest):
        return code == descriptor.code_digest
    if record.probes:
        needed = [each for each in record.probes if each.params == record.params] or record.probes
        return not record.computes_unlike(probe(descriptor, p.params, p.side) for p in needed)
    # A plugin's digest has a second part, for its whole file. The same function passed from Python
    # lacks that part, so only the parts that both have are compared.
    return all(a == b for a, b in zip(descriptor.code_digest.split(), code.split(), strict=False))
