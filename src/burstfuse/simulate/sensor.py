"""A sensor with the faults of real ones. Their ranges, in read sigmas, reach past those measured on dark frames."""

from dataclasses import dataclass, replace

import numpy as np

from burstfuse.core.noise import NoiseModel


@dataclass(frozen=True, eq=False)
class Sensor:
    noise: NoiseModel  # from frame to frame
    white: float  # where it saturates
    step: float = 0.0  # between two levels of the converter; 0 when that is negligible
    cut_at_black: bool = False
    freedom: float = np.inf  # of the read noise's Student's t: the fewer, the heavier its tails
    stripes: float = 0.0  # sigma of each row's offset, new in each frame
    pattern: np.ndarray | None = None  # (side, side, 1) offsets that every frame shares
    darks: np.ndarray | None = None  # (frames, side, side, 1) real read noise, in place of the three above

    @property
    def stated(self) -> NoiseModel:
        return NoiseModel.of(self.noise.shot, self.noise.read + self.step**2 / 12)

    def record(self, light: np.ndarray, frame: int, rng: np.random.Generator) -> np.ndarray:
        """(side, side, P) light -> the values that come out."""
        area = np.s_[: len(light), : len(light)]
        shot, sigma = self.noise.shot[1], np.sqrt(self.noise.read[1])
        if self.darks is not None:
            offsets, variance = self.darks[frame % len(self.darks)][area], shot * light
        elif np.isfinite(self.freedom):
            offsets, variance = rng.standard_t(self.freedom, light.shape) * (1 - 2 / self.freedom) ** 0.5, shot * light
        else:
            offsets, variance = np.zeros(1, np.float32), shot * light + sigma**2
        if self.stripes:
            offsets = offsets + self.stripes * rng.standard_normal((len(light), 1, 1))
        if self.pattern is not None:
            offsets = offsets + self.pattern[area]
        values = light + np.sqrt(variance) * rng.standard_normal(light.shape, np.float32) + sigma * offsets
        if self.step:
            values = np.rint(values / self.step) * self.step
        return values.clip(0 if self.cut_at_black else None, self.white).astype(np.float32)


def random_noise(rng: np.random.Generator, quieter: float = 0.0) -> NoiseModel:
    """From base ISO to a signal that drowns; mostly the range in which people shoot bursts. `quieter` is in decades."""
    log_shot = (rng.uniform(-3.5, -1.4) if rng.random() < 0.85 else rng.uniform(-4.8, -1.0)) - quieter
    log_sigma = log_shot + (rng.normal(0.35, 0.15) if rng.random() < 0.7 else rng.uniform(-0.5, 0.8))
    return NoiseModel.of(10**log_shot, 100 ** min(log_sigma, -0.6))


def with_faults(sensor: Sensor, side: int, darks: np.ndarray | None, rng: np.random.Generator) -> Sensor:
    """`darks` are as from `photos.load_darks`. Stripes and pattern are as weak as `refine` leaves them."""
    if rng.random() < 0.15:
        sensor = replace(sensor, step=float(np.sqrt(sensor.noise.read[1]) * rng.uniform(0.3, 2)))
    if darks is not None:
        darks = np.pad(darks, [(0, 0), *((0, max(side - n, 0)) for n in darks.shape[1:])], "wrap")
        top, left = (rng.integers(n - side + 1) for n in darks.shape[1:])
        return replace(sensor, darks=rng.permutation(darks[:, top : top + side, left : left + side, None]))
    if rng.random() < 0.15:
        sensor = replace(sensor, freedom=4 * 4 ** rng.random())
    if rng.random() < 0.15:
        columns, pixels = rng.uniform(0, (0.12, 0.35))
        warm = (rng.random((side, side, 1)) < 0.004 * rng.random()) * rng.uniform(1, 4)
        pattern = columns * rng.standard_normal((1, side, 1)) + pixels * rng.standard_normal((side, side, 1)) + warm
        sensor = replace(sensor, stripes=0.18 * rng.random(), pattern=pattern)
    return sensor
