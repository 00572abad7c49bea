"""A frame's grey picture at half size, and the colour and texture of its blocks."""

from dataclasses import dataclass

import cv2
import numpy as np

from burstfuse.core.frame import Frame
from burstfuse.core.jit import jit
from burstfuse.core.noise import NoiseModel
from burstfuse.core.window import Window
from burstfuse.guides.blocks import block_means, clipped_blocks
from burstfuse.guides.exposure import Exposure
from burstfuse.samples.cloud import BLOCK, block_shape

DETAIL_NOISE = 0.353  # `detail_energy` of a grey guide's noise, per unit of variance
BAND = 8  # times the `_margin`: the rows that are worked out at a time, a few megabytes
BALANCE_RANGE = 0.4, 3  # about what cameras need from candlelight to shade; beyond it, the scene has one colour

GREY_PITCH = 2  # grey pixel (i, j) sits on sensor pixel (2i, 2j)
GREY_VARIANCE = (70 / 256) ** 2  # what the [1 4 6 4 1] filter leaves of white noise


@dataclass(frozen=True, eq=False)
class Guide:
    """White-balanced, so that fine grey detail does not alias into false brightness."""

    frame: Frame
    grey: np.ndarray  # (H/2, W/2)
    colour: np.ndarray  # (H/BLOCK, W/BLOCK, 3) mean of each block
    texture: np.ndarray  # (H/BLOCK, W/BLOCK) variance among each block's green samples, noise included
    clipped: np.ndarray  # (H/BLOCK, W/BLOCK) 1 where some sample reaches the ceiling, else 0
    noise: NoiseModel  # of one balanced sample
    shares: np.ndarray  # (3,) samples of each colour per pixel

    @property
    def grey_noise(self) -> tuple[float, float]:
        """Shot and read terms of a grey pixel."""
        weights = GREY_VARIANCE * self.shares / self.shares.sum() ** 2
        return float(weights @ self.noise.shot), float(weights @ self.noise.read)


def make_guide(exposure: Exposure, balance: np.ndarray, ceiling: float = np.inf) -> Guide:
    frame = exposure.frame
    (height, width), blocks = frame.header.size, block_shape(frame.header.size)
    grey = np.empty((-(-height // GREY_PITCH), -(-width // GREY_PITCH)), np.float32)
    colour, texture = np.empty((*blocks, 3), np.float32), np.empty(blocks, np.float32)
    for band in _bands(frame):
        at, at_blocks = band.divided(GREY_PITCH), band.divided(BLOCK)
        grey[at], colour[at_blocks], texture[at_blocks] = _reduced_band(exposure, band, balance, ceiling)
    shares = np.bincount(frame.colours.ravel()) / len(frame.colours) ** 2 / (3 if frame.monochrome else 1)
    noise = NoiseModel.of(exposure.noise.shot * balance, exposure.noise.read * balance**2)
    level = min(frame.levels.clip, int(frame.levels.black + min(ceiling, exposure.ceiling) / exposure.gain + 0.5))
    clipped = clipped_blocks(frame.levels.counts, frame.colours, level)
    clipped = (clipped[..., 0] | clipped[..., 1] | clipped[..., 2]).astype(np.float32)
    return Guide(frame, grey, colour, texture, clipped, noise, shares.astype(np.float32))


def _bands(frame: Frame) -> list[Window]:
    (height, width), rows = frame.header.size, BAND * _margin(frame)
    return [Window(top, 0, min(rows, height - top), width) for top in range(0, height, rows)]


def _margin(frame: Frame) -> int:
    """Rows that hold whole blocks and whole patterns, and are more than the filters and a defect's neighbours reach."""
    return 2 * BLOCK * len(frame.colours)


def _reduced_band(exposure: Exposure, band: Window, balance: np.ndarray, ceiling: float) -> tuple[np.ndarray, ...]:
    """Its grey, colour and texture. Finding memory for a whole frame's values would take longer than all the rest."""
    frame = exposure.frame
    around = band.grown(_margin(frame)).overlap(Window(0, 0, *frame.header.size))
    values, within = exposure.cropped(around).values(ceiling, balance), band._replace(top=band.top - around.top)
    colour, texture = (means[within.divided(BLOCK)] for means in block_means(values, frame.colours))
    grey = values[..., 0] if values.shape[2] == 1 else cv2.transform(values, np.full((1, 3), 1 / 3))
    return reduced(grey, frame.colours)[within.divided(GREY_PITCH)], colour, texture


def reduced(image: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Half size, through a filter that is blind to the colour pattern."""
    # The pyramid's filter has a zero at a period of 2; X-Trans needs one at 3 as well.
    notch = np.array([-1, 3, 2, 3, -1]) / 6
    return cv2.pyrDown(cv2.sepFilter2D(image, -1, notch, notch) if len(colours) % 3 == 0 else image)


def grey_world(frame: Frame) -> np.ndarray:
    """(3,) gains that bring the means of red and blue to green's."""
    levels, period = frame.levels, len(frame.colours)
    stride = period * max(1, min(frame.header.size) // (100 * period))  # 100 rows are plenty for a mean
    totals = np.zeros(3)
    for y, x, plane in np.ndindex(frame.colours.shape):
        totals[frame.colours[y, x, plane]] += levels.counts[y::stride, x::stride, plane].mean() - levels.black
    means = np.maximum(totals / np.bincount(frame.colours.ravel()), 1e-3)
    return np.clip(means[1] / means, *BALANCE_RANGE)


def stabilised(grey: np.ndarray, shot: float, read: float) -> np.ndarray:
    """Anscombe's transform: noise of variance shot * x + read comes out with variance 1, and 0 stays 0."""
    return _stabilised(grey, np.float32(shot), np.float32(read + shot * shot))


@jit
def _stabilised(grey: np.ndarray, shot: np.float32, read: np.float32) -> np.ndarray:
    result = np.empty_like(grey)
    root, source, target = np.sqrt(read), grey.reshape(-1), result.reshape(-1)
    for k in range(len(source)):
        x = source[k]
        target[k] = np.float32(2) * x / (np.sqrt(shot * (x if x > 0 else np.float32(0)) + read) + root)
    return result


def detail_energy(grey: np.ndarray) -> np.ndarray:
    detail = grey - cv2.GaussianBlur(grey, (3, 3), 0)
    return detail * detail
