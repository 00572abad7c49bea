"""A frame's cells beside the reference's: what the light and the black level are fitted to."""

from typing import NamedTuple

import cv2
import numpy as np

from burstfuse.align.frames import Aligned
from burstfuse.guides.exposure import Exposure
from burstfuse.refine.cells import cell_means, cell_side, on_cells, samples_in
from burstfuse.refine.estimates import robust_sigma
from burstfuse.samples.cloud import mesh_nodes

MOST_ROWS = 256  # of cells; mains light under the slowest electronic shutters draws some 20 bands
LEAST_SIDE = 4  # pixels: in less, fine detail aliases into false colour
COLUMNS = 32  # cells are joined into so many, once they are aligned
MISMATCH = 0.005  # share of the signal by which good cells differ: vignetting and flare move with the camera
MISPLACED = 0.1  # of a cell: what interpolating between cells, and the alignment, get wrong at an edge
OUTLIER = 4.685  # sigmas from which a cell shows something else: Tukey's biweight, 95% efficient on noise


class Comparison(NamedTuple):
    """The arrays are (rows, columns, 3), on the frame's sensor."""

    own: np.ndarray
    seen: np.ndarray  # by the reference
    level: np.ndarray  # the mean of the two whose noise has nothing in common with their difference's
    precision: np.ndarray  # 1 / variance of their difference; 0 where either is clipped or did not see
    side: int  # rows of the sensor in one of these

    def less(self, own: np.ndarray, seen: np.ndarray) -> "Comparison":
        """With (3,) offsets taken off each side."""
        own, seen = own.astype(np.float32), seen.astype(np.float32)
        return self._replace(own=self.own - own, seen=self.seen - seen, level=self.level - seen)

    def misfit(self, differences: np.ndarray) -> float:
        """How many times as large as expected these `differences` are, if they are larger."""
        return max(robust_sigma((differences * np.sqrt(self.precision))[self.precision > 0]), 1)

    def weights(self, differences: np.ndarray) -> np.ndarray:
        """`precision`, lowered to what these `differences` bear out, and to nothing for those that stand out."""
        sigmas, spread = differences * np.sqrt(self.precision), self.misfit(differences)
        return self.precision / spread**2 * np.maximum(1 - (sigmas / (OUTLIER * spread)) ** 2, 0) ** 2


class Comparer:
    def __init__(self, reference: Exposure) -> None:
        self.side = cell_side(reference, max(reference.frame.header.size[0] // MOST_ROWS, LEAST_SIDE))
        self.reference, self.cells = reference, cell_means(reference, (self.side, self.side))

    def compare(self, frame: Aligned) -> Comparison:
        exposure, side = frame.exposure, self.side
        size = exposure.frame.header.size
        at = on_cells(mesh_nodes(size) + frame.motion.displacement(size), size, side)
        seen = cv2.remap(self.cells, at, None, cv2.INTER_LINEAR, borderValue=(np.nan,) * 3)
        own = _as_interpolated(cell_means(exposure, (side, side)), at)
        rows, width = own.shape[:2]

        usable, columns = np.isfinite(own + seen), min(COLUMNS, width)
        share, own, seen = (
            cv2.resize(np.where(usable, cells, np.float32(0)), (columns, rows), interpolation=cv2.INTER_AREA)
            for cells in (np.float32(1), own, seen)
        )

        def mean(sums: np.ndarray, across: int) -> np.ndarray:
            taps = np.ones(1), np.ones(across)
            return cv2.sepFilter2D(sums, -1, *taps) / (cv2.sepFilter2D(share, -1, *taps) + np.float32(1e-12))

        # Over three rows, the two have the same noise again whatever interpolation did to each.
        own_level, seen_level = mean(own, 3), mean(seen, 3)
        own_variance, variance = (
            source.noise.variance((own_level + seen_level) / 2) for source in (exposure, self.reference)
        )
        level = own_level + (seen_level - own_level) * own_variance / (own_variance + variance)
        slope = cv2.Sobel(level, -1, 0, 1, ksize=1, scale=0.5)
        samples = share * samples_in(exposure, side * side * width / columns)
        systematic = (MISMATCH * level) ** 2 + (MISPLACED * slope) ** 2
        precision = samples / (own_variance + variance + samples * systematic)
        return Comparison(mean(own, 1), mean(seen, 1), level, precision, side)


def _as_interpolated(cells: np.ndarray, at: np.ndarray) -> np.ndarray:
    """As soft as linear interpolation `at` these places makes the reference's, or their contrast would differ.

    This also drops the cells beside clipped ones, into which those would leak.
    """
    fractions, soft = at - np.floor(at), cells.copy()
    for variance, order in zip(cv2.split(fractions * (1 - fractions)), ((2, 0), (0, 2)), strict=True):
        soft += cv2.merge([variance] * 3) * cv2.Sobel(cells, -1, *order, ksize=1, scale=0.5)
    return soft
