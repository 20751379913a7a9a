"""Gabor banks: scikit-image's one-octave filters, on an image that wraps round.

A filter is a round Gaussian times a wave, and so the product of one factor for each axis. Its
spectrum is a Gaussian too. Dividing that by the spectrum of a blur leaves another Gabor filter, so
a wide filter is applied as a blur, which all orientations share, and then that remainder. After the
blur, the remainder needs a tap only at every few pixels.
"""

import math
from functools import cache, lru_cache
from itertools import combinations, product

import numpy as np
from scipy import fft

from tuner.descriptors.baselines.channels import (
    luminance,
    mean_and_deviation,
    measured,
    planes_of,
    ratio,
    rgb,
)
from tuner.descriptors.baselines.filtering import Filter
from tuner.kernels.gabor import magnitude_sums

PERIODS = (3, 6, 12, 24)  # pixels
ORIENTATIONS, GIST_ORIENTATIONS, GIST_CELLS = 6, 8, 4
_SPREAD = 1 / (3 * np.sqrt(2 * np.log(2)))  # a spectrum's sigma over frequency, for one octave
_NO_ENERGY = 1e-9  # less than this is the FFT's rounding noise
# What these three leave out is no more than float32's rounding.
_REACH = 5.3  # of a Gaussian's taps, in sigmas
_TAPS_PER_PERIOD = 6
_BLUR_PER_STEP = 1.25  # the blur's sigma, over the pixels from one tap to the next


def _gaussian(offsets: np.ndarray, sigma: float) -> np.ndarray:
    return np.exp(-0.5 * (offsets / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))


def _step_and_blur(period: int) -> tuple[int, float]:
    step = max(1, period // _TAPS_PER_PERIOD)
    return step, _BLUR_PER_STEP * step if step > 1 else 0


@lru_cache(maxsize=32)
def _blur(length: int, sigma: float) -> Filter:
    reach = math.floor(_REACH * sigma)
    offsets = np.arange(-reach, reach + 1)
    return Filter.of((np.arange(length)[:, None] + offsets) % length, _gaussian(offsets, sigma))


@cache
def _taps(period: int, wave: np.ufunc, orientations: int) -> np.ndarray:
    """What follows the blur, from the centre outwards: (orientations up to 90 degrees, taps, 2).

    `wave` is the sine for the taps down, and the cosine for those across.
    """
    step, blur = _step_and_blur(period)
    whole = period / (2 * np.pi * _SPREAD)
    sigma = math.sqrt(whole**2 - blur**2)
    angles = np.arange(orientations // 2 + 1)[:, None] * np.pi / orientations
    # The blur favours low frequencies, so the remainder is stronger and has a higher one.
    wanted = 2 * np.pi * wave(angles) / period
    raised = wanted * (whole / sigma) ** 2
    gain = step * np.exp(0.5 * blur**2 * wanted * raised)
    offsets = np.arange(0, _REACH * sigma, step)
    taps = gain * _gaussian(offsets, sigma) * np.exp(1j * raised * offsets)
    return np.stack([taps.real, taps.imag], axis=-1).astype(np.float32)


def _centred(channels: np.ndarray, real: type[np.floating]) -> np.ndarray:
    means = channels.mean(axis=(2, 3), keepdims=True)
    return np.subtract(channels, means, out=np.empty(channels.shape, real))


def _cell_moments(channels: np.ndarray, orientations: int, cells: int) -> np.ndarray:
    """(planes, periods, orientations, cells, cells, 2): the mean magnitude, and its mean square."""
    planes = planes_of(_centred(channels, np.float32))
    count, height, width = planes.shape
    rows, columns = (np.arange(cells + 1) * side // cells for side in (height, width))
    grid = rows, np.repeat(np.arange(cells), np.diff(columns))
    sums = np.zeros((len(PERIODS), count, orientations // 2 + 1, 4, cells, cells))
    for period, out in zip(PERIODS, sums, strict=True):
        (step, blur), blurred = _step_and_blur(period), planes
        for length in (height, width) if blur else ():
            blurred = _blur(length, blur).down_columns(blurred)
        across, down = (_taps(period, wave, orientations) for wave in (np.cos, np.sin))
        magnitude_sums(blurred, across, down, step, *grid, out)
    # The orientations beyond 90 degrees are the mirror images of those before it.
    turned = np.concatenate([sums[:, :, :, :2], sums[:, :, -2:0:-1, 2:]], axis=2)
    return (turned / np.outer(np.diff(rows), np.diff(columns))).transpose(1, 0, 2, 4, 5, 3)


def gabor(channels: np.ndarray) -> np.ndarray:
    """The mean and deviation of each response's magnitude."""
    return mean_and_deviation(_cell_moments(channels, ORIENTATIONS, 1))


def gist(channels: np.ndarray) -> np.ndarray:
    """Each response's mean magnitude in each cell of a grid."""
    return _cell_moments(channels, GIST_ORIENTATIONS, GIST_CELLS)[..., 0]


@lru_cache(maxsize=32)
def _gain_products(length: int, wave: np.ufunc, pairs: tuple[tuple[int, int], ...]) -> Filter:
    """Along one axis, the product of two periods' spectra: for each pair, at each orientation."""
    frequencies = 1 / np.array(PERIODS)[:, None, None]
    centres = frequencies * wave(np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS)[:, None]
    gains = sum(
        np.exp(-0.5 * ((fft.fftfreq(length) + alias - centres) / (_SPREAD * frequencies)) ** 2)
        for alias in (-1, 0, 1)
    )
    gains = np.where(gains > 1e-8, gains, 0)  # a tap of zero costs nothing
    return Filter.of(np.arange(length), gains[np.array(pairs)].prod(axis=1))


def opponent_gabor(channels: np.ndarray) -> np.ndarray:
    """Jain and Healey's features. By Parseval's theorem they need no response, only the spectra.

    First each response's root mean square. Then that of the difference between two channels'
    responses, each scaled to one, at one orientation and at equal or adjacent periods.
    """
    count, colours, height, width = channels.shape
    spectra = fft.fft2(_centred(channels, np.float64), norm="forward").swapaxes(0, 1)
    real, imaginary = spectra.real, spectra.imag

    def mean_products(i: int, j: int, pairs: tuple[tuple[int, int], ...]) -> np.ndarray:
        """(images, pairs, orientations): of channel i's response at one period with j's."""
        power = real[i] * real[j] + imaginary[i] * imaginary[j]
        columns = _gain_products(height, np.sin, pairs).down_columns(power)
        means = np.einsum("ixf,fx->if", columns, _gain_products(width, np.cos, pairs).taps)
        return means.reshape(count, len(pairs), ORIENTATIONS)

    scales = range(len(PERIODS))
    equal = tuple((m, m) for m in scales)
    near = tuple((m, n) for m, n in product(scales, scales) if abs(m - n) <= 1)
    energies = np.sqrt([mean_products(i, i, equal) for i in range(colours)])
    energies[energies < _NO_ENERGY] = 0
    ms, ns = np.array(near).T
    differences = []
    for i, j in combinations(range(colours), 2):
        first, second = energies[i][:, ms], energies[j][:, ns]
        cosines = ratio(mean_products(i, j, near), first * second)
        differences.append(np.sqrt(np.maximum(np.sign(first) + np.sign(second) - 2 * cosines, 0)))
    return np.concatenate([*energies, *differences], axis=1)


GABOR_L = measured(gabor, luminance)
GABOR_RGB = measured(gabor, rgb)
GABOR_OPPONENT = measured(opponent_gabor, rgb)
GIST_RGB = measured(gist, rgb, min_side=GIST_CELLS)
