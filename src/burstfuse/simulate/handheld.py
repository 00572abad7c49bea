"""Bursts as photographers shoot them, for training the fast model. The merge's own `weigh` judges their frames.

Beyond the papers' still scenes: any frame count and colour pattern, tripods and pixel shift, brackets, all of `events`,
`worlds` and `sensor`, imperfect alignment, dead pixels, colour fringes, a larger output, and samples with no grid.
"""

import math
from dataclasses import replace

import cv2
import numpy as np

from burstfuse.align.frames import Aligned
from burstfuse.core.noise import NoiseModel, cut_mean
from burstfuse.core.parallel import Workers
from burstfuse.core.resample import sample_at
from burstfuse.samples.cloud import NO_DEFECTS, Cloud, FrameSamples, Points
from burstfuse.samples.motion import Motion
from burstfuse.samples.scattered import as_cloud
from burstfuse.simulate import camera, events, worlds
from burstfuse.simulate.camera import Example
from burstfuse.simulate.rig import MARGIN, Rig, bracketed, random_rig
from burstfuse.weigh.frames import weigh
from burstfuse.weigh.weighed import Weighed

EVENTS = {events.still: 0.76, events.mover: 0.07, events.breeze: 0.06, events.blur: 0.07}
EVENTS |= {events.slip: 0.02, events.flicker: 0.02}
LENGTHS = {(1, 1): 0.16, (2, 4): 0.19, (5, 6): 0.33, (7, 11): 0.19, (12, 32): 0.13}
GRIPS = {"hand": 0.79, "tripod": 0.08, "across": 0.04, "down": 0.04, "pixel shift": 0.05}
PIXEL_SHIFT = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


