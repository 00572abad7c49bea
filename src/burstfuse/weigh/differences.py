"""How a frame differs from the reference, block by block, beyond what noise and aliasing explain.

Differences are measured in variances of one sample's noise. Some difference is always allowed: what noise
explains, and a share of the local texture, because aliasing makes aligned frames differ too. That part is the
very detail that a burst adds.
"""

import numpy as np

from burstfuse.core.jit import jit
from burstfuse.guides.guide import GREY_VARIANCE
from burstfuse.samples.cloud import BLOCK

# Shares of the texture. Fine lines alias into strong false colour, and into false brightness once one colour clips.
GREY_ALLOWANCE, CLIPPED_ALLOWANCE, COLOUR_ALLOWANCE = np.float32(0.035), np.float32(0.03), np.float32(1)
LIGHT_ALLOWANCE = np.float32(0.012)  # share of the signal: vignetting and flare move with the camera
TOLERANCE = np.float32(0.1)  # the unexplained difference at which agreement is a half
VISIBLE = np.float32(0.08)  # share of the texture that has to show in the grey guide


@jit
def judge(
    own: np.ndarray,
    seen: np.ndarray,
    greys: np.ndarray,
    clipped: np.ndarray,
    own_noise: np.ndarray,
    noise: np.ndarray,
    shares: np.ndarray,
    shortfall: np.float32,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each of N blocks: agreement from 0 to 1, the reference's texture, and whether the guides are blind there.

    Args:
        own: (4 N,) red, green, blue and texture of each block of the frame.
        seen: The same of the reference, at the same places.
        greys: (4 N,) local means of the difference in stabilised grey, its square, the frame's grey and its square.
        clipped: (N,) 1 where either is clipped.
        own_noise: (2, 3) shot and read terms of the frame.
        noise: Those of the reference.
        shares: (3,) samples of each colour per pixel.
        shortfall: How many times the noise's variance may be underrated.
    """
    agreement, sharp, blind = np.empty_like(clipped), np.empty_like(clipped), np.empty(len(clipped), np.uint8)
    zero, one, two = np.float32(0), np.float32(1), np.float32(2)
    chance = np.float32(3.5 / (9 * BLOCK**2)) * shortfall / shares
    grey_variance = np.float32(GREY_VARIANCE) / shares.sum()
    for n in range(len(clipped)):
        hue = zero
        for c in range(3):
            light = max(seen[4 * n + c], zero)
            own_variance = own_noise[0, c] * light + own_noise[1, c]
            expected = chance[c] * (own_variance + noise[0, c] * light + noise[1, c])
            gap, drift = own[4 * n + c] - seen[4 * n + c], two * LIGHT_ALLOWANCE * light
            hue += (gap * gap - expected - drift * drift) / (np.float32(3) * own_variance)

        light = max(seen[4 * n + 1], zero)
        variance, per_variance = noise[0, 1] * light + noise[1, 1], one / (own_noise[0, 1] * light + own_noise[1, 1])
        sharp[n] = max(seen[4 * n + 3] - variance, zero) * per_variance
        own_texture = max(own[4 * n + 3] * per_variance - one, zero)
        texture, strongest = min(sharp[n], own_texture), max(sharp[n], own_texture)

        broad, fine, mean, square = greys[4 * n], greys[4 * n + 1], greys[4 * n + 2], greys[4 * n + 3]
        per_sample = grey_variance * (one + variance * per_variance)  # in a unit of the stabilised grey
        allowance = texture * (GREY_ALLOWANCE + CLIPPED_ALLOWANCE * clipped[n])
        allowance += LIGHT_ALLOWANCE * light * LIGHT_ALLOWANCE * light * per_variance
        grey = max(fine - np.float32(1.9) * shortfall, np.float32(2.5) * (broad * broad - shortfall / two))
        excess = max(grey * per_sample - allowance, two * (hue - COLOUR_ALLOWANCE * texture), zero)
        unexplained = min(excess / (TOLERANCE + allowance), np.float32(1e3))
        agreement[n] = one / (one + unexplained * unexplained)
        # Where nearly all the contrast is finer than the guides, their agreement proves nothing.
        blind[n] = (strongest > two) & ((square - mean * mean) * per_sample < VISIBLE * strongest)
    return agreement, sharp, blind
