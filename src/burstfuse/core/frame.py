"""One raw exposure, and what its file says about it."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np

from burstfuse.core.lens import Lens
from burstfuse.core.noise import NoiseModel
from burstfuse.core.tags import Tags


@dataclass(frozen=True)
class Settings:
    """The camera's settings; None where the file does not say."""

    exposure_s: float | None = None
    f_number: float | None = None
    iso: float | None = None
    focal_length_mm: float | None = None

    def __str__(self) -> str:
        seconds = self.exposure_s
        parts = [
            seconds and (f"1/{1 / seconds:.0f} s" if seconds < 0.3 else f"{seconds:.3g} s"),
            self.f_number and f"f/{self.f_number:.2g}",
            self.iso and f"ISO {self.iso:.0f}",
            self.focal_length_mm and f"{self.focal_length_mm:.3g} mm",
        ]
        return ", ".join(part for part in parts if part)

    def light_over(self, other: "Settings") -> float:
        """How much brighter than `other` these settings record a scene, going by what both state."""
        pairs = ((self.exposure_s, other.exposure_s, 1), (self.f_number, other.f_number, -2), (self.iso, other.iso, 1))
        return float(np.prod([(mine / theirs) ** power for mine, theirs, power in pairs if mine and theirs]))


@dataclass(frozen=True)
class Header:
    """What can be known of a frame without decoding it."""

    name: str  # for messages: the path as given, or "frame 3"
    size: tuple[int, int]  # (height, width) of the visible area
    path: Path | None = None
    camera: str = ""
    settings: Settings = Settings()
    time: datetime | None = None
    orientation: int = 1  # as in EXIF
    body: str = ""  # the serial number, to tell two cameras of one model apart


@dataclass(frozen=True, eq=False)
class Metadata:
    """What an output inherits from the reference frame."""

    neutral: np.ndarray | None = None  # (3,) camera RGB of white as shot, largest entry 1
    xyz_to_camera: np.ndarray | None = None  # (3, 3), for daylight
    default_crop: tuple[float, float, float, float] | None = None  # x, y, width, height in sensor pixels
    image: Tags = field(default_factory=dict)  # camera, colour profile, credits, time code
    exif: Tags = field(default_factory=dict)
    gps: Tags = field(default_factory=dict)
    xmp: dict[str, str] = field(default_factory=dict)  # each property's XML, by a name such as "xmp:Rating"
    user_crop: tuple[float, float, float, float] | None = None  # top, left, bottom, right: shares of `default_crop`
    pixel_size: tuple[float, float] = (1.0, 1.0)  # width and height, as in DefaultScale


@dataclass(frozen=True, eq=False)
class Levels:
    """Linear sensor data, held as 16-bit integers."""

    counts: np.ndarray  # (H, W, P) uint16; P is 1 for a mosaic, 3 for full colour and monochrome
    black: float
    white: float
    clip: int  # the count at and above which a sample is saturated
    step: float = 1.0  # counts between two levels of the converter

    @property
    def span(self) -> float:
        return self.white - self.black

    @property
    def ceiling(self) -> float:
        """The saturation level, with 0 = black and 1 = white."""
        return (self.clip - self.black) / self.span


@dataclass(frozen=True, eq=False)
class Frame:
    header: Header
    levels: Levels
    colours: np.ndarray  # (period, period, P) uint8, see `cfa`
    monochrome: bool = False  # the three planes are one and the same
    noise: NoiseModel | None = None  # as the file states it
    metadata: Metadata = Metadata()
    lens: Lens = field(default_factory=Lens)
    bad_pixels: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.int64))  # (N, 2) row, column
    notes: tuple[str, ...] = ()  # what the user should know about how it was read
