"""Bursts as the two papers simulate them, for training and for their tests."""

from dataclasses import replace

import cv2
import numpy as np

from burstfuse.core import cfa
from burstfuse.core.noise import NoiseModel
from burstfuse.samples.cloud import Cloud
from burstfuse.simulate import camera
from burstfuse.simulate.camera import Example

# log10 of the read noise's standard deviation and of the shot noise's factor.
GAINS = {1: (-2.2, -2.6), 2: (-1.8, -2.2), 4: (-1.4, -1.8), 8: (-1.1, -1.5)}
CKN_FRAMES, CKN_MARGIN, CKN_JITTER = 5, 12, 0.25
KPN_FRAMES, KPN_MARGIN, KPN_FAR, KPN_NEAR = 8, 16, 16, 2
ALIGNMENT_SIGMAS = np.array([[0.005, 0.0005, 1], [0.0005, 0.005, 1]])  # CKN Table 4: scale, shear, translation


def noise_at_gain(gain: int) -> NoiseModel:
    read, shot = GAINS[gain]
    return NoiseModel.of(10**shot, 100**read)


def unprocess(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """uint8 sRGB -> linear camera RGB, after Brooks et al. (2019)."""
    rgb = cv2.transform(cv2.LUT(photo, camera.UNDO_TONE_AND_GAMMA), camera.random_colour_matrix(rng))
    gains = np.float32(rng.normal(0.8, 0.1)) / np.array([rng.uniform(1.9, 2.4), 1, rng.uniform(1.5, 1.9)], np.float32)
    white = (np.maximum(rgb.mean(2, keepdims=True) - 0.9, 0) / 0.1) ** 2  # highlights stay bright
    return (rgb * np.maximum(white + (1 - white) * gains, gains)).clip(0, 1)


def brooks_noise(rng: np.random.Generator) -> NoiseModel:
    log_shot = rng.uniform(np.log(1e-4), np.log(0.012))
    return NoiseModel.of(np.exp(log_shot), np.exp(2.18 * log_shot + 1.2 + rng.normal(0, 0.26)))


def wide_noise(rng: np.random.Generator) -> NoiseModel:
    """Reaches the test gains, which all have twice the read noise that `brooks_noise` gives."""
    log_shot = rng.uniform(-3.6, -1.3)
    return NoiseModel.of(10**log_shot, 100 ** (log_shot + rng.normal(0.3, 0.15)))


def ckn_burst(
    photo: np.ndarray,
    noise: NoiseModel,
    rng: np.random.Generator,
    errors: np.ndarray | None = None,
) -> Example:
    """CKN, section 3.4: five translated mosaics of a square `photo`, less CKN_MARGIN on each side.

    `errors` (frames, 2, 3) is added to the affine maps that the model is told.
    """
    shifts = rng.normal(0, 2**0.5, (CKN_FRAMES, 2)).clip(-4, 4)
    shifts[0] = 0
    return _mosaics(photo, [camera.translation(shift) for shift in shifts], noise, rng, errors)


def fringed_frame(photo: np.ndarray, noise: NoiseModel, rng: np.random.Generator) -> Example:
    """CKN, section 5: one mosaic from anywhere in a picture whose red and blue are up to 4 px off at 2000 px."""
    maps = camera.translation(np.zeros(2))
    place = rng.uniform(-1414, 1414, 2)
    for colour in (0, 2):
        scale = rng.uniform(-0.002, 0.002)
        maps[colour] += scale * np.column_stack([np.eye(2), place])
    return _mosaics(photo, [maps], noise, rng, None)


def _mosaics(
    photo: np.ndarray, maps: list[np.ndarray], noise: NoiseModel, rng: np.random.Generator, errors: np.ndarray | None
) -> Example:
    world, side, pad = unprocess(photo, rng), len(photo) - 2 * CKN_MARGIN, CKN_MARGIN - 4
    planes, colours = camera.planar(world), np.ascontiguousarray(cfa.tiled(cfa.RGGB, (side + 2 * pad,) * 2))
    frames = []
    for index, to_output in enumerate(maps):
        to_world = to_output + np.array([0, 0, CKN_MARGIN - pad])
        values = camera.add_noise(camera.look(planes, to_world, colours, camera.interpolator(4)), noise, rng)
        told = to_output - np.array([0, 0, pad]) + (0 if errors is None or index == 0 else errors[index])
        frames.append(camera.as_samples(values, cfa.RGGB, told))
    return Example(Cloud(frames, noise, (side, side)), world[CKN_MARGIN:-CKN_MARGIN, CKN_MARGIN:-CKN_MARGIN], np.eye(3))


def jitter(rng: np.random.Generator) -> np.ndarray:
    """The alignment errors of training."""
    errors = np.zeros((CKN_FRAMES, 2, 3))
    errors[:, :, 2] = rng.uniform(-CKN_JITTER, CKN_JITTER, (CKN_FRAMES, 2))
    return errors


def kpn_noise(rng: np.random.Generator) -> NoiseModel:
    return NoiseModel.of(10 ** rng.uniform(-4, -2), 100 ** rng.uniform(-3, -1.5))


def kpn_burst(
    photo: np.ndarray, side: int, noise: NoiseModel, rng: np.random.Generator, *, grey: bool, white: float = 1.0
) -> Example:
    """Mildenhall et al. (2018): eight frames with shifts that the model is not told, in quarters of a pixel.

    `photo` is a square of `side` + 2 * KPN_MARGIN pixels, or a whole multiple of that, which is then averaged down.
    """
    factor = len(photo) // (side + 2 * KPN_MARGIN)
    linear: np.ndarray = cv2.LUT(photo, camera.UNDO_GAMMA) * np.float32(white)
    if grey:
        linear = cv2.transform(linear, np.full((3, 3), 1 / 3))
    far = rng.random(KPN_FRAMES) < rng.poisson(1.5) / KPN_FRAMES
    frames = []
    for index in range(KPN_FRAMES):
        reach = 0 if index == 0 else KPN_FAR if far[index] else KPN_NEAR
        corner = (KPN_MARGIN + rng.integers(-4 * reach, 4 * reach + 1, 2) / 4) * factor
        flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_LANCZOS4 if (corner % 1).any() else cv2.INTER_NEAREST)
        large = cv2.warpAffine(
            linear, camera.translation(corner)[0], (side * factor,) * 2, flags=flags, borderMode=cv2.BORDER_REFLECT
        )
        light = np.maximum(cv2.resize(large, (side, side), interpolation=cv2.INTER_AREA), 0)
        if index == 0:
            truth = light
        values = (
            camera.add_noise(light[..., :1], noise, rng).repeat(3, 2) if grey else camera.add_noise(light, noise, rng)
        )
        frames.append(camera.as_samples(values, cfa.FULL_COLOUR, camera.translation(np.zeros(2))))
    return Example(Cloud(frames, noise, (side, side)), truth, np.eye(3) / white)


def mosaicked(example: Example) -> Example:
    """The same burst through a Bayer filter."""
    sites = cfa.tiled(cfa.RGGB, example.cloud.size)
    frames = [
        replace(frame, counts=np.take_along_axis(frame.counts, sites, 2), colours=cfa.RGGB)  # type: ignore[type-var, attr-defined]
        for frame in example.cloud.sources
    ]
    return replace(example, cloud=replace(example.cloud, sources=frames))
