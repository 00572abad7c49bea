"""Small, smooth stand-ins for a frame, on which it is aligned and compared. No output pixel is made from them."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from burstfuse.calibrate.defects import like_neighbours
from burstfuse.core import cfa
from burstfuse.core.frame import Frame
from burstfuse.core.jit import jit
from burstfuse.core.noise import NoiseModel
from burstfuse.samples.cloud import BLOCK, Window, block_shape
from burstfuse.weigh.clipping import clipped_blocks

GREY_PITCH = 2  # grey pixel (i, j) sits on sensor pixel (2i, 2j)
GREY_VARIANCE = (70 / 256) ** 2  # what the [1 4 6 4 1] filter leaves of white noise


@dataclass(frozen=True, eq=False)
class Exposure:
    """A frame with its calibration. What it returns is at the reference's brightness."""

    frame: Frame
    sensor_noise: NoiseModel
    defects: np.ndarray  # (N, 2) row, column
    light: float = 1.0  # how many times as bright as the reference it was recorded

    @property
    def noise(self) -> NoiseModel:
        return self.sensor_noise.amplified(1 / self.light)

    @property
    def gain(self) -> float:
        return 1 / (self.frame.levels.span * self.light)

    @property
    def ceiling(self) -> float:
        return self.frame.levels.ceiling / self.light

    def relit(self, light: float) -> "Exposure":
        return replace(self, light=light)

    def cropped(self, window: Window) -> "Exposure":
        """`window` starts where the colour pattern does."""
        counts = np.ascontiguousarray(self.frame.levels.counts[window.divided(1)])
        header, levels = replace(self.frame.header, size=counts.shape[:2]), replace(self.frame.levels, counts=counts)
        defects = self.defects - (window.top, window.left)
        defects = defects[((defects >= 0) & (defects < header.size)).all(1)]
        return replace(self, frame=replace(self.frame, header=header, levels=levels), defects=defects)

    def values(self, ceiling: float = np.inf, balance: np.ndarray | None = None) -> np.ndarray:
        """(H, W, P) float32, cut off at `ceiling`, then times each colour's `balance`; defects are filled in."""
        levels, colours = self.frame.levels, self.frame.colours
        gains = (np.ones(3) if balance is None else balance)[colours].astype(np.float32)
        row_gains = np.ascontiguousarray(cfa.tiled(gains, (len(gains), levels.counts.shape[1])))
        values = _scaled(levels.counts, np.float32(levels.black), np.float32(self.gain), np.float32(ceiling), row_gains)
        values[tuple(self.defects.T)] = like_neighbours(values, self.defects, len(colours))
        return values


@jit
def _scaled(
    counts: np.ndarray, black: np.float32, gain: np.float32, ceiling: np.float32, gains: np.ndarray
) -> np.ndarray:
    values = np.empty(counts.shape, np.float32)
    for row in range(len(counts)):
        source, target, factor = counts[row].reshape(-1), values[row].reshape(-1), gains[row % len(gains)].reshape(-1)
        for k in range(len(source)):
            value = (np.float32(source[k]) - black) * gain
            target[k] = (value if value < ceiling else ceiling) * factor[k]
    return values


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
    values = exposure.values(ceiling, balance)
    colour, texture = block_means(values, frame.colours)
    shares = np.bincount(frame.colours.ravel()) / len(frame.colours) ** 2 / (3 if frame.monochrome else 1)
    noise = NoiseModel.of(exposure.noise.shot * balance, exposure.noise.read * balance**2)
    grey = values[..., 0] if values.shape[2] == 1 else cv2.transform(values, np.full((1, 3), 1 / 3))
    level = min(frame.levels.clip, int(frame.levels.black + min(ceiling, exposure.ceiling) / exposure.gain + 0.5))
    clipped = clipped_blocks(frame.levels.counts, frame.colours, level)
    clipped = (clipped[..., 0] | clipped[..., 1] | clipped[..., 2]).astype(np.float32)
    return Guide(frame, reduced(grey, frame.colours), colour, texture, clipped, noise, shares.astype(np.float32))


