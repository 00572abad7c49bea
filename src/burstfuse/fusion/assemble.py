"""From frames to one cloud of samples: every correction ends up as a position or a weight."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from burstfuse.align.fringes import estimate_fringes
from burstfuse.align.register import Reference, Registered
from burstfuse.calibrate.defects import find_defects
from burstfuse.calibrate.noise import noise_models
from burstfuse.calibrate.reference import find_copies, middle_exposures, sharpness
from burstfuse.core.errors import BurstError
from burstfuse.core.frame import Frame, Header
from burstfuse.core.lens import Warp
from burstfuse.core.noise import NoiseModel
from burstfuse.core.parallel import Workers
from burstfuse.core.window import Window
from burstfuse.fusion.burst import Burst
from burstfuse.fusion.options import Options
from burstfuse.guides.exposure import Exposure
from burstfuse.guides.guide import grey_world, make_guide
from burstfuse.samples.cloud import NO_DEFECTS, Cloud, FrameSamples
from burstfuse.samples.geometry import Geometry, sensor_window
from burstfuse.weigh.range import Range, drop_clipped

MOST_CANDIDATES = 3  # references that are tried, when most frames turn out not to match one


@dataclass(frozen=True, eq=False)
class Scene:
    cloud: Cloud
    frames: list[Registered]  # those in use, the reference first, as in `cloud.sources`
    indices: list[int]  # where each of them is in the burst
    copies: dict[int, int]  # frames left out for repeating another
    geometry: Geometry
    range: Range


def assemble(burst: Burst, options: Options, workers: Workers) -> Scene:
    with workers.timing("calibrate"):
        copies = find_copies(burst.frames, options.reference or 0)
        frames = {index: frame for index, frame in enumerate(burst.frames) if index not in copies}
        noises = noise_models(list(frames.values()))
        defects = find_defects(list(frames.values()), noises)
        exposures = {
            index: Exposure(frames[index], noise, defects) for index, noise in zip(frames, noises, strict=True)
        }
    registered: dict[int, Registered] = {}
    fringes = np.zeros(3)
    for lead in _candidates(exposures, options, workers):
        attempt = _align(exposures, lead, options, workers)
        if len(attempt[0]) > len(registered):
            registered, fringes = attempt
        if 2 * len(registered) >= len(exposures):  # or else the sharpest frame may itself be the stranger
            break
    with workers.timing("weigh"):
        used = list(registered.values())
        reference = used[0].exposure
        geometry = replace(
            plan_geometry(reference.frame.header, options), fringes=fringes, warp=_warp(reference.frame, options)
        )
        kept = drop_clipped(used)
        masks = [_mask(np.concatenate([defects, kept.left_out]), geometry.sensor)]
        masks += [_mask(defects, geometry.sensor)] * (len(used) - 1)

    def samples(n: int) -> FrameSamples:
        exposure, mesh = used[n].exposure, geometry.mesh(used[n].motion)
        levels, colours = exposure.frame.levels, exposure.frame.colours
        whole = FrameSamples(
            levels.counts, colours, levels.black, exposure.gain, mesh, kept.weights[n], masks[n], kept.limits[n]
        )
        subjects = (
            replace(whole, mesh=geometry.mesh(found.motion, found.part), weights=found.weights, part=found.part)
            for found in used[n].subjects
        )
        return replace(whole, subjects=tuple(subjects))

    sources = workers.each("weigh", samples, range(len(used)))
    cloud = Cloud(sources, _checked_noise(used), geometry.size, options.scale)
    return Scene(cloud, used, list(registered), copies, geometry, kept)


def plan_geometry(header: Header, options: Options) -> Geometry:
    """The output's extent, before anything is known of the lens."""
    crop = Window(0, 0, *header.size)
    if options.crop:
        crop = sensor_window(header.name, options.crop, header.size, header.orientation)
    return Geometry(header.size, crop, options.scale, np.zeros(3), _manual_warp(options))


def _candidates(exposures: dict[int, Exposure], options: Options, workers: Workers) -> list[int]:
    """Possible references, best first."""
    if options.reference is not None:
        return [options.reference]
    indices = list(exposures)
    middle = [indices[n] for n in middle_exposures([exposure.frame for exposure in exposures.values()])]
    if len(middle) > 1:
        balance = grey_world(exposures[middle[0]].frame)
        scores = workers.each("choose", lambda index: sharpness(make_guide(exposures[index], balance)), middle)
        middle = [index for _, index in sorted(zip(scores, middle, strict=True), key=lambda pair: -pair[0])]
    return (middle + [index for index in indices if index not in middle])[:MOST_CANDIDATES]


def _align(
    exposures: dict[int, Exposure], lead: int, options: Options, workers: Workers
) -> tuple[dict[int, Registered], np.ndarray]:
    """The frames that match the frame `lead`, which comes first, and the colour fringes found in it."""
    first = exposures[lead]
    others = [index for index in exposures if index != lead]
    warp = _warp(first.frame, options)
    measured = options.ca and not (warp and warp.corrects_fringes)
    jobs: list[Callable[[], Any]] = [partial(estimate_fringes, first) if measured else partial(np.zeros, 3)]
    if others:
        with workers.timing("align"):
            reference = Reference(first, grey_world(first.frame))
        for index in others:
            light = exposures[index].frame.header.settings.light_over(first.frame.header.settings)
            jobs.append(partial(reference.register, exposures[index].relit(float(np.clip(light, 2**-16, 2**16)))))
    fringes, *found = workers.each("align", lambda job: job(), jobs)
    matched = {index: frame for index, frame in zip(others, found, strict=True) if frame}
    return {lead: Registered.as_reference(first)} | matched, fringes


def _checked_noise(used: list[Registered]) -> NoiseModel:
    """Texture can pass for noise within one frame, but it cancels between aligned ones."""
    reference = used[0].exposure
    if reference.frame.noise or len(used) == 1:
        return reference.noise
    ratio = float(np.median([frame.noise_ratio for frame in used[1:]]))
    return reference.noise.louder(float(np.clip(ratio / 0.85, 0.25, 1)) ** 0.5)


def _manual_warp(options: Options) -> Warp | None:
    if isinstance(options.distortion, bool):
        return None
    warp = Warp.radial(*options.distortion)
    if not warp.is_one_to_one():
        raise BurstError(f"Distortion {options.distortion} would fold the picture over. Real lenses stay within 0.2.")
    return warp


def _warp(frame: Frame, options: Options) -> Warp | None:
    tagged = frame.lens.warp if options.distortion is True else None
    return _manual_warp(options) or (tagged.green_only() if tagged and not options.ca else tagged)


def _mask(places: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    if not len(places):
        return NO_DEFECTS
    mask = np.zeros(size, np.bool_)
    mask[tuple(places.T)] = True
    return mask
