"""Bursts as photographers shoot them, for training the fast model.

Beyond the papers' still scenes: any frame count and colour pattern, aliasing, lamps and clipping, noise cut
off at black, brackets, moving subjects, blurred frames, imperfect alignment, dead pixels, colour fringes,
distortion, a larger output, and samples with no grid at all.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from burstfuse.core import cfa
from burstfuse.core.noise import NoiseModel, cut_mean
from burstfuse.core.resample import sample_at
from burstfuse.guides.blocks import block_means, clipped_blocks
from burstfuse.samples.cloud import NO_DEFECTS, Cloud, FrameSamples, Points, block_shape
from burstfuse.samples.scattered import as_cloud
from burstfuse.simulate import camera, drawing
from burstfuse.simulate.camera import Example
from burstfuse.simulate.photos import training_crop
from burstfuse.weigh.clipping import among_clipped, nearly_clipped
from burstfuse.weigh.precision import relative_weight
from burstfuse.weigh.trust import LEAST_TRUST

MARGIN = 8  # output pixels of world around the picture


@dataclass(frozen=True, eq=False)
class Shoot:
    """What stays the same through one burst."""

    side: int
    scale: float
    oversample: int  # world pixels per output pixel
    world: np.ndarray  # (H, W, 3) camera RGB, as the photosites see it
    blocks: np.ndarray  # the same over the picture, one value per block of sensor pixels
    texture: np.ndarray  # the variance of green within those blocks
    event: str  # what sets the other frames apart from the reference
    pattern: np.ndarray
    monochrome: bool
    lobes: int
    noise: NoiseModel
    white: float  # where the reference clips
    step: float  # between two levels of the converter; 0 when that is negligible
    cut_at_black: bool
    lens: np.ndarray  # (3, 2) shift of each colour
    shake: np.ndarray  # along x and y: 1, or 0 where a tripod or a railing holds the camera
    misalignment: float  # sigma, in sensor pixels


def simulate(photos: list[np.ndarray], side: int, rng: np.random.Generator) -> Example:
    if rng.random() < 0.03:
        return _scattered(photos, side, rng)
    scale = 1.0 if rng.random() < 0.85 else float(rng.choice([2, rng.uniform(1.1, 3)]))
    has_lamps = rng.random() < 0.12
    oversample = 2 if has_lamps or (scale == 1 and rng.random() < 0.15) else 1
    kind = rng.choice(["bayer", "xtrans", "linear", "mono"], p=[0.81, 0.14, 0.03, 0.02])
    world, srgb_to_camera = _scene(
        photos, (side + 2 * MARGIN) * oversample, kind == "mono", 0.12 if scale == 1 else 0.35, rng
    )
    event = rng.choice(["none", "bracket", "mover", "slip", "blur", "border"], p=[0.6, 0.22, 0.07, 0.02, 0.07, 0.02])
    white = float(rng.choice([1, 1, 4, rng.uniform(0.3, 1)]))
    if event == "bracket":
        white = max(float(world.max()) * 2 ** rng.uniform(-1.1, 1.2), 0.1)
    if has_lamps:
        world = _lit(world, rng)
        white = 60 ** rng.random()
    noise = _noise(rng, quiet=scale > 1 or event == "bracket")
    seen = camera.through_aperture(world, scale * oversample * (rng.uniform(0.92, 1.03) if scale > 1 else 1))
    sensor = _sensor_side(side, scale)
    inner = np.s_[MARGIN * oversample : -MARGIN * oversample]

    pattern = {"bayer": cfa.RGGB, "xtrans": cfa.XTRANS}.get(kind, cfa.FULL_COLOUR)

    def per_block(image: np.ndarray) -> np.ndarray:
        return cv2.resize(image[inner, inner], block_shape((sensor, sensor)), interpolation=cv2.INTER_AREA)

    shoot = Shoot(
        side=side,
        scale=scale,
        oversample=oversample,
        world=seen,
        blocks=per_block(seen),
        texture=cv2.blur(np.maximum(per_block(seen[..., 1] ** 2) - per_block(seen[..., 1]) ** 2, 0), (3, 3)),
        event=event,
        pattern=cfa.shifted(pattern, *rng.integers(6, size=2).tolist()),
        monochrome=kind == "mono",
        lobes=int(rng.choice([2, 3]) if has_lamps else rng.choice([3, 4, 4, 4])),
        noise=noise,
        white=white,
        step=float(np.sqrt(noise.read[1]) * rng.uniform(0.3, 2)) if rng.random() < 0.15 else 0.0,
        cut_at_black=event != "bracket" and rng.random() < 0.07,
        lens=_lens(rng) * (kind != "mono"),
        shake=np.array([(1, 1), (0, 0), (1, 0), (0, 1)])[rng.choice(4, p=[0.8, 0.06, 0.07, 0.07])],
        misalignment=float(np.sqrt(noise.shot[1]) * 2 ** rng.normal(-1, 0.8) + 0.03 * rng.random()),
    )
    frames, darkest = _burst(shoot, rng)
    truth = cv2.resize(world[inner, inner], (side, side), interpolation=cv2.INTER_AREA)
    truth = np.minimum(truth, white / darkest)
    if shoot.cut_at_black:  # the network gives the mean of what was recorded; the pipeline then undoes the bias
        truth = cut_mean(truth, np.sqrt(noise.variance(truth)))
    stated = NoiseModel.of(noise.shot, noise.read + shoot.step**2 / 12).louder(math.exp(rng.normal(0, 0.04)))
    if event != "bracket" and rng.random() < 0.08:
        factor = rng.uniform(1.2, 2.2)
        truth, stated = _smoothed(truth, stated, factor, len(frames), scale), stated.louder(factor)
    return Example(Cloud(frames, stated, (side, side), scale), truth, np.linalg.inv(srgb_to_camera))


def _smoothed(truth: np.ndarray, noise: NoiseModel, factor: float, frames: int, scale: float) -> np.ndarray:
    """What `--denoise` asks for by stating `factor` times the noise: less of the detail that so much would hide."""
    detail = truth - cv2.GaussianBlur(truth, (0, 0), 1.5 * scale)
    energy = cv2.GaussianBlur(detail[..., 1] ** 2, (0, 0), 2 * scale)
    hidden = 0.6 * (factor**2 - 1) * noise.variance(truth - detail)[..., 1] / frames
    return truth - detail * (hidden / (hidden + energy))[..., None]


def _scattered(photos: list[np.ndarray], side: int, rng: np.random.Generator) -> Example:
    """For `reconstruct`: samples anywhere, of any colour, and of unequal noise."""
    world, srgb_to_camera = _scene(photos, side + 2 * MARGIN, False, 0.1, rng)
    position = rng.uniform(-0.5, side - 0.5, (side, round(side * 8 ** rng.random()), 2)).astype(np.float32)
    colour = rng.choice(3, position.shape[:2], p=rng.dirichlet((12, 12, 12))).astype(np.uint8)
    light = np.take_along_axis(sample_at(world, position + MARGIN, cv2.INTER_LANCZOS4), colour[..., None], 2).ravel()
    weight = np.exp(rng.normal(0, rng.random(), len(light))).astype(np.float32)
    sigma = 10 ** rng.uniform(-2.8, -1.3)
    value = light + sigma / np.sqrt(weight) * rng.standard_normal(len(light), np.float32)
    points = Points(position[..., 0].ravel(), position[..., 1].ravel(), value, weight, colour.ravel())
    cloud = as_cloud(points, NoiseModel.of(0, sigma**2), (side, side))
    return Example(cloud, world[MARGIN:-MARGIN, MARGIN:-MARGIN], np.linalg.inv(srgb_to_camera))


def _scene(
    photos: list[np.ndarray], side: int, grey: bool, printed: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Linear camera RGB, and the matrix that took it there from sRGB. `printed` is the chance of drawings on it."""
    photo = training_crop(photos, side, rng)
    if rng.random() < printed:
        photo = drawing.overprint(photo, rng)
    if rng.random() < 0.1:
        photo = np.ascontiguousarray(photo[..., rng.permutation(3)])
    linear = cv2.LUT(photo, camera.UNDO_TONE_AND_GAMMA if rng.random() < 0.75 else camera.UNDO_GAMMA)
    if rng.random() < 0.1:  # at full size, many real pictures are softer than any of the photos
        linear = cv2.GaussianBlur(linear, (0, 0), rng.uniform(0.5, 1.6))
    if grey:
        return cv2.transform(linear, np.full((3, 3), 1 / 3)), np.eye(3)
    if rng.random() < 0.5:  # most training photos are more vivid than the world is
        vivid = rng.uniform(0.4, 1)
        linear = cv2.transform(linear, vivid * np.eye(3) + (1 - vivid) * np.array([0.3, 0.5, 0.2]))
    neutral = np.exp(rng.normal([-0.7, 0, -0.45], [0.22, 0, 0.22])) if rng.random() < 0.92 else np.ones(3)
    srgb_to_camera = rng.uniform(0.6, 1) * neutral[:, None] * camera.random_colour_matrix(rng)
    return np.maximum(cv2.transform(linear, srgb_to_camera), 0), srgb_to_camera


