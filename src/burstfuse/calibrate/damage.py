"""Finding frames of which a part was garbled on the way from the sensor: rubbish, a flat fill, or shifted rows.

Each has a mark that light through a lens does not leave, and it only counts where other frames lack it. All is read
from differences down the columns, between photosites of one colour.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from burstfuse.calibrate.saturation import LOWEST
from burstfuse.core.frame import Frame
from burstfuse.core.parallel import Workers

# Set on simulated bursts with shake, blur, brackets and moving subjects, of which under 1 in 100 is called damaged.
PEERS = 4  # frames that each is compared with
MOST_COLUMNS = 256  # that are read
CELL = 8  # samples along each side
SHAKE = 0.04  # share of the frame by which the scene may have moved
LEAST_CELLS = 4  # fewer marks than this are chance
ROUGHER = 2  # times the roughest that a peer is nearby; noise varies by a tenth from cell to cell
WILD = 0.2  # roughness that no texture has: half that of random numbers over the whole range
UNRELATED = 0.15  # correlation of neighbouring columns: 3 sigmas of none. Through the sharpest lens it is 0.35.
STREAKY = 2  # differences down, over those across
ROW_BY_ROW = 0.3  # successive differences of independent rows correlate by -0.5, and those of an edge by 0 or more
TORN = 0.4  # share of the width that has to be in streaks
OTHER_LIGHT = 1.5  # factor on a mean that neither noise nor flicker explains
DARK = 0.01  # share of the range under which means are not told apart
PASSING_LIGHT = 0.015  # share of the frame that a lamp or a reflection may blow out in one frame only
LEAST_GAIN = 0.03  # of correlation, over that share: about what aliasing changes
MOST_MISMATCH = 0.3  # of correlation: the best of many chance matches leaves more
SEAMS = 6  # the rows that are tried
SEAM_MATCH = 0.8  # share of the mismatch that undoing a true shift leaves at most


class Cells(NamedTuple):
    """Maps of (rows, columns), with 0 = black and 1 = white."""

    frame: Frame
    mean: np.ndarray
    roughness: np.ndarray  # root mean square of the differences
    unrelated: np.ndarray  # bool: they have nothing in common with the next column's
    streaky: np.ndarray  # bool: they are far larger than those along the rows


class Seam(NamedTuple):
    row: int  # the first after it
    shift: int  # to the right, that would mend it


def find_damaged(frames: Sequence[Frame], workers: Workers) -> list[int]:
    """The places of the damaged frames. Never all of them."""
    if len(frames) < 2 or min(frames[0].header.size) < 4 * CELL * len(frames[0].colours):
        return []
    cells, seams = zip(
        *workers.each("calibrate", lambda frame: (_cells(frame), list(_seams(frame))), frames), strict=True
    )

    def is_damaged(index: int) -> bool:
        peers = sorted(range(len(frames)), key=lambda other: abs(other - index))[1 : PEERS + 1]
        # Most seams are the scene's own, and the nearest frame tells so.
        suspects = [seam for seam in seams[index] if _is_shifted(frames[index], seam, frames[peers[0]])]
        marks = [
            _is_garbled(cells[index], cells[other])
            or any(_is_shifted(frames[index], seam, frames[other]) for seam in suspects)
            for other in peers
        ]
        return 2 * sum(marks) >= len(marks)

    damaged = np.flatnonzero(workers.each("calibrate", is_damaged, range(len(frames)))).tolist()
    return damaged if len(damaged) < len(frames) else []


def _columns(frame: Frame, first: int) -> np.ndarray:
    """Photosites of one colour in evenly spread columns. As many whether `first` is 0 or up to a pattern more."""
    levels, period, width = frame.levels, len(frame.colours), frame.header.size[1]
    every = period * -(-width // (period * MOST_COLUMNS))
    counts = levels.counts[::period, first : first + width - period : every, 0]
    return (counts - np.float32(levels.black)) / np.float32(levels.span)


def _cells(frame: Frame) -> Cells:
    own, adjacent, alike = (_columns(frame, first) for first in (0, 1, len(frame.colours)))
    down, beside = np.diff(own, axis=0), np.diff(adjacent, axis=0)
    rows, columns = (n // CELL for n in down.shape)
    mean, power, other, shared, across, following = (
        cv2.resize(image[: rows * CELL, : columns * CELL], (columns, rows), interpolation=cv2.INTER_AREA)
        for image in (own, down * down, beside * beside, down * beside, (alike - own) ** 2, down * np.roll(down, 1, 0))
    )
    relation = cv2.blur(shared / np.sqrt(power * other + np.float32(1e-30)), (3, 3))
    streaky = (power > STREAKY**2 * across) & (following < -ROW_BY_ROW * power)
    return Cells(frame, mean, np.sqrt(power), relation < UNRELATED, cv2.medianBlur(streaky.view(np.uint8), 3) > 0)


def _is_garbled(own: Cells, peer: Cells) -> bool:
    nearby = np.ones([2 * int(np.ceil(SHAKE * n)) + 1 for n in own.mean.shape], np.uint8)
    levels, light = own.frame.levels, _light(own, peer)
    isos = [cells.frame.header.settings.iso or 1 for cells in (own, peer)]
    smoothest, roughest = (extreme(peer.roughness, nearby) for extreme in (cv2.erode, cv2.dilate))
    brighter = own.mean > OTHER_LIGHT * light * cv2.dilate(peer.mean, nearby) + DARK
    darker = OTHER_LIGHT * own.mean + DARK < light * cv2.erode(peer.mean, nearby)

    rough = (own.roughness > ROUGHER * roughest * max(light, isos[0] / isos[1], 1)) & (smoothest > 0)
    # A sharp frame among blurred ones is rough too, but it has their means.
    rubbish = rough & own.unrelated & (own.roughness > np.where(brighter | darker, DARK, WILD))
    flat = (own.roughness == 0) & (smoothest * min(light, 1) > levels.step / levels.span)
    top = own.mean >= max(LOWEST, own.mean.max() - DARK)  # where the sensor may have saturated
    return bool(
        (rubbish | (flat & ~top)).sum() >= LEAST_CELLS
        or (flat & top & brighter).mean() > PASSING_LIGHT
        or (rough & own.streaky).mean(1).max() > TORN
    )


def _light(own: Cells, peer: Cells) -> float:
    """How many times as bright as its peer a frame is. Clipping and rubbish mostly leave the darker cells alone."""
    live = (own.roughness > 0) & (peer.roughness > 0)
    stated = own.frame.header.settings.light_over(peer.frame.header.settings)
    if stated != 1 or not live.any():
        return stated
    brighter = np.maximum(own.mean, peer.mean)
    dim = live & (brighter <= max(LOWEST, np.percentile(brighter[live], 25)))
    mine, theirs = (max(cells.mean[dim].clip(0).mean(), 1 / cells.frame.levels.span) for cells in (own, peer))
    return float(mine / theirs)


def _seams(frame: Frame) -> Iterator[Seam]:
    """The rows that differ most suddenly from the one above, if they go on from it better after a shift."""
    counts, period = frame.levels.counts, len(frame.colours)
    steps = abs(cv2.blur(np.diff(np.sqrt(_columns(frame, 0).clip(0) + DARK), axis=0), (CELL // 2, 1))).mean(1)
    for row in period * (1 + np.argsort(cv2.medianBlur(steps[:, None], 5)[:, 0] - steps)[:SEAMS]):
        if not CELL * period <= row <= len(counts) - CELL * period:
            continue
        above, below = (_grey(counts[top : top + period], period).mean(0) for top in (row - 2 * period + 1, row))
        reach = len(above) // 4
        mismatch = cv2.matchTemplate(above[None], below[None, reach:-reach], cv2.TM_SQDIFF)[0]
        shift = int(np.argmin(mismatch)) - reach
        if abs(shift) > period and mismatch.min() < SEAM_MATCH * mismatch[reach]:
            yield Seam(int(row), shift)


def _is_shifted(frame: Frame, seam: Seam, peer: Frame) -> bool:
    """Whether the strip around `seam` looks more like the `peer` with the shift undone. A slanting edge does not."""
    (height, width), period = frame.header.size, len(frame.colours)
    pitch, slack = max(width // (period * MOST_COLUMNS), 1) * period, int(SHAKE * max(height, width))
    top, bottom = max(seam.row - CELL * pitch, 0), seam.row + CELL * pitch
    strip = _grey(frame.levels.counts[top:bottom], period)
    undone = np.vstack([strip[: seam.row - top], np.roll(strip[seam.row - top :], seam.shift, 1)])
    theirs = _grey(peer.levels.counts[max(top - slack, 0) : bottom + slack], period)
    inner, step = slice(width // 4, -width // 4), pitch // period
    as_is, mended = (
        cv2.matchTemplate(theirs[::step, ::step], image[::step, inner][:, ::step], cv2.TM_CCOEFF_NORMED).max()
        for image in (strip, undone)
    )
    return bool(1 - mended < min(SEAM_MATCH * (1 - as_is) - LEAST_GAIN, MOST_MISMATCH))


def _grey(counts: np.ndarray, period: int) -> np.ndarray:
    return cv2.blur(counts[..., 0].astype(np.float32), (2 * period, period))
