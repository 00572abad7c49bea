"""The whole frame in blocks. Exposure and colour are judged from it, so that every crop gets the same."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from burstfuse.core.frame import Frame
from burstfuse.core.window import Window
from burstfuse.files.preview import preview_luminance
from burstfuse.guides.exposure import Exposure

BLOCKS = 96  # along the shorter side; their means have little noise left
SMALLEST_BLOCK = 8  # pixels a side; in less, the colours are sampled at different places


@dataclass(frozen=True, eq=False)
class Survey:
    rgb: np.ndarray  # (rows, columns, 3) linear camera RGB, as in the merged picture
    clipped: np.ndarray  # (rows, columns) bool: where the reference alone could not tell the colour
    side: int  # of a block, in sensor pixels
    white: float  # the most that any frame can record
    most_light: float  # the brightest frame's exposure over the reference's
    preview: np.ndarray | None  # the luminance of the camera's own picture

    @classmethod
    def of(cls, exposures: Sequence[Exposure]) -> "Survey":
        """The reference comes first. Blocks are far larger than a bracket's shake, so the frames are not aligned."""
        reference, darkest = exposures[0], min(exposures, key=lambda exposure: exposure.light)
        rgb, clipped = _blocks(reference)
        if darkest is not reference and clipped.any():
            rgb[clipped] = np.maximum(rgb, _blocks(darkest)[0])[clipped]
        most_light, preview = max(e.light for e in exposures), preview_luminance(reference.frame.header.path)
        return cls(rgb, clipped, _side(reference.frame), darkest.ceiling, most_light, preview)


def _blocks(exposure: Exposure) -> tuple[np.ndarray, np.ndarray]:
    """(rows, columns, 3) means with the shading undone; and which blocks hold a clipped sample."""
    frame, readout = exposure.frame, exposure.readout
    levels, period, side = frame.levels, len(frame.colours), _side(frame)
    repeats, (rows, columns) = side // period, (length // side for length in frame.header.size)
    strips = (readout.values(Window(row * side, 0, side, columns * side)) for row in range(rows))
    folded = np.array([strip.reshape(repeats, -1).mean(0) for strip in strips])
    sites = folded.reshape(rows, period, columns, repeats, period, -1).mean(3).swapaxes(1, 2).reshape(rows, columns, -1)
    blocks = np.stack([sites[..., frame.colours.ravel() == colour].mean(2, float) for colour in range(3)], 2)
    highest = levels.counts[: rows * side, : columns * side].reshape(rows, side, columns, -1).max(1).max(2)
    centres = (np.indices((rows, columns))[::-1].transpose(1, 2, 0) + 0.5) * side - 0.5
    for shading in frame.lens.shading:  # it is tinted on many phones
        blocks = blocks * shading.gain(centres)
    return blocks, highest >= levels.clip


def _side(frame: Frame) -> int:
    period = len(frame.colours)
    return period * max(SMALLEST_BLOCK // period, min(frame.header.size) // (BLOCKS * period))
