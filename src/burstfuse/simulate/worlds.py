"""The light that a simulated camera looks at, as linear camera RGB."""

from typing import NamedTuple

import cv2
import numpy as np

from burstfuse.simulate import camera, drawing
from burstfuse.simulate.photos import as_srgb, training_crop


class World(NamedTuple):
    light: np.ndarray  # (side, side, 3) float32; a white card is at 0.6 to 1 in green
    srgb_to_camera: np.ndarray  # (3, 3)


def photographed(photos: list[np.ndarray], side: int, grey: bool, printed: float, rng: np.random.Generator) -> World:
    """A crop of a photo, under any light and through any camera's colours. `printed` is the chance of drawings."""
    photo = training_crop(photos, side, rng)
    if rng.random() < printed:
        photo = drawing.overprint(as_srgb(photo), rng)
    if rng.random() < 0.1:
        photo = np.ascontiguousarray(photo[..., rng.permutation(3)])
    curve = camera.UNDO_TONE_AND_GAMMA if rng.random() < 0.75 else camera.UNDO_GAMMA
    linear = cv2.LUT(photo, curve) if photo.dtype == np.uint8 else photo
    if grey:
        return World(np.maximum(cv2.transform(linear, np.full((3, 3), 1 / 3)), 0), np.eye(3))
    if photo.dtype == np.uint8 and rng.random() < 0.5:  # most developed photos are more vivid than the world is
        vivid = rng.uniform(0.4, 1)
        linear = cv2.transform(linear, vivid * np.eye(3) + (1 - vivid) * np.array([0.3, 0.5, 0.2]))
    neutral = np.exp(rng.normal([-0.7, 0, -0.45], [0.22, 0, 0.22])) if rng.random() < 0.92 else np.ones(3)
    srgb_to_camera = rng.uniform(0.6, 1) * neutral[:, None] * camera.random_colour_matrix(rng)
    return World(np.maximum(cv2.transform(linear, srgb_to_camera), 0), srgb_to_camera)


def painted(world: World, pixel: float, rng: np.random.Generator) -> World:
    """Bars and shapes in colours purer than sRGB has, whose edges the three colours do not share."""
    light = world.light
    for n in range(rng.integers(2, 6)):
        colour = (0.02 + rng.uniform(0.2, 0.8) * rng.beta(0.25, 0.4, 3)).astype(np.float32)
        cover = drawing.patches(len(light), rng) if n or rng.random() < 0.5 else np.ones(light.shape[:2], np.float32)
        light = light + cover[..., None] * (colour - light)
    return world._replace(light=cv2.GaussianBlur(light, (0, 0), pixel * rng.uniform(0.3, 0.8)))


def softened(world: World, sigma: float) -> World:
    """Through a lens that is not sharp to the pixel, as few are."""
    return world._replace(light=cv2.GaussianBlur(world.light, (0, 0), sigma))


def with_windows(world: World, rng: np.random.Generator) -> World:
    """Parts of it up to 200 times as bright, behind edges that only the lens softens."""
    light = world.light
    glow = cv2.GaussianBlur(drawing.windows(len(light), rng), (0, 0), rng.uniform(0.8, 2))[..., None]
    return world._replace(light=light + glow * (light[::-1] + light.mean((0, 1)) + 0.02) * (3 * 70 ** rng.random()))


def with_lamps(world: World, pixel: float, rng: np.random.Generator) -> World:
    """Small lamps of any colour, up to 100 times as bright as a white card. A photosite is `pixel` wide."""
    count, dimmest = rng.integers(2, 14), 30 ** rng.random()
    purity = rng.choice([0.1, 0.7, 1, 1], (count, 1))
    colours = 1 - purity + purity * rng.random((count, 3)) ** 4
    peaks = colours / colours.max(1, keepdims=True) * dimmest * 3 ** rng.random((count, 1))
    return _with_points(world, peaks, pixel * rng.uniform(0.6, 2, count), rng)


def starry(world: World, pixel: float, rng: np.random.Generator) -> World:
    """A night sky over the world, or in its place. Faint stars far outnumber bright ones."""
    side = len(world.light)
    skyline = side * rng.uniform(0.4, 1.6) + 0.5 * np.cumsum(rng.standard_normal(side))
    sky = cv2.GaussianBlur((np.arange(side)[:, None] < skyline).astype(np.float32), (0, 0), 0.6 * pixel)[..., None]
    glow = world.srgb_to_camera @ (rng.uniform(0.02, 0.25) * np.exp(rng.normal(0, 0.2, 3)))
    count = 1 + round((side / pixel / rng.uniform(8, 30)) ** 2)
    warmth = np.exp(rng.normal(0, 0.25, (count, 1)) * (1, 0, -1))
    peaks = warmth * np.minimum(rng.uniform(0.03, 0.4) * (1 + rng.pareto(1.2, (count, 1))), 6)
    dark = world._replace(light=np.full_like(world.light, glow.clip(0)))
    stars = _with_points(dark, peaks, np.full(count, pixel * rng.uniform(0.6, 1.6)), rng).light
    return world._replace(light=world.light + sky * (stars - world.light))


def _with_points(world: World, peaks: np.ndarray, sigmas: np.ndarray, rng: np.random.Generator) -> World:
    """Gaussian spots anywhere, with (N, 3) `peaks` in linear sRGB."""
    axis = np.arange(len(world.light))
    down, across = np.exp(-0.5 * ((axis - rng.uniform(0, len(axis), (2, len(peaks), 1))) / sigmas[:, None]) ** 2)
    spots = np.dstack([(down.T * colour) @ across for colour in np.maximum(world.srgb_to_camera @ peaks.T, 0)])
    return world._replace(light=world.light + spots.astype(np.float32))
