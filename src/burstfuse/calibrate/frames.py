"""The first stage: what each frame tells alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from burstfuse.calibrate.defects import find_defects
from burstfuse.calibrate.noise import noise_models
from burstfuse.calibrate.reference import find_copies, rank_references
from burstfuse.calibrate.saturation import with_true_saturation
from burstfuse.core.frame import Frame
from burstfuse.core.parallel import Workers
from burstfuse.guides.exposure import Exposure


@dataclass(frozen=True, eq=False)
class Calibration:
    """The keys are places in the burst."""

    exposures: dict[int, Exposure]
    copies: dict[int, int]  # frames left out for repeating another, and which
    references: list[int]  # the frames that may lead, best first


def calibrate(frames: Sequence[Frame], reference: int | None, workers: Workers) -> Calibration:
    with workers.timing("calibrate"):
        copies = find_copies(frames, reference or 0)
        originals = {index: frame for index, frame in enumerate(frames) if index not in copies}
        for iso in {frame.header.settings.iso for frame in originals.values()}:
            alike = {index: frame for index, frame in originals.items() if frame.header.settings.iso == iso}
            originals.update(zip(alike, with_true_saturation(list(alike.values())), strict=True))
        noises = noise_models(list(originals.values()))
        defects = find_defects(list(originals.values()), noises)
    exposures = {
        index: Exposure(frame, noise, defects) for (index, frame), noise in zip(originals.items(), noises, strict=True)
    }
    return Calibration(exposures, copies, rank_references(exposures, workers) if reference is None else [reference])
