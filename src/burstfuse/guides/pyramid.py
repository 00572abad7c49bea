"""A grey guide at every scale."""

from functools import cached_property

import cv2
import numpy as np

THUMBNAIL = 320  # longest side of the level on which features are found; a tenth of a megapixel keeps that quick
SMALLEST_LEVEL = 40  # pixels on the shorter side: five tiles
SHADING = 12  # sigma in a thumbnail's pixels. What is smoother may be vignetting or flare, which go with the camera.
FEATURES = 400  # enough that a fifth of the picture still holds dozens
SPLINE_POLE, SPLINE_TAPS = 3**0.5 - 2, 4  # the taps on each side fall by this factor, and the next would be 0.1%
# Of the noise's variance, which the guide's filter has correlated: what the first reduction leaves, and each later one.
FIRST_REDUCTION, LATER_REDUCTION = 0.2, 0.238


def pyramid(grey: np.ndarray) -> list[np.ndarray]:
    """Finest first. Pixel (i, j) of each level sits on (2i, 2j) of the one before."""
    levels = [grey]
    while min(levels[-1].shape) >= 2 * SMALLEST_LEVEL:
        levels.append(cv2.pyrDown(levels[-1]))
    return levels


def spline(image: np.ndarray) -> np.ndarray:
    """The coefficients of the cubic spline through `image`. Cheaper cubics shift fine detail by 0.05 pixels."""
    taps = SPLINE_POLE ** abs(np.arange(-SPLINE_TAPS, SPLINE_TAPS + 1))
    return cv2.sepFilter2D(image, -1, taps / taps.sum(), taps / taps.sum())


def level_variance(level: int) -> float:
    """What is left at `level` of a noise variance of 1 at level 0."""
    return FIRST_REDUCTION ** min(level, 1) * LATER_REDUCTION ** max(level - 1, 0)


def thumbnail_level(levels: list[np.ndarray]) -> int:
    return next((n for n, level in enumerate(levels) if max(level.shape) <= THUMBNAIL), len(levels) - 1)


class Thumbnail:
    """A small picture whose brightness and contrast no longer matter."""

    def __init__(self, grey: np.ndarray) -> None:
        detail = grey - cv2.GaussianBlur(grey, (0, 0), SHADING)
        self.variance = float(detail.var())
        self.image = np.tanh(detail / (2 * detail.std() + 1e-20))  # so that a few lamps do not outvote the rest

    @cached_property
    def features(self) -> tuple[np.ndarray, np.ndarray | None]:
        """SIFT's (N, 2) points and their descriptors, as in the CKN paper."""
        as_bytes = (self.image * 127 + 128).astype(np.uint8)
        keypoints, descriptors = cv2.SIFT.create(FEATURES).detectAndCompute(as_bytes, None)
        return np.array([point.pt for point in keypoints], np.float32), descriptors
