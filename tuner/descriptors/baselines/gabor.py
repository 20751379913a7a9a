"""Gabor banks by FFT: scikit-image's one-octave filters, on an image that wraps round.

A filter's spectrum is a round Gaussian, and so the product of one factor for each axis. Only the
factors are kept, and no more than one filter's response at a time.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, product

import numpy as np
from scipy import fft

from tuner.descriptors.baselines.channels import luminance, measured, ratio, rgb

FREQUENCIES = 1 / np.array([3, 6, 12, 24])  # cycles per pixel
ORIENTATIONS, GIST_ORIENTATIONS, GIST_CELLS = 6, 8, 4
_SPREAD = 1 / (3 * np.sqrt(2 * np.log(2)))  # sigma over frequency, for a bandwidth of one octave
_NO_ENERGY = 1e-9  # less than this is the FFT's rounding noise


@lru_cache(maxsize=32)
def _factors(length: int, wave: np.ufunc, orientations: int) -> np.ndarray:
    """(frequencies, orientations, length). `wave` is the sine for rows, the cosine for columns."""
    frequencies = FREQUENCIES[:, None, None]
    centres = frequencies * wave(np.arange(orientations) * np.pi / orientations)[:, None]
    gains = sum(
        np.exp(-0.5 * ((fft.fftfreq(length) + alias - centres) / (_SPREAD * frequencies)) ** 2)
        for alias in (-1, 0, 1)
    )
    return np.where(gains > 1e-8, gains, 0)  # subnormal numbers are slow


def _bank(channels: np.ndarray, orientations: int) -> tuple[np.ndarray, np.ndarray]:
    _, height, width = channels.shape
    return _factors(height, np.sin, orientations), _factors(width, np.cos, orientations)


def _spectra(channels: np.ndarray, real: type[np.floating]) -> np.ndarray:
    return fft.fft2((channels - channels.mean(axis=(1, 2), keepdims=True)).astype(real))


def _magnitudes(channels: np.ndarray, orientations: int) -> Iterator[np.ndarray]:
    """(channels, H, W) for each frequency and, within it, each orientation."""
    spectra = _spectra(channels, np.float32)
    downs, acrosses = (np.concatenate(f, dtype=np.float32) for f in _bank(channels, orientations))
    for down, across in zip(downs, acrosses, strict=True):
        yield np.abs(fft.ifft2(spectra * np.outer(down, across), overwrite_x=True))


def gabor(channels: np.ndarray) -> np.ndarray:
    """(channels, filters, 2): the mean and deviation of each response's magnitude."""
    responses = _magnitudes(channels, ORIENTATIONS)
    return np.array([(r.mean(axis=(1, 2)), r.std(axis=(1, 2))) for r in responses]).transpose(
        2, 0, 1
    )


def gist(channels: np.ndarray) -> np.ndarray:
    """(channels, filters, 4, 4): each response's mean magnitude in each cell of a grid."""
    rows, columns = (np.arange(GIST_CELLS + 1) * side // GIST_CELLS for side in channels.shape[1:])
    sums = [
        np.add.reduceat(np.add.reduceat(response, columns[:-1], 2), rows[:-1], 1)
        for response in _magnitudes(channels, GIST_ORIENTATIONS)
    ]
    return np.stack(sums, axis=1) / np.outer(np.diff(rows), np.diff(columns))


def opponent_gabor(channels: np.ndarray) -> np.ndarray:
    """Jain and Healey's features. By Parseval's theorem they need no response, only the spectra.

    First each response's root mean square. Then that of the difference between two channels'
    responses, each scaled to one, at one orientation and at equal or adjacent frequencies.
    """
    spectra = _spectra(channels, np.float64) / channels[0].size
    down, across = _bank(channels, ORIENTATIONS)

    def mean_products(i: int, j: int, ms: np.ndarray, ns: np.ndarray) -> np.ndarray:
        """Of channel i's responses at frequencies `ms` with channel j's at `ns`."""
        power = (spectra[i] * spectra[j].conj()).real.copy()
        # Not a matrix product, for which BLAS would start threads of its own.
        columns = np.einsum("foy,yx->fox", down[ms] * down[ns], power)
        return (columns * across[ms] * across[ns]).sum(axis=2)

    scales = np.arange(len(FREQUENCIES))
    energies = np.sqrt([mean_products(i, i, scales, scales) for i in range(len(channels))])
    energies[energies < _NO_ENERGY] = 0
    ms, ns = np.array([(m, n) for m, n in product(scales, scales) if abs(m - n) <= 1]).T
    differences = []
    for i, j in combinations(range(len(channels)), 2):
        first, second = energies[i, ms], energies[j, ns]
        cosines = ratio(mean_products(i, j, ms, ns), first * second)
        differences.append(np.sqrt(np.maximum(np.sign(first) + np.sign(second) - 2 * cosines, 0)))
    return np.vstack([*energies, *differences])


GABOR_L = measured(gabor, luminance)
GABOR_RGB = measured(gabor, rgb)
GABOR_OPPONENT = measured(opponent_gabor, rgb)
GIST_RGB = measured(gist, rgb, min_side=GIST_CELLS)
