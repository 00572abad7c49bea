"""White balance, where the file gives none."""

import numpy as np

from burstfuse.core.frame import Frame
from burstfuse.output.highlights import DOUBTED


def white_balance(frame: Frame, rgb: np.ndarray) -> tuple[np.ndarray, str | None]:
    """The camera RGB of white, and a note if it had to be guessed."""
    metadata = frame.metadata
    if frame.monochrome:
        return np.ones(3), None
    if metadata.neutral is not None:
        return metadata.neutral, None
    if metadata.xyz_to_camera is not None:
        daylight = metadata.xyz_to_camera @ (0.95047, 1, 1.08883)
        return daylight / daylight.max(), "The file has no white balance, so daylight is assumed."
    pixels = rgb[:: max(1, len(rgb) // 200), :: max(1, rgb.shape[1] // 200)].reshape(-1, 3)
    pixels = pixels[pixels.max(1) < DOUBTED * frame.levels.ceiling]
    total = np.square(pixels.clip(0), dtype=float).sum(0) ** 0.5  # grey world, leaning to the bright parts
    if total[1] > 0 and all(0.3 < ratio < 1.15 for ratio in total[::2] / total[1]):  # as some light on some sensor
        return total / total.max(), "There is no colour data: white balance is guessed, and primaries taken as sRGB."
    return np.ones(3), "There is no colour data: the values are taken as linear sRGB."
