"""How far each part of a frame is trusted. All maps are per block, in the frame's own geometry."""

from typing import NamedTuple

import cv2
import numpy as np

from burstfuse.core.resample import resampled, sample_at, warped
from burstfuse.guides.guide import DETAIL_NOISE, GREY_PITCH, Guide, detail_energy
from burstfuse.guides.pairs import Prepared
from burstfuse.samples.cloud import BLOCK, MESH_PITCH
from burstfuse.weigh.differences import judge
from burstfuse.weigh.lines import in_step
from burstfuse.weigh.precision import relative_weight

BLUR_PENALTY = 60.0
LEAST_TRUST = 0.02
AROUND = np.ones((3, 3))


class View(NamedTuple):
    guide: Guide
    grey: np.ndarray  # stabilised, so that the difference between the two views has unit variance
    detail: np.ndarray  # per block, the `detail_energy` of that
    local: np.ndarray  # (rows, columns, 4) the guide's colour and texture, smoothed

    @classmethod
    def of(cls, prepared: Prepared) -> "View":
        guide, grey = prepared.guide, prepared.grey
        detail = _per_block(detail_energy(grey), guide.texture.shape)
        return cls(guide, grey, detail, _smooth(cv2.merge([guide.colour, guide.texture])))


class Trust(NamedTuple):
    agreement: np.ndarray  # (rows, columns) from 0 to 1
    doubt: np.ndarray  # likewise: how plainly it shows something else, where the reference saw the place at all
    weights: np.ndarray  # (rows, columns, 3 or 1): agreement, less for blur, times the ratio of noise variances
    noise_ratio: float  # the variance of the typical difference, over what the noise models predict
    softness: float  # share of the reference's finest contrast that the frame has lost to blur


def compare(frame: View, reference: View, landing: np.ndarray, alike: bool, whole: Trust | None = None) -> Trust:
    """`landing` is where the frame's mesh nodes fall in the reference. If exposed `alike`, colours share a weight.

    For a subject that was cut out of a frame, `whole` is what was found of that frame.
    """
    shape, centre = frame.detail.shape, (BLOCK - 1) / 2
    at_blocks = resampled((landing - centre) / BLOCK, shape, BLOCK / MESH_PITCH, centre / MESH_PITCH)
    at_pixels = resampled(landing / GREY_PITCH, frame.grey.shape, GREY_PITCH / MESH_PITCH)
    inside = cv2.inRange(at_blocks, np.array([-0.5, -0.5]), np.subtract(reference.detail.shape[::-1], 0.5)) > 0
    seen, gap = sample_at(reference.local, at_blocks), frame.grey - warped(reference.grey, at_pixels)
    powers = gap, gap * gap, frame.grey, frame.grey * frame.grey
    greys = _smooth(cv2.merge([_per_block(power, shape) for power in powers]))
    clipped = cv2.dilate(np.maximum(frame.guide.clipped, sample_at(reference.guide.clipped, at_blocks)), AROUND)
    usable = inside & (clipped == 0)
    noise_ratio = whole.noise_ratio if whole else _noise_ratio(greys[..., 1], usable)

    own_noise, noise = (np.stack([view.guide.noise.shot, view.guide.noise.read]) for view in (frame, reference))
    maps = frame.local.ravel(), seen.ravel(), greys.ravel(), clipped.ravel()
    verdict = judge(*maps, own_noise, noise, frame.guide.shares, np.float32(min(max(noise_ratio, 1), 3)))
    agreement, sharp, blind = (blocks.reshape(shape) for blocks in verdict)
    blind = cv2.morphologyEx(blind, cv2.MORPH_OPEN, AROUND) > 0  # lines cover an area; chance does not
    if blind.any():
        agreement *= in_step(frame.guide.frame, reference.guide.frame, at_blocks, blind)
    agreement = np.minimum(agreement, _smooth(cv2.erode(agreement, AROUND)))

    colours = slice(1, 2) if alike else slice(0, 3)
    own_variance, variance = (view.guide.noise.variance(seen[..., colours], colours) for view in (frame, reference))
    own_typical, typical = (values[::8, ::8, values.shape[2] // 2].mean() for values in (own_variance, variance))
    share = float(own_typical / (own_typical + typical))  # the frame's part of the noise
    details = frame.detail - DETAIL_NOISE * share, sample_at(reference.detail, at_blocks) - DETAIL_NOISE * (1 - share)
    if whole:
        agreement *= usable  # any two clipped places agree
        softness = max(whole.softness, _softness(*details, agreement > 0.5))
    else:
        softness = _softness(*details, inside)

    trust = agreement / (1 + BLUR_PENALTY * softness**2 * sharp)
    trust *= trust > LEAST_TRUST
    weights = trust[..., None] * relative_weight(variance, own_variance, sharp)
    return Trust(agreement * inside, (1 - agreement) * inside, weights, noise_ratio, softness)


def _noise_ratio(differences: np.ndarray, usable: np.ndarray) -> float:
    """Where the noise model is off, the best-matching parts of the picture show it."""
    typical = differences[::3, ::3][usable[::3, ::3]]
    return float(np.percentile(typical, 30)) / 0.82 if typical.size > 30 else 1.0


def _softness(own_detail: np.ndarray, detail: np.ndarray, where: np.ndarray) -> float:
    floor, mask = 0.05 * np.count_nonzero(where) + 1, where.astype(np.float32)
    own, wanted = (np.vdot(energy, mask) + floor for energy in (own_detail, detail))
    return float(max(0.93 - np.sqrt(max(own / max(wanted, 1), 0)), 0))


def _smooth(image: np.ndarray) -> np.ndarray:
    # Not a box filter, whose running sums lose small values that follow large ones.
    return cv2.sepFilter2D(image, -1, np.full(3, 1 / 3), np.full(3, 1 / 3), borderType=cv2.BORDER_REPLICATE)


def _per_block(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    short = [n * BLOCK // GREY_PITCH - have for n, have in zip(shape, image.shape, strict=True)]
    if any(short):
        image = cv2.copyMakeBorder(image, 0, short[0], 0, short[1], cv2.BORDER_REPLICATE)
    return cv2.resize(image, (shape[1], shape[0]), interpolation=cv2.INTER_AREA)
