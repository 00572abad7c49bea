"""Which blocks of the reference show the sky, and which the ground."""

import cv2
import numpy as np

from burstfuse.align.stars import BACKGROUND
from burstfuse.guides.guide import GREY_PITCH
from burstfuse.samples.cloud import BLOCK

SWITCH = 4.0  # nats that a block needs to differ from its surroundings: half of what a star of 4 sigmas gives
SPECK = 25  # blocks: ground that is no larger, with sky all around it, is a warm pixel


def ground_evidence(picture: np.ndarray, ground: np.ndarray, sky: np.ndarray, variance: float) -> np.ndarray:
    """Nats by which `ground` predicts each pixel better than `sky` does; 0 where either is NaN.

    All three are the `detail` of grey pictures. `variance` is the picture's noise. The filter that lowers it also
    correlates it, so that it still holds for sums of pixels.
    """
    return np.nan_to_num((sky - ground) * (sky + ground - 2 * picture)) / np.float32(2 * variance)


def sky_region(reference: np.ndarray, ground: np.ndarray, sky: np.ndarray, stars: np.ndarray) -> np.ndarray:
    """uint8 per block, 1 for sky.

    `ground` and `sky` are the other frames' mean detail, aligned on each. `stars` are (N, 2) sensor positions.
    """
    scale = BLOCK // GREY_PITCH
    evidence = ground_evidence(reference, ground, sky, 1.0)
    for axis, length in enumerate(evidence.shape):
        evidence = np.add.reduceat(evidence, np.arange(0, length, scale), axis)
    evidence -= max(_blank_sky(evidence, stars), 0)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats((_pooled(evidence) > 0).view(np.uint8))
    return ((labels == 0) | (statistics[:, cv2.CC_STAT_AREA] <= SPECK)[labels]).view(np.uint8)


def _blank_sky(evidence: np.ndarray, stars: np.ndarray) -> float:
    """The usual evidence beside a star. A sensor's pattern stays as the ground does, and speaks for it everywhere."""
    side = BACKGROUND * GREY_PITCH // BLOCK
    means = cv2.blur(evidence.clip(-SWITCH, SWITCH), (side, side))
    beside = stars[:, None] / BLOCK + side * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])
    return float(np.median(cv2.remap(means, beside.astype(np.float32), None, cv2.INTER_NEAREST)))


def _pooled(evidence: np.ndarray) -> np.ndarray:
    """Belief propagation on a pyramid: a block without evidence goes with the nearest that have some."""
    if max(evidence.shape) <= 2:
        return evidence
    around = _pooled(4 * cv2.pyrDown(evidence.clip(-SWITCH, SWITCH)))
    return evidence + cv2.pyrUp(around.clip(-SWITCH, SWITCH))[: evidence.shape[0], : evidence.shape[1]]
