"""Finds a descriptor: by its name, in a plugin file, or as the one that a study tuned."""

from dataclasses import replace
from os import PathLike
from pkgutil import resolve_name

from tuner.arguments import check_type
from tuner.descriptors.descriptor import Descriptor
from tuner.descriptors.plugins import code_digest, installed, load_plugin
from tuner.descriptors.probes import probe
from tuner.errors import TunerError, unknown
from tuner.files import FilePath
from tuner.records import StudyRecord

# Functions of this package that make a descriptor, imported on demand.
_TUNABLE = {
    "eclmp": "mapped:eclmp_descriptor",
    "eclmp-monochrome": "monochrome:eclmp_monochrome_descriptor",
    "cilmp": "mapped:cilmp_descriptor",
    "wide": "wide:wide_descriptor",
}
# These are followed by their rings, as in lbp-hf:8x1+24x3.
_LBP_FAMILIES = ("lbp-riu2", "lbp-hf", "lbp-riu2-monochrome", "lbp-hf-monochrome")


def find_descriptor(
    descriptor: str | Descriptor | None, plugin: str | PathLike[str] | None = None
) -> Descriptor:
    """The named descriptor: by default the only one in the `plugin` file, or else ECLMP."""
    check_type("descriptor", descriptor, str | Descriptor | None)
    if plugin is not None:
        own = load_plugin(plugin)
        if descriptor is None and len(own) > 1:
            raise TunerError(f"{plugin} defines {', '.join(own)}. Choose one with --descriptor.")
        if not isinstance(descriptor, Descriptor):
            descriptor = own.get(descriptor or next(iter(own)), descriptor)
    found = descriptor if isinstance(descriptor, Descriptor) else _named(descriptor or "eclmp")
    if found.function is None:
        return found
    file_digest = found.code_digest.split()[-1:] if found.plugin and found.code_digest else []
    return replace(found, code_digest=" ".join([code_digest(found.function), *file_digest]))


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
    record: StudyRecord, given: str | Descriptor | None = None, plugin: FilePath | None = None
) -> Descriptor:
    """The descriptor that a study tuned, checked to be unchanged.

    A plugin file is run only if the caller names it, never because a stored record does.
    """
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
    # A plugin's digest has a second part, for its whole file. The same function passed from Python
    # lacks that part, so only the parts that both have are compared.
    return all(a == b for a, b in zip(descriptor.code_digest.split(), code.split(), strict=False))
