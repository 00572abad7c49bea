"""Bursts for training the trust network: frames that went through the real alignment, and how wrong each then is."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from burstfuse.align.frames import align
from burstfuse.core.parallel import Workers
from burstfuse.core.resample import resampled, sample_at
from burstfuse.files import weights
from burstfuse.guides.exposure import Exposure
from burstfuse.guides.pairs import Reference
from burstfuse.models.fast import FastRenderer
from burstfuse.samples.cloud import BLOCK, MESH_PITCH, Cloud, mesh_nodes
from burstfuse.samples.motion import Motion
from burstfuse.simulate import camera, events
from burstfuse.simulate.handheld import GRIPS, random_pose
from burstfuse.simulate.rig import Rig, bracketed, random_rig
from burstfuse.weigh.evidence import View, examine

OTHERS = 3  # frames beside the reference that are simulated; they stand for any number
EVENTS = {events.still: 0.2, events.mover: 0.34, events.breeze: 0.23, events.blur: 0.11, events.flicker: 0.09}
EVENTS |= {events.slip: 0.03}
# A block shows something else when its smoothed difference passes these shares of the noise's variance, of the
# texture, and of the light squared. Aliasing and a slight change of light stay under them.
OTHER_THING = 0.1, 0.07, 0.03**2


class Mismatches(NamedTuple):
    """Maps are per block. Errors are squared, and as displayed."""

    features: np.ndarray  # (OTHERS, rows, columns, CHANNELS)
    worth: np.ndarray  # (OTHERS, rows, columns, 2): the bound on agreement, and the precision
    errors: np.ndarray  # (OTHERS, OTHERS, rows, columns) mean products of the frames' differences from the reference
    alone: np.ndarray  # (rows, columns) the error of the fast model on the reference alone
    overlap: np.ndarray  # (OTHERS, rows, columns) mean products of the two: both lose the same fine detail
    same: np.ndarray  # (OTHERS, rows, columns) from 0 to 1: whether the frame shows what the reference does
    length: np.ndarray  # () frames in the burst


def simulate(
    photos: list[np.ndarray], side: int, rng: np.random.Generator, darks: np.ndarray | None = None
) -> Mismatches:
    rig = random_rig(photos, side - 2, rng, quieter=0.6 * rng.random() ** 2, darks=darks)
    rig = replace(rig, lens=np.zeros((3, 2)), side=side)  # whatever the pattern adds to it
    count, lights = round(2 * 12 ** rng.random() ** 1.3), [1.0] * (1 + OTHERS)
    if rng.random() < 0.15:
        rig, steps = bracketed(rig, rng)
        count, lights = len(steps), [1.0, *np.resize(steps[1:], OTHERS).tolist()]
    kind, grip = camera.pick(EVENTS, rng), camera.pick(GRIPS, rng)
    event = kind(rig.seen, rig.pixel, rng)
    worlds = [rig.seen, *map(event, range(1, 1 + OTHERS))]
    poses = [random_pose(rig, grip, n, rng) for n in range(1 + OTHERS)]
    for pose in poses[1:] if grip == "hand" else ():
        pose[:, 2] += 2 * rng.integers(-1, 2, 2)  # so that blocks are out of step too
    stated = rig.sensor.stated.louder(np.exp(rng.normal(0, 0.1)))
    exposures = {
        n: replace(rig.expose(camera.planar(worlds[n]), poses[n], lights[n], n, rng), sensor_noise=stated)
        for n in range(1 + OTHERS)
    }
    # In a whole picture the alignment cannot follow everything that it could in so small a crop.
    aligned = {frame.index: frame for frame in align(exposures, [0], Workers(1))} if rng.random() < 0.7 else {}

    size, ceiling = (rig.side, rig.side), rig.sensor.white / min(lights)
    grid = np.indices(size, np.float32)[::-1].transpose(1, 2, 0).copy()
    reference, truth = Reference(exposures[0]), np.minimum(_clean(rig, rig.seen, poses[0], grid), ceiling)
    missed = _displayed(rig, _merged_alone(exposures[0])) - _displayed(rig, truth)
    features, worth, gaps, overlap, same = [], [], [], [], []
    for n in range(1, 1 + OTHERS):
        told = replace(Motion.still(size), homography=np.vstack([poses[n], (0, 0, 1)]))
        exposure, motion = (aligned[n].exposure, aligned[n].motion) if n in aligned else (exposures[n], told)
        landing = mesh_nodes(size) + motion.displacement(size)
        places = resampled(landing, size, 1 / MESH_PITCH)
        own, mine = map(View.of, reference.pair(exposure))
        evidence = examine(own, mine, landing, lights[n] == 1, count)
        seen = np.minimum(_clean(rig, worlds[n], poses[n], grid) * (lights[n] / exposure.light), ceiling)
        # Blur is in a frame's precision already, so it is no cause for distrust.
        wanted = np.minimum(_clean(rig, worlds[n if kind is events.blur else 0], poses[0], places), ceiling)
        kept = evidence.inside & ~((_blocks(seen.max(2)) > exposure.ceiling) & (lights[n] > min(lights)))
        features.append(evidence.features)
        worth.append(np.dstack([evidence.bound, evidence.precision.mean(2) * kept]))
        missed_here = sample_at(missed, places, cv2.INTER_CUBIC)
        gaps.append(_let_through(_displayed(rig, seen) - _displayed(rig, wanted), missed_here))
        overlap.append(_blocks((gaps[-1] * missed_here).mean(2)))
        same.append(_sameness(seen, wanted, exposure))
    errors = [[_blocks((first * second).mean(2)) for second in gaps] for first in gaps]
    alone = _blocks(np.square(missed).mean(2))
    return Mismatches(*(np.array(maps, np.float32) for maps in (features, worth, errors, alone, overlap, same, count)))


def _clean(rig: Rig, world: np.ndarray, pose: np.ndarray, places: np.ndarray) -> np.ndarray:
    """All three colours, without noise, at the (H, W, 2) `places` of a frame's sensor."""
    return sample_at(world, cv2.transform(places, rig.to_world(pose)[1]), cv2.INTER_CUBIC)


