"""The descriptors that have names."""

from pkgutil import resolve_name

from tuner.descriptors.model import Descriptor
from tuner.errors import unknown

# Functions of this package that make a descriptor, imported on demand.
_TUNABLE = {
    "eclmp": "mapped:eclmp_descriptor",
    "eclmp-monochrome": "monochrome:eclmp_monochrome_descriptor",
    "cilmp": "mapped:cilmp_descriptor",
    "wide": "wide:wide_descriptor",
}
_LBP_FAMILIES = ("lbp-riu2", "lbp-hf")  # followed by their rings, as in lbp-hf:8x1+24x3


def find_descriptor(descriptor: str | Descriptor) -> Descriptor:
    if isinstance(descriptor, Descriptor):
        return descriptor
    if descriptor in _TUNABLE:
        return resolve_name(f"tuner.descriptors.{_TUNABLE[descriptor]}")()
    if descriptor.partition(":")[0] in _LBP_FAMILIES:
        from tuner.descriptors.lbp import lbp_descriptor

        return lbp_descriptor(descriptor)
    from tuner.descriptors.baselines import BASELINES

    if descriptor in BASELINES:
        return BASELINES[descriptor]()
    raise unknown("descriptor", descriptor, [*_TUNABLE, *_LBP_FAMILIES, *BASELINES])
