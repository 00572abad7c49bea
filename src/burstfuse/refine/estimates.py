"""How far an estimate is believed."""

import numpy as np

from burstfuse.align.light import SIGMA_PER_MAD

SIGMAS = 4.0  # one clean estimate in 30,000 gets this far by chance


def believed(estimate: float, error: float) -> float:
    """The non-negative garrote: nothing within chance, and nearly all of what is far beyond it."""
    return estimate - (SIGMAS * error) ** 2 / estimate if abs(estimate) > SIGMAS * error else 0.0


def shrunk(estimates: np.ndarray, precisions: np.ndarray, least: float = 0.0) -> np.ndarray:
    """Wiener's filter for quantities of one kind, whose power is what they have beyond chance and beyond `least`.

    `precisions` are 1 / variance, and 0 where nothing is known.
    """
    count = np.count_nonzero(precisions)
    chance = count + SIGMAS * (2 * count) ** 0.5 + SIGMAS**2  # Laurent and Massart's bound on chi-squared
    excess = float(np.vdot(precisions * estimates, estimates)) - chance
    power = max(excess / float(precisions.sum()) - least**2, 0) if excess > 0 else 0.0
    return estimates * (power * precisions / (power * precisions + 1))


def robust_sigma(deviations: np.ndarray) -> float:
    return SIGMA_PER_MAD * float(np.median(abs(deviations))) if deviations.size else 0.0