def _lit(world: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`world` with parts of it up to 200 times as bright, behind edges that only the lens softens."""
    glow = cv2.GaussianBlur(drawing.lamps(len(world), rng), (0, 0), rng.uniform(0.8, 2))[..., None]
    return world + glow * (world[::-1] + world.mean((0, 1)) + 0.02) * (3 * 70 ** rng.random())


def _noise(rng: np.random.Generator, quiet: bool) -> NoiseModel:
    """From base ISO to a signal that drowns; mostly the range in which people shoot bursts."""
    log_shot = rng.uniform(-3.5, -1.4) if rng.random() < 0.85 else rng.uniform(-4.8, -1.0)
    log_shot -= 0.6 * quiet
    log_sigma = log_shot + (rng.normal(0.35, 0.15) if rng.random() < 0.7 else rng.uniform(-0.5, 0.8))
    return NoiseModel.of(10**log_shot, 100 ** min(log_sigma, -0.6))


def _lens(rng: np.random.Generator) -> np.ndarray:
    """Over a small crop, colour fringes are a shift of red and blue, and distortion a shift of all three."""
    shifts = np.zeros((3, 2))
    if rng.random() < 0.4:
        shifts[::2] = rng.uniform(-1, 1, (2, 2)) * rng.choice([0.3, 1, 1, 1])
    if rng.random() < 0.08:
        shifts += rng.uniform(-0.5, 0.5, 2)
    return shifts


def _sensor_side(side: int, scale: float) -> int:
    return math.ceil(side / scale) + 2


def _burst(shoot: Shoot, rng: np.random.Generator) -> tuple[list[FrameSamples], float]:
    """The frames, and the least exposure among them, relative to the reference's."""
    fewest, most = ((1, 1), (2, 4), (5, 6), (7, 11), (12, 32))[rng.choice(5, p=[0.16, 0.19, 0.33, 0.19, 0.13])]
    event = shoot.event
    exposures = np.ones(rng.integers(fewest, most + 1))
    if event == "none" and shoot.lens.any() and rng.random() < 0.45:
        exposures = exposures[:1]  # one frame whose colours are off the grid is the hardest case
    if event == "bracket":  # 0, -1, +1, -2, +2 steps and so on
        steps = np.arange(rng.choice([2, 3, 3, 3, 3, 5]))
        exposures = 2 ** ((steps + 1) // 2 * (-1.0) ** steps * rng.triangular(0.7, 2, 3) / (1 + len(steps) // 5))
    darkest = float(exposures.min())
    subject = cv2.GaussianBlur(drawing.lamps(len(shoot.world), rng), (0, 0), 0.7) if event == "mover" else None
    velocity = rng.normal(0, 1, 2) * 12 ** rng.random() * shoot.oversample
    blur, tolerance = rng.uniform(0.5, 2) * shoot.oversample * shoot.scale, 2 ** rng.uniform(-2.5, 1)
    smear, penalty = rng.choice([0, 1]) * rng.random(), 40 ** rng.random()
    still = camera.planar(shoot.world)
    frames = []
    for index, exposure in enumerate(exposures.tolist()):
        world, trust = shoot.world, np.ones(shoot.blocks.shape[:2], np.float32)
        if index and subject is not None:
            world = _moved(world, subject, velocity * (index + 1) // 2 * (-1) ** index + rng.normal(0, 0.5, 2))
        elif index and event == "slip":  # misaligned by a pixel or two, which only fine detail shows
            world = _moved(world, np.ones(world.shape[:2], np.float32), rng.normal(0, 1.2, 2) * shoot.oversample)
        elif index and event == "blur" and rng.random() < 0.85:
            world = _blurred(world, blur * rng.uniform(0.8, 1.1), smear, rng)
        elif index and event == "border":
            trust[: rng.integers(len(trust))] = 0
            trust = np.rot90(trust, int(rng.integers(4)))
        if world is not shoot.world:
            trust = _trust(shoot, world, tolerance, rng)
            if event == "blur":  # as `weigh.trust` does
                trust = trust / (1 + penalty * shoot.texture / shoot.noise.variance(shoot.blocks)[..., 1] * blur**2 / 4)
                trust *= trust > LEAST_TRUST
        planes = still if world is shoot.world else camera.planar(world)
        frames.append(_frame(shoot, planes, trust, exposure, darkest, index == 0, rng))
    return frames, darkest


def _moved(world: np.ndarray, subject: np.ndarray, travel: np.ndarray) -> np.ndarray:
    """`world` after the part under the mask `subject` has moved and uncovered something else."""
    shift = camera.translation(travel)[0]
    there, mask = (
        cv2.warpAffine(image, shift, subject.shape, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        for image in (world, subject)
    )
    behind = cv2.blendLinear(cv2.flip(world, -1), world, subject, 1 - subject)
    return cv2.blendLinear(there, behind, mask.clip(0, 1), 1 - mask.clip(0, 1))


def _blurred(world: np.ndarray, sigma: float, smear: float, rng: np.random.Generator) -> np.ndarray:
    """Out of focus with a `smear` of 0; shaken along one line with 1."""
    reach, angle = math.ceil(2.5 * sigma), rng.uniform(0, np.pi)
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    kernel = np.exp(-0.5 * ((along / sigma) ** 2 + (across / max(sigma * (1 - smear), 0.4)) ** 2))
    return cv2.filter2D(world, -1, kernel / kernel.sum())


def _trust(shoot: Shoot, world: np.ndarray, tolerance: float, rng: np.random.Generator) -> np.ndarray:
    """What a fallible ghost detector would make of a frame that saw `world`: it misses what noise hides."""
    inner = np.s_[MARGIN * shoot.oversample : -MARGIN * shoot.oversample]
    gap = cv2.GaussianBlur((world - shoot.world)[inner, inner], (0, 0), shoot.oversample * shoot.scale)
    energy = cv2.resize(gap * gap, shoot.blocks.shape[:2], interpolation=cv2.INTER_AREA)
    excess = cv2.blur((energy / shoot.noise.variance(shoot.blocks)).mean(2), (3, 3)) / tolerance
    excess *= np.exp(0.4 * rng.standard_normal(excess.shape, np.float32))
    trust = 1 / (1 + np.minimum(excess, 1e3) ** 2)
    return trust * (trust > LEAST_TRUST)


def _frame(
    shoot: Shoot,
    planes: np.ndarray,
    trust: np.ndarray,
    exposure: float,
    darkest: float,
    is_reference: bool,
    rng: np.random.Generator,
) -> FrameSamples:
    sensor, period = _sensor_side(shoot.side, shoot.scale), len(shoot.pattern)
    to_output = camera.translation(shoot.lens - 1)
    # Whole pixels of shake only change the pattern's phase.
    pattern = cfa.shifted(shoot.pattern, *(rng.integers(period, size=2) * shoot.shake[::-1]).tolist())
    if not is_reference:
        bend = rng.normal(0, 0.003 * shoot.shake.min(), (2, 2))
        to_output[:, :, :2] += bend
        to_output[:, :, 2] += rng.uniform(-0.5, 0.5, 2) * np.maximum(shoot.shake, 0.1) - bend.sum(1) * sensor / 2
    to_output *= shoot.scale
    to_output[:, :, 2] += (shoot.scale - 1) / 2
    to_world = to_output * shoot.oversample
    to_world[:, :, 2] += (MARGIN + 0.5) * shoot.oversample - 0.5
    colours = np.ascontiguousarray(cfa.tiled(pattern, (sensor, sensor)))
    light = camera.look(planes, to_world, colours, camera.interpolator(shoot.lobes)) * exposure
    values = camera.add_noise(light, shoot.noise, rng)
    if shoot.monochrome:
        values = values[..., :1].repeat(3, 2)
    if shoot.step:
        values = np.rint(values / shoot.step) * shoot.step
    values = values.clip(0 if shoot.cut_at_black else None, shoot.white)
    weights = np.empty_like(shoot.blocks)
    weights[:] = trust[..., None]
    if exposure != 1:
        own_variance = shoot.noise.amplified(1 / exposure).variance(shoot.blocks)
        texture = np.maximum(shoot.texture, 0) / own_variance[..., 1]
        weights *= relative_weight(shoot.noise.variance(shoot.blocks), own_variance, texture)
    defects = rng.random((sensor, sensor), np.float32) < 0.004 if rng.random() < 0.1 else NO_DEFECTS
    if exposure > darkest:  # as `weigh.range` does
        weights *= ~nearly_clipped(*block_means(values, pattern), shoot.white, shoot.noise)
        weights = among_clipped(
            weights, clipped_blocks((values >= shoot.white).astype(np.uint16), pattern, 1), exposure
        )
        defects = values.max(2) >= shoot.white
    if not is_reference:
        to_output[:, :, 2] += rng.standard_t(5, 2) * shoot.misalignment * shoot.scale
    return camera.as_samples(values / exposure, pattern, to_output, weights, defects)
