"""A set of frames that can be merged."""

import mmap
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from threading import Lock
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

from burstfuse.core import cfa as patterns
from burstfuse.core import limits
from burstfuse.core.arguments import as_numbers
from burstfuse.core.errors import BurstError, wrong_argument
from burstfuse.core.frame import Frame, Header, Settings
from burstfuse.core.noise import NoiseModel
from burstfuse.core.parallel import Workers
from burstfuse.files import bare, read
from burstfuse.files.bare import Layout
from burstfuse.files.find import PathLike, find_frames

IN_MEMORY_BYTES = 500_000_000  # frames beyond this go to a temporary file, which the system pages as needed
_MAPPINGS: WeakValueDictionary[int, mmap.mmap] = WeakValueDictionary()


@dataclass(frozen=True)
class Burst:
    """Frames of one size, camera and colour pattern."""

    frames: tuple[Frame, ...]

    def __post_init__(self) -> None:
        if not (isinstance(self.frames, Sequence) and all(isinstance(frame, Frame) for frame in self.frames)):
            raise wrong_argument("Burst", self.frames, "arrays to Burst.from_arrays, and paths to Burst.from_files")
        check_headers([frame.header for frame in self.frames])
        first = self.frames[0]
        for frame in self.frames:
            if not np.array_equal(frame.colours, first.colours) or frame.monochrome != first.monochrome:
                raise _mismatch(frame.header, first.header, "colour pattern", pattern_name(frame), pattern_name(first))

    @classmethod
    def from_arrays(
        cls,
        frames: Iterable[ArrayLike],
        *,
        cfa: str | ArrayLike | None,
        black: ArrayLike = 0,
        white: float | None = None,
        noise: NoiseModel | tuple[float, float] | None = None,
        exposures: Sequence[float] | None = None,
    ) -> "Burst":
        """From (H, W) mosaics of integers or floats, which are copied.

        `cfa` is "RGGB" or another phase, "xtrans", "mono", a square array of 0 red, 1 green and 2 blue, or None for
        (H, W, 3) frames. `noise` is (shot, read) in variance = shot * x + read, for x from 0 at `black` to 1 at
        `white`; by default it is estimated. `exposures` are relative, and only needed for a bracket.

        Without `white`, floats have white at 1 and keep what lies above it, and integers have the fewest even bits
        that hold them.
        """
        layout, stated, arrays = Layout(cfa, black, white), _noise_model(noise), _arrays(frames)
        times: list[float | None] = [None] * len(arrays)
        if exposures is not None:
            wanted = f"one positive number for each of the {len(arrays)} frames"
            times = as_numbers("exposures", exposures, wanted, shape=(len(arrays),)).tolist()
            if not all(time and 0 < time < np.inf for time in times):
                raise wrong_argument("exposures", exposures, wanted)
        if white is None and arrays:
            layout = layout.with_white(map(bare.Peak.of, arrays), noise_stated=stated is not None)
        built = []
        for index, (array, time) in enumerate(zip(arrays, times, strict=True)):
            header = Header(f"frame {index}", (array.shape[0], array.shape[1]), settings=Settings(time))
            built.append(replace(bare.to_frame(header, array, layout), noise=stated))
        return cls(tuple(built))

    @classmethod
    def from_files(
        cls,
        paths: PathLike | Iterable[PathLike],
        *,
        cfa: str | ArrayLike | None = None,
        black: ArrayLike = 0,
        white: float | None = None,
    ) -> "Burst":
        """From files, folders or patterns. `cfa`, `black` and `white` describe bare mosaics in TIFF or PNG."""
        if cfa is None and (white is not None or as_numbers("black", black, "a number").any()):
            raise BurstError("black and white describe bare mosaics, and raws know their own. Add cfa, or drop them.")
        layout = None if cfa is None else Layout(cfa, black, white)
        return read_burst(read_headers(paths, layout), layout, Workers())


def _arrays(frames: Iterable[ArrayLike]) -> list[np.ndarray]:
    if isinstance(frames, str | bytes) or not np.iterable(frames):
        raise wrong_argument("frames", frames, "a sequence of (H, W) arrays, or use Burst.from_files for files")
    arrays = []
    for index, frame in enumerate(frames):
        name = f"frame {index}"
        limits.check_frame_count(name, index + 1)
        array = as_numbers(name, frame, "an array of integers or floats, or use Burst.from_files for files")
        if array.ndim not in (2, 3) or not array.size:
            raise BurstError(f"{name}: has shape {array.shape}. Give a sequence of (H, W) mosaics.")
        limits.check_frame_size(name, (array.shape[0], array.shape[1]))
        arrays.append(array)
    return arrays


