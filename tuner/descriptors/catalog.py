"""The descriptors that have names."""

from dataclasses import replace
from os import PathLike
from pkgutil import resolve_name

from tuner.descriptors.model import Descriptor
from tuner.descriptors.plugins import code_digest, installed, load_plugin
from tuner.errors import TunerError, unknown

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
    if plugin is not None:
        own = load_plugin(plugin)
        if descriptor is None and len(own) > 1:
            raise TunerError(f"{plugin} defines {', '.join(own)}. Choose one with --descriptor.")
        if not isinstance(descriptor, Descriptor):
            descriptor = own.get(descriptor or next(iter(own)), descriptor)
    found = descriptor if isinstance(descriptor, Descriptor) else _named(descriptor or "eclmp")
    if found.function is None:
        return found
    of_file = found.code_digest.split()[-1:] if found.plugin and found.code_digest else []
    return replace(found, code_digest=" ".join([code_digest(found.function), *of_file]))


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
