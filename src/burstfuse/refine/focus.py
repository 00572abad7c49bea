"""Lines of focus sensors, and two greens that differ: gains on one colour, in lines that recur at a fixed pitch.

Lines in the scene show in every colour, and are left alone.
"""

from collections.abc import Sequence

import numpy as np

from burstfuse.core.jit import jit
from burstfuse.guides.exposure import Exposure
from burstfuse.refine.estimates import SIGMAS, robust_sigma
from burstfuse.refine.profiles import nearby, profile_noise, step

LEAST_REPEATS = 6  # fewer lines have no scatter to be judged by
MOST_SETS = 64  # of lines with one pitch and phase; some sensors repeat an uneven run of three dozen
LEAST_GAIN = 0.004  # a fifth of what two greens are reported to differ by
MOST_GAIN = 0.75  # a half-covered photosite loses 0.5
MOST_BETWEEN_GREENS = 0.1  # no other colour can vouch for alternate lines, and past this they are a test chart
SCENE_SHARE = 0.2  # of a line in the scene, at least 1/4 shows in the other colours' second differences
DARK = 20  # read sigmas; below, an offset of a fifth of one would pass for a gain of over 1%
ROUNDS = 3  # of Gauss and Newton's method
KERNEL = np.array([-0.5, 1, -0.5])
PROBE = 12  # lines apart, at which the noise is judged: too far for the kernel, and in step with the commonest pitches


def line_gains(exposures: Sequence[Exposure], profiles: Sequence[np.ndarray], axis: int) -> np.ndarray:
    """(lines, 3) the gains that even them out."""
    colours = exposures[0].frame.colours
    lines = np.concatenate(profiles, 1)
    noise = np.hstack([profile_noise(e, axis, own[..., 1]) for e, own in zip(exposures, profiles, strict=True)])
    having = [np.flatnonzero(np.resize((colours == c).any((1 - axis, 2)), len(lines))) for c in range(3)]
    gains, dark = np.ones((len(lines), 3), np.float32), DARK * float(exposures[0].noise.read[1]) ** 0.5
    for _ in range(ROUNDS):
        excess, levels, found = np.full((len(lines), 3), np.nan), np.empty(3), np.zeros_like(gains)
        for colour, at in enumerate(having):
            excess[at, colour], levels[colour] = _excess(
                lines[at, :, colour] * gains[at, colour, None], noise[at], dark
            )
        for colour, at in enumerate(having):
            # The scene's lines are about the same share of every colour, and offset lines the same amount.
            others = np.delete(excess[at] * np.maximum(levels / levels[colour], 1), colour, 1)
            others = np.nansum(others, 1) / np.isfinite(others).sum(1).clip(1)
            found[at, colour] = _recurring(excess[at, colour], others)
        if not found.any():
            break
        gains /= 1 + found.clip(-MOST_GAIN, MOST_GAIN)
    return gains


def _excess(lines: np.ndarray, noise: np.ndarray, dark: float) -> tuple[np.ndarray, float]:
    """(lines,) by what share each is brighter than the two beside it, going by the flat places; and their level."""
    usable = np.isfinite(level := nearby(lines))
    level, lines = np.where(usable, level, np.float32(0)), np.nan_to_num(lines)
    weights = level / (noise + nearby(step(lines, 1) ** 2)) * (level * level / (level * level + dark * dark))
    ripples = np.pad(np.diff(lines, 2, axis=0) / -2, ((1, 1), (0, 0)))
    known = (weights * level).sum(1) + 1e-30
    return (weights * ripples).sum(1) / known, float(known.sum() / (abs(weights).sum() + 1e-30))


def _recurring(excess: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The lines' gains less 1, by matching pursuit: the set that explains most is taken out, until none stands out."""
    found = np.zeros_like(excess)
    for _ in range(MOST_SETS):
        matched = np.convolve(excess, KERNEL / (KERNEL @ KERNEL), "same")
        pitch, phase = _strongest(matched, robust_sigma(matched[PROBE:] - matched[:-PROBE]) / 2**0.5)
        if not pitch:
            break
        lines = np.zeros_like(excess)
        lines[phase::pitch] = 1
        if pitch == 2:  # neither green is the true one
            lines -= 0.5
        shape = np.convolve(lines, KERNEL, "same")
        gain = shape @ excess / (shape @ shape)
        in_others = shape @ others / (shape @ shape) / gain
        if in_others > SCENE_SHARE or not LEAST_GAIN < abs(gain) < (MOST_BETWEEN_GREENS if pitch == 2 else np.inf):
            break
        found, excess = found + gain * lines, excess - gain * shape
    return found


@jit
def _strongest(matched: np.ndarray, least_sigma: float) -> tuple[int, int]:
    """The pitch and phase of the set of lines with most in common, if that is beyond chance; or else a pitch of 0."""
    longest, best, found = len(matched) // LEAST_REPEATS, 0.0, (0, 0)
    threshold = SIGMAS**2 + 2 * np.log(longest**2 / 2 + 1)  # so many sets are tried
    for pitch in range(2, longest + 1):
        for phase in range(pitch):
            total, square, count = 0.0, 0.0, 0
            for value in matched[phase::pitch]:
                total, square, count = total + value, square + value * value, count + 1
            explained = total * total / count
            if explained > best and explained > threshold * max((square - explained) / (count - 1), least_sigma**2):
                best, found = explained, (pitch, phase)
    return found
