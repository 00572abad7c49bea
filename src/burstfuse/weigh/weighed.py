"""What weighing finds out about one frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from burstfuse.core.resample import resampled
from burstfuse.core.window import Window
from burstfuse.guides.exposure import Exposure
from burstfuse.samples.cloud import BLOCK, MESH_PITCH, NO_LIMIT, block_shape
from burstfuse.samples.motion import Motion


@dataclass(frozen=True, eq=False)
class Weighed:
    """The maps are per block, in the frame's own geometry."""

    exposure: Exposure
    motion: Motion
    weights: np.ndarray  # (rows, columns, 3); or 1 for all three colours, which saves memory
    agreement: np.ndarray  # (rows, columns) uint8, 255 where it shows what the reference shows
    softness: float = 0.0  # see `Overall`
    noise_ratio: float = 1.0  # likewise
    limit: int = NO_LIMIT  # counts from here up are clipped, and are left out for a darker frame's
    subjects: tuple["Weighed", ...] = ()  # parts of the frame that moved in their own way
    part: Window | None = None  # for one of those: where it is on the sensor. Its motion and maps begin there.

    @classmethod
    def as_reference(cls, exposure: Exposure) -> "Weighed":
        size = exposure.frame.header.size
        blocks = block_shape(size)
        return cls(exposure, Motion.still(size), np.ones((*blocks, 1), np.float32), np.full(blocks, 255, np.uint8))

    def onto_reference(self, blocks: np.ndarray, every: int = 1) -> np.ndarray:
        """A map of its blocks, moved to the reference's, taking `every` so many; 0 where this frame did not see."""
        origin = self.motion.origins(self.exposure.frame.header.size)
        centre, shape = (BLOCK - 1) / 2, blocks[::every, ::every].shape
        at = (resampled(origin, shape, every * BLOCK / MESH_PITCH, centre / MESH_PITCH) - centre) / BLOCK
        return cv2.remap(blocks, at, None, cv2.INTER_NEAREST)
