"""A grey guide at every scale."""

from functools import cached_property

import cv2
import numpy as np

THUMBNAIL = 320  # longest side of the level on which features are found

SMALLEST_LEVEL = 40  # pixels on the shorter side


def pyramid(grey: np.ndarray) -> list[np.ndarray]:
    """Finest first. Pixel (i, j) of each level sits on (2i, 2j) of the one before."""
    levels = [grey]
    while min(levels[-1].shape) >= 2 * SMALLEST_LEVEL:
        levels.append(cv2.pyrDown(levels[-1]))
    return levels


def spline(image: np.ndarray) -> np.ndarray:
    """The coefficients of the cubic spline through `image`. Cheaper cubics shift fine detail by 0.05 pixels."""
    taps = (3**0.5 - 2) ** abs(np.arange(-4, 5))
    return cv2.sepFilter2D(image, -1, taps / taps.sum(), taps / taps.sum())


def level_variance(level: int) -> float:
    """What is left at `level` of a noise variance of 1 at level 0."""
    return 0.2 ** min(level, 1) * 0.238 ** max(level - 1, 0)


def thumbnail_level(levels: list[np.ndarray]) -> int:
    return next((n for n, level in enumerate(levels) if max(level.shape) <= THUMBNAIL), len(levels) - 1)


class Thumbnail:
    """A small picture whose brightness and contrast no longer matter."""

    def __init__(self, grey: np.ndarray) -> None:
        detail = grey - cv2.GaussianBlur(grey, (0, 0), 12)
        self.image = np.tanh(detail / (2 * detail.std() + 1e-20))

    @cached_property
    def features(self) -> tuple[np.ndarray, np.ndarray | None]:
        """SIFT's (N, 2) points and their descriptors, as in the CKN paper."""
        keypoints, descriptors = cv2.SIFT.create(400).detectAndCompute((self.image * 127 + 128).astype(np.uint8), None)
        return np.array([point.pt for point in keypoints], np.float32), descriptors
