"""Outputs that are finer than the samples can fill.

Between samples that all lie on one grid there is nothing to reconstruct, and a kernel that tries shows the grid. So the
picture is made at the scale that the frames' movement supports, and interpolated from there.
"""

from dataclasses import replace

import cv2
import numpy as np

from burstfuse.core.parallel import Workers
from burstfuse.samples.cloud import Cloud, FrameSamples

PLACES = 5  # along each side, at which the frames' positions are compared
# Beyond twice the sensor's resolution, a photosite's own width leaves nearly no contrast.
FINEST_SCALE = 2
LEAST_POSITIONS = 1.5  # measured: with one, interpolating is as good; with two, it is 0.4 dB worse
TOE = 0.1  # share of the mean light below which the picture is interpolated linearly


def distinct_positions(cloud: Cloud) -> float:
    """How many different places within a photosite the frames sample, in effect: 1 for one frame or a tripod."""
    meshes = [source.mesh[1] for source in cloud.sources if isinstance(source, FrameSamples)]
    rows, columns = (np.linspace(0, n - 1, PLACES).astype(int) for n in meshes[0].shape[:2])
    nodes = np.array([mesh[np.ix_(rows, columns)] for mesh in meshes[:64]]) / cloud.scale
    alike = np.cos(np.pi * (nodes[:, None] - nodes)).prod(-1) ** 8  # a half at an eighth of a pixel
    return float(np.median(1 / alike.mean((0, 1))))


def filled_scale(cloud: Cloud) -> float:
    """The scale, up to the cloud's own, at which its samples still add detail."""
    if cloud.scale == 1 or not all(isinstance(source, FrameSamples) for source in cloud.sources):
        return cloud.scale
    return min(cloud.scale, FINEST_SCALE) if distinct_positions(cloud) >= LEAST_POSITIONS else 1


def shrunk(cloud: Cloud, scale: float) -> Cloud:
    """The same samples, placed for an output of the smaller `scale`."""
    height, width = (round(n * scale / cloud.scale) for n in cloud.size)
    factors = np.array([width / cloud.size[1], height / cloud.size[0]], np.float32)

    def moved(frame: FrameSamples) -> FrameSamples:
        return replace(frame, mesh=(frame.mesh + 0.5) * factors - 0.5, subjects=tuple(map(moved, frame.subjects)))

    frames = [moved(source) for source in cloud.sources if isinstance(source, FrameSamples)]
    return replace(cloud, sources=frames, size=(height, width), scale=scale)


def enlarged(rgb: np.ndarray, size: tuple[int, int], workers: Workers) -> np.ndarray:
    """`rgb` as smaller pixels would have seen it. Bright lights are compressed meanwhile, so that they do not ring."""
    toe, result = np.float32(TOE * abs(rgb[::8, ::8]).mean() + 1e-12), np.empty((*size, 3), np.float32)
    # A pixel averages over its width, which blurs by a variance of 1/12. That of the larger pixels is taken back.
    excess = (1 - (len(rgb) / size[0]) ** 2) / 12
    taps = np.array([-excess / 2, 1 + excess, -excess / 2])

    def plane(colour: int) -> None:
        compressed = cv2.sepFilter2D(np.arcsinh(rgb[..., colour] / toe), -1, taps, taps)
        large = cv2.resize(compressed, size[::-1], interpolation=cv2.INTER_LANCZOS4)
        np.multiply(np.sinh(large, out=large), toe, out=result[..., colour])

    workers.each("enlarge", plane, range(3))
    return result
