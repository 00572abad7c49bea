"""From the reference's sensor to the output: fringes, distortion, scale and crop, all as sample positions."""

from dataclasses import dataclass

import cv2
import numpy as np

from burstfuse.core.errors import BurstError
from burstfuse.core.lens import Size, Warp
from burstfuse.core.resample import sample_at
from burstfuse.core.window import Window
from burstfuse.samples.cloud import MESH_PITCH, mesh_nodes
from burstfuse.samples.motion import Motion


@dataclass(frozen=True, eq=False)
class Geometry:
    sensor: Size
    crop: Window  # of the corrected picture, before scaling
    scale: float
    fringes: np.ndarray  # (3,) see `align.fringes`
    warp: Warp | None
    crop_chosen: bool = False  # by the user; it then replaces the file's own crops

    @property
    def size(self) -> Size:
        return round(self.scale * self.crop.height), round(self.scale * self.crop.width)

    @property
    def zoom(self) -> np.ndarray:
        """(x, y) scale, exact for the rounded size."""
        return np.array([self.size[1] / self.crop.width, self.size[0] / self.crop.height])

    @property
    def is_cropped(self) -> bool:
        return self.crop != Window(0, 0, *self.sensor)

    def mesh(self, motion: Motion, part: Window | None = None) -> np.ndarray:
        """(3, rows, columns, 2) float32: where the mesh nodes of a frame, or a `part` of it, land for each colour."""
        part = part or Window(0, 0, *self.sensor)
        nodes = mesh_nodes((part.height, part.width))
        centre = ((np.array(self.sensor[::-1]) - 1) / 2 - (part.left, part.top)).astype(np.float32)
        meshes = []
        for colour, fringe in enumerate(self.fringes.tolist()):
            green = nodes + (nodes - centre) * fringe  # the lens comes between the sensor and the motion
            flow = sample_at(motion.flow, green / MESH_PITCH)
            at = cv2.perspectiveTransform(green, motion.homography) + flow
            if self.warp:
                at = self.warp.from_sensor(at, self.sensor, colour)
            meshes.append((at - (self.crop.left - 0.5, self.crop.top - 0.5)) * self.zoom - 0.5)
        return np.array(meshes, np.float32)

    def sources(self, shape: Size) -> tuple[np.ndarray, np.ndarray]:
        """For the output resized to `shape`: each pixel's (x, y) in the corrected picture, and on the sensor."""
        ys, xs = (
            start + (np.arange(count) + 0.5) * length / count - 0.5
            for start, length, count in zip(self.crop[:2], self.crop[2:], shape, strict=True)
        )
        corrected = np.stack(np.meshgrid(xs, ys), -1)
        return corrected, self.warp.to_sensor(corrected, self.sensor) if self.warp else corrected

    def from_sensor(self, coarse: np.ndarray, shape: Size) -> np.ndarray:
        """A map that is stretched over the sensor, as it lies on the output resized to `shape`."""
        at = (self.sources(shape)[1] + 0.5) * np.divide(coarse.shape[:2], self.sensor)[::-1] - 0.5
        return sample_at(coarse.astype(np.float32), at.astype(np.float32))


def upright(image: np.ndarray, orientation: int) -> np.ndarray:
    """A view of `image` as its EXIF `orientation` says it is to be shown."""
    transposed, mirror_y, mirror_x = _steps(orientation)
    image = image[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1]
    return image.swapaxes(0, 1) if transposed else image


def sensor_window(name: str, box: tuple[int, int, int, int], sensor: Size, orientation: int) -> Window:
    """From x, y, width and height in the upright picture."""
    transposed, mirror_y, mirror_x = _steps(orientation)
    x, y, width, height = box
    top, left, rows, columns = (x, y, width, height) if transposed else (y, x, height, width)
    if min(x, y) < 0 or min(width, height) < 1 or top + rows > sensor[0] or left + columns > sensor[1]:
        shown = sensor if transposed else sensor[::-1]
        raise BurstError(
            f"{name}: {width} x {height} pixels at {x},{y} do not lie within its {shown[0]} x {shown[1]}. "
            "Count from the top left corner of the upright picture."
        )
    return Window(
        sensor[0] - top - rows if mirror_y else top, sensor[1] - left - columns if mirror_x else left, rows, columns
    )


def _steps(orientation: int) -> tuple[bool, bool, bool]:
    """Whether to transpose, after mirroring the rows' order, and the columns'."""
    return orientation > 4, orientation in (3, 4, 6, 7), orientation in (2, 3, 7, 8)
