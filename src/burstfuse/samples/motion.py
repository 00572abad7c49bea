"""Where a frame lies against the reference."""

from dataclasses import dataclass

import cv2
import numpy as np

from burstfuse.core.resample import sample_at
from burstfuse.samples.cloud import MESH_PITCH, mesh_nodes


def displacement(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    return cv2.perspectiveTransform(points, homography) - points


@dataclass(frozen=True, eq=False)
class Motion:
    """Where a frame's sensor pixels fall in the reference."""

    homography: np.ndarray  # (3, 3) on (x, y)
    flow: np.ndarray  # (rows, columns, 2) float32 at the mesh's nodes, on top of the homography

    @classmethod
    def still(cls, size: tuple[int, int]) -> "Motion":
        return cls(np.eye(3), np.zeros_like(mesh_nodes(size)))

    def displacement(self, size: tuple[int, int]) -> np.ndarray:
        """(rows, columns, 2) at the mesh's nodes."""
        return displacement(self.homography, mesh_nodes(size)) + self.flow

    def landing(self, points: np.ndarray) -> np.ndarray:
        """Where (rows, columns, 2) places of the frame fall."""
        return cv2.perspectiveTransform(points, self.homography) + sample_at(self.flow, points / MESH_PITCH)

    def origins(self, size: tuple[int, int]) -> np.ndarray:
        """(rows, columns, 2) the places in the frame that fall on the reference's mesh nodes."""
        nodes, back = mesh_nodes(size), np.linalg.inv(self.homography)
        flow = sample_at(self.flow, cv2.perspectiveTransform(nodes, back) / MESH_PITCH)
        return cv2.perspectiveTransform(nodes - flow, back)
