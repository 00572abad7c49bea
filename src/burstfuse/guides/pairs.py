"""A frame and the reference, made ready to be compared."""

from functools import cached_property

import numpy as np

from burstfuse.guides.exposure import Exposure
from burstfuse.guides.guide import Guide, grey_world, make_guide, stabilised
from burstfuse.guides.pyramid import Thumbnail, level_variance, pyramid, spline, thumbnail_level

SAME_CEILING = 0.98  # ceilings this close clip the same places, give or take the noise
SAME_NOISE = 0.05  # relative difference in variance that no comparison notices
CHANCE_TEXTURE = 1.5  # times the noise's variance: one sigma above it, for the eight greens of a block
BLANK = 2.5  # times the joint noise's variance; with less, two frames of one scene may correlate by under 0.8


class Prepared:
    """A guide, and the pyramid of its grey picture, stabilised for the shot and read terms `grey_noise`."""

    def __init__(self, guide: Guide, grey_noise: tuple[float, float]) -> None:
        self.guide, self.grey_noise = guide, grey_noise
        self.grey = stabilised(guide.grey, *grey_noise)

    @cached_property
    def levels(self) -> list[np.ndarray]:
        return pyramid(self.grey)

    @cached_property
    def thumbnail_level(self) -> int:
        return thumbnail_level(self.levels)

    @cached_property
    def thumbnail(self) -> Thumbnail:
        return Thumbnail(self.levels[self.thumbnail_level])

    @cached_property
    def splines(self) -> list[np.ndarray]:
        return [spline(level) for level in self.levels]

    @cached_property
    def texture(self) -> np.ndarray:
        """The mosaic's local variance beyond its noise, in the units of the stabilised grey."""
        green, (shot, read) = np.maximum(self.guide.colour[..., 1], 0), self.grey_noise
        beyond = self.guide.texture - CHANCE_TEXTURE * self.guide.noise.variance(green, 1)
        return np.maximum(beyond, 0) / (shot * green + read)

    def is_blank(self) -> bool:
        """Whether even the thumbnail shows little but noise."""
        return self.thumbnail.variance < BLANK * level_variance(self.thumbnail_level)


class Reference:
    """The frame that all others are compared with."""

    def __init__(self, exposure: Exposure) -> None:
        self.exposure, self.balance = exposure, grey_world(exposure.frame)
        guide = make_guide(exposure, self.balance)
        shot, read = guide.grey_noise
        self.usual = Prepared(guide, (2 * shot, 2 * read))  # right for any frame that was shot as it was

    def guide_of(self, exposure: Exposure) -> Guide:
        return make_guide(exposure, self.balance, self.exposure.ceiling)

    def pair(self, exposure: Exposure) -> tuple[Prepared, Prepared]:
        """The frame and the reference, clipped at the same brightness and stabilised for their joint noise."""
        guide = self.guide_of(exposure)
        shot, read = np.add(guide.grey_noise, self.usual.guide.grey_noise).tolist()
        mine = self.usual
        if exposure.ceiling < SAME_CEILING * self.exposure.ceiling:
            mine = Prepared(make_guide(self.exposure, self.balance, exposure.ceiling), (shot, read))
        elif not np.allclose((shot, read), mine.grey_noise, rtol=SAME_NOISE, atol=0):
            mine = Prepared(mine.guide, (shot, read))
        return Prepared(guide, mine.grey_noise), mine
