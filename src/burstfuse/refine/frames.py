"""The third stage: what only aligned frames tell about the sensor and the light.

Each step first looks at a sample of the burst, and leaves the frames as they are if that shows nothing.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from burstfuse.align.frames import Aligned, align
from burstfuse.calibrate.cut import cut_level
from burstfuse.core.parallel import Workers
from burstfuse.core.window import Window
from burstfuse.guides.exposure import Exposure
from burstfuse.refine import detail, pattern
from burstfuse.refine.banding import Banding, measure_banding
from burstfuse.refine.black import black_errors, fit_line, is_bracketed
from burstfuse.refine.cells import cell_means, cell_side
from burstfuse.refine.comparison import Comparer
from burstfuse.refine.focus import line_gains
from burstfuse.refine.light import match_light
from burstfuse.refine.profiles import COLUMNS, LEAST_LINES, ROWS, profiles
from burstfuse.refine.stripes import broad_offsets, line_offsets, strips_of
from burstfuse.refine.warm import peaks_in, warm_photosites

STAGE = "refine"
FRAMES_FOR_LINES = 3  # a line is long, so few frames measure it
FRAMES_FOR_BANDS = 8  # the shake between them is what counts, and it is all there by then
FRAMES_FOR_PHOTOSITES = 16  # their mean shows a pattern down to a quarter of the noise
MOSTLY_STILL = 0.9  # a `stillness` from which too little of what is fixed can be taken off to be worth the time
ALIGNED_ON = 8  # pixels: the scale of the detail that decides a dark frame's motion
MISLEADING = 0.05  # share of that detail's energy. In simulation, aligning anew after less gained under 0.02 dB.


def refine(frames: Sequence[Aligned], workers: Workers) -> list[Aligned]:
    """The same frames, the reference first, with corrected exposures; aligned anew if a fault may have misled that."""
    if min(frames[0].exposure.frame.header.size) < LEAST_LINES:
        return list(frames)
    steps = Workers(workers.threads, tidy=workers.tidy)  # too many and too brief to report one by one
    with workers.timing(STAGE):
        refined, bandings = _with_even_lines(list(frames), steps)
        refined = _in_one_light(refined, bandings[ROWS], steps)
        if np.any(bandings):
            for axis in (ROWS, COLUMNS):
                refined = _without_bands(_without_stripes(refined, bandings[axis], axis, steps), axis, steps)
        if len(_alike(refined)) > 1 and detail.has_photosites(frames[0].exposure):
            refined = _without_pattern(*_without_warm(refined, steps), steps)
        pairs = zip(_spread(frames[1:], FRAMES_FOR_LINES), _spread(refined[1:], FRAMES_FOR_LINES), strict=True)
        misled = any(_may_have_misled(before.exposure, after.exposure) for before, after in pairs)
    return _realigned(refined, workers) if misled else refined


def _with_even_lines(frames: list[Aligned], workers: Workers) -> tuple[list[Aligned], list[Banding]]:
    """Without lines of focus sensors; and how strongly what is left of the rows and of the columns is offset."""

    def examine(axis: int) -> tuple[np.ndarray, Banding]:
        chosen = _spread(_alike(frames), FRAMES_FOR_LINES)
        exposures = [frame.exposure for frame in chosen]
        lines = [profiles(exposure, axis) for exposure in exposures]
        is_mosaic = exposures[0].frame.colours.shape[2] == 1
        gains = line_gains(exposures, lines, axis) if is_mosaic else np.ones((1, 3))
        return gains, measure_banding(chosen, lines, axis)

    for _ in range(3):  # once for each axis and once to measure: lines along one show along the other too, more faintly
        (rows, row_banding), (columns, column_banding) = workers.each(STAGE, examine, (ROWS, COLUMNS))
        in_rows, in_columns = (np.log(gains).var(0).sum() for gains in (rows, columns))
        # Two greens that differ alternate along both axes. Along one alone, they are the trace of lines in the scene.
        alternate = all(np.array_equal(gains[2:], gains[:-2]) for gains in (rows, columns))
        if alternate and not (in_rows and in_columns):
            break
        gains = (rows[:, None], 1) if in_rows >= in_columns else (1, columns.T)
        frames = [replace(frame, exposure=frame.exposure.scaled(*gains)) for frame in frames]
    return frames, [row_banding, column_banding]


def _in_one_light(frames: list[Aligned], rows: Banding, workers: Workers) -> list[Aligned]:
    """With the true black, and the reference's light."""
    if len(frames) == 1:
        return frames
    comparisons = workers.each(STAGE, Comparer(frames[0].exposure).compare, frames[1:])
    errors = np.zeros((len(frames), 3))
    if cut_level(frames[0].exposure.frame) is None:  # a cut raises the shadows too, and is undone after the merge
        errors = black_errors([frame.exposure for frame in frames], workers.each(STAGE, fit_line, comparisons))

    def matched(n: int) -> Aligned:
        exposure = frames[n].exposure.offset(errors[n]) if errors[n].any() else frames[n].exposure
        if n:
            exposure = match_light(exposure, comparisons[n - 1].less(errors[n] / exposure.light, errors[0]), sum(rows))
        return replace(frames[n], exposure=exposure)

    return workers.each(STAGE, matched, range(len(frames)))


