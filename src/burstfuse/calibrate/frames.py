"""The first stage: what each frame tells alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from burstfuse.calibrate.damage import find_damaged
from burstfuse.calibrate.defects import find_defects
from burstfuse.calibrate.noise import noise_models
from burstfuse.calibrate.reference import find_copies, rank_references
from burstfuse.calibrate.saturation import find_saturation, saturating_at
from burstfuse.core.frame import Frame
from burstfuse.core.noise import NoiseModel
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
    damaged = [list(originals)[n] for n in find_damaged(list(originals.values()), workers)]
    notes = tuple(f"Part of {frames[n].header.name} looks damaged. Copy it again, if you can." for n in damaged)
    with workers.timing("calibrate"):
        levelled: dict[int, Frame] = {}
        noises: dict[int, NoiseModel] = {}
        for iso in {frame.header.settings.iso for frame in originals.values()}:
            alike = [index for index, frame in originals.items() if frame.header.settings.iso == iso]
            witnesses = [index for index in alike if index not in damaged] or alike
            share = find_saturation([frames[index] for index in witnesses])
            for index in alike:
                levelled[index] = saturating_at(replace(frames[index], notes=frames[index].notes + notes), share)
            models = noise_models([levelled[index] for index in alike], [levelled[index] for index in witnesses])
            noises.update(zip(alike, models, strict=True))
        sound = [index for index in originals if index not in damaged]
        defects = find_defects([levelled[index] for index in sound], [noises[index] for index in sound])
    exposures = {index: Exposure(levelled[index], noises[index], defects) for index in originals}
    if reference is not None:
        return Calibration(exposures, copies, [reference])
    return Calibration(exposures, copies, rank_references({index: exposures[index] for index in sound}, workers))
