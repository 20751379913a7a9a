"""Renders synthetic textures: a coloured relief, shaded under a light."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Colour = tuple[float, float, float]  # linear RGB

_GAMMA = np.float32(1 / 2.2)
_AMBIENT = 0.12
_NOISE = 1.2  # the sensor's standard deviation, in grey levels
_NOISE_SHIFTS = 4096
_WAVELENGTHS = np.array([610e-9, 550e-9, 465e-9])  # standing for R, G and B
_SECOND_RADIATION_CONSTANT = 1.4388e-2


class Light(NamedTuple):
    colour: Colour
    elevation: float = 60  # degrees above the surface
    strength: float = 1
    right_colour: Colour | None = None  # a second lamp, which takes over towards the right


def black_body(kelvin: float) -> Colour:
    """Planck's law, for a camera balanced at 6500 K and exposed for green."""
    exponent = _SECOND_RADIATION_CONSTANT / _WAVELENGTHS
    red, green, blue = (np.expm1(exponent / 6500) / np.expm1(exponent / kelvin)).tolist()
    return red / green, 1.0, blue / green


@dataclass(frozen=True)
class Surface:
    """float32 planes. Colours are gamma-encoded, which keeps shading a product."""

    normals: np.ndarray  # (3, H, W)
    albedo: np.ndarray  # (3, H, W), 0..255
    noise: np.ndarray  # flat, and longer than the albedo, so that each exposure takes another part

    def photograph(self, light: Light, exposure: int) -> np.ndarray:
        """(H, W, 3) uint8. `exposure` numbers the shot, and picks its sensor noise."""
        _, height, width = self.albedo.shape
        angle = np.radians(light.elevation)
        shade = self.normals[1] * np.float32(np.cos(angle))
        shade += self.normals[2] * np.float32(np.sin(angle))
        np.maximum(shade, 0, out=shade)
        shade += _AMBIENT
        shade **= _GAMMA
        lamps = np.linspace(light.colour, light.right_colour or light.colour, width, axis=1)
        gains = ((light.strength * lamps) ** _GAMMA).astype(np.float32)
        shift = exposure * 89 % _NOISE_SHIFTS
        noise = self.noise[shift : shift + self.albedo.size].reshape(self.albedo.shape)
        image = np.empty((height, width, 3), np.uint8)
        plane = np.empty_like(shade)
        for channel in range(3):
            np.multiply(self.albedo[channel], shade, out=plane)
            plane *= gains[channel]
            plane += noise[channel]
            image[..., channel] = np.clip(plane, 0, 255, out=plane)
        return image


def make_surface(seed: int, material: int, side: int, specimen: int = 0) -> Surface:
    """A square of a material. Its specimens differ in pattern, and a little in grain."""
    traits = np.random.default_rng([seed, material])
    chance = np.random.default_rng([seed, material, specimen + 1])

    def trait(low: float, high: float) -> float:
        return float(low * (high / low) ** traits.random() * np.exp(0.06 * chance.normal()))

    angle = traits.uniform(0, np.pi)
    grain, stretch = trait(5, 14), trait(1, 1.8)
    bumps = _random_field(chance, side, grain, stretch, angle)
    crease, plateau = traits.random(), trait(0.3, 2)
    relief = np.tanh(plateau * ((1 - crease) * bumps + crease * np.abs(bumps)))
    relief += trait(0.02, 0.12) * _random_field(chance, side, 3, 1, 0)
    slopes = np.stack(np.gradient(relief)[::-1])
    slopes *= trait(0.15, 0.7) / slopes.std()
    normals = np.concatenate([-slopes, np.ones_like(slopes[:1])])
    normals /= np.sqrt((normals**2).sum(axis=0))

    stains = _random_field(chance, side, trait(6, 30), stretch, angle)
    mix = np.tanh(trait(0.5, 3) * (stains + traits.uniform(-1, 1) * (bumps + 1)))
    base = traits.uniform(110, 190) * traits.uniform((0.95, 0.8, 0.55), (1.15, 1, 0.95))
    tint = base * trait(0.03, 0.16) * traits.uniform(0.2, 1.4, 3)
    albedo = base.astype(np.float32)[:, None, None] + tint.astype(np.float32)[:, None, None] * mix
    noise = chance.standard_normal(albedo.size + _NOISE_SHIFTS, np.float32)
    return Surface(normals, albedo, _NOISE * noise + 0.5)  # the half makes truncation round


def _random_field(
    chance: np.random.Generator, side: int, wavelength: float, stretch: float, angle: float
) -> np.ndarray:
    """Noise of unit variance, in a band round one wavelength, drawn out along one direction."""
    rows = np.fft.fftfreq(side).astype(np.float32)[:, None]
    columns = np.fft.rfftfreq(side).astype(np.float32)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    along, across = stretch * (columns * cos + rows * sin), rows * cos - columns * sin
    squared = (along**2 + across**2) * wavelength**2
    white = chance.standard_normal((side, 2 * len(columns)), np.float32).view(np.complex64)
    field = np.fft.irfft2(white * (squared / (1 + squared**2) ** 1.5), (side, side))
    return field / field.std()