def _without_stripes(frames: list[Aligned], banding: Banding, axis: int, workers: Workers) -> list[Aligned]:
    if not any(banding):
        return frames
    strips = workers.each(STAGE, lambda frame: strips_of(frame, axis), frames)
    return _offset(frames, line_offsets(strips, [frame.exposure.light for frame in frames], banding), axis)


def _without_bands(frames: list[Aligned], axis: int, workers: Workers) -> list[Aligned]:
    if len(some := _spread(_alike(frames), FRAMES_FOR_BANDS)) == 1 or pattern.stillness(some) > MOSTLY_STILL:
        return frames
    strips, lights = workers.each(STAGE, lambda frame: strips_of(frame, axis), some), [f.exposure.light for f in some]
    offsets = broad_offsets(strips, lights, float(frames[0].exposure.sensor_noise.read[1]))
    return _offset(frames, [offsets] * len(frames), axis) if offsets.any() else frames


def _offset(frames: list[Aligned], offsets: Iterable[np.ndarray], axis: int) -> list[Aligned]:
    return [
        replace(frame, exposure=frame.exposure.offset(own[:, None]) if axis == ROWS else frame.exposure.offset(0, own))
        for frame, own in zip(frames, offsets, strict=True)
    ]


def _without_warm(frames: list[Aligned], workers: Workers) -> tuple[list[Aligned], list[detail.Detail]]:
    """With warm photosites among the defects; and a sample of the detail that is left."""
    first = frames[0].exposure

    def look(window: Window) -> detail.Detail:
        return detail.detail_in([frame.exposure for frame in _spread(_alike(frames), FRAMES_FOR_PHOTOSITES)], window)

    sample = workers.each(STAGE, look, detail.sample(first))
    if not len(warm_photosites([peaks_in(part) for part in sample])):
        return frames, sample
    peaks = workers.each(STAGE, lambda band: peaks_in(look(band), len(first.frame.colours)), detail.bands(first))
    warm = warm_photosites(peaks)
    frames = _changed(frames, lambda e: replace(e, defects=np.unique(np.concatenate([e.defects, warm]), axis=0)))
    return frames, workers.each(STAGE, look, detail.sample(first))


def _without_pattern(frames: list[Aligned], sample: list[detail.Detail], workers: Workers) -> list[Aligned]:
    first, alike = frames[0].exposure, _alike(frames)
    if not (variance := pattern.pattern_variance(sample, float(first.sensor_noise.read[1]))):
        return frames
    if (still := pattern.stillness(alike)) < MOSTLY_STILL:
        offsets = pattern.pattern_offsets(_spread(alike, FRAMES_FOR_PHOTOSITES), variance, workers)
        frames = _changed(frames, lambda exposure: exposure.without(offsets))
    # As far as it moves over the scene it is noise like any other. An estimate from one frame has it all as such.
    moving = variance * (1 - still) - (0 if first.frame.noise else variance)
    lasting = variance * still * len(alike)
    return _changed(
        frames,
        lambda e: replace(
            e, sensor_noise=e.sensor_noise.plus(moving), pattern_variance=variance, lasting_variance=lasting
        ),
    )


def _may_have_misled(before: Exposure, after: Exposure) -> bool:
    if after.correction is before.correction:
        return False
    cell = (cell_side(after, ALIGNED_ON),) * 2
    was, now = (cell_means(exposure, cell).mean(2) for exposure in (before, after))
    energies = (np.nansum(np.diff([now - was, now], axis=axis) ** 2, (1, 2)) for axis in (1, 2))
    return any(change > MISLEADING * scene for change, scene in energies)


def _realigned(frames: list[Aligned], workers: Workers) -> list[Aligned]:
    exposures = {frame.index: frame.exposure for frame in frames}
    again = {frame.index: frame for frame in align(exposures, [frames[0].index], workers)}
    return [replace(again.get(frame.index, frame), exposure=frame.exposure) for frame in frames]


def _alike(frames: list[Aligned]) -> list[Aligned]:
    """Those with about the reference's exposure."""
    return [frame for frame in frames if not is_bracketed(frame.exposure)]


def _spread(frames: Sequence[Aligned], most: int) -> list[Aligned]:
    return [frames[round(n)] for n in np.linspace(0, len(frames) - 1, min(most, len(frames)))]


def _changed(frames: list[Aligned], change: Callable[[Exposure], Exposure]) -> list[Aligned]:
    return [replace(frame, exposure=change(frame.exposure)) for frame in frames]