def _noise_model(noise: NoiseModel | tuple[float, float] | None) -> NoiseModel | None:
    if noise is None:
        return None
    wanted = "(shot, read), each finite and not negative, or None to estimate them"
    try:
        shot, read = (noise.shot, noise.read) if isinstance(noise, NoiseModel) else noise
        model = NoiseModel.of(as_numbers("noise", shot, wanted), as_numbers("noise", read, wanted))
    except (TypeError, ValueError) as error:
        raise wrong_argument("noise", noise, wanted) from error
    if not (np.isfinite(model.shot + model.read).all() and min(model.shot.min(), model.read.min()) >= 0):
        raise wrong_argument("noise", noise, wanted)
    return model


def read_headers(paths: PathLike | Iterable[PathLike], layout: Layout | None = None) -> list[Header]:
    files = find_frames(paths, bare=layout is not None)
    limits.check_frame_count(str(files[0].parent), len(files))
    headers = [read.read_header(path, layout) for path in files]
    check_headers(headers)
    return headers


def read_burst(headers: Sequence[Header], layout: Layout | None, workers: Workers) -> Burst:
    held, lock = 0, Lock()
    if layout and layout.white is None:  # it must be the same for all frames, so each is decoded once more
        peaks = workers.each("read", partial(read.read_peak, layout=layout), [h.path for h in headers if h.path])
        layout = layout.with_white(filter(None, peaks)) if any(peaks) else layout

    def load(header: Header) -> Frame:
        nonlocal held
        assert header.path
        frame = read.read_frame(header.path, layout)
        with lock:
            held += frame.levels.counts.nbytes
            if held <= IN_MEMORY_BYTES:
                return frame
            return replace(frame, levels=replace(frame.levels, counts=spill.add(frame.levels.counts)))

    with _Spill(len(headers)) as spill:
        return Burst(tuple(workers.each("read", load, headers)))


def release_spilled() -> None:
    """Let go of the memory of frames that are in temporary files. It is fetched again when they are next read."""
    if hasattr(mmap, "MADV_DONTNEED"):  # not on Windows
        for reference in _MAPPINGS.valuerefs():  # a copy: another thread may be reading the next burst
            if (pages := reference()) is not None:
                pages.madvise(mmap.MADV_DONTNEED)


class _Spill:
    """Frames in one nameless temporary file, which lasts as long as any of them is in use."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.used = capacity, 0
        self.mapped: np.ndarray | None = None

    def __enter__(self) -> "_Spill":
        return self

    def __exit__(self, *error: object) -> None:
        if self.mapped is not None:
            self.file.close()

    def add(self, counts: np.ndarray) -> np.ndarray:
        try:
            if self.mapped is None:
                self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                self.file.truncate(self.capacity * counts.nbytes)
                pages = mmap.mmap(self.file.fileno(), 0)
                _MAPPINGS[id(pages)] = pages
                self.mapped = np.frombuffer(pages, counts.dtype).reshape(self.capacity, *counts.shape)
            if counts.shape != self.mapped.shape[1:]:
                return counts  # of another kind than the rest: the burst is about to be refused
            # Written through the file, so that a full disk is an error here rather than a crash later.
            self.file.seek(self.used * counts.nbytes)
            counts.tofile(self.file)
        except OSError as error:
            raise BurstError(
                f"{tempfile.gettempdir()}: no room for the frames ({error}). Free some space, or set TMPDIR."
            ) from error
        self.used += 1
        return self.mapped[self.used - 1]


def check_headers(headers: Sequence[Header]) -> None:
    if not headers:
        raise BurstError("No frames were given. A burst needs at least one.")
    first = headers[0]
    limits.check_frame_count(first.name, len(headers))
    for header in headers:
        if header.size != first.size:
            raise _mismatch(header, first, "size", *(f"{h.size[1]} x {h.size[0]}" for h in (header, first)))
        if header.camera != first.camera:
            raise _mismatch(header, first, "camera", *(repr(h.camera) for h in (header, first)))


def pattern_name(frame: Frame) -> str:
    return "monochrome" if frame.monochrome else patterns.name(frame.colours)


def _mismatch(header: Header, first: Header, trait: str, found: str, expected: str) -> BurstError:
    return BurstError(
        f"{header.name}: {trait} {found} differs from {expected} in {first.name}. Leave it out, or merge it separately."
    )