def _displayed(rig: Rig, rgb: np.ndarray) -> np.ndarray:
    """Near the sRGB curve, with no end at white."""
    return np.sqrt(np.maximum(cv2.transform(rgb, np.linalg.inv(rig.world.srgb_to_camera)), 0) + np.float32(0.003))


def _let_through(gap: np.ndarray, missed: np.ndarray) -> np.ndarray:
    """The part of a frame's `gap` that reaches the picture: detail that denoising has `missed` cannot be lost twice."""
    side = (3 * BLOCK,) * 2
    lost = cv2.blur((gap * missed).mean(2), side) / (abs(cv2.blur((gap * gap).mean(2), side)) + 1e-9)
    return gap * (1 - lost).clip(0.1, 1)[..., None]


def _sameness(seen: np.ndarray, wanted: np.ndarray, exposure: Exposure) -> np.ndarray:
    light = _blocks(wanted)
    sizes = exposure.noise.variance(light), np.maximum(_blocks(wanted * wanted) - light**2, 0), light**2
    allowed = cv2.blur(np.tensordot(OTHER_THING, sizes, 1), (3, 3))
    excess = (_blocks(np.square(cv2.GaussianBlur(seen - wanted, (0, 0), 1.5))) / np.maximum(allowed, 1e-20)).mean(2)
    return 1 / (1 + np.minimum(excess, 1e3) ** 2)


def _merged_alone(exposure: Exposure) -> np.ndarray:
    frame = exposure.frame
    values = (frame.levels.counts - np.float32(frame.levels.black)) * exposure.gain
    samples = camera.as_samples(values, frame.colours, camera.translation(np.zeros(2)))
    cloud = Cloud([samples], exposure.noise, frame.header.size)
    return _fast().render(cloud, cloud.window)


@cache
def _fast() -> FastRenderer:
    file = weights.read(weights.SHIPPED / "fast.safetensors")
    assert file.graph
    return FastRenderer(file.graph, len(file.config["widths"]))


def _blocks(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, None, fx=1 / BLOCK, fy=1 / BLOCK, interpolation=cv2.INTER_AREA)
