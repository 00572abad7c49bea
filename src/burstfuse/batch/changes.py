"""What differs between two frames once they are aligned, beyond their noise."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from burstfuse.align.frames import align
from burstfuse.calibrate.frames import calibrate
from burstfuse.calibrate.noise import noise_models
from burstfuse.core import cfa
from burstfuse.core.frame import Frame
from burstfuse.core.limits import SHORTEST_SIDE
from burstfuse.core.noise import NoiseModel
from burstfuse.core.parallel import Workers
from burstfuse.core.resample import resampled, sample_at
from burstfuse.guides.exposure import Exposure
from burstfuse.guides.guide import GREY_PITCH, make_guide, stabilised
from burstfuse.guides.pyramid import level_variance
from burstfuse.samples.gather import MESH_PITCH
from burstfuse.samples.motion import Motion

SKETCH = 2048  # longest side, at most. Its grey picture still gives a letter of a book's page about 4 pixels
WINDOW = 2.5  # sigma in pixels of a band: some 25 independent values, so noise's energy varies by about 30 %
REACH = round(3 * WINDOW)  # pixels by which the next band's window and filter widen a change
BEYOND_NOISE = 4  # times noise's energy: 10 of those deviations, or 3 if the noise is twice what its model says
BANDING = 0.1  # of a grey pixel's noise: the offsets of rows and columns, which no averaging removes
FAINT = 0.02  # contrast below which a difference is put down to shading, flare or uneven flicker
UNLIKE = 0.7  # a lower correlation is other content; other words on the same lines of print reach about 0.5
BLURRED_AWAY = 0.5  # a fine band is not compared when one frame has less than this share of the other's energy
FINE_BANDS = 3  # those that a shaking hand or a missed focus can empty
SMALLEST_BAND = 8  # pixels on the shorter side
PARALLAX = 0.005  # of the longest side: how far a hand's sway moves near things against far ones
LEAST_MOVE = 2 * GREY_PITCH  # pixels: in a small picture, the flow's own errors reach this far


@dataclass(frozen=True)
class Change:
    area: float  # share of the picture that shows something else, or has moved further than parallax
    detail: float  # share of the places with detail that show something else
    shift: tuple[float, float]  # of the view's centre, as shares of the width and the height
    stops: float  # how much the light changed, apart from the camera's settings


def sketch(frame: Frame) -> Exposure:
    """A small, calibrated stand-in."""
    return calibrate([_binned(frame)], 0, Workers(1)).exposures[0]


def _binned(frame: Frame) -> Frame:
    """Means of the green samples, which stand for a mosaic of a grey scene. A small frame stays as it is."""
    period, counts = len(frame.colours), frame.levels.counts
    unit = period // 2 if period % 2 == 0 else period  # what is left of the pattern then repeats as Bayer's does
    side = unit * -(-max(frame.header.size) // (unit * SKETCH))
    if max(frame.header.size) <= SKETCH or min(frame.header.size) // side < SHORTEST_SIDE:
        return frame
    height, width = (n // side for n in frame.header.size)
    plane = counts.shape[2] // 2
    green = cfa.tiled(frame.colours[..., plane, None] == 1, (height * side, width * side))[..., 0]
    total, share = (
        cv2.resize(image.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
        for image in (counts[: height * side, : width * side, plane] * green, green)
    )
    means = np.rint(total / np.maximum(share, side**-2)).astype(np.uint16)
    noise, samples = noise_models([frame])[0], float(share.mean()) * side**2
    return Frame(
        replace(frame.header, size=(height, width)),
        replace(frame.levels, counts=means[..., None], step=1.0),
        cfa.RGGB,
        noise=NoiseModel.of(noise.shot[1] / samples, noise.read[1] / samples),
    )


def change_between(before: Exposure, after: Exposure) -> Change:
    """Frames too dark or too plain to tell count as unchanged."""
    size = after.frame.header.size
    stated = after.frame.header.settings.light_over(before.frame.header.settings)
    _, *aligned = align({0: before, 1: after}, [0], Workers(1))
    after, motion = (aligned[0].exposure, aligned[0].motion) if aligned else (after.relit(stated), Motion.still(size))
    moves = motion.displacement(size)
    layers = [frame.sky.motion.displacement(size) for frame in aligned if frame.sky]
    changed, detailed = _compare(before, after, [moves, *layers])
    # What the whole flow shares is the hand's: in the dark, the homography may have missed it.
    local = motion.flow - np.median(motion.flow, (0, 1))
    far = np.linalg.norm(local, axis=-1) > max(PARALLAX * max(size), LEAST_MOVE)
    x, y = moves[moves.shape[0] // 2, moves.shape[1] // 2] / size[::-1]
    return Change(
        area=max(float(far.mean()), sum(changed)),
        detail=max([0.0] + [part / whole for part, whole in zip(changed, detailed, strict=True) if whole]),
        shift=(float(x), float(y)),
        stops=float(np.log2(after.light / stated)) if any(detailed) else 0.0,  # in darkness, black drifts as much
    )


def _compare(before: Exposure, after: Exposure, layers: list[np.ndarray]) -> tuple[list[float], list[float]]:
    """For each octave, the shares of the picture that newly differ and that have detail. Print shows only in the fine
    ones, and a dark scene only in the coarse ones.
    """
    ceiling = min(before.ceiling, after.ceiling)
    guides = [make_guide(exposure, np.ones(3), ceiling) for exposure in (before, after)]
    noise = np.sum([guide.grey_noise for guide in guides], 0).tolist()
    first, second = (stabilised(guide.grey, *noise) for guide in guides)  # their difference has a variance of 1
    views = [_warped(first, second, moves) for moves in layers]  # each place takes the motion that fits it best
    first = np.choose(np.argmin([cv2.GaussianBlur((v - second) ** 2, (0, 0), WINDOW) for v in views], 0), views)
    changed, detailed, level = [], [], 0
    counted: np.ndarray = np.zeros(second.shape, np.uint8)  # a coarser band would smear what a finer one has found
    while min(first.shape) >= SMALLEST_BAND:
        coarser = cv2.pyrDown(first), cv2.pyrDown(second)
        a, b = (
            fine - cv2.pyrUp(coarse, dstsize=fine.shape[::-1])
            for fine, coarse in zip((first, second), coarser, strict=True)
        )
        difference, in_a, in_b = (cv2.GaussianBlur(band * band, (0, 0), WINDOW) for band in (a - b, a, b))
        # A band holds half of its level's noise. Stabilising takes a root, which halves a contrast.
        floor = BEYOND_NOISE * (level_variance(level) / 2 + BANDING**2 + (FAINT * (first + second) / 4) ** 2)
        has_detail = in_a + in_b > floor
        if level >= FINE_BANDS or _equally_sharp(a, b, has_detail):
            differs = has_detail & (difference > np.maximum(floor, (1 - UNLIKE) * (in_a + in_b)))
            changed.append(float(np.mean(differs & (counted == 0))))
            counted |= differs
            detailed.append(float(has_detail.mean()))
        (first, second), level = coarser, level + 1
        counted = cv2.dilate(counted, np.ones((2 * REACH + 1,) * 2, np.uint8))[::2, ::2].copy()
    return changed, detailed


def _equally_sharp(a: np.ndarray, b: np.ndarray, where: np.ndarray) -> bool:
    """Both across and down, since a shaking hand blurs one way."""
    energies = np.array([[np.square(slope[where]).sum() for slope in np.gradient(band)] for band in (a, b)])
    return bool((energies.min(0) >= BLURRED_AWAY * energies.max(0)).all())


def _warped(first: np.ndarray, second: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """`first` as `second` would see it; `second` itself where it cannot."""
    height, width = second.shape
    places = np.indices(second.shape, np.float32)[::-1].transpose(1, 2, 0)
    places = places + resampled(moves, second.shape, GREY_PITCH / MESH_PITCH) / GREY_PITCH
    seen = ((places >= 0) & (places <= (width - 1, height - 1))).all(-1)
    return np.where(seen, sample_at(first, places, cv2.INTER_CUBIC), second)
