"""How far each part of a frame agrees with the reference. All maps are per block, in the frame's own geometry.

Differences are measured in variances of one sample's noise. Some difference is always allowed: what noise
explains, and a share of the local texture, because aliasing makes aligned frames differ too. That part is the
very detail that a burst adds.
"""

from typing import NamedTuple

import cv2
import numpy as np

from burstfuse.guides import GREY_PITCH, GREY_VARIANCE, Guide
from burstfuse.resample import resampled, sample_at
from burstfuse.samples import BLOCK, MESH_PITCH
from burstfuse.weigh.lines import in_step
from burstfuse.weigh.precision import relative_weight

DETAIL_NOISE = 0.353  # `detail_energy` of a grey guide's noise, per unit of variance
# Shares of the texture. Fine lines alias into strong false colour, and into false brightness once one colour clips.
GREY_ALLOWANCE, CLIPPED_ALLOWANCE, COLOUR_ALLOWANCE = 0.035, 0.03, 1.0
LIGHT_ALLOWANCE = 0.012  # share of the signal: vignetting and flare move with the camera
TOLERANCE = 0.1  # the unexplained difference at which trust is a half
VISIBLE = 0.08  # share of the texture that has to show in the grey guide
BLUR_PENALTY = 60.0
LEAST_TRUST = 0.02


class View(NamedTuple):
    guide: Guide
    grey: np.ndarray  # stabilised, so that the difference between the two views has unit variance
    detail: np.ndarray  # per block, the `detail_energy` of that

    @classmethod
    def of(cls, guide: Guide, grey: np.ndarray) -> "View":
        return cls(guide, grey, _per_block(detail_energy(grey), guide.texture.shape))


class Trust(NamedTuple):
    agreement: np.ndarray  # (rows, columns) from 0 to 1
    doubt: np.ndarray  # likewise: how plainly it shows something else, where the reference saw the place at all
    weights: np.ndarray  # (rows, columns, 3 or 1): agreement, less for blur, times the ratio of noise variances
    noise_ratio: float  # the variance of the typical difference, over what the noise models predict
    softness: float  # share of the reference's finest contrast that the frame has lost to blur


