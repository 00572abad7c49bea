"""Giving clipped highlights the colour that no frame recorded."""

import cv2
import numpy as np

from burstfuse.core.jit import jit
from burstfuse.core.resample import sample_at
from burstfuse.samples.cloud import BLOCK
from burstfuse.samples.geometry import Geometry
from burstfuse.weigh.headroom import Headroom

# Noise and interpolation leave a clipped colour a little under the ceiling, so it is doubted from here on.
DOUBTED, CLIPPED = 0.88, 0.96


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
    near = cv2.dilate(saturated, np.ones((3, 3))) > 0
    rim = np.zeros((1, 1), np.float32)  # the brightest green within a pixel or two
    if near.any():
        rim = cv2.GaussianBlur(cv2.dilate(np.ascontiguousarray(rgb[..., 1]), np.ones((3, 3))), (3, 3), 0).astype(
            np.float32
        )
    # A glint is too small for its colour to be measured: a lone clipped spot, far brighter than what is around it.
    lone = cv2.dilate(saturated * (cv2.boxFilter(saturated, -1, (7, 7), normalize=False) < 5), np.ones((3, 3)))
    around = cv2.blur(np.ascontiguousarray(rgb[::BLOCK, ::BLOCK, 1]), (5, 5))
    glint = np.where(lone, np.maximum(2 * around, 0.15 * ceiling[..., 1]), np.float32(np.inf))
    # What is to be white after the shading correction, which is tinted on many phones, is not white before it.
    gains = cv2.resize(shading, shape[::-1])
    _mend(rgb, neutral.astype(np.float32) / gains, ceiling, near, glint, rim)


@jit
def _mend(
    rgb: np.ndarray, neutrals: np.ndarray, ceiling: np.ndarray, near: np.ndarray, glint: np.ndarray, rim: np.ndarray
) -> None:
    """All but `rgb` and `rim` are per block. `near` marks clipped green; `glint` is the green at which one begins."""
    lost = np.empty(3, np.float32)
    for row in range(rgb.shape[0]):
        for column in range(rgb.shape[1]):
            i, j = np.uint64(row // BLOCK), np.uint64(column // BLOCK)
            doubtful = False
            for c in range(3):
                doubtful |= rgb[row, column, c] >= np.float32(DOUBTED) * ceiling[i, j, c]
            if not (doubtful or near[i, j]):
                continue
            pixel, neutral, top = rgb[row, column], neutrals[i, j], ceiling[i, j]
            beside = min(max((rim[row, column] / top[1] - 0.25) / 0.35, 0.0), 1.0) if near[i, j] else 0.0
            known, weight, least = 0.0, 1e-6, 0.0
            for c in range(3):
                lost[c] = min(max((pixel[c] / top[c] - DOUBTED) / (CLIPPED - DOUBTED), 0.0), 1.0)
                known += (1 - lost[c]) * pixel[c] / neutral[c]
                weight += 1 - lost[c]
                least = max(least, lost[c] * pixel[c] / neutral[c])
            level = max(known / weight, least)
            for c in range(3):
                pixel[c] += lost[c] * max(level * neutral[c] - pixel[c], 0.0)
            # The rim of a clipped highlight is part clipped, part dark: magenta, at any brightness.
            # Clipping cannot have taken more green than `most`, so that what is really purple stays so.
            lacking = min(pixel[0] / neutral[0], pixel[2] / neutral[2]) * neutral[1] - pixel[1]
            most = pixel[1] * (neutral[1] / max(neutral[0], neutral[2]) - 1) * 1.5
            if np.isfinite(glint[i, j]):  # beside a glint, green may also have overshot into darkness
                most = lacking
            pixel[1] += beside * max(min(lacking, most), 0.0)
            whiten = min(max(pixel[1] / glint[i, j] - 1, 0.0), 1.0)
            for c in range(0, 3, 2):
                pixel[c] += whiten * (pixel[1] / neutral[1] * neutral[c] - pixel[c])
            over = max(pixel[0], pixel[1], pixel[2]) / max(top[0], top[1], top[2])
            if over > 1:  # nothing was measured up there, and an editor would show the whole picture darker for it
                for c in range(3):
                    pixel[c] /= over
