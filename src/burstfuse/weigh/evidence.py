"""Everything that is measured when a frame is laid over the reference. All maps are per block of the frame."""

from typing import NamedTuple

import cv2
import numpy as np

from burstfuse.core.resample import resampled, sample_at, warped
from burstfuse.guides.guide import DETAIL_NOISE, GREY_PITCH, GREY_VARIANCE, Guide, detail_energy
from burstfuse.guides.pairs import Prepared
from burstfuse.samples.cloud import BLOCK, MESH_PITCH
from burstfuse.weigh import differences
from burstfuse.weigh.bound import most_agreement
from burstfuse.weigh.lines import in_step
from burstfuse.weigh.precision import relative_weight

MULTIPLE = 8  # blocks: the side of a cell at the trust network's coarsest level
# In a larger burst, weighing would take longer than rendering. The network is then shown a quarter of the blocks.
THOROUGH_PIXELS = 150_000_000
MOST_SHORTFALL = 3  # a greater difference than this many times the noise's is the scene's, however widespread
QUIET_SHARE, QUIET_LEVEL = 30, 0.82  # this percentile of smoothed squared differences is at this level in pure noise
LEAST_BLOCKS = 30  # that fix such a percentile to about a tenth
SHARP_ENOUGH = 0.93  # noise and interpolation alone can leave a sharp frame only this share of the finest contrast
FAINT_DETAIL = 0.05  # energy, in noise variances, below which detail tells nothing about blur
VISIBLE = 0.08  # share of the texture that shows in the grey guide, at least, unless it is all finer than the guide
# Blur is an error of softness squared times the texture. It counts this many times, since all blurred frames err alike
# and the merge would remove most of the noise anyway. Measured: from 60 to 180 do equally well.
BLUR_PENALTY = 100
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


class Overall(NamedTuple):
    """What is known of a frame as a whole. A subject that is cut out of it inherits that."""

    noise_ratio: float  # the variance of the typical difference, over what the noise models predict
    softness: float  # share of the reference's finest contrast that the frame has lost to blur


class Evidence(NamedTuple):
    features: np.ndarray  # (rows, columns, CHANNELS) for the trust network, padded to a MULTIPLE
    every: int  # they describe one block in so many, along each axis
    bound: np.ndarray  # (rows, columns) from 0 to 1: what plain differences and fine lines leave of the agreement
    inside: np.ndarray  # (rows, columns) bool: the reference saw the place
    unclipped: np.ndarray  # likewise: and neither is clipped there
    precision: np.ndarray  # (rows, columns, 3 or 1) a trusted sample's worth beside the reference's: noise and blur
    overall: Overall


