"""Which blocks of the reference show the sky, and which the ground."""

import cv2
import numpy as np

from burstfuse.align.stars import BACKGROUND, detail
from burstfuse.core.resample import sample_at
from burstfuse.guides.guide import GREY_PITCH
from burstfuse.samples.cloud import BLOCK

SWITCH = 4.0  # nats that a block needs to differ from its surroundings: half of what a star of 4 sigmas gives
UNSEEN_STARS = 0.1  # nats for a block that looks like sky; more loses faint ground, on simulated nights
PATTERN_MARGIN = 2  # a pattern's mean evidence is about twice its median, because of warm pixels
SPECK = 25  # blocks: ground that is no larger, with sky all around it, is a warm pixel
AROUND = BACKGROUND * GREY_PITCH // BLOCK + 1  # blocks across, beyond which a star leaves no trace in the `detail`
BESIDE = AROUND * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])


def sky_region(grey: np.ndarray, ground: np.ndarray, sky: np.ndarray, stars: np.ndarray) -> np.ndarray:
    """uint8 per block, 1 for sky: where `sky` predicts the reference's stabilised `grey` better than `ground` does.

    Those two are the other frames' mean `detail`, moved as each layer moves. `stars` are (N, 2) sensor positions.
    """
    for_ground = _per_block((sky - ground) * (sky + ground - 2 * detail(grey)) / 2)  # nats
    blank = stars[:, None] / BLOCK + BESIDE
    # A sensor's pattern stays as the ground does, and speaks for it everywhere.
    pattern = float(np.median(sample_at(cv2.blur(for_ground.clip(-SWITCH, SWITCH), (AROUND, AROUND)), blank)))
    for_ground -= PATTERN_MARGIN * max(pattern, 0) + UNSEEN_STARS * _as_bright_as(_per_block(grey), blank)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats((_pooled(for_ground) > 0).view(np.uint8))
    is_sky = np.append(True, statistics[1:, cv2.CC_STAT_AREA] <= SPECK)
    return is_sky[labels.astype(int)].view(np.uint8)


def _as_bright_as(blocks: np.ndarray, places: np.ndarray) -> np.ndarray:
    background = cv2.medianBlur(blocks, AROUND)
    low, high = np.percentile(sample_at(background, places), (10, 90))  # some of them fall on the ground
    return (background >= low) & (background <= high)


def _per_block(grey: np.ndarray) -> np.ndarray:
    for axis, length in enumerate(grey.shape):
        grey = np.add.reduceat(grey, np.arange(0, length, BLOCK // GREY_PITCH), axis)
    return grey


def _pooled(evidence: np.ndarray) -> np.ndarray:
    """Belief propagation on a pyramid: a block without evidence goes with the nearest that have some."""
    if max(evidence.shape) <= 2:
        return evidence
    around = _pooled(4 * cv2.pyrDown(evidence.clip(-SWITCH, SWITCH)))
    return evidence + cv2.pyrUp(around.clip(-SWITCH, SWITCH))[: evidence.shape[0], : evidence.shape[1]]
