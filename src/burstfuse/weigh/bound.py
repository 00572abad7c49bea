"""The most agreement that a plain difference leaves room for.

The trust network has seen only simulated scenes. Whatever it makes of another, a block that differs by more than noise,
aliasing and the light can explain does not count.
"""

import numpy as np

from burstfuse.core.jit import jit
from burstfuse.guides.guide import GREY_VARIANCE
from burstfuse.weigh.differences import SMOOTHED, Blocks, Conditions

# Differences are in variances of one sample's noise.
TOLERANCE = np.float32(0.1)  # a ghost of a third of the noise's sigma is the faintest that shows in a merge
GREY_CHANCE, COLOUR_CHANCE = np.float32(2.2), np.float32(3.5)  # times their mean, pure noise passes one time in 60
# Shares of the texture by which aligned frames of fine lines were measured to differ, in brightness and in colour.
GREY_ALIASING, COLOUR_ALIASING = np.float32(0.06), np.float32(1)
DRIFT = np.float32(0.025)  # share of the light: vignetting and flare move with the camera


@jit
def most_agreement(squares: np.ndarray, blocks: Blocks, given: Conditions) -> np.ndarray:
    """(rows, columns) from 0 to 1. `squares` is the local mean of the squared difference in stabilised grey."""
    bound = np.empty_like(squares)
    zero, one, third = np.float32(0), np.float32(1), np.float32(1 / 3)
    chance = COLOUR_CHANCE * given.shortfall / (np.float32(SMOOTHED) * given.shares)
    shot, read = given.own_noise[0] + given.noise[0], given.own_noise[1] + given.noise[1]
    grey_variance = np.float32(2 * GREY_VARIANCE) / given.shares.sum()
    for i in range(len(bound)):
        own, seen = blocks.own[i].reshape(-1), blocks.seen[i].reshape(-1)
        for j in range(bound.shape[1]):
            colour = zero
            for c in range(3):
                light, gap = max(seen[4 * j + c], zero), own[4 * j + c] - seen[4 * j + c]
                colour += (gap * gap - DRIFT * DRIFT * light * light) / (shot[c] * light + read[c]) - chance[c]
            light = max(seen[4 * j + 1], zero)
            precision = np.float32(2) / (shot[1] * light + read[1])
            texture = max(min(own[4 * j + 3], seen[4 * j + 3]) * precision - one, zero)
            allowed = GREY_ALIASING * texture + DRIFT * DRIFT * light * light * precision
            grey = (squares[i, j] - GREY_CHANCE * given.shortfall) * grey_variance - allowed
            excess = max(grey, np.float32(4) * third * colour - COLOUR_ALIASING * texture, zero) / (TOLERANCE + allowed)
            bound[i, j] = one / (one + min(excess, np.float32(1e3)) ** 2)
    return bound
