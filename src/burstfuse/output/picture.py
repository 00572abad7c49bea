"""A finished linear picture, with what its files need to say about it."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from burstfuse.core.arguments import is_whole
from burstfuse.core.errors import wrong_argument
from burstfuse.core.frame import Frame
from burstfuse.core.window import Window
from burstfuse.output.develop import Look
from burstfuse.samples.geometry import Geometry, upright


@dataclass(frozen=True, eq=False)
class Picture:
    """`rgb` is float32 (H, W, 3) linear camera RGB in the sensor's orientation: 0 is black, 1 the reference's white."""

    rgb: np.ndarray = field(repr=False)
    neutral: np.ndarray  # (3,) the camera RGB of white
    frame: Frame = field(repr=False)  # the reference
    geometry: Geometry = field(repr=False)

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

    def shown(self) -> np.ndarray:
        """A view of what is inside both crops."""
        rgb = self.rgb[self.default_crop().divided(1)]
        top, left, bottom, right = np.rint(np.multiply(self.user_crop() or (0, 0, 1, 1), rgb.shape[:2] * 2)).astype(int)
        return rgb[top:bottom, left:right] if bottom > top and right > left else rgb

    def shown_size(self) -> tuple[int, int]:
        """Height and width of `shown` once its pixels are square. One side is stretched, so no detail is lost."""
        (height, width, _), (across, down) = self.shown().shape, self.frame.metadata.pixel_size
        return round(height * max(down / across, 1)), round(width * max(across / down, 1))

    def look(self) -> Look:
        """How this picture is developed to sRGB."""
        return Look.choose(self.shown(), self.neutral, self.frame.metadata)

    def developed(self, bits: int = 8) -> np.ndarray:
        """Upright sRGB within the file's crops, with square pixels, as uint8 or, for 16 `bits`, uint16."""
        if not (is_whole(bits) and bits in (8, 16)):
            raise wrong_argument("bits", bits, "8 or 16")
        picture = self.look().apply(self.shown(), bits)
        if picture.shape[:2] != self.shown_size():
            picture = cv2.resize(picture, self.shown_size()[::-1], interpolation=cv2.INTER_CUBIC)
        return np.ascontiguousarray(upright(picture, self.frame.header.orientation))
