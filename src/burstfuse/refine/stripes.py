"""The offset of each row, or column, of each frame.

Each strip of each frame is taken to be the scene's strip, shifted, plus the offsets, plus noise. The scene is smooth
except where it shows itself not to be, and the offsets are independent, of a known variance. The likeliest offsets then
solve one linear system. Shake sets the scene apart where there is any, and smoothness does where there is none.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from burstfuse.align.frames import Aligned
from burstfuse.core.jit import jit
from burstfuse.refine.banding import Banding
from burstfuse.refine.cells import displacement_at
from burstfuse.refine.estimates import SIGMAS, robust_sigma
from burstfuse.refine.profiles import ROWS, nearby, profile_noise, profiles, step, stretch

# On simulated night scenes, halving or doubling any of these moves what is left of the stripes by a few per cent.
ROUNDS = 2  # each judges the scene's texture anew, with fewer stripes in it
STEPS = 8  # of conjugate gradients in a round
REACH = 2  # lines each way over which the scene's slope is taken
UNSEEN = 0.1  # the share of a slope's noise that the scene is granted where no slope shows
EDGE_SIGMAS = 3  # one step in 370 is taken for an edge by chance, and only its excess counts
# Amplifiers settle over the first lines that they read. In dark frames: up to 0.45 read sigmas, over some 20 lines.
BROAD_SIGMA, BROAD_WIDTH = 0.15, 4  # read sigmas over the whole frame; lines in which they fall to 1 / e
BROAD_MARGIN = 2  # sigmas within which a stretch of them is dropped: 19 in 20 of those that are chance


class Strips(NamedTuple):
    """One frame's green profiles, as (lines, strips) arrays in the reference's geometry."""

    values: np.ndarray
    noise: np.ndarray  # their variance; infinite where the frame did not see, or clipped
    lines: np.ndarray  # the line of the frame's sensor that each comes from


def strips_of(frame: Aligned, axis: int) -> Strips:
    """Shifted by whole lines, so that each keeps one offset."""
    size, width = frame.exposure.frame.header.size, stretch(frame.exposure, axis)
    lines, centres = np.arange(size[axis]), (np.arange(size[1 - axis] // width) + 0.5) * width
    if axis == ROWS:
        along, across = displacement_at(frame.motion, size, centres, lines).transpose(2, 0, 1)
    else:
        across, along = displacement_at(frame.motion, size, lines, centres).T
    skipped, start = divmod(-round(float(along.mean())), width)
    green = profiles(frame.exposure, axis, start)[..., 1]
    noise = profile_noise(frame.exposure, axis, green)
    source, strip = lines[:, None] - np.rint(across).astype(np.int32), np.arange(len(centres)) + skipped
    seen = (source >= 0) & (source < len(green)) & (strip >= 0) & (strip < green.shape[1])
    at = source.clip(0, len(green) - 1).astype(np.int32), strip.clip(0, green.shape[1] - 1)
    seen &= np.isfinite(values := green[at])
    return Strips(np.where(seen, values, np.float32(0)), np.where(seen, noise[at], np.float32(np.inf)), at[0])


def line_offsets(strips: Sequence[Strips], lights: Sequence[float], banding: Banding, width: int = 0) -> np.ndarray:
    """(frames, lines), with 0 = black and 1 = white as recorded.

    With a `width`, the fixed offsets are alike over about so many lines. The scene's shading is too, so that its
    smoothness then says nothing.
    """
    unit = np.float32(sum(banding) ** 0.5)  # in which float32 holds all that follows
    kernel = np.exp(-abs(np.arange(-3 * width, 3 * width + 1)) / max(width, 1))
    kernel /= np.linalg.norm(kernel)
    values, noise, lines = map(np.stack, zip(*strips, strict=True))
    values /= unit
    noise /= unit**2
    fixed, changing = np.sqrt(banding) / unit
    gains, frames = 1 / np.array(lights)[:, None], np.arange(len(lines))[:, None, None]

    def offsets(unknowns: np.ndarray) -> np.ndarray:
        """Row 0 of the `unknowns` is what the frames share. All have a variance of 1."""
        return (gains * (fixed * np.convolve(unknowns[0], kernel, "same") + changing * unknowns[1:])).astype(np.float32)

    def pull(unexplained: np.ndarray) -> np.ndarray:
        shared = np.convolve((gains * unexplained).sum(0), kernel, "same")
        return np.vstack([fixed * shared, changing * gains * unexplained])

    unknowns, blank = np.zeros((len(lines) + 1, lines.shape[1])), np.zeros_like(values)
    for _ in range(ROUNDS):
        weights, stiffness = _weights(values - offsets(unknowns)[frames, lines], noise)
        fit = lines, weights, stiffness * np.float32(not width)
        residual = pull(_unexplained(values, offsets(unknowns), *fit)) - unknowns
        direction, size = residual, np.vdot(residual, residual)
        for _ in range(STEPS):
            if not size > 0:
                break
            response = direction - pull(_unexplained(blank, offsets(direction), *fit))
            length = size / np.vdot(direction, response)
            unknowns, residual = unknowns + length * direction, residual - length * response
            size, before = np.vdot(residual, residual), size
            direction = residual + size / before * direction
    return offsets(unknowns) / gains * unit


def broad_offsets(strips: Sequence[Strips], lights: Sequence[float], read: float) -> np.ndarray:
    """(lines,) fixed offsets that span many lines, which only shake reveals. They are few, and the rest is chance."""
    offsets = line_offsets(strips, lights, Banding(BROAD_SIGMA**2 * read, 0.0), BROAD_WIDTH)[0]
    chance, power = robust_sigma(offsets) ** 2, nearby(offsets[:, None] ** 2)[:, 0] + 1e-30
    return (
        offsets * np.maximum(1 - BROAD_MARGIN**2 * chance / power, 0) * (abs(offsets).max() ** 2 > SIGMAS**2 * chance)
    )


def _weights(values: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """1 / variance of each value about the scene, and of the scene's steps from line to line. Offsets have 1."""
    tiny = np.float32(1e-12)
    scene = (values / noise).sum(0) / ((1 / noise).sum(0) + tiny)
    misfit = np.stack(
        [nearby(np.where(np.isfinite(v), own - scene, 0) ** 2) for own, v in zip(values, noise, strict=True)]
    )
    weights = 1 / np.maximum(noise, misfit)
    doubt = 1 / (weights.sum(0) + tiny)
    scene = (values * weights).sum(0) * doubt
    chance = 2 * nearby(doubt, 2 * REACH + 1)
    slopes = np.maximum(nearby(step(scene, REACH) ** 2) - chance, UNSEEN * chance) / (2 * REACH)
    # A step that neither noise nor offsets could make is an edge. It may cross every strip, and is to count only once.
    edges = np.maximum(np.diff(scene, axis=0) ** 2 - EDGE_SIGMAS**2 * (doubt[1:] + doubt[:-1] + 2), 0)
    return weights, 1 / (slopes[:-1] + scene.shape[1] * edges)


