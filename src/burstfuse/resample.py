"""Reading maps and guides between their pixels. Edges repeat."""

import cv2
import numpy as np


def sample_at(image: np.ndarray, xy: np.ndarray, method: int = cv2.INTER_LINEAR) -> np.ndarray:
    """`image` at the (H, W, 2) positions `xy`."""
    return cv2.remap(image, xy.astype(np.float32, copy=False), None, method, borderMode=cv2.BORDER_REPLICATE)


def resampled(grid: np.ndarray, shape: tuple[int, ...], step: float, start: float = 0.0) -> np.ndarray:
    """`grid` at start, start + step, ... along both axes."""
    matrix = np.array([[step, 0, start], [0, step, start]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(grid, matrix, (shape[1], shape[0]), flags=flags, borderMode=cv2.BORDER_REPLICATE)
