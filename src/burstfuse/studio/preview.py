"""Parts of one burst's picture, quickly. Each step of the merge is kept until an option that it reads changes.

A draft covers only what is in view: binned if that is most of the picture, and merged as a crop otherwise. Once
the whole picture has been finished, views are cut from the very pixels that would be written.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, NamedTuple

import cv2
import numpy as np

from burstfuse.core.errors import wrong_argument
from burstfuse.core.frame import Header
from burstfuse.core.parallel import Workers
from burstfuse.fusion import pipeline
from burstfuse.fusion.burst import Burst
from burstfuse.fusion.framing import frame_output
from burstfuse.fusion.options import Options
from burstfuse.fusion.result import Result
from burstfuse.output.development import Development
from burstfuse.samples.geometry import Geometry, sensor_window
from burstfuse.studio import binning
from burstfuse.studio.tasks import Dropped, Kept

OVERVIEW = 1400  # pixels along the longer side: about what a laptop's window has room for
QUICK_PIXELS = 2_000_000  # that two cores merge in half a second
CLOSE_UP = 0.75  # the zoom from which a view is merged, whatever that takes
MOST_FINISHED = 150_000_000  # pixels; a larger picture takes gigabytes, and is merged only on request
TURNED_BACK = {6: 8, 8: 6}  # every other orientation undoes itself

# The options that each step depends on.
WEIGHTS = attrgetter("reference", "lens_profile")
LENS = attrgetter("reference", "lens_profile", "ca", "distortion")
FRAMING = attrgetter("reference", "lens_profile", "ca", "distortion", "crop")

Shares = tuple[float, float, float, float]  # x, y, width and height, as shares of the upright picture
Box = tuple[int, int, int, int]  # the same in pixels
WHOLE = 0.0, 0.0, 1.0, 1.0


@dataclass(frozen=True)
class View:
    part: Shares
    width: int  # pixels of the screen that it fills

    def __post_init__(self) -> None:
        if not (all(0 <= share <= 1 for share in self.part) and min(*self.part[2:], self.width) > 0):
            raise wrong_argument("view", self, "shares from 0 to 1, and a width")

    def within(self, size: Sequence[int]) -> tuple[Box, Shares]:
        """Rounded outwards to the pixels of a picture whose width and height are `size`."""
        corner = np.minimum(np.multiply(self.part[:2], size).astype(int), np.subtract(size, 1))
        end = np.ceil(np.add(self.part[:2], self.part[2:]) * size).astype(int).clip(corner + 1, size)
        box = np.append(corner, end - corner)
        return tuple(box.tolist()), tuple((box / np.tile(size, 2)).tolist())


class Shown(NamedTuple):
    pixels: np.ndarray  # upright sRGB
    facts: dict[str, Any]

    def encoded(self, suffix: str) -> bytes:
        return cv2.imencode(suffix, cv2.cvtColor(self.pixels, cv2.COLOR_RGB2BGR))[1].tobytes()


class Preview:
    def __init__(self, headers: Sequence[Header], overview: int = OVERVIEW) -> None:
        self.headers, self.overview = tuple(headers), overview
        self.wanted: Options | None = None  # work towards anything else is dropped
        self.whole: Kept[Result] = Kept()
        self._burst: Kept[Burst] = Kept()
        self._prepared: Kept[pipeline.Prepared] = Kept()
        self._lens: Kept[Geometry] = Kept()
        self._overview: Kept[Result] = Kept()
        self._crop: Kept[Result] = Kept()
        self._finished: Kept[np.ndarray] = Kept()

    def show(self, view: View, options: Options, development: Development) -> Shown:
        """The facts are the `part` that the pixels cover, the `size` of the output, its `extent` as a crop, the
        `reference` that led, the merge's `notes`, and whether the pixels are `exact`."""
        overview = self._overview.get(FRAMING(options), lambda: self._bin(options))
        size, extent = self._outline(overview, options, development)
        finished, unreduced = self._finished.peek((options, development)), replace(development, size=None)
        (x, y, width, height), part = view.within(extent[2:])
        merged_width = width * options.scale
        quick = merged_width * height * options.scale <= QUICK_PIXELS
        if finished is None and (quick or view.width >= CLOSE_UP * merged_width):
            cropped = replace(options, crop=(extent[0] + x, extent[1] + y, width, height))
            pixels = self._crop.get(cropped, lambda: self._compose(cropped, options)).developed(8, unreduced)
        else:
            pixels = overview.developed(8, unreduced) if finished is None else finished
            (x, y, width, height), part = view.within(pixels.shape[1::-1])
            pixels = pixels[y : y + height, x : x + width]
        shrink = min(view.width / view.part[2], size[0]) * part[2] / pixels.shape[1]
        if (reduced := [max(round(n * shrink), 1) for n in pixels.shape[1::-1]])[0] < pixels.shape[1]:
            pixels = cv2.resize(pixels, reduced, interpolation=cv2.INTER_AREA)
        summary = (self.whole.peek(options) or overview).summary
        facts = {"part": part, "size": size, "extent": extent, "reference": summary.reference, "notes": summary.notes}
        return Shown(pixels, facts | {"exact": finished is not None})

    def finish(self, options: Options, development: Development) -> bool:
        """Merge and develop the whole picture, unless it is too large."""
        if np.prod(frame_output(self.headers[0], options.crop, options.scale).size) > MOST_FINISHED:
            return False
        whole = self.whole.get(options, lambda: self._compose(options, options))
        self._finished.get((options, development), lambda: whole.developed(8, development))
        return True

    def _bin(self, options: Options) -> Result:
        geometry = self._geometry(options)
        sides = geometry.crop[2:]
        geometry = replace(geometry, scale=max(min(self.overview / max(sides), binning.LARGEST_SCALE), 1 / min(sides)))
        plain = replace(options, model=binning.Binning(), denoise=1, sharpen=0)
        return pipeline.compose(self._prepare(options), geometry, plain, self._workers(options, FRAMING))

    def _compose(self, options: Options, purpose: Options) -> Result:
        workers = self._workers(purpose, lambda options: options)
        return pipeline.compose(self._prepare(options), self._geometry(options), options, workers)

    def _prepare(self, options: Options) -> pipeline.Prepared:
        workers = self._workers(options, WEIGHTS)
        burst = self._burst.get((), lambda: pipeline.read(self.headers, options, workers))
        return self._prepared.get(WEIGHTS(options), lambda: pipeline.prepare(burst, options, workers))

    def _geometry(self, options: Options) -> Geometry:
        prepared = self._prepare(options)
        lens = self._lens.get(LENS(options), lambda: pipeline.lay_out(prepared, options, Workers()))
        framed = frame_output(prepared.frames[0].exposure.frame.header, options.crop, options.scale)
        return replace(lens, crop=framed.crop, scale=framed.scale, crop_chosen=framed.crop_chosen)

    def _outline(self, overview: Result, options: Options, development: Development) -> tuple[tuple[int, int], Box]:
        """Width and height of the developed picture, and the crop that would show as much."""

        def blank(scale: float) -> Result:
            geometry = replace(overview.geometry, scale=scale)
            return replace(overview, rgb=np.broadcast_to(np.float32(0), (*geometry.size, 3)), geometry=geometry)

        header, crop, shown = overview.frame.header, overview.geometry.crop, blank(1).shown()
        turn = -1 if header.orientation > 4 else 1
        on_sensor = crop.left + shown.left, crop.top + shown.top, shown.width, shown.height
        back = TURNED_BACK.get(header.orientation, header.orientation)
        upright = sensor_window(header.name, on_sensor, header.size[::turn], back)  # type: ignore[arg-type]
        height, width = blank(options.scale).shown_size(development.size)[::turn]
        return (width, height), (upright.left, upright.top, upright.width, upright.height)

    def _workers(self, options: Options, matter: Callable[[Options], Hashable]) -> Workers:
        def check(*progress: object) -> None:
            if (wanted := self.wanted) is None or matter(wanted) != matter(options):
                raise Dropped

        return Workers(progress=check)
