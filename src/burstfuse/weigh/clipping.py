"""Where a frame is saturated."""

import cv2
import numpy as np

from burstfuse.core.noise import NoiseModel

NEARLY = 0.99  # share of the ceiling that counts as reaching it, for sensors that saturate softly
FLAT = 1.5  # a block's variance over the noise's: pure noise stays under it in five blocks of six
MOST_LIGHT = 4  # times the reference's exposure, past which the samples left between clipped ones only mislead


def nearly_clipped(colour: np.ndarray, texture: np.ndarray, ceiling: float, noise: NoiseModel) -> np.ndarray:
    """The blocks, from their `guides.block_means`, in which noise rather than the scene decides whether a sample clips.

    Keeping just the unclipped samples there would darken the picture.
    """
    variance = noise.variance(np.full(3, ceiling))
    return (colour > NEARLY * ceiling - np.sqrt(variance)) & (texture < FLAT * variance[1])[..., None]


def among_clipped(weights: np.ndarray, clipped: np.ndarray, light: float) -> np.ndarray:
    """`weights`, limited around the `clipped` blocks of a frame that had `light` times the reference's exposure.

    Only dark samples are left there, and they must not outweigh the frames that saw it all.
    """
    reach = max(round(np.log2(light) / 2), 1)  # a block for each two stops: weightier samples reach further
    among = cv2.dilate(clipped.view(np.uint8), np.ones((2 * reach + 1,) * 2)) > 0
    return np.where(among, np.minimum(weights, min(1, (MOST_LIGHT / light) ** 2)), weights)
