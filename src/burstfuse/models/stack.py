"""Frames as a stack of quickly demosaicked pictures: what the papers' encoders look at."""

from collections.abc import Callable

import cv2
import numpy as np

from burstfuse.core import cfa
from burstfuse.core.errors import BurstError
from burstfuse.core.resample import sample_at
from burstfuse.core.window import Window
from burstfuse.samples.cloud import BLOCK, MESH_PITCH, Cloud, FrameSamples, mesh_nodes

Demosaicker = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (H, W) values, (H, W) colours -> (H, W, 3)
BORDER = 8  # sensor pixels that a demosaicker needs around a window
MOST_BORROWED = 1.5  # times green's detail: where there is next to no green, its noise must not be amplified
MOST_STEPS, SETTLED_PX = 12, 0.01  # to invert a mesh. Its shift varies slowly, so two or three steps are the rule.


def frames_of(cloud: Cloud) -> list[FrameSamples]:
    frames = [source for source in cloud.sources if isinstance(source, FrameSamples)]
    if len(frames) < len(cloud.sources):
        raise BurstError("This model looks at whole frames, and these samples have none. Use the fast model.")
    return frames


def check_bayer(cloud: Cloud, method: str) -> None:
    if not cfa.is_bayer(colours := frames_of(cloud)[0].colours):
        raise BurstError(
            f"{method} needs a Bayer sensor, and these frames are {cfa.name(colours)}. Use the fast model."
        )


