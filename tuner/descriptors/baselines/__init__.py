"""The untuned descriptors of the ECLMP paper's Table 2. docs/descriptors.md gives our settings."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name

from tuner.descriptors.descriptor import Descriptor

# In the table's order. Each value is the module:name of its blocks, imported on demand.
_BLOCKS = {
    "lcc": "binary:LCC",
    "oclbp": "binary:OCLBP",
    "lbp-lab": "binary:LBP_LAB",
    "lbp-l": "binary:LBP_L",
    "lbp-i1i2i3": "binary:LBP_I1I2I3",
    "lbp-rgb": "binary:LBP_RGB",
    "gabor-rgb": "gabor:GABOR_RGB",
    "gabor-l": "gabor:GABOR_L",
    "granulometry": "granulometry:GRANULOMETRY",
    "gabor-opponent": "gabor:GABOR_OPPONENT",
    "dtcwt-rgb": "wavelets:DTCWT_RGB",
    "gist-rgb": "gabor:GIST_RGB",
    "hist-hv": "colour:HIST_HV",
    "hist-chromaticity": "colour:HIST_CHROMATICITY",
    "hist-rgb": "colour:HIST_RGB",
    "chromaticity-moments": "colour:CHROMATICITY_MOMENTS",
    "dtcwt-l": "wavelets:DTCWT_L",
    "hog": "neighbours:HOG",
    "hist-l": "colour:HIST_L",
    "cooccurrence-rgb": "neighbours:COOCCURRENCE_RGB",
    "cooccurrence-l": "neighbours:COOCCURRENCE_L",
}


def _baseline(name: str) -> Descriptor:
    return Descriptor(name, resolve_name(f"{__name__}.{_BLOCKS[name]}"))


BASELINES: dict[str, Callable[[], Descriptor]] = {
    name: partial(_baseline, name) for name in _BLOCKS
}
