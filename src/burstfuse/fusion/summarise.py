"""From the stages' values to a merge's summary."""

from pathlib import Path

import cv2
import numpy as np

from burstfuse.align.homography import rescaled
from burstfuse.align.register import Registered
from burstfuse.core.frame import Frame
from burstfuse.fusion.assemble import Scene
from burstfuse.fusion.burst import Burst
from burstfuse.fusion.options import Options
from burstfuse.output.summary import FrameSummary, Summary
from burstfuse.samples.cloud import BLOCK
from burstfuse.weigh.range import onto_reference

BLURRED = 0.15  # softness from which a frame is called blurred
COVERAGE_EVERY = 4  # blocks


def summarise(burst: Burst, scene: Scene, options: Options, seconds: dict[str, float], notes: list[str]) -> Summary:
    reference = scene.frames[0].exposure
    registered = dict(zip(scene.indices, scene.frames, strict=True))
    shares = dict(zip(scene.indices, map(_share_used, scene.frames, scene.range.weights), strict=True))
    frames = []
    for index, frame in enumerate(burst.frames):
        name = frame.header.name
        if index in registered:
            frames.append(_describe(frame, registered[index], shares[index], index == scene.indices[0]))
        elif index in scene.copies:
            frames.append(FrameSummary(name, frame.header.path, "copy"))
            notes.append(f"{name} was left out: it is a copy of {burst.frames[scene.copies[index]].header.name}.")
        else:
            frames.append(FrameSummary(name, frame.header.path, "unrelated"))
            notes.append(f"{name} was left out: it shows something other than the reference does.")
    notes += [f"{reference.frame.header.name}: {note}" for note in reference.frame.notes]
    if scene.geometry.is_cropped and reference.frame.lens.warp and not scene.geometry.warp:
        notes.append("The lens warp was neither applied nor carried: it does not hold for a crop.")
    corner = np.hypot(*scene.geometry.sensor) / 2
    red, _, blue = (scene.geometry.fringes * corner).round(2).tolist()
    coverage = np.sum([onto_reference(shares[n], registered[n], COVERAGE_EVERY) for n in shares], 0) / 255
    for part in (part for frame in scene.frames for part in frame.subjects):
        coverage += _covered_by(part, coverage.shape)
    return Summary(
        frames=tuple(frames),
        reference=scene.indices[0],
        noise=(float(scene.cloud.noise.shot[1]), float(scene.cloud.noise.read[1])),
        noise_estimated=reference.frame.noise is None,
        defects=len(reference.defects),
        fringes_px=(red, blue),
        distortion_corrected=scene.geometry.warp is not None,
        model=Path(options.model).name,
        notes=tuple(notes),
        seconds=seconds,
        coverage=coverage,
    )


def _describe(frame: Frame, found: Registered, share: np.ndarray, is_reference: bool) -> FrameSummary:
    matrix = found.motion.homography
    centre = np.append((np.array(frame.header.size[::-1]) - 1) / 2, 1)
    moved = matrix @ centre
    x, y = (moved / moved[2] - centre)[:2].round(2).tolist()
    followed = sum(_share_used(part, part.weights).sum() for part in found.subjects)
    return FrameSummary(
        frame.header.name,
        frame.header.path,
        "reference" if is_reference else "blurred" if found.softness > BLURRED else "merged",
        round(float(share.sum() + followed) / share.size / 255, 3),
        round(float(np.log2(found.exposure.light)), 2),
        (x, y),
        round(float(np.degrees(np.arctan2(matrix[1, 0] - matrix[0, 1], matrix[0, 0] + matrix[1, 1]))), 3),
        round(float(np.sqrt(2 * np.square(found.motion.flow).mean())), 2),
    )


def _covered_by(subject: Registered, shape: tuple[int, ...]) -> np.ndarray:
    matrix = np.diag([1 / COVERAGE_EVERY] * 2 + [1]) @ rescaled(subject.motion.homography, 1 / BLOCK)
    return cv2.warpPerspective(_share_used(subject, subject.weights), matrix, shape[::-1]) / 255


def _share_used(found: Registered, weights: np.ndarray) -> np.ndarray:
    """Per block, from 0 to 255. A darker frame counts in full at the small weight that its noise leaves it."""
    full = min(found.exposure.light**2, 1)
    return np.minimum(np.minimum(weights * np.float32(255 / full), 255).mean(2).astype(np.uint8), found.agreement)
