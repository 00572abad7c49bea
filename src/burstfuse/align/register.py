"""Everything that is found out about one frame by comparing it with the reference."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from burstfuse.align import homography, motion, subjects
from burstfuse.align.light import light_ratio
from burstfuse.core.window import Window
from burstfuse.guides.exposure import Exposure
from burstfuse.guides.guide import Guide, make_guide, stabilised
from burstfuse.guides.pyramid import Thumbnail, level_variance, pyramid, spline
from burstfuse.samples.cloud import BLOCK, block_shape, mesh_nodes
from burstfuse.samples.motion import Motion
from burstfuse.weigh.trust import Trust, View, weigh

CHANCE = 7  # the best likeness that noise alone gives is below this over the root of the pixels
DOUBTED = 0.7  # the doubt from which a block may belong to a moving subject
LEAST_EXPLAINED = 0.2  # share of the doubt around it that its motion has to remove, or the match was chance
LEAST_LIKENESS = 0.4  # correlation of the aligned thumbnails, below which a frame shows something else


@dataclass(frozen=True, eq=False)
class Registered:
    exposure: Exposure  # with its light refined on the pixels
    motion: Motion
    weights: np.ndarray  # (rows, columns, 3) per block; or 1 for all three colours, which saves memory
    agreement: np.ndarray  # (rows, columns) uint8 per block, 255 where it shows what the reference shows
    softness: float = 0.0
    noise_ratio: float = 1.0  # see `Trust`
    subjects: tuple["Registered", ...] = ()  # parts of the frame that moved in their own way
    part: Window | None = None  # for one of those: where it is on the sensor. Its motion and maps begin there.

    @classmethod
    def as_reference(cls, exposure: Exposure) -> "Registered":
        size = exposure.frame.header.size
        blocks = block_shape(size)
        return cls(exposure, Motion.still(size), np.ones((*blocks, 1), np.float32), np.full(blocks, 255, np.uint8))


class _Prepared:
    """A guide, and the pyramid of its grey picture."""

    def __init__(self, guide: Guide, grey_noise: tuple[float, float]) -> None:
        self.guide, self.grey_noise = guide, grey_noise
        self.levels = pyramid(stabilised(guide.grey, *grey_noise))
        self.thumbnail_level = motion.thumbnail_level(self.levels)

    @cached_property
    def view(self) -> View:
        return View.of(self.guide, self.levels[0])

    @cached_property
    def thumbnail(self) -> Thumbnail:
        return Thumbnail(self.levels[self.thumbnail_level])

    @cached_property
    def splines(self) -> list[np.ndarray]:
        return [spline(level) for level in self.levels]

    @cached_property
    def texture(self) -> np.ndarray:
        """The mosaic's local variance beyond its noise, in the units of the stabilised grey."""
        green, noise = np.maximum(self.guide.colour[..., 1], 0), self.guide.noise
        shot, read = self.grey_noise
        return np.maximum(self.guide.texture - 1.5 * (noise.shot[1] * green + noise.read[1]), 0) / (shot * green + read)

    def is_blank(self) -> bool:
        """Whether even the thumbnail shows little but noise."""
        small = self.levels[self.thumbnail_level]
        return bool((small - cv2.GaussianBlur(small, (0, 0), 12)).var() < 2.5 * level_variance(self.thumbnail_level))


class Reference:
    """The frame that all others are compared with."""

    def __init__(self, exposure: Exposure, balance: np.ndarray) -> None:
        self.exposure, self.balance = exposure, balance
        guide = make_guide(exposure, balance)
        shot, read = guide.grey_noise
        self.usual = _Prepared(guide, (2 * shot, 2 * read))  # right for any frame that was shot as it was

    def register(self, exposure: Exposure) -> Registered | None:
        """None for a frame of something else."""
        own, mine = self._pair(exposure)
        rough, likeness = motion.rough_homography(own.thumbnail, mine.thumbnail)
        if likeness < LEAST_LIKENESS and not (own.is_blank() and mine.is_blank()):
            return None
        if likeness < CHANCE / own.thumbnail.image.size**0.5:
            rough = np.eye(3)
        for _ in range(2):  # a wrong ratio also clips the two in different places
            ratio = _light_ratio(own, mine, rough)
            if ratio != 1:
                exposure = exposure.relit(exposure.light * ratio)
                own, mine = self._pair(exposure)
            if abs(np.log(ratio)) < 0.3:
                break
        found = motion.fine_motion(own.levels, mine.splines, rough, own.texture)
        trust = _weighed(exposure, own, mine, found)
        parts = tuple(self._subjects(exposure, own, mine, found, trust))
        agreement = (trust.agreement * 255).astype(np.uint8)
        return Registered(exposure, found, trust.weights, agreement, trust.softness, trust.noise_ratio, parts)

    def _subjects(
        self, exposure: Exposure, own: _Prepared, mine: _Prepared, camera: Motion, whole: Trust
    ) -> Iterator[Registered]:
        """Each takes only what is left of a sample's trust, so that none counts twice."""
        left, period = whole.doubt.copy(), len(exposure.frame.colours)
        for window, found in subjects.follow(own.levels, mine.levels, camera, left > DOUBTED, own.texture, period):
            part, free = exposure.cropped(window), left[window.divided(BLOCK)]
            guide = make_guide(part, self.balance, self.exposure.ceiling)
            trust = _weighed(part, _Prepared(guide, own.grey_noise), mine, found, whole)
            taken = free * trust.agreement
            if taken.sum() > LEAST_EXPLAINED * free.sum():
                weights = trust.weights * free[..., None]
                yield Registered(exposure, found, weights, (taken * 255).astype(np.uint8), part=window)
                free -= taken

    def _pair(self, exposure: Exposure) -> tuple[_Prepared, _Prepared]:
        """The frame and the reference, clipped at the same brightness and stabilised for their joint noise."""
        guide = make_guide(exposure, self.balance, self.exposure.ceiling)
        shot, read = np.add(guide.grey_noise, self.usual.guide.grey_noise).tolist()
        mine = self.usual
        if exposure.ceiling < 0.98 * self.exposure.ceiling:
            mine = _Prepared(make_guide(self.exposure, self.balance, exposure.ceiling), (shot, read))
        elif not np.allclose((shot, read), mine.grey_noise, rtol=0.05, atol=0):
            mine = _Prepared(mine.guide, (shot, read))
        return _Prepared(guide, mine.grey_noise), mine


def _weighed(exposure: Exposure, own: _Prepared, mine: _Prepared, found: Motion, whole: Trust | None = None) -> Trust:
    size, alike = exposure.frame.header.size, abs(np.log(exposure.light)) <= 0.1
    return weigh(own.view, mine.view, mesh_nodes(size) + found.displacement(size), alike, whole)


def _light_ratio(own: _Prepared, mine: _Prepared, rough: np.ndarray) -> float:
    frame, reference = (cv2.merge([p.guide.colour[..., 1], p.guide.clipped]) for p in (own, mine))
    level = 1
    while level < own.thumbnail_level:
        frame, reference, level = cv2.pyrDown(frame), cv2.pyrDown(reference), level + 1
    reference = motion.onto_frame(reference, homography.rescaled(rough, 2.0 ** (own.thumbnail_level - level)))
    return light_ratio(frame[..., 0], np.nan_to_num(reference[..., 0]), frame[..., 1] + reference[..., 1] < 0.05)
