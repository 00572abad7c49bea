"""One simulated camera in one scene, and the frames that it takes: raw files, as the merge would read them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from burstfuse.core import cfa
from burstfuse.core.frame import Frame, Header, Levels
from burstfuse.guides.exposure import Exposure
from burstfuse.simulate import camera, worlds
from burstfuse.simulate.sensor import Sensor, random_noise, with_faults
from burstfuse.simulate.worlds import World

MARGIN = 8  # output pixels of world around the picture
NO_PLACES = np.zeros((0, 2), np.int64)


@dataclass(frozen=True, eq=False)
class Rig:
    world: World
    seen: np.ndarray  # the world's light, as the photosites' aperture lets it through
    oversample: int  # world pixels for each output pixel
    scale: float  # output pixels for each photosite
    lobes: int  # of the interpolator that reads the world
    side: int  # of the sensor
    pattern: np.ndarray
    monochrome: bool
    lens: np.ndarray  # (3, 2) shift of each colour, in photosites
    sensor: Sensor

    @property
    def pixel(self) -> float:
        """The width of a photosite in the world."""
        return self.scale * self.oversample

    def to_output(self, pose: np.ndarray) -> np.ndarray:
        """(3, 2, 3) for each colour, from a frame's (2, 3) map onto the reference's sensor."""
        maps = (pose + camera.translation(self.lens - overhang(self.pattern)) - np.eye(2, 3)) * self.scale
        maps[:, :, 2] += (self.scale - 1) / 2
        return maps

    def to_world(self, pose: np.ndarray) -> np.ndarray:
        maps = self.to_output(pose) * self.oversample
        maps[:, :, 2] += (MARGIN + 0.5) * self.oversample - 0.5
        return maps

    def look(self, planes: np.ndarray, pose: np.ndarray, pattern: np.ndarray) -> np.ndarray:
        """(side, side, P) light on the sensor, from the `camera.planar` light of the world."""
        colours = np.ascontiguousarray(cfa.tiled(pattern, (self.side, self.side)))
        return camera.look(planes, self.to_world(pose), colours, camera.interpolator(self.lobes))

    def expose(self, planes: np.ndarray, pose: np.ndarray, light: float, n: int, rng: np.random.Generator) -> Exposure:
        """Frame `n`, with `light` times the reference's exposure."""
        values = self.sensor.record(self.look(planes, pose, self.pattern) * np.float32(light), n, rng)
        if self.monochrome:
            values = values[..., :1].repeat(3, 2)
        low = min(float(values.min()), 0)
        unit = 65535 / (self.sensor.white - low)
        black = math.floor(-low * unit)
        clip = round(black + self.sensor.white * unit)
        counts = (values * np.float32(unit) + np.float32(black + 0.5)).clip(0, clip).astype(np.uint16)
        levels, header = Levels(counts, black, black + unit, clip), Header(f"frame {n}", (self.side, self.side))
        noise = self.sensor.stated
        return Exposure(Frame(header, levels, self.pattern, self.monochrome, noise), noise, NO_PLACES, light)


def overhang(pattern: np.ndarray) -> int:
    """Photosites around the picture, so that a frame can be shifted to any phase of the pattern and still cover it."""
    return 1 + len(pattern) // 2


def random_rig(
    photos: list[np.ndarray],
    side: int,
    rng: np.random.Generator,
    *,
    scale: float = 1.0,
    quieter: float = 0.0,
    darks: np.ndarray | None = None,
) -> Rig:
    """For a picture of `side` output pixels."""
    lights = rng.choice(["none", "windows", "lamps", "stars"], p=[0.83, 0.09, 0.05, 0.03])
    oversample = 2 if lights == "windows" or (scale == 1 and rng.random() < 0.15) else 1
    kind, pixel = rng.choice(["bayer", "xtrans", "linear", "mono"], p=[0.82, 0.14, 0.02, 0.02]), scale * oversample
    world = worlds.photographed(
        photos, (side + 2 * MARGIN) * oversample, kind == "mono", 0.16 if scale == 1 else 0.3, rng
    )
    if kind != "mono" and rng.random() < (0.025 if scale == 1 else 0.12):
        world = worlds.painted(world, pixel, rng)
    elif rng.random() < 0.12:
        world = worlds.softened(world, rng.uniform(0.4, 1.8) * pixel**0.5)
    white = float(rng.choice([1, 1, 4, rng.uniform(0.3, 1)]))
    if lights == "windows":
        world, white = worlds.with_windows(world, rng), 60 ** rng.random()
    elif lights == "lamps" and kind != "mono":
        world, white = worlds.with_lamps(world, pixel, rng), 40 ** rng.random()
    elif lights == "stars" and kind != "mono":
        world = worlds.starry(world, pixel, rng)
    pattern = {"bayer": cfa.RGGB, "xtrans": cfa.XTRANS}.get(kind, cfa.FULL_COLOUR)
    sensor_side = math.ceil(side / scale) + 2 * overhang(pattern)
    return Rig(
        world=world,
        seen=camera.through_aperture(world.light, pixel * (rng.uniform(0.92, 1.03) if scale > 1 else 1)),
        oversample=oversample,
        scale=scale,
        lobes=int(rng.choice([2, 3]) if lights == "windows" else rng.choice([3, 4, 4, 4])),
        side=sensor_side,
        pattern=np.ascontiguousarray(cfa.shifted(pattern, *rng.integers(6, size=2).tolist())),
        monochrome=kind == "mono",
        lens=_lens(rng) * (kind != "mono"),
        sensor=with_faults(Sensor(random_noise(rng, quieter), white), sensor_side, darks, rng),
    )


def bracketed(rig: Rig, rng: np.random.Generator) -> tuple[Rig, list[float]]:
    """`rig` set to clip near the scene's brightest light, and exposures of 0, -1, +1, -2, +2 steps and so on."""
    white = max(float(rig.world.light.max()) * 2 ** rng.uniform(-1.4, 1.2), 0.1)
    steps = np.arange(rng.choice([2, 3, 3, 3, 3, 5]))
    lights = 2 ** ((steps + 1) // 2 * (-1.0) ** steps * rng.triangular(0.7, 2, 3) / (1 + len(steps) // 5))
    return replace(rig, sensor=replace(rig.sensor, white=white)), lights.tolist()


def _lens(rng: np.random.Generator) -> np.ndarray:
    """Over a small crop, colour fringes are a shift of red and blue, and distortion a shift of all three."""
    shifts = np.zeros((3, 2))
    if rng.random() < 0.4:
        shifts[::2] = rng.uniform(-1, 1, (2, 2)) * rng.choice([0.3, 1, 1, 1])
    if rng.random() < 0.08:
        shifts += rng.uniform(-0.5, 0.5, 2)
    return shifts
