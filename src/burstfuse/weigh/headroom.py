"""Leaving clipped samples out wherever a darker frame saw the scene, and noting what limit remains."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from burstfuse.core.frame import Levels
from burstfuse.guides.blocks import block_means, clipped_blocks
from burstfuse.samples.cloud import BLOCK
from burstfuse.weigh.clipping import among_clipped, nearly_clipped
from burstfuse.weigh.weighed import Weighed

DARKER = 1.08  # how much more a frame has to see to replace another's highlights: a ninth of a stop, more than flicker
LEAST_AGREEMENT = 64  # of 255: under a quarter, a frame adds too little to be relied on
SOFT = 0.004  # share of the range under saturation that counts as clipped: 1 count of 8 bits, or 64 of 14


class Headroom(NamedTuple):
    """The maps are per block of the reference."""

    ceiling: np.ndarray  # (rows, columns, 3) the brightest value that the samples kept there can record
    saturated: np.ndarray  # (rows, columns) bool: some green samples that were kept there are clipped
    left_out: np.ndarray  # (N, 2) row and column of single clipped samples of the reference that are to be left out


def drop_clipped(frames: Sequence[Weighed]) -> tuple[list[Weighed], Headroom]:
    """The reference comes first. Blocks that are all but clipped lose their weight.

    The darkest frames keep their clipped samples, and so does the reference where no darker frame agrees with it: they
    are then the best that is known, and leaving them out would let their dark neighbours bleed in.
    """
    reference = frames[0]
    highest = max(frame.exposure.ceiling for frame in frames)
    ceiling = np.full((*reference.agreement.shape, 3), reference.exposure.ceiling, np.float32)
    own = _clipped(reference)
    saturated, kept = np.zeros(own.shape[:2], bool), list(frames)
    for index, frame in enumerate(frames[1:], 1):
        level, darkest = frame.exposure.ceiling, frame.exposure.ceiling * DARKER > highest
        sees_more = level > DARKER * reference.exposure.ceiling
        if darkest and not sees_more:
            continue
        clipped = _clipped(frame)
        if not darkest and clipped.any():
            weights = among_clipped(frame.weights, clipped, frame.exposure.light) * ~_nearly_clipped(frame)
            kept[index] = replace(frame, weights=weights, limit=_level(frame.exposure.frame.levels))
        if sees_more:
            kept[index] = _standing_in(kept[index], reference.exposure.ceiling)
            useful = (frame.agreement > LEAST_AGREEMENT)[..., None] & (~clipped | darkest)
            seen = frame.onto_reference(np.dstack([useful, useful[..., 1] & clipped[..., 1]]).astype(np.uint8))
            np.maximum(ceiling, seen[..., :3] * np.float32(level), out=ceiling)
            saturated |= seen[..., 3] > 0
    replaced = ceiling > DARKER * reference.exposure.ceiling
    left_out = np.zeros((0, 2), np.int64)
    if (own & replaced).any():
        source, whole = reference.exposure.frame, _nearly_clipped(reference) & replaced
        kept[0] = replace(reference, weights=reference.weights * ~whole)
        rows, columns, planes = np.nonzero(source.levels.counts >= _level(source.levels))
        colours = source.colours[rows % len(source.colours), columns % len(source.colours), planes]
        left_out = np.stack([rows, columns], 1)[(replaced & ~whole)[rows // BLOCK, columns // BLOCK, colours]]
    return kept, Headroom(ceiling, saturated | (own & ~replaced)[..., 1], left_out)


def _standing_in(frame: Weighed, ceiling: float) -> Weighed:
    """Where a darker frame alone records what lies above `ceiling`, it counts as much as the reference.

    The brighter frames have only the dark side of a small light left, and would otherwise outweigh the light itself.
    """
    source = frame.exposure.frame
    above = clipped_blocks(
        source.levels.counts, source.colours, int(source.levels.black + ceiling / frame.exposure.gain)
    )
    least = (above & (frame.weights > 0)) * (frame.agreement[..., None] / np.float32(255))
    return replace(frame, weights=np.maximum(frame.weights, least)) if above.any() else frame


def _nearly_clipped(frame: Weighed) -> np.ndarray:
    exposure = frame.exposure
    return nearly_clipped(*block_means(exposure.values(), exposure.frame.colours), exposure.ceiling, exposure.noise)


def _clipped(frame: Weighed) -> np.ndarray:
    source = frame.exposure.frame
    return clipped_blocks(source.levels.counts, source.colours, _level(source.levels))


def _level(levels: Levels) -> int:
    return levels.clip - int(SOFT * levels.span)