def reduced(image: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Half size, through a filter that is blind to the colour pattern."""
    # The pyramid's filter has a zero at a period of 2; X-Trans needs one at 3 as well.
    notch = np.array([-1, 3, 2, 3, -1]) / 6
    return cv2.pyrDown(cv2.sepFilter2D(image, -1, notch, notch) if len(colours) % 3 == 0 else image)


def grey_world(frame: Frame) -> np.ndarray:
    """(3,) gains that bring the means of red and blue to green's."""
    levels, period = frame.levels, len(frame.colours)
    stride = period * max(1, min(frame.header.size) // (100 * period))
    totals = np.zeros(3)
    for y, x, plane in np.ndindex(frame.colours.shape):
        totals[frame.colours[y, x, plane]] += levels.counts[y::stride, x::stride, plane].mean() - levels.black
    means = np.maximum(totals / np.bincount(frame.colours.ravel()), 1e-3)
    return np.clip(means[1] / means, 0.4, 3)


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


def block_means(values: np.ndarray, colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each block of (H, W, P) values: the mean of each colour, and the variance of green."""
    strip = cfa.tiled(colours, (len(colours) + BLOCK, values.shape[1]))
    masks = (strip.reshape(len(strip), -1) == np.arange(3)[:, None, None]).astype(np.float32)
    (height, width), planes = block_shape(values.shape[:2]), values.shape[2]
    counts = np.empty((len(colours), 4, width), np.float32)  # for each row of the pattern that a block may start on
    for phase, row in enumerate(counts):
        _sum_blocks(np.ones_like(masks[0]), masks, phase, planes, row)
    means, texture = np.empty((height, width, 3), np.float32), np.empty((height, width), np.float32)
    lines = np.ascontiguousarray(values, np.float32).reshape(len(values), -1)
    _block_means(lines, masks, planes, counts, 1 / np.maximum(counts, 1), means, texture)
    return means, texture


@jit
def _block_means(
    lines: np.ndarray,
    masks: np.ndarray,
    planes: int,
    counts: np.ndarray,
    shares: np.ndarray,
    means: np.ndarray,
    texture: np.ndarray,
) -> None:
    period, _, width = counts.shape
    sums, one = np.empty((4, width), np.float32), np.float32(1)
    for i in range(len(means)):
        top = min(i * BLOCK, len(lines) - BLOCK)  # a part block reaches back, so that it holds every colour
        _sum_blocks(lines[top:], masks, top % period, planes, sums)
        share, greens, row = shares[top % period], counts[top % period, 1], means[i].reshape(-1)
        for j in range(width):
            for c in range(3):
                row[3 * j + c] = sums[c, j] * share[c, j]
        for j in range(width):
            spread = sums[3, j] - sums[1, j] * sums[1, j] * share[1, j]
            texture[i, j] = max(spread, np.float32(0)) / max(greens[j] - one, one)


@jit
def _sum_blocks(lines: np.ndarray, masks: np.ndarray, phase: int, planes: int, sums: np.ndarray) -> None:
    """Fill (4, blocks) `sums` from the first BLOCK `lines`: red, green, blue, and green squared."""
    down, columns = np.empty(lines.shape[1], np.float32), lines.shape[1] // planes
    for term in range(4):
        mask, total = masks[term if term < 3 else 1, phase:], sums[term]
        for k in range(len(down)):
            column = np.float32(0)
            for a in range(BLOCK):
                column += mask[a, k] * lines[a, k] * (lines[a, k] if term == 3 else np.float32(1))
            down[k] = column
        if planes == 3:
            for k in range(columns):
                down[k] = down[3 * k] + down[3 * k + 1] + down[3 * k + 2]
        for j in range(columns // BLOCK):
            block = np.float32(0)
            for b in range(BLOCK):
                block += down[BLOCK * j + b]
            total[j] = block
        total[-1] = 0
        for k in range(columns - BLOCK, columns):
            total[-1] += down[k]