def quick_demosaick(mosaic: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Green first, along edges; then red and blue, which borrow green's detail. Takes any pattern."""
    masks = [(colours == colour).astype(np.float32) for colour in range(3)]

    def spread(values: np.ndarray, mask: np.ndarray, across: tuple[float, ...], down: tuple[float, ...]) -> np.ndarray:
        taps = np.array(across), np.array(down)
        return cv2.sepFilter2D(values * mask, -1, *taps) / (cv2.sepFilter2D(mask, -1, *taps) + np.float32(1e-12))

    # Bilinear taps, and taps for one line alone. Their faint ends decide only where a pattern has no nearer sample.
    near, narrow, wide = (0.002, 0.5, 1, 0.5, 0.002), (0.001, 1, 0.001), (1.0,) * 9
    along = [spread(mosaic, masks[1], near, narrow), spread(mosaic, masks[1], narrow, near)]
    steep = [cv2.blur(abs(cv2.Sobel(mosaic, -1, *order, ksize=1)), (5, 5)) ** 2 for order in ((1, 0), (0, 1))]
    green = along[0] + (along[1] - along[0]) * (steep[0] + 1e-20) / (steep[0] + steep[1] + 2e-20)
    green = np.where(masks[1], mosaic, green)
    planes = []
    for mask in masks[::2]:
        level = spread(abs(green), mask, wide, wide) + np.float32(1e-12)
        ratio = (spread(mosaic, mask, wide, wide) / level).clip(0, MOST_BORROWED)
        filled = spread(mosaic, mask, near, near) + ratio * (green - spread(green, mask, near, near))
        planes.append(np.where(mask, mosaic, filled))
    return np.dstack([planes[0], green, planes[1]])


def sensor_positions(frame: FrameSamples, cloud: Cloud, window: Window, colour: int) -> np.ndarray:
    """(H, W, 2) float32: the (x, y) on the frame's sensor that each pixel of `window` shows."""
    xs, ys = (
        np.arange(start, start + n, dtype=np.float32) for start, n in zip(window[1::-1], window[:1:-1], strict=True)
    )
    target = np.stack(np.meshgrid(xs, ys), -1) / np.float32(cloud.scale)
    shift = frame.mesh[colour] / np.float32(cloud.scale) - mesh_nodes((len(frame.counts), frame.counts.shape[1]))
    at = target - shift[len(shift) // 2, shift.shape[1] // 2]
    for _ in range(MOST_STEPS):
        there = sample_at(shift, at / MESH_PITCH)
        at, before = target - there, at
        if cv2.norm(at, before, cv2.NORM_INF) < SETTLED_PX:
            break
    return at


def sensor_crop(frame: FrameSamples, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values (H, W, P) and colours (H, W, P) around `positions` (..., 2), and the crop's corner (x, y)."""
    size, flat = np.array(frame.counts.shape[1::-1]), positions.reshape(-1, 2)
    low, high = (np.array([pick(flat[:, 0]), pick(flat[:, 1])]).astype(int) for pick in (np.min, np.max))
    left, top = corner = np.clip(low - BORDER, 0, size - 2 * BORDER) // 2 * 2
    right, bottom = np.clip(high + BORDER + 1, corner + 2 * BORDER, size)
    values = frame.readout.values(Window(top, left, bottom - top, right - left))
    if len(frame.defects) and frame.defects[top:bottom, left:right].any():
        period = len(frame.colours)
        around = [np.roll(values, step * period, axis) for step in (-1, 1) for axis in (0, 1)]
        values = np.where(frame.defects[top:bottom, left:right, None], np.median(around, 0), values)
    return values, cfa.tiled(cfa.shifted(frame.colours, top, left), values.shape[:2]), corner.astype(np.float32)


def views(
    cloud: Cloud, window: Window, *, exact: bool = False, demosaick: Demosaicker = quick_demosaick
) -> tuple[np.ndarray, np.ndarray]:
    """Every frame's picture of `window`, and its weights: both (N, H, W, 3).

    Unless `exact`, frames are only shifted by whole periods of the pattern, so they stay unresampled and up to a
    pixel apart, as the papers' networks expect. The reference's own geometry (fringes, lens, scale) is applied to all.
    """
    frames = frames_of(cloud)
    reference = np.stack([sensor_positions(frames[0], cloud, window, colour) for colour in range(3)])
    middle = Window(window.top + window.height // 2, window.left + window.width // 2, 1, 1)
    pictures, weights = [], []
    for frame in frames:
        if exact:
            at = np.stack([sensor_positions(frame, cloud, window, colour) for colour in range(3)])
        else:
            offset = sensor_positions(frame, cloud, middle, 1) - reference[1][middle.within(window)]
            at = reference + np.rint(offset / len(frame.colours)) * len(frame.colours)
        values, colours, corner = sensor_crop(frame, at)
        rgb = values if values.shape[2] == 3 else demosaick(values[..., 0], colours[..., 0])
        pictures.append(np.dstack([sample_at(rgb[..., c], at[c] - corner, cv2.INTER_CUBIC) for c in range(3)]))
        inside = cv2.inRange(at[1], np.array([-1.0, -1]), np.array(frame.counts.shape[1::-1], float)) > 0
        trust = np.atleast_3d(sample_at(frame.weights, (at[1] + 0.5) / BLOCK - 0.5)) * inside[..., None]
        weights.append(trust * (pictures[-1] < frame.ceiling))
    return np.stack(pictures), np.stack(weights)


def slots(
    cloud: Cloud, window: Window, count: int, demosaick: Demosaicker = quick_demosaick
) -> tuple[np.ndarray, np.ndarray]:
    """A burst of any length as `count` pictures, (count, 3, H, W), and their (2, 3) shot and read terms.

    More frames are dealt out in turn and averaged; fewer are repeated. The noise is that of `count` independent frames
    that would average to the same. Where a frame is not trusted, the mean of those that are stands in for it.
    """
    pictures, weights = views(cloud, window, demosaick=demosaick)
    weights = weights + np.float32(1e-6)
    weighted = pictures * weights
    fallback = weighted.sum(0) / weights.sum(0)
    dealt = []
    for slot in range(count):
        members = np.s_[slot % len(pictures) :: count]
        total, weight = weighted[members].sum(0), weights[members].sum(0)
        missing = np.maximum(0.5 - weight, 0) * 2
        dealt.append((total + missing * fallback) / (weight + missing))
    noise = np.stack([cloud.noise.shot, cloud.noise.read]) * np.float32(count / len(pictures))
    return np.stack(dealt).transpose(0, 3, 1, 2), noise