def simulate(photos: list[np.ndarray], side: int, rng: np.random.Generator, darks: np.ndarray | None = None) -> Example:
    if rng.random() < 0.02:
        return _scattered(photos, side, rng)
    scale = (
        1.0
        if rng.random() < 0.87
        else min(float(rng.choice([2, 2, 2, rng.uniform(1.1, 2), 4 ** rng.uniform(0.1, 1)])), side / 16)
    )
    grip, event, is_bracket = camera.pick(GRIPS, rng), camera.pick(EVENTS, rng), rng.random() < 0.17
    quieter = 1.3 * rng.random() ** 0.3 if grip == "pixel shift" else 0.6 * (scale > 1 or is_bracket)
    rig = random_rig(photos, side, rng, scale=scale, quieter=quieter, darks=darks)
    fewest, most = camera.pick(LENGTHS, rng)
    lights = [1.0] * int(rng.integers(fewest, most + 1) + scale**2 // 3 * 2)
    if grip == "pixel shift":
        lights, rig = [1.0] * rng.choice([4, 4, 4, 8]), replace(rig, lens=rig.lens * (rng.random() < 0.3))
    elif is_bracket:
        rig, lights = bracketed(rig, rng)
    elif event is events.still and scale == 1 and rig.lens.any() and rng.random() < 0.35:
        lights = lights[:1]  # one frame whose colours are off the grid is the hardest case
    if not is_bracket and rng.random() < 0.07:
        rig = replace(rig, sensor=replace(rig.sensor, cut_at_black=True))

    frames = _shot(rig, lights, grip, event(rig.seen, rig.pixel, rng), rng)
    truth = rig.world.light[(np.s_[MARGIN * rig.oversample : -MARGIN * rig.oversample],) * 2]
    truth = np.minimum(cv2.resize(truth, (side, side), interpolation=cv2.INTER_AREA), rig.sensor.white / min(lights))
    if rig.sensor.cut_at_black:  # the network gives the mean of what was recorded; the pipeline then undoes the bias
        truth = cut_mean(truth, np.sqrt(rig.sensor.noise.variance(truth)))
    stated = rig.sensor.stated.louder(math.exp(rng.normal(0, 0.04)))
    if not is_bracket and rng.random() < 0.08:
        factor = rng.uniform(1.2, 2.2)
        truth, stated = _smoothed(truth, stated, factor, len(frames), scale), stated.louder(factor)
    cloud = Cloud(_sources(rig, frames, event is not events.still or is_bracket, rng), stated, (side, side), scale)
    return Example(cloud, truth, np.linalg.inv(rig.world.srgb_to_camera))


def random_pose(rig: Rig, grip: str, n: int, rng: np.random.Generator) -> np.ndarray:
    """(2, 3): from frame `n`'s sensor to the first one's. Whole periods of the pattern would change nothing."""
    pose, period = np.eye(2, 3), len(rig.pattern)
    if n and grip == "pixel shift":
        pose[:, 2] = PIXEL_SHIFT[n % 4] - 0.5 * (n // 4)
    elif n:
        free = np.array([grip in ("hand", "across"), grip in ("hand", "down")])
        bend = rng.normal(0, 0.003 * free.all(), (2, 2))
        pose[:, :2] += bend
        pose[:, 2] = rng.uniform(-0.5, 0.5, 2) * np.where(free, period, 0.1 * rng.random()) - bend.sum(1) * rig.side / 2
    return pose


def _shot(rig: Rig, lights: list[float], grip: str, event: events.Event, rng: np.random.Generator) -> list[Aligned]:
    """The frames, each aligned about as well as its noise allows."""
    misalignment = np.sqrt(rig.sensor.noise.shot[1]) * 2 ** rng.normal(-1, 0.8) + 0.03 * rng.random()
    misalignment *= 0.3 if grip == "pixel shift" else 1
    still, frames = camera.planar(rig.seen), []
    for n, light in enumerate(lights):
        now, pose = event(n) if n else rig.seen, random_pose(rig, grip, n, rng)
        exposure = rig.expose(still if now is rig.seen else camera.planar(now), pose, light, n, rng)
        pose[:, 2] += rng.standard_t(5, 2) * misalignment * (n > 0)
        motion = replace(Motion.still((rig.side, rig.side)), homography=np.vstack([pose, (0, 0, 1)]))
        frames.append(Aligned(n, exposure, motion))
    return frames


def _sources(rig: Rig, frames: list[Aligned], differ: bool, rng: np.random.Generator) -> list[FrameSamples]:
    """Frames that do not `differ` would be trusted in full, so they are spared the weighing."""
    dead = rng.random((rig.side, rig.side)) < 0.004 if rng.random() < 0.1 else NO_DEFECTS
    masks = [dead] * len(frames)
    if differ:
        weights = weigh(frames, Workers(1))
        weighed, masks[0] = weights.frames, np.zeros((rig.side, rig.side), bool)
        masks[0][tuple(weights.headroom.left_out.T)] = True
    else:
        weighed = [Weighed.as_reference(frame.exposure) for frame in frames]
        for other in weighed[1:] if rng.random() < 0.03 else ():  # at the border, where some frames saw nothing
            np.rot90(other.weights, int(rng.integers(4)))[: rng.integers(len(other.weights))] = 0
    sources = []
    for frame, found, mask in zip(frames, weighed, masks, strict=True):
        levels, mesh = (
            frame.exposure.frame.levels,
            camera.affine_mesh((rig.side,) * 2, rig.to_output(frame.motion.homography[:2])),
        )
        values = levels.counts, rig.pattern, float(levels.black), frame.exposure.gain
        sources.append(FrameSamples(*values, mesh, found.weights, mask, limit=found.limit))
    return sources


def _smoothed(truth: np.ndarray, noise: NoiseModel, factor: float, frames: int, scale: float) -> np.ndarray:
    """What `--denoise` asks for by stating `factor` times the noise: less of the detail that so much would hide."""
    detail = truth - cv2.GaussianBlur(truth, (0, 0), 1.5 * scale)
    energy = cv2.GaussianBlur(detail[..., 1] ** 2, (0, 0), 2 * scale)
    hidden = 0.6 * (factor**2 - 1) * noise.variance(truth - detail)[..., 1] / frames
    return truth - detail * (hidden / (hidden + energy))[..., None]


def _scattered(photos: list[np.ndarray], side: int, rng: np.random.Generator) -> Example:
    """For `reconstruct`: samples anywhere, of any colour, and of unequal noise."""
    world, srgb_to_camera = worlds.photographed(photos, side + 2 * MARGIN, False, 0.1, rng)
    position = rng.uniform(-0.5, side - 0.5, (side, round(side * 8 ** rng.random()), 2)).astype(np.float32)
    colour = rng.choice(3, position.shape[:2], p=rng.dirichlet((12, 12, 12))).astype(np.uint8)
    light = np.take_along_axis(sample_at(world, position + MARGIN, cv2.INTER_LANCZOS4), colour[..., None], 2).ravel()
    weight = np.exp(rng.normal(0, rng.random(), len(light))).astype(np.float32)
    sigma = 10 ** rng.uniform(-2.8, -1.3)
    value = light + sigma / np.sqrt(weight) * rng.standard_normal(len(light), np.float32)
    points = Points(position[..., 0].ravel(), position[..., 1].ravel(), value, weight, colour.ravel())
    cloud = as_cloud(points, NoiseModel.of(0, sigma**2), (side, side))
    return Example(cloud, world[MARGIN:-MARGIN, MARGIN:-MARGIN], np.linalg.inv(srgb_to_camera))
