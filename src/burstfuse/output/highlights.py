"""Giving clipped highlights the colour that no frame recorded.

Green clips first, so what was white turns magenta. Clipping only takes light away: a colour is raised, and only where
it or a green nearby is clipped. The one exception is a white glint.
"""

import cv2
import numpy as np

from burstfuse.core.jit import jit
from burstfuse.core.resample import sample_at
from burstfuse.samples.cloud import BLOCK
from burstfuse.samples.geometry import Geometry
from burstfuse.weigh.headroom import Headroom

# Each pair is where a rule begins to apply, and where it applies in full.
DOUBTED, CLIPPED = 0.88, 0.96  # shares of the ceiling: noise and interpolation leave a clipped colour a little under it
RIM = 0.25, 0.6  # likewise, of the green beside a pixel: one clipped sample in four, and most of them
# What a spot's balanced light has to be for it to count as coloured. Clipped white has less green than red or blue,
# and the colour pattern samples those two so sparsely that a glint may have twice the samples of one.
TINTED, GREENISH = (2.2, 3.0), (1.0, 1.2)
GLINT_BLOCKS, GLINT_REACH = 4, 7  # a glint clips no more blocks than meet at a corner, in a square with this side
GLINT_CONTRAST, GLINT_LEAST = 2, 0.15  # it begins at that many times its surroundings, and that share of the ceiling
AROUND = np.ones((3, 3))


def mend_highlights(
    rgb: np.ndarray, neutral: np.ndarray, headroom: Headroom, shading: np.ndarray, geometry: Geometry
) -> None:
    """In place: a colour that no frame recorded follows the others, so that white stays white."""
    ceiling = headroom.ceiling
    saturated: np.ndarray = headroom.saturated.astype(np.float32)
    shape = -(-len(rgb) // BLOCK), -(-rgb.shape[1] // BLOCK)
    if geometry.warp or geometry.is_cropped or geometry.scale != 1:
        at = ((geometry.sources(shape)[1] + 0.5) / BLOCK - 0.5).astype(np.float32)
        ceiling, saturated = (sample_at(blocks, at, cv2.INTER_NEAREST) for blocks in (ceiling, saturated))
    # What is to be white after the shading correction, which is tinted on many phones, is not white before it.
    neutrals = neutral.astype(np.float32) / cv2.resize(shading, shape[::-1])
    near = cv2.dilate(saturated, AROUND) > 0
    rim = np.zeros((1, 1), np.float32)  # the brightest green within a pixel or two
    if near.any():
        rim = np.asarray(cv2.GaussianBlur(cv2.dilate(cv2.extractChannel(rgb, 1), AROUND), (3, 3), 0), np.float32)
    lone = saturated * (cv2.boxFilter(saturated, -1, (GLINT_REACH, GLINT_REACH), normalize=False) <= GLINT_BLOCKS)
    _mend(rgb, neutrals, ceiling, near, rim, _glints(rgb, neutrals, ceiling, np.argwhere(lone)))


@jit
def _ramp(value: float, ends: tuple[float, float]) -> float:
    return min(max((value - ends[0]) / (ends[1] - ends[0]), 0.0), 1.0)


@jit
def _glints(rgb: np.ndarray, neutrals: np.ndarray, ceiling: np.ndarray, spots: np.ndarray) -> np.ndarray:
    """(rows, columns, 2) around the blocks of (N, 2) `spots`: how surely that is white, and the green that begins it.

    A glint is too small for each pixel's colour to be measured, but the sum of its light tells it from a lamp.
    """
    glints, inner, outer = np.zeros((*ceiling.shape[:2], 2), np.float32), np.empty(3), np.empty(3)
    for n in range(len(spots)):
        i, j = spots[n]
        for reach, mean in ((1, inner), (2, outer)):
            top, left = max(i - reach, 0) * BLOCK, max(j - reach, 0) * BLOCK
            for c in range(3):
                mean[c] = rgb[top : (i + reach + 1) * BLOCK, left : (j + reach + 1) * BLOCK, c].mean()
        red, green, blue = np.maximum(inner - outer, 1e-9) / neutrals[i, j]  # without the light that lies behind it
        coloured = max(_ramp(max(red / blue, blue / red), TINTED), _ramp(green / max(red, blue), GREENISH))
        around = glints[max(i - 1, 0) : i + 2, max(j - 1, 0) : j + 2]
        around[..., 0], around[..., 1] = 1 - coloured, max(GLINT_CONTRAST * outer[1], GLINT_LEAST * ceiling[i, j, 1])
    return glints


@jit
def _mend(
    rgb: np.ndarray, neutrals: np.ndarray, ceiling: np.ndarray, near: np.ndarray, rim: np.ndarray, glints: np.ndarray
) -> None:
    """All but `rgb` and `rim` are per block. `near` marks those at or next to clipped green."""
    lost = np.empty(3, np.float32)
    for row in range(rgb.shape[0]):
        for column in range(rgb.shape[1]):
            i, j = np.uint64(row // BLOCK), np.uint64(column // BLOCK)
            doubtful = near[i, j]
            for c in range(3):
                doubtful |= rgb[row, column, c] >= np.float32(DOUBTED) * ceiling[i, j, c]
            if not doubtful:
                continue
            pixel, neutral, top = rgb[row, column], neutrals[i, j], ceiling[i, j]
            _follow(pixel, neutral, top, lost)
            if near[i, j]:  # the rim of a clipped highlight is part clipped, part dark: magenta, at any brightness
                lacking = min(pixel[0] / neutral[0], pixel[2] / neutral[2]) * neutral[1] - pixel[1]
                pixel[1] += _ramp(rim[row, column] / top[1], RIM) * max(lacking, 0.0)
            if glints[i, j, 0]:
                brightest = max(pixel[0] / neutral[0], pixel[1] / neutral[1], pixel[2] / neutral[2]) * neutral[1]
                white = glints[i, j, 0] * _ramp(brightest / glints[i, j, 1], (1.0, 2.0))
                for c in range(0, 3, 2):
                    pixel[c] += white * (pixel[1] / neutral[1] * neutral[c] - pixel[c])
            over = max(pixel[0], pixel[1], pixel[2]) / max(top[0], top[1], top[2])
            if over > 1:  # nothing was measured up there, and an editor would show the whole picture darker for it
                for c in range(3):
                    pixel[c] /= over


@jit
def _follow(pixel: np.ndarray, neutral: np.ndarray, top: np.ndarray, lost: np.ndarray) -> None:
    """Raise the clipped colours to the balanced level of the rest, or of the brightest clipped one. Fills `lost`."""
    known, weight, least = 0.0, 1e-6, 0.0
    for c in range(3):
        lost[c] = _ramp(pixel[c] / top[c], (DOUBTED, CLIPPED))
        known += (1 - lost[c]) * pixel[c] / neutral[c]
        weight += 1 - lost[c]
        least = max(least, lost[c] * pixel[c] / neutral[c])
    for c in range(3):
        pixel[c] += lost[c] * max(max(known / weight, least) * neutral[c] - pixel[c], 0.0)
