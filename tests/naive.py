"""The papers' equations in plain float64 NumPy. Nothing here comes from `tuner`.

The tests use it as their oracle, and the benchmarks as the vectorised NumPy to compare with.
"""

import math

import numpy as np

RINGS = ((8, 2, 1), (16, 3, 2))


def circle(channels, count, radius, border):
    """Eq. 1: (count, channels, h, w) bilinear samples round every interior pixel."""
    height, width = (length - 2 * border for length in channels.shape[1:])

    def window(row, column):
        return channels[:, border + row :, border + column :][:, :height, :width]

    def along(row, column, fraction):
        start = window(row, column)
        return start + fraction * (window(row, column + 1) - start) if fraction else start

    samples = np.empty((count, len(channels), height, width))
    for p in range(count):
        angle = 2 * np.pi * (p + 1) / count
        position = np.array([radius * np.cos(angle), -radius * np.sin(angle)])
        y, x = np.where(abs(position - position.round()) < 1e-9, position.round(), position)
        row, column = math.floor(y), math.floor(x)
        upper = along(row, column, x - column)
        if y > row:
            upper = upper + (y - row) * (along(row + 1, column, x - column) - upper)
        samples[p] = upper
    return samples


def values(channels, count, radius, border):
    """Luminance, or the squared magnitude of the colour; radius 0 is the centre."""
    if radius:
        samples = circle(channels, count, radius, border)
    else:
        samples = channels[None, :, border:-border, border:-border]
    return np.einsum("pchw,pchw->phw", samples, samples) if len(channels) == 3 else samples[:, 0]


def code(differences, beta, levels):
    """Eqs. 4 and 6. Overwrites `differences`."""
    differences[abs(differences) < 1e-9] = 0
    with np.errstate(over="ignore"):
        mean = np.mean(1 / (1 + np.exp(-differences / beta)), axis=0)
    return np.floor((mean + 1e-12) * (levels - 1) + 0.5).astype(int)


def eclmp_differences(channels, ring):
    """Yields those round the ring, and then those along the radii."""
    count, r_out, r_in = ring
    border = math.ceil(r_out)
    outer, inner, centre = (values(channels, count, r, border) for r in (r_out, r_in, 0))
    around = np.concatenate([outer, centre]) - centre
    yield around - around.mean(axis=0)
    yield outer - inner


def eclmp_map(channels, ring, beta, q):
    differences = eclmp_differences(channels, ring)
    return code(next(differences), beta, q) * q + code(next(differences), beta, q)


def histogram(codes, bins):
    return np.bincount(codes.ravel(), minlength=bins) / codes.size


def planes(image):
    """Colour as (3, H, W) and luminance as (1, H, W)."""
    colour = np.ascontiguousarray(np.transpose(image, (2, 0, 1)), dtype=float)
    red, green, blue = colour
    return colour, ((299 * red + 587 * green + 114 * blue) / 1000)[None]


def eclmp(image, betas, q=16, rings=RINGS):
    blocks = [(channels, ring) for channels in planes(image) for ring in rings]
    maps = (eclmp_map(*block, beta, q) for block, beta in zip(blocks, betas, strict=True))
    return np.concatenate([histogram(codes, q * q) for codes in maps])


def cilmp(image, betas):
    colour, grey = planes(image)
    blocks = [(colour, 8, 2), (colour, 16, 3), (grey, 8, 1), (grey, 16, 3), (grey, 24, 5)]
    parts = []
    for (channels, count, radius), beta in zip(blocks, betas, strict=True):
        around = values(channels, count, radius, radius) - values(channels, 1, 0, radius)
        parts.append(histogram(code(around, beta, 256), 256))
    return np.concatenate(parts)


def distances(queries, gallery):
    """Eq. 10."""
    return np.array([abs(gallery - query).sum(axis=1) for query in queries])


def leave_one_out(features, labels, allowed=None):
    """Accuracy in percent, with ties as wrong, and the margin."""
    matrix, labels = distances(features, features), np.asarray(labels)
    np.fill_diagonal(matrix, np.inf)
    if allowed is not None:
        matrix[~allowed] = np.inf
    alike = labels[:, None] == labels
    same, other = (np.where(mask, matrix, np.inf).min(axis=1) for mask in (alike, ~alike))
    pairs = [(s, o) for s, o in zip(same, other, strict=True) if np.isfinite(s + o)]
    accuracy = 100 * np.mean([s < o - 1e-12 for s, o in pairs])
    return accuracy, np.mean(
        [math.tanh((o - s) / (o + s) / 0.15) if o + s else 0 for s, o in pairs]
    )
