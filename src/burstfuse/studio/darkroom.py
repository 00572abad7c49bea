"""Which previews are kept, and which work goes first."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from threading import Lock

import numpy as np

from burstfuse.batch.jobs import Job
from burstfuse.core.frame import Header
from burstfuse.core.parallel import Workers
from burstfuse.files.preview import read_preview
from burstfuse.fusion import pipeline
from burstfuse.fusion.burst import Burst
from burstfuse.fusion.options import Options
from burstfuse.output.development import USUAL
from burstfuse.samples.geometry import upright
from burstfuse.studio.preview import WHOLE, Preview, Shown, View
from burstfuse.studio.tasks import Dropped

THUMBNAIL = 360  # pixels along the longer side: the list's width on a dense screen
KEPT_THUMBNAILS = 4096  # of some 25 KB
KEPT_FRAMES = 6  # so that going to and fro between a burst's frames reads none twice
SHARPENED = {".jpg", ".tif", ".png"}  # unless the options say otherwise


class Darkroom:
    def __init__(self) -> None:
        self._burst = Preview(())
        self._frames = lru_cache(KEPT_FRAMES)(lambda header: Preview([header]))
        self._viewing = Lock()
        self.thumbnail = lru_cache(KEPT_THUMBNAILS)(self._thumbnail)

    def view(self, job: Job, view: View, alone: Header | None = None) -> Shown | None:
        """Of the job's picture, or of one frame `alone`, plainly demosaicked. None if another view has replaced it."""
        options = _as_written(job)
        if alone:
            preview, options = self._frames(alone), _plain(options)
        else:
            preview = self._turn_to(job.headers)
        preview.wanted = options
        with self._viewing, suppress(Dropped):
            return preview.show(view, options, job.settings.development)
        return None

    def finish(self, job: Job) -> bool:
        """Whether the views of the job's picture are exact from now on."""
        preview = self._burst
        with suppress(Dropped):
            return preview.headers == tuple(job.headers) and preview.finish(_as_written(job), job.settings.development)
        return False

    def report(self, job: Job) -> bytes:
        """Made afresh, so that no file is served."""
        options, workers = job.settings.options, Workers()
        result = pipeline.run(pipeline.read(job.headers, options, workers), options, workers)
        with tempfile.TemporaryDirectory() as folder:
            return result.save_report(Path(folder, "report.html"), development=job.settings.development).read_bytes()

    def give_way(self) -> None:
        """Wait while a view is being made."""
        with self._viewing:
            pass

    def clear(self) -> None:
        self._turn_to(())
        self._frames.cache_clear()
        self.thumbnail.cache_clear()

    def _turn_to(self, headers: Sequence[Header]) -> Preview:
        if (preview := self._burst).headers != tuple(headers):
            preview.wanted = None
            self._burst = preview = Preview(headers)
        return preview

    def _thumbnail(self, header: Header) -> bytes:
        """From the camera's own picture, if the file has one."""
        if (image := read_preview(header.path, THUMBNAIL)) is not None:
            return Shown(np.ascontiguousarray(upright(image, header.orientation)), {}).encoded(".jpg")
        self.give_way()
        preview = Preview([header], THUMBNAIL)
        preview.wanted = options = _plain(Options())
        return preview.show(View(WHOLE, THUMBNAIL), options, USUAL).encoded(".jpg")


def warm_up(is_over: Callable[[], bool]) -> None:
    """Load the model and the compiled loops, while the browser starts."""

    def check(*progress: object) -> None:
        if is_over():
            raise Dropped

    frames = np.random.default_rng(0).normal(0.2, 0.01, (2, 128, 128))
    with suppress(Dropped):
        pipeline.merge(Burst.from_arrays(frames, cfa="RGGB"), progress=check).developed()


def _as_written(job: Job) -> Options:
    options = job.settings.options
    usual = 0 if SHARPENED.isdisjoint(job.settings.suffixes) else 1
    return replace(options, sharpen=usual) if options.sharpen is None else options


def _plain(options: Options) -> Options:
    """With the same framing."""
    return replace(options, reference=None, model="average", denoise=1, sharpen=0, ca=False)