@jit
def _unexplained(
    values: np.ndarray, offsets: np.ndarray, lines: np.ndarray, weights: np.ndarray, stiffness: np.ndarray
) -> np.ndarray:
    """(frames, lines): the weighted sum of what each line has beyond its offset and the likeliest scene."""
    count, length, strips = values.shape
    scene, diagonal = np.zeros((length, strips)), np.full((length, strips), 1e-12)
    for n in range(count):
        for i in range(length):
            for s in range(strips):
                scene[i, s] += weights[n, i, s] * (values[n, i, s] - offsets[n, np.uint32(lines[n, i, s])])
                diagonal[i, s] += weights[n, i, s]
    for i in range(length - 1):  # the Thomas algorithm, for each strip
        for s in range(strips):
            share = stiffness[i, s] / (diagonal[i, s] + stiffness[i, s])
            diagonal[i + 1, s] += share * diagonal[i, s]
            scene[i + 1, s] += share * scene[i, s]
    scene[-1] /= diagonal[-1]
    for i in range(length - 2, -1, -1):
        for s in range(strips):
            scene[i, s] = (scene[i, s] + stiffness[i, s] * scene[i + 1, s]) / (diagonal[i, s] + stiffness[i, s])
    sums = np.zeros(offsets.shape)
    for n in range(count):
        for i in range(length):
            for s in range(strips):
                line = np.uint32(lines[n, i, s])
                sums[n, line] += weights[n, i, s] * (values[n, i, s] - offsets[n, line] - scene[i, s])
    return sums
