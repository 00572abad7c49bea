"""Where a frame is saturated."""

import cv2
import numpy as np

from burstfuse.core.jit import jit
from burstfuse.core.noise import NoiseModel
from burstfuse.samples.cloud import BLOCK


@jit
def clipped_blocks(counts: np.ndarray, colours: np.ndarray, level: int) -> np.ndarray:
    """(rows, columns, 3) bool: the blocks in which some sample of each colour reaches `level`."""
    rows, columns, planes = counts.shape
    clipped = np.zeros((-(-rows // BLOCK), -(-columns // BLOCK), 3), np.bool_)
    period = len(colours)
    for row in range(rows):
        line = counts[row].reshape(-1)
        highest = line[0]
        for k in range(len(line)):  # most rows have none, and this loop vectorises
            highest = max(highest, line[k])
        if highest < level:
            continue
        pattern, blocks, phase = colours[row % period], clipped[row // BLOCK], 0
        for column in range(columns):
            for plane in range(planes):
                if line[np.uint64(column * planes + plane)] >= level:
                    blocks[column // BLOCK, pattern[phase, plane]] = True
            phase = phase + 1 if phase + 1 < period else 0
    return clipped


def nearly_clipped(colour: np.ndarray, texture: np.ndarray, ceiling: float, noise: NoiseModel) -> np.ndarray:
    """The blocks, from their `guides.block_means`, in which noise rather than the scene decides whether a sample clips.

    Keeping just the unclipped samples there would darken the picture.
    """
    variance = noise.variance(np.full(3, ceiling))
    return (colour > 0.99 * ceiling - np.sqrt(variance)) & (texture < 1.5 * variance[1])[..., None]


def among_clipped(weights: np.ndarray, clipped: np.ndarray, light: float) -> np.ndarray:
    """`weights`, limited around the `clipped` blocks of a frame that had `light` times the reference's exposure.

    Only dark samples are left there, and they must not outweigh the frames that saw it all. Past two stops they are so
    few that they only mislead.
    """
    among = cv2.dilate(clipped.view(np.uint8), np.ones((3, 3))) > 0
    return np.where(among, np.minimum(weights, min(1, (4 / light) ** 2)), weights)