def weigh(frame: View, reference: View, landing: np.ndarray, alike: bool, whole: Trust | None = None) -> Trust:
    """`landing` is where the frame's mesh nodes fall in the reference. If exposed `alike`, colours share a weight.

    For a subject that was cut out of a frame, `whole` is what was found of that frame.
    """
    shape = frame.guide.texture.shape
    centre = (BLOCK - 1) / 2
    at_blocks = (resampled(landing, shape, BLOCK / MESH_PITCH, centre / MESH_PITCH) - centre) / BLOCK
    at_pixels = resampled(landing / GREY_PITCH, frame.grey.shape, GREY_PITCH / MESH_PITCH)
    inside = cv2.inRange(at_blocks, np.array([-0.5, -0.5]), np.subtract(reference.detail.shape[::-1], 0.5)) > 0

    def seen(image: np.ndarray, at: np.ndarray = at_blocks, method: int = cv2.INTER_LINEAR) -> np.ndarray:
        return sample_at(image, at, method)

    colour, own_colour = _smooth(seen(reference.guide.colour)), _smooth(frame.guide.colour)
    light = np.maximum(colour, 0)
    variance, own_variance = (_variance(view.guide, light) for view in (reference, frame))
    both = variance + own_variance
    sharp = np.maximum(_smooth(seen(reference.guide.texture)) - variance[..., 1], 0) / own_variance[..., 1]
    own_texture = np.maximum(_smooth(frame.guide.texture) / own_variance[..., 1] - 1, 0)
    texture = np.minimum(sharp, own_texture)

    gap = frame.grey - seen(reference.grey, at_pixels, cv2.INTER_CUBIC)
    fine, broad = _smooth(_per_block(gap * gap, shape)), np.square(_smooth(_per_block(gap, shape)))
    clipped = cv2.dilate(np.maximum(frame.guide.clipped, seen(reference.guide.clipped)), np.ones((3, 3)))
    noise_ratio = whole.noise_ratio if whole else _noise_ratio(fine, inside & (clipped == 0))
    shortfall = min(max(noise_ratio, 1), 3)
    per_sample = (
        GREY_VARIANCE * both[..., 1] / own_variance[..., 1] / float(frame.guide.shares.sum())
    )  # in a unit of `gap`
    allowance = texture * (GREY_ALLOWANCE + CLIPPED_ALLOWANCE * clipped)
    allowance += np.square(LIGHT_ALLOWANCE * light[..., 1]) / own_variance[..., 1]
    grey = np.maximum(fine - 1.9 * shortfall, 2.5 * (broad - 0.5 * shortfall)) * per_sample - allowance

    chance = both * (3.5 * shortfall / (9 * BLOCK**2 * frame.guide.shares)).astype(np.float32)
    excess = (np.square(own_colour - colour) - chance - np.square(2 * LIGHT_ALLOWANCE * light)) / own_variance
    hue = cv2.transform(excess, np.full((1, 3), 1 / 3)) - COLOUR_ALLOWANCE * texture

    unexplained = np.maximum(grey, 2 * hue).clip(0) / (TOLERANCE + allowance)
    agreement = 1 / (1 + np.minimum(unexplained, 1e3) ** 2)

    # Where nearly all the contrast is finer than the guides, their agreement proves nothing.
    strongest = np.maximum(sharp, own_texture)
    mean = _smooth(_per_block(frame.grey, shape))
    visible = (_smooth(_per_block(np.square(frame.grey), shape)) - mean * mean) * per_sample
    blind = ((strongest > 2) & (visible < VISIBLE * strongest)).view(np.uint8)
    blind = cv2.morphologyEx(blind, cv2.MORPH_OPEN, np.ones((3, 3))) > 0  # lines cover an area; chance does not
    if blind.any():
        agreement *= in_step(frame.guide.frame, reference.guide.frame, at_blocks, blind)
    agreement = np.minimum(agreement, _smooth(cv2.erode(agreement, np.ones((3, 3)))))

    share = float(own_variance[::8, ::8, 1].mean() / both[::8, ::8, 1].mean())  # the frame's part of the noise
    own_detail = frame.detail - DETAIL_NOISE * share
    detail = seen(reference.detail) - DETAIL_NOISE * (1 - share)
    if whole:
        agreement *= inside & (clipped == 0)  # any two clipped places agree
        softness = max(whole.softness, _softness(own_detail, detail, agreement > 0.5))
    else:
        softness = _softness(own_detail, detail, inside)

    trust = agreement / (1 + BLUR_PENALTY * softness**2 * sharp)
    trust *= trust > LEAST_TRUST
    colours = np.s_[..., 1:2] if alike else ...
    weights = trust[..., None] * relative_weight(variance[colours], own_variance[colours], sharp)
    return Trust(agreement * inside, (1 - agreement) * inside, weights, noise_ratio, softness)


def _noise_ratio(differences: np.ndarray, usable: np.ndarray) -> float:
    """Where the noise model is off, the best-matching parts of the picture show it."""
    typical = differences[::3, ::3][usable[::3, ::3]]
    return float(np.percentile(typical, 30)) / 0.82 if typical.size > 30 else 1.0


def _softness(own_detail: np.ndarray, detail: np.ndarray, where: np.ndarray) -> float:
    own, wanted = (energy[where].sum() + 0.05 * where.sum() + 1 for energy in (own_detail, detail))
    return float(max(0.93 - np.sqrt(max(own / max(wanted, 1), 0)), 0))


def detail_energy(grey: np.ndarray) -> np.ndarray:
    detail = grey - cv2.GaussianBlur(grey, (3, 3), 0)
    return detail * detail


def _variance(guide: Guide, light: np.ndarray) -> np.ndarray:
    return cv2.transform(light, np.column_stack([np.diag(guide.noise.shot), guide.noise.read]))


def _smooth(image: np.ndarray) -> np.ndarray:
    # Not a box filter, whose running sums lose small values that follow large ones.
    return cv2.sepFilter2D(image, -1, np.full(3, 1 / 3), np.full(3, 1 / 3), borderType=cv2.BORDER_REPLICATE)


def _per_block(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    short = [n * BLOCK // GREY_PITCH - have for n, have in zip(shape, image.shape, strict=True)]
    if any(short):
        image = cv2.copyMakeBorder(image, 0, short[0], 0, short[1], cv2.BORDER_REPLICATE)
    return cv2.resize(image, (shape[1], shape[0]), interpolation=cv2.INTER_AREA)
