"""The fixed offset of each photosite.

What stayed where it was while the scene moved is taken off. On a tripod only its strength can be told from the scene.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import iadd

import cv2
import numpy as np

from burstfuse.align.frames import Aligned
from burstfuse.core.parallel import Workers
from burstfuse.core.resample import sample_at
from burstfuse.refine.cells import cell_means, cell_side, displacement_at, on_cells, samples_in
from burstfuse.refine.detail import AROUND, Detail, beside
from burstfuse.refine.estimates import believed
from burstfuse.samples.cloud import mesh_nodes

PATCH = 16  # pixels across
FLATTEST = 0.3  # the share of the patches that is measured
SHARPEST = 0.4  # the least correlation of touching photosites in what a lens draws: that of a sigma of 0.5 pixels
STRONGEST = 1.0  # read sigmas; sensors were measured at up to 0.55, and anything past this is the scene
FAINTEST = 0.02  # of the noise variance that the merge leaves: under 0.1 dB
KEPT = 1 - 1 / AROUND**2  # of independent offsets' variance, in the detail
SAME_PLACE = 1.5  # pixels: frames this close put a photosite's offset into the same pixel of the picture
LEAST_CELL = 2  # pixels, to hold every colour
AT_A_TIME = 4  # frames, so that a long burst takes no more memory
SURROUNDINGS = 5  # cells across which the scene's part of the residual is judged


def pattern_variance(details: Sequence[Detail], read: float) -> float:
    """From what the two halves of the burst share, beyond what touching photosites do."""
    shared, touching, coarse, noise = np.hstack([_patches(detail) for detail in details])
    flat = np.argsort(coarse)[: max(round(FLATTEST * len(coarse)), 2)]
    own = (shared[flat] - touching[flat] / SHARPEST) / KEPT
    variance = believed(float(own.mean()), float(own.std(ddof=1)) / len(own) ** 0.5)
    return variance if FAINTEST * noise[flat].mean() < variance < STRONGEST**2 * read else 0.0


def _patches(detail: Detail) -> np.ndarray:
    """(4, N) means. The third, by which patches are picked, is of the patches around: their noise is their own."""
    mean, size = detail.mean, (detail.window.width // PATCH, detail.window.height // PATCH)
    terms = detail.even * detail.odd, mean * beside(mean), mean * mean, detail.noise
    shared, touching, energy, noise = (cv2.resize(term, size, interpolation=cv2.INTER_AREA) for term in terms)
    return np.reshape([shared, touching, beside(energy), noise], (4, -1))


def stillness(frames: Sequence[Aligned]) -> float:
    """The share of pairs of frames that lie in the same place: 1 on a tripod, and 0 in a shaky hand."""
    size = frames[0].exposure.frame.header.size
    ys, xs = (np.linspace(0, n, 4) for n in size)
    moved = np.stack([displacement_at(frame.motion, size, xs, ys) for frame in frames])
    first, second = np.triu_indices(len(frames), 1)
    return float(np.exp(-np.square((moved[first] - moved[second]) / SAME_PLACE).sum(-1) / 2).mean())


def pattern_offsets(frames: Sequence[Aligned], variance: float, workers: Workers) -> np.ndarray:
    """(P, H, W) counts: Wiener's estimate, from what the frames have on the sensor beyond their aligned mean."""
    first = frames[0].exposure
    size, side = first.frame.header.size, cell_side(first, LEAST_CELL)

    def cells(frame: Aligned) -> np.ndarray:
        return cv2.patchNaNs(cell_means(frame.exposure, (side, side)), frame.exposure.ceiling)

    def onto_reference(frame: Aligned) -> np.ndarray:
        return sample_at(cells(frame), on_cells(frame.motion.origins(size), size, side), cv2.INTER_CUBIC)

    def beyond_scene(frame: Aligned) -> np.ndarray:
        at = on_cells(mesh_nodes(size) + frame.motion.displacement(size), size, side)
        return cells(frame) - sample_at(scene, at, cv2.INTER_CUBIC)

    def mean(work: Callable[[Aligned], np.ndarray]) -> np.ndarray:
        batches = (frames[start : start + AT_A_TIME] for start in range(0, len(frames), AT_A_TIME))
        return reduce(iadd, (part for batch in batches for part in workers.each("", work, batch))) / len(frames)

    scene = mean(onto_reference)
    residual, samples, taps = (
        mean(beyond_scene),
        samples_in(first, side * side),
        np.full(SURROUNDINGS, 1 / SURROUNDINGS),
    )
    prior, noise = variance / samples, first.noise.variance(scene) / (len(frames) * samples)
    residual *= (
        prior * first.frame.levels.span / np.maximum(cv2.sepFilter2D(residual**2, -1, taps, taps), prior + noise)
    )
    return _on_photosites(residual, first.frame.colours, size, side)


def _on_photosites(cells: np.ndarray, colours: np.ndarray, size: tuple[int, int], side: int) -> np.ndarray:
    offsets = np.zeros((colours.shape[2], *size), np.float32)
    for row, column, plane in np.ndindex(side, side, colours.shape[2]):
        colour = colours[row % len(colours), column % len(colours), plane]
        offsets[plane, row : len(cells) * side : side, column : cells.shape[1] * side : side] = cells[..., colour]
    return offsets
