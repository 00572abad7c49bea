"""Undoing the blur of the lens and the sensor, in linear light, as far as the noise allows.

A Wiener filter acts on brightness, and leaves each pixel's hue. Its damping and limits were fitted on photos that were
blurred by 0 to 1.2 pixels, simulated as bursts and merged.
"""

from functools import lru_cache
from itertools import pairwise

import cv2
import numpy as np

from burstfuse.core.parallel import Workers
from burstfuse.core.window import Window
from burstfuse.output.blur import Edges, blur_of
from burstfuse.output.residual import Residual, spread

BRIGHTNESS = np.array([0.25, 0.6, 0.15])  # of balanced camera RGB: between the eye's weights and the sensor's
MEASURED_TILE = 384  # sensor pixels a side, in which the blur is measured
FILTERED_TILE = 192  # and which share one filter; from one to the next it changes too little to see
RADIUS = 5  # of the filter, in sensor pixels
LEAST_DAMPING = 0.006  # the filter's noise-to-signal ratio at a quarter cycle a pixel: a lens's blur is no Gaussian
DETAIL_POWER = 0.4  # the scene's power at that frequency, over its mean brightness squared
NOISE_MARGIN = 0.1  # detail is half restored where its energy is this share of the noise's variance
HALO_RADIUS = 2  # sensor pixels: a pixel is kept within the range of the pixels this near
PEAKING = 1.0  # but a line or a spot may gain this share of its height
MOST_RATIO = 4  # of a pixel's brightness to what it was, either way
LEAST_VARIANCE = 1e-14  # so that nothing is divided by zero


def sharpened(
    rgb: np.ndarray, neutral: np.ndarray, residual: Residual, *, scale: float, amount: float, workers: Workers
) -> np.ndarray:
    """A sharper copy of (H, W, 3) camera RGB that has `scale` pixels to one of the sensor."""
    size, to_grey = (rgb.shape[0], rgb.shape[1]), (BRIGHTNESS / neutral).astype(np.float32)
    shot = float(to_grey**2 @ (residual.noise.shot * neutral))
    read = float(to_grey**2 @ residual.noise.read) + LEAST_VARIANCE

    def brightness(window: Window) -> tuple[np.ndarray, np.ndarray]:
        """And its noise's variance."""
        grey = cv2.transform(rgb[window.divided(1)], to_grey[None])
        return grey, (shot * np.maximum(grey, 0) + read) * spread(residual.excess, size, window)

    tiles, shape = _tiles(size, MEASURED_TILE * scale)
    blurs = blur_of(workers.each("sharpen", lambda tile: Edges.of(*brightness(tile), scale), tiles)).reshape(shape)
    level = max(float((rgb[::RADIUS, ::RADIUS] @ to_grey).mean()), 0)
    damping = LEAST_DAMPING + (shot * level + read) / (DETAIL_POWER * level**2 + LEAST_VARIANCE)
    tiles, shape = _tiles(size, FILTERED_TILE * scale)
    out, top = rgb.copy(), max(float(rgb.max()), 1.0)

    def sharpen(task: tuple[Window, float]) -> None:
        tile, blur = task
        window = tile.grown(round((RADIUS + HALO_RADIUS) * scale)).overlap(Window(0, 0, *size))
        ratio = _ratio(*brightness(window), amount * _kernel(blur, damping, scale), scale)
        part = out[tile.divided(1)]
        part *= cv2.merge([ratio[tile.within(window)]] * 3)
        if part.max() > top:  # a DNG would have to make room for it, and open darker
            part *= top / np.maximum(part.max(2, keepdims=True), top)

    tasks = zip(tiles, cv2.resize(blurs, shape[::-1]).round(2).ravel().tolist(), strict=True)
    workers.each("sharpen", sharpen, [(tile, blur) for tile, blur in tasks if blur])
    return out


def _tiles(size: tuple[int, int], side: float) -> tuple[list[Window], tuple[int, int]]:
    """And how many there are down and across."""
    rows, columns = (np.linspace(0, n, max(round(n / side), 1) + 1, dtype=int).tolist() for n in size)
    tiles = [Window(a, c, b - a, d - c) for a, b in pairwise(rows) for c, d in pairwise(columns)]
    return tiles, (len(rows) - 1, len(columns) - 1)


@lru_cache(256)
def _kernel(blur: float, damping: float, scale: float) -> np.ndarray:
    """What the Wiener filter for a Gaussian `blur` adds to a picture. Where it would smooth, the model already has."""
    radius = round(RADIUS * scale)
    axis = scale * np.fft.fftfreq(8 * radius)
    frequency = np.hypot(axis[:, None], axis)
    kept = np.exp(-2 * (np.pi * blur * frequency) ** 2)
    noise = damping * (4 * frequency) ** 2  # a scene's power falls with the square of the frequency
    added = np.maximum(kept * (1 + noise) / (kept**2 + noise) - 1, 0)
    kernel = np.roll(np.fft.ifft2(added).real, radius, (0, 1))[: 2 * radius + 1, : 2 * radius + 1]
    return (kernel - kernel.mean()).astype(np.float32)


def _ratio(grey: np.ndarray, variance: np.ndarray, kernel: np.ndarray, scale: float) -> np.ndarray:
    """The sharpened brightness over `grey`."""
    near, floor = np.ones((2 * round(HALO_RADIUS * scale) + 1,) * 2, np.uint8), NOISE_MARGIN * variance
    energy = cv2.blur((grey - cv2.blur(grey, near.shape)) ** 2, near.shape).clip(0)
    sharp = grey + cv2.filter2D(grey, -1, kernel) * (energy / (energy + floor))
    # What an opening or a closing removes is a line or a spot. A step loses nothing to them, and so gets no halo.
    lowest, highest = cv2.erode(grey, near), cv2.dilate(grey, near)
    ridge, valley = grey - cv2.dilate(lowest, near), cv2.erode(highest, near) - grey
    sharp = np.minimum(np.maximum(sharp, lowest - PEAKING * valley), highest + PEAKING * ridge)
    # A pixel no brighter than its noise has no hue to scale.
    return (1 + (sharp - grey) * np.maximum(grey, 0) / (grey * grey + floor)).clip(1 / MOST_RATIO, MOST_RATIO)
