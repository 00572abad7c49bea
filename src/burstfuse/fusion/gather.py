"""From weighed frames to one cloud of samples."""

from dataclasses import replace

import numpy as np

from burstfuse.core.parallel import Workers
from burstfuse.samples.cloud import NO_DEFECTS, Cloud, FrameSamples
from burstfuse.samples.geometry import Geometry
from burstfuse.weigh.frames import Weights
from burstfuse.weigh.weighed import Weighed


def gather(weights: Weights, geometry: Geometry, workers: Workers) -> Cloud:
    defects = weights.frames[0].exposure.defects
    first = _mask(np.concatenate([defects, weights.headroom.left_out]), geometry.sensor)
    others = _mask(defects, geometry.sensor)

    def samples(frame: Weighed) -> FrameSamples:
        exposure, mask = frame.exposure, first if frame is weights.frames[0] else others
        levels, colours, mesh = exposure.frame.levels, exposure.frame.colours, geometry.mesh(frame.motion)
        placed = levels.counts, colours, levels.black, exposure.gain, mesh, frame.weights, mask
        whole = FrameSamples(*placed, frame.limit, correction=exposure.correction, clip=levels.clip)
        subjects = (
            replace(whole, mesh=geometry.mesh(found.motion, found.part), weights=found.weights, part=found.part)
            for found in frame.subjects
        )
        return replace(whole, subjects=tuple(subjects))

    noise = weights.noise.plus(weights.frames[0].exposure.lasting_variance)
    return Cloud(workers.each("gather", samples, weights.frames), noise, geometry.size, geometry.scale)


def _mask(places: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    if not len(places):
        return NO_DEFECTS
    mask = np.zeros(size, np.bool_)
    mask[tuple(places.T)] = True
    return mask
