"""How much brighter one frame is than another, going by their pixels."""

import cv2
import numpy as np

LEAST_BLOCKS = 12  # fewer have no median to speak of
SIGMAS = 3  # one block in 370 lies further off by chance
LEAST_CHANGE = 0.005  # shutters repeat about this well, and less shows in no comparison
SIGMA_PER_MAD = 1.4826  # for a Gaussian
MOST_RATIO = 256  # eight stops, past which two frames share no usable range


def light_ratio(frame: np.ndarray, reference: np.ndarray, usable: np.ndarray) -> float:
    """From two aligned grey pictures and where both are unclipped. Exactly 1 unless they clearly differ."""
    usable = cv2.erode(usable.astype(np.uint8), np.ones((3, 3))).astype(bool)
    if usable.sum() < 2 * LEAST_BLOCKS:
        return 1.0
    a, b = (cv2.blur(image, (3, 3))[usable].astype(float) for image in (frame, reference))
    if min(a.mean(), b.mean()) <= 0:
        return 1.0
    level = a / a.mean() + b / b.mean()
    bright = (level >= np.median(level)) & (a > 0) & (b > 0)  # shadows are noisy, and biased if cut off at black
    if bright.sum() < LEAST_BLOCKS:
        return 1.0
    logs = np.log(a[bright] / b[bright])
    off = abs(logs - np.median(logs))
    spread = SIGMA_PER_MAD * np.median(off)
    agreed = off <= SIGMAS * spread  # not on something that moved
    ratio = a[bright][agreed].sum() / b[bright][agreed].sum()
    error = 3 * spread / np.sqrt(agreed.sum())  # the blur ties nine pixels together
    differs = abs(np.log(ratio)) > max(SIGMAS * error, LEAST_CHANGE)
    return float(np.clip(ratio, 1 / MOST_RATIO, MOST_RATIO)) if differs else 1.0
