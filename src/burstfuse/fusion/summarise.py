"""From the stages' values to a merge's summary."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from burstfuse.align.frames import Aligned
from burstfuse.align.homography import rescaled
from burstfuse.calibrate.frames import Calibration
from burstfuse.core.frame import Frame
from burstfuse.fusion.burst import Burst
from burstfuse.models.enlarging import LEAST_POSITIONS, distinct_positions
from burstfuse.output.summary import FrameSummary, Summary
from burstfuse.refine.findings import findings
from burstfuse.samples.cloud import BLOCK, Cloud
from burstfuse.samples.geometry import Geometry
from burstfuse.weigh.frames import Weights
from burstfuse.weigh.weighed import Weighed

BLURRED = 0.15  # softness from which a frame is called blurred: its trust in texture is then under a half
FILLED = 0.5  # the share of the output's pixels that need a sample of their own
COVERAGE_EVERY = 4  # blocks


def summarise(
    burst: Burst, calibration: Calibration, frames: Sequence[Aligned], weights: Weights, geometry: Geometry
) -> Summary:
    """All but the model's name, the times, and the notes of later stages."""
    reference, lead = frames[0].exposure, frames[0].index
    weighed = {frame.index: found for frame, found in zip(frames, weights.frames, strict=True)}
    described, notes, coverage = [], [], []
    for index, frame in enumerate(burst.frames):
        name = frame.header.name
        if found := weighed.get(index):
            used, covered = _use(found)
            described.append(_describe(found, used, index == lead))
            coverage.append(covered)
        elif (original := calibration.copies.get(index)) is not None:
            described.append(FrameSummary(name, frame.header.path, "copy"))
            notes.append(f"{name} was left out: it is a copy of {burst.frames[original].header.name}.")
        else:
            described.append(FrameSummary(name, frame.header.path, "unrelated"))
            notes.append(f"{name} was left out: it shows something other than the reference does.")
    notes += [f"{reference.frame.header.name}: {note}" for note in reference.frame.notes]
    if geometry.is_cropped and reference.frame.lens.warp and not geometry.warp:
        notes.append("The lens warp was neither applied nor carried: it does not hold for a crop.")
    red, _, blue = (geometry.fringes * np.hypot(*geometry.sensor) / 2).round(2).tolist()
    return Summary(
        frames=tuple(described),
        reference=lead,
        noise=(float(weights.noise.shot[1]), float(weights.noise.read[1])),
        noise_estimated=reference.frame.noise is None,
        defects=len(reference.defects),
        fringes_px=(red, blue),
        distortion_corrected=geometry.warp is not None,
        lens_profile=reference.frame.lens.profile,
        notes=tuple(notes),
        coverage=np.sum(coverage, 0),
        refined=findings([frame.exposure for frame in frames]),
    )


def movement_notes(cloud: Cloud, reference: Frame) -> Iterator[str]:
    """What the frames would have given if they had moved more."""
    several, period = len(cloud.sources) > 1, len(reference.colours)
    # Within a period of the colour pattern, a step of a whole pixel is a new place too.
    if several and period > 1 and distinct_positions(replace(cloud, scale=cloud.scale * period)) < LEAST_POSITIONS:
        yield "The frames did not move enough to remove moire. Shoot from the hand, or nudge the tripod."
    if cloud.scale > 1 and distinct_positions(cloud) < max(LEAST_POSITIONS, FILLED * cloud.scale**2):
        cause = "The frames did not move enough" if several else "One frame is not enough"
        yield f"{cause} to fill a scale of {cloud.scale:g}: the picture has more pixels than detail."


def _describe(found: Weighed, used: float, is_reference: bool) -> FrameSummary:
    header, matrix = found.exposure.frame.header, found.motion.homography
    centre = np.append((np.array(header.size[::-1]) - 1) / 2, 1)
    moved = matrix @ centre
    x, y = (moved / moved[2] - centre)[:2].round(2).tolist()
    return FrameSummary(
        header.name,
        header.path,
        "reference" if is_reference else "blurred" if found.softness > BLURRED else "merged",
        round(used, 3),
        round(float(np.log2(found.exposure.light)), 2),
        (x, y),
        round(float(np.degrees(np.arctan2(matrix[1, 0] - matrix[0, 1], matrix[0, 0] + matrix[1, 1]))), 3),
        round(float(np.sqrt(2 * np.square(found.motion.flow).mean())), 2),
    )


def _use(found: Weighed) -> tuple[float, np.ndarray]:
    """The share of a frame's samples that counted, and a coarse map of that on the reference's sensor."""
    share = _share(found)
    total, covered = share.sum(), found.onto_reference(share, COVERAGE_EVERY).astype(np.float32)
    for subject in found.subjects:
        part = _share(subject)
        matrix = np.diag([1 / COVERAGE_EVERY] * 2 + [1]) @ rescaled(subject.motion.homography, 1 / BLOCK)
        total, covered = total + part.sum(), covered + cv2.warpPerspective(part, matrix, covered.shape[::-1])
    return float(total) / share.size / 255, covered / 255


def _share(found: Weighed) -> np.ndarray:
    """Per block, from 0 to 255. A darker frame counts in full at the small weight that its noise leaves it."""
    full = min(found.exposure.light**2, 1)
    share = np.minimum(found.weights * np.float32(255 / full), 255).mean(2).astype(np.uint8)
    return np.minimum(share, found.agreement)