def examine(
    frame: View, reference: View, landing: np.ndarray, alike: bool, count: int, overall: Overall | None = None
) -> Evidence:
    """`landing` is where the frame's mesh nodes fall in the reference, and `count` the length of the burst.

    If the two are exposed `alike`, the colours share a weight.
    """
    shape, centre = frame.detail.shape, (BLOCK - 1) / 2
    at_blocks = resampled((landing - centre) / BLOCK, shape, BLOCK / MESH_PITCH, centre / MESH_PITCH)
    at_pixels = resampled(landing / GREY_PITCH, frame.grey.shape, GREY_PITCH / MESH_PITCH)
    inside = cv2.inRange(at_blocks, np.array([-0.5, -0.5]), np.subtract(reference.detail.shape[::-1], 0.5)) > 0
    clipped = cv2.dilate(np.maximum(frame.guide.clipped, sample_at(reference.guide.clipped, at_blocks)), AROUND)
    seen, unclipped = sample_at(reference.local, at_blocks), inside & (clipped == 0)
    greys = (_padded(grey, shape, 1) for grey in (frame.grey, warped(reference.grey, at_pixels)))
    moments = differences.grey_moments(differences.Greys(*greys))

    colours = slice(1, 2) if alike else slice(0, 3)
    own_variance, variance = (view.guide.noise.variance(seen[..., colours], colours) for view in (frame, reference))
    own_green, green = (values[..., values.shape[2] // 2] for values in (own_variance, variance))
    share = float(1 / (1 + green[::8, ::8].mean() / own_green[::8, ::8].mean()))  # the frame's part of the noise
    details = frame.detail - DETAIL_NOISE * share, sample_at(reference.detail, at_blocks) - DETAIL_NOISE * (1 - share)
    squares = _smooth(moments[1])
    overall = overall or Overall(_noise_ratio(squares, unclipped), _softness(*details, inside))

    given = differences.Conditions(
        own_noise=np.stack([frame.guide.noise.shot, frame.guide.noise.read]),
        noise=np.stack([reference.guide.noise.shot, reference.guide.noise.read]),
        shares=frame.guide.shares,
        period=np.float32(len(frame.guide.frame.colours)),
        shortfall=np.float32(np.clip(overall.noise_ratio, 1, MOST_SHORTFALL)),
        softness=np.float32(overall.softness),
        octaves=np.float32(np.log2(count)),
        every=1 if count * inside.size * BLOCK**2 <= THOROUGH_PIXELS else 2,
    )
    blocks = differences.Blocks(
        frame.local, seen, details[1] - details[0], clipped, inside.astype(np.float32), at_blocks
    )
    features = _features(moments, blocks, given)

    texture = np.maximum(seen[..., 3] - green, 0) / own_green  # the scene's own, in the frame's noise variances
    strongest = np.maximum(texture, frame.local[..., 3] / own_green - 1)
    blind = _blind(frame, strongest, np.float32(GREY_VARIANCE / frame.guide.shares.sum() / share))
    bound = most_agreement(squares, blocks, given)
    if blind.any():
        verdict = in_step(frame.guide.frame, reference.guide.frame, at_blocks, blind)
        bound *= np.minimum(verdict, _smooth(cv2.erode(verdict, AROUND)))  # the lines go on past where they were seen
    precision = relative_weight(variance, own_variance, texture)
    if overall.softness:
        precision /= 1 + BLUR_PENALTY * overall.softness**2 * texture[..., None]
    return Evidence(features, given.every, bound, inside, unclipped, precision, overall)


def _features(moments: np.ndarray, blocks: differences.Blocks, given: differences.Conditions) -> np.ndarray:
    shown = np.s_[:: given.every, :: given.every]
    blocks = differences.Blocks(*(np.ascontiguousarray(values[shown]) for values in blocks))
    features = np.zeros(
        (*(-(-n // MULTIPLE) * MULTIPLE for n in blocks.inside.shape), differences.CHANNELS), np.float32
    )
    differences.describe(np.ascontiguousarray(moments[:, *shown]), blocks, given, features)
    return features


def _blind(frame: View, texture: np.ndarray, unit: np.float32) -> np.ndarray:
    """Where nearly all of the `texture` is finer than the grey guide, whose variance of 1 is `unit` of it."""
    mean, square = (_smooth(_per_block(power, texture.shape)) for power in (frame.grey, frame.grey * frame.grey))
    blind = (texture > 2) & ((square - mean * mean) * unit < VISIBLE * texture)  # 2 is six sigmas of a flat field's
    return cv2.morphologyEx(blind.view(np.uint8), cv2.MORPH_OPEN, AROUND) > 0  # lines cover an area; chance does not


def _noise_ratio(squares: np.ndarray, usable: np.ndarray) -> float:
    """Where the noise model is off, the best-matching parts of the picture show it."""
    typical = squares[::3, ::3][usable[::3, ::3]]
    return float(np.percentile(typical, QUIET_SHARE)) / QUIET_LEVEL if typical.size > LEAST_BLOCKS else 1.0


def _softness(own_detail: np.ndarray, detail: np.ndarray, where: np.ndarray) -> float:
    floor, mask = FAINT_DETAIL * np.count_nonzero(where) + 1, where.astype(np.float32)
    own, wanted = (np.vdot(energy, mask) + floor for energy in (own_detail, detail))
    return float(max(SHARP_ENOUGH - np.sqrt(max(own / max(wanted, 1), 0)), 0))


def _smooth(image: np.ndarray) -> np.ndarray:
    # Not a box filter, whose running sums lose small values that follow large ones.
    return cv2.sepFilter2D(image, -1, np.full(3, 1 / 3), np.full(3, 1 / 3), borderType=cv2.BORDER_REPLICATE)


def _padded(image: np.ndarray, shape: tuple[int, ...], border: int = 0) -> np.ndarray:
    """A grey guide, filled up to whole blocks."""
    below, beside = (border + n * BLOCK // GREY_PITCH - have for n, have in zip(shape, image.shape, strict=True))
    return cv2.copyMakeBorder(image, border, below, border, beside, cv2.BORDER_REPLICATE) if below or beside else image


def _per_block(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(_padded(image, shape), (shape[1], shape[0]), interpolation=cv2.INTER_AREA)
