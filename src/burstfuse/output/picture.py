"""A finished linear picture, with what its files need to say about it."""

from dataclasses import dataclass, field, replace
from typing import Self

import cv2
import numpy as np

from burstfuse.core.arguments import is_whole
from burstfuse.core.errors import wrong_argument
from burstfuse.core.frame import Frame
from burstfuse.core.parallel import Workers
from burstfuse.core.window import Window
from burstfuse.output.balance import estimated_white, white_under
from burstfuse.output.develop import Box, Look
from burstfuse.output.development import USUAL, Development
from burstfuse.output.residual import Residual
from burstfuse.output.sharpen import sharpened
from burstfuse.output.survey import Survey
from burstfuse.samples.geometry import Geometry, upright


@dataclass(frozen=True, eq=False)
class Picture:
    """`rgb` is float32 (H, W, 3) linear camera RGB in the sensor's orientation: 0 is black, 1 the reference's white."""

    rgb: np.ndarray = field(repr=False)
    neutral: np.ndarray  # (3,) the camera RGB of white
    frame: Frame = field(repr=False)  # the reference
    geometry: Geometry = field(repr=False)
    survey: Survey = field(repr=False)
    residual: Residual = field(repr=False)
    sharpening: float | None = field(default=None, kw_only=True)  # that `rgb` has had; None leaves it to `developed`
    threads: int | None = field(default=None, kw_only=True)  # for developing and writing

    def sharpened(self, amount: float, workers: Workers) -> Self:
        if not amount:
            return replace(self, sharpening=0.0)
        scale = self.geometry.scale
        rgb = sharpened(self.rgb, self.neutral, self.residual, scale=scale, amount=amount, workers=workers)
        return replace(self, rgb=rgb, sharpening=amount)

    def default_crop(self) -> Window:
        """The part of `rgb` that the file calls its picture; the rest is a margin for demosaicking, or padding."""
        whole, crop = Window(0, 0, *self.rgb.shape[:2]), self.frame.metadata.default_crop
        if crop is None or self.geometry.crop_chosen:
            return whole
        left, top, width, height = np.rint(np.multiply(crop, np.tile(self.geometry.zoom, 2))).astype(int).tolist()
        window = Window(top, left, height, width).overlap(whole)
        return window if min(window.height, window.width) > 0 else whole

    def user_crop(self) -> tuple[float, float, float, float] | None:
        """The framing chosen in the camera: top, left, bottom and right, as shares of the default crop."""
        return None if self.geometry.crop_chosen else self.frame.metadata.user_crop

    def shown(self) -> Window:
        """What is inside both crops."""
        crop = self.default_crop()
        top, left, bottom, right = np.rint(np.multiply(self.user_crop() or (0, 0, 1, 1), crop[2:] * 2)).astype(int)
        window = Window(*map(int, (crop.top + top, crop.left + left, bottom - top, right - left)))
        return window if min(window.height, window.width) > 0 else crop

    def shown_size(self, longest: int | None = None) -> tuple[int, int]:
        """Height and width of `shown` once its pixels are square. One side is stretched, so no detail is lost."""
        (_, _, height, width), (across, down) = self.shown(), self.frame.metadata.pixel_size
        height, width = round(height * max(down / across, 1)), round(width * max(across / down, 1))
        shrink = min(longest or np.inf, max(height, width)) / max(height, width)
        return max(round(height * shrink), 1), max(round(width * shrink), 1)

    def box(self, window: Window) -> Box:
        """Where a `window` of `rgb` lies in the survey."""
        corners = np.array([window[:2], np.add(window[:2], window[2:])]) / self.geometry.zoom[::-1]
        shares = (corners + self.geometry.crop[:2]) / np.multiply(self.survey.rgb.shape[:2], self.survey.side)
        return tuple(shares.ravel().tolist())

    def look(self, development: Development = USUAL) -> Look:
        """How this picture is developed to sRGB."""
        choice, white = "as-shot" if self.frame.monochrome else development.white_balance, None
        if isinstance(choice, tuple):
            white = white_under(self.frame, self.neutral, *choice)
        elif choice == "auto":
            white = estimated_white(self.frame, self.survey)
        neutral = self.neutral if white is None else white * self.neutral[1] / white[1]  # at the same brightness
        return Look.choose(self.survey, self.frame, neutral, development)

    def developed(self, bits: int = 8, development: Development = USUAL) -> np.ndarray:
        """Upright sRGB within the file's crops, with square pixels, as uint8 or, for 16 `bits`, uint16.

        It is sharpened unless the merge was told otherwise. The look "linear" is not, and gives float32.
        """
        if not (is_whole(bits) and bits in (8, 16)):
            raise wrong_argument("bits", bits, "8 or 16")
        check_development(development)
        workers, look, window = Workers(self.threads), self.look(development), self.shown()
        linear = development.look == "linear"
        source = self.sharpened(1, workers) if self.sharpening is None and not linear else self
        rgb = resized(source.rgb[window.divided(1)], self.shown_size(development.size))
        picture = look.linear(rgb) if linear else look.apply(rgb, bits, self.box(window), workers)
        return np.ascontiguousarray(upright(picture, self.frame.header.orientation))


def check_development(development: object) -> None:
    if not isinstance(development, Development):
        raise wrong_argument("development", development, "a burstfuse.Development")


def resized(rgb: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Neither filter rings, which in linear light would draw a black line around every lamp."""
    if rgb.shape[:2] == size:
        return rgb
    shrinks = size[0] <= rgb.shape[0] and size[1] <= rgb.shape[1]
    return cv2.resize(rgb, size[::-1], interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
