"""The local mean colour and the local unit, against which the lattice expresses its samples."""

import cv2
import numpy as np

from burstfuse.core.jit import jit
from burstfuse.samples.cloud import Cloud

# These shape the network's input, and any values of about this size would serve as well. But trained weights depend on
# them, so they are part of the weights format.
NARROW, WIDE = 0.9, 4.5  # sigma, in cells, of the two blurs that give the local mean colour
BLUR_REACH = 2.6  # sigmas, which hold 99% of a Gaussian
FILL = np.float32(0.01)  # share of the wide mean in the narrow one, which then has a value where it has no samples
# Noise alone gives three colours a chi-squared of 3, and one of 7.8 once in twenty: there the two means count equally.
EVEN_SURPRISE_SQUARED = np.float32(60)
CONTRAST_SHARE = np.float32(0.5)  # of the local variance, in the unit's square
LEVEL_SHARE = np.float32(0.03)  # of the level's square: flat, clean colour has a unit of a sixth of its level
GREY_SHARE = np.float32(0.1)  # of the sum of the colours, added to each so that none has a unit of nothing
LEAST_DENSITY, MOST_DENSITY = np.float32(0.02), np.float32(64)  # samples of a colour in a cell, as the network is told
LEAST_RATIO = np.float32(0.01)  # added before a logarithm is taken
TINY = 1e-12


@jit
def cell_sums(nodes: np.ndarray) -> np.ndarray:
    """(3, H/2, W/2, 3): each cell's weight * value, weight, and weight * (mean value)^2, per colour."""
    rows, columns = (nodes.shape[1] - 5) // 4, (nodes.shape[2] - 5) // 4
    sums = np.empty((3, rows, columns, 3), np.float32)
    for c in range(3):
        for i in range(rows):
            for j in range(columns):
                total, weight = np.float32(0), np.float32(0)
                for a in range(4):
                    for b in range(4):
                        total += nodes[c, np.uint64(4 * i + 2 + a), np.uint64(4 * j + 2 + b), 0]
                        weight += nodes[c, np.uint64(4 * i + 2 + a), np.uint64(4 * j + 2 + b), 1]
                sums[0, i, j, c], sums[1, i, j, c] = total, weight
                sums[2, i, j, c] = total * total / (weight + np.float32(TINY))
    return sums


def local_statistics(sums: np.ndarray, cloud: Cloud) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Per cell: base, scale and weight per cell, each (.., 3), and the 16 context channels plus activity."""
    spread = cloud.scale**0.5  # a larger output has sparser samples

    def blur(plane: np.ndarray, sigma: float) -> np.ndarray:
        side = 2 * round(BLUR_REACH * sigma * spread - 0.2) + 1
        return cv2.GaussianBlur(plane, (side, side), sigma * spread, borderType=cv2.BORDER_REFLECT)

    narrow = np.stack([blur(plane, NARROW) for plane in sums])
    wide = np.stack([blur(plane, WIDE) for plane in sums[:2]])
    cells = np.float32(4 * np.pi * (NARROW * spread) ** 2)  # how many the narrow blur averages, in effect
    base, scale, density, context = _statistics(narrow, wide, cloud.noise.shot, cloud.noise.read, cells)
    np.log(context[0], out=context[0])
    zoom = np.full((*base.shape[:2], 1), np.log2(cloud.scale), np.float32)
    return (
        base,
        scale,
        density,
        np.concatenate([context[0, ..., :9] * 0.5, context[1, ..., :6], zoom, context[1, ..., 6:7]], -1),
    )


@jit
def _statistics(
    narrow: np.ndarray, wide: np.ndarray, shot: np.ndarray, read: np.ndarray, cells: np.float32
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    rows, columns = narrow.shape[1:3]
    base, scale = np.empty((rows, columns, 3), np.float32), np.empty((rows, columns, 3), np.float32)
    density = np.empty((rows, columns, 3), np.float32)
    context = np.empty((2, rows, columns, 9), np.float32)  # ratios to take the logarithm of, and the others
    near, far = np.empty(3, np.float32), np.empty(3, np.float32)
    noise, colour_mix = np.empty(3, np.float32), np.empty(3, np.float32)
    zero, tiny, padded = np.float32(0), np.float32(TINY), np.float32(1) + np.float32(3) * GREY_SHARE
    for i in range(rows):
        for j in range(columns):
            surprise = zero
            for c in range(3):
                far[c] = wide[0, i, j, c] / (wide[1, i, j, c] + tiny)
                weight = narrow[1, i, j, c] + FILL * wide[1, i, j, c] + np.float32(1e-5)
                near[c] = far[c] + (narrow[0, i, j, c] - far[c] * narrow[1, i, j, c]) / weight
                density[i, j, c] = weight
                noise[c] = (shot[c] * max(near[c], zero) + read[c]) / weight + np.float32(1e-24)
                surprise += min((near[c] - far[c]) ** 2 * cells / noise[c], np.float32(1e6))
            # The wide mean is cleaner; the narrow one takes over where they differ by more than noise, so
            # that a bright window does not leak into the dark wall beside it.
            blend = surprise * surprise / (surprise * surprise + EVEN_SURPRISE_SQUARED)
            total, energy, unrest = zero, zero, zero
            for c in range(3):
                level = far[c] + blend * (near[c] - far[c])
                square = narrow[2, i, j, c] - level * (np.float32(2) * narrow[0, i, j, c] - level * narrow[1, i, j, c])
                contrast = max(square, zero) / density[i, j, c]
                base[i, j, c] = level
                unrest += noise[c] + contrast * CONTRAST_SHARE
                energy += level * level * LEVEL_SHARE
                colour_mix[c] = np.sqrt(far[c] * far[c] + noise[c] * np.float32(0.25))
                total += colour_mix[c]
            energy += unrest
            context[1, i, j, 6] = min(np.float32(2) * np.sqrt(unrest / energy), np.float32(1))
            # One factor for the three colours, in proportion to the local colour: a change of brightness then looks
            # the same in each, and a linear filter can carry detail from one colour to another.
            factor = np.sqrt(energy / np.float32(3)) / (total * padded / np.float32(3))
            for c in range(3):
                scale[i, j, c] = (colour_mix[c] + GREY_SHARE * total) * factor
            total *= padded * factor
            for c in range(3):  # the factors bring each channel to a spread of about 1 around 0
                unit, step = scale[i, j, c], base[i, j, c] - far[c]
                context[0, i, j, c] = np.sqrt(noise[c]) / unit * np.float32(3) + LEAST_RATIO
                context[0, i, j, 3 + c] = (np.float32(3) * unit / total + LEAST_RATIO) ** 2
                context[0, i, j, 6 + c] = min(max(density[i, j, c], LEAST_DENSITY), MOST_DENSITY) / np.float32(4)
                context[1, i, j, c] = np.float32(2) * step / (unit + abs(step) * np.float32(0.5))
                context[1, i, j, 3 + c] = base[i, j, c] / unit * np.float32(0.4) - np.float32(1)
    return base, scale, density, context
