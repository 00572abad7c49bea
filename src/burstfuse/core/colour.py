"""Colour arithmetic. Matrices are named source-to-target and act on column vectors."""

import numpy as np

SRGB_TO_XYZ = np.array(
    [[0.4124564, 0.3575761, 0.1804375], [0.2126729, 0.7151522, 0.0721750], [0.0193339, 0.1191920, 0.9503041]]
)
SRGB_KNEE = 0.0031308  # where the curve of IEC 61966-2-1 turns from a line into a power
WORST_CONDITION = 100  # of a colour matrix; those of real cameras are under 10


def srgb_to_balanced(xyz_to_camera: np.ndarray) -> np.ndarray:
    """Linear sRGB to white-balanced camera RGB: white stays (1, 1, 1)."""
    matrix = xyz_to_camera @ SRGB_TO_XYZ
    return matrix / matrix.sum(1, keepdims=True)


def srgb_encode(linear: np.ndarray) -> np.ndarray:
    """Clip to [0, 1] and apply the sRGB curve."""
    x = np.clip(linear, 0, 1)
    return np.where(x > SRGB_KNEE, 1.055 * x ** (1 / 2.4) - 0.055, 12.92 * x)


def srgb_decode(encoded: np.ndarray) -> np.ndarray:
    """The inverse of `srgb_encode`."""
    return np.where(encoded > 12.92 * SRGB_KNEE, ((encoded + 0.055) / 1.055) ** 2.4, encoded / 12.92)


def is_camera_matrix(xyz_to_camera: np.ndarray) -> bool:
    """False for the zeros and nonsense that stand in for an unknown matrix."""
    if not np.isfinite(xyz_to_camera).all() or (xyz_to_camera @ SRGB_TO_XYZ).sum(1).min() <= 1e-3:
        return False
    return bool(np.linalg.cond(srgb_to_balanced(xyz_to_camera)) < WORST_CONDITION)
