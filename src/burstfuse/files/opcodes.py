"""DNG opcode lists (specification 1.7.1, chapter 7). Anything malformed raises ValueError."""

import struct
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval

from burstfuse.core.lens import Size, Warp, optical_frame

MOST_OPCODES = 64  # each may cost a pass over the frame; cameras write fewer than ten
MOST_BAD_PIXELS = 5_000_000


class Kind(IntEnum):
    WARP, WARP_FISHEYE, VIGNETTE, BAD_CONSTANT, BAD_LIST, TABLE, POLYNOMIAL, GAIN_MAP = 1, 2, 3, 4, 5, 7, 8, 9
    ADD_PER_ROW, ADD_PER_COLUMN, SCALE_PER_ROW, SCALE_PER_COLUMN, WARP_2 = 10, 11, 12, 13, 14


POINTWISE = {Kind.TABLE, Kind.POLYNOMIAL, *map(Kind, range(10, 14))}
WARP_TERMS: dict[int, int] = {Kind.WARP: 6, Kind.WARP_FISHEYE: 4, Kind.WARP_2: 19}  # for each plane


class Opcode(NamedTuple):
    kind: int
    version: int
    flags: int
    body: bytes

    @property
    def optional(self) -> bool:
        return bool(self.flags & 1)

    def encoded(self) -> bytes:
        return struct.pack(">4I", self.kind, self.version, self.flags, len(self.body)) + self.body


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def array(self, dtype: str, count: int) -> np.ndarray:
        size = count * np.dtype(dtype).itemsize
        if self.at + size > len(self.data):
            raise ValueError("an opcode is cut short")
        values = np.frombuffer(self.data, ">" + dtype, count, self.at)
        self.at += size
        if values.dtype.kind == "f" and not (np.isfinite(values).all() and (abs(values) < 1e6).all()):
            raise ValueError("an opcode holds an impossible number")
        return values

    def whole(self, count: int) -> list[int]:
        return self.array("u4", count).tolist()

    def area(self) -> tuple[slice, slice, slice]:
        """Rows, columns and planes."""
        top, left, bottom, right, plane, planes, row_pitch, column_pitch = self.whole(8)
        if not (row_pitch and column_pitch):
            raise ValueError("an opcode has a pitch of zero")
        if bottom <= top or right <= left:  # an empty area stands for the whole picture
            top, left, bottom, right = 0, 0, 2**31, 2**31
        return slice(top, bottom, row_pitch), slice(left, right, column_pitch), slice(plane, plane + planes)


def parse(data: bytes) -> list[Opcode]:
    if not data:
        return []
    reader, opcodes = _Reader(data), []
    (count,) = reader.whole(1)
    if count > MOST_OPCODES:
        raise ValueError(f"an opcode list claims {count} entries")
    for _ in range(count):
        kind, version, flags, length = reader.whole(4)
        opcodes.append(Opcode(kind, version, flags, reader.array("u1", length).tobytes()))
    return opcodes


def encode_list(encoded: list[bytes]) -> bytes:
    return struct.pack(">I", len(encoded)) + b"".join(encoded)


def decode(encoded: bytes) -> Opcode:
    return parse(encode_list([encoded]))[0]


def warp(opcode: Opcode) -> Warp:
    """From either kind of WarpRectilinear."""
    reader = _Reader(opcode.body)
    rows, centre = _warp_rows(reader, opcode.kind), reader.array("f8", 2).tolist()
    return Warp(rows.astype(float), tuple(centre), opcode.kind == Kind.WARP_2 and bool(reader.whole(1)[0]))


def green_only(opcode: Opcode) -> Opcode:
    """A warp of any kind that moves all colours as it moves green."""
    reader = _Reader(opcode.body)
    rows = _warp_rows(reader, opcode.kind)
    return opcode._replace(body=struct.pack(">I", 1) + rows[len(rows) // 2].tobytes() + opcode.body[reader.at :])


def _warp_rows(reader: _Reader, kind: int) -> np.ndarray:
    (planes,) = reader.whole(1)
    if planes not in (1, 3):
        raise ValueError(f"a warp has {planes} planes")
    return reader.array("f8", WARP_TERMS[kind] * planes).reshape(planes, -1)


def vignette(opcode: Opcode, size: Size) -> Callable[[np.ndarray], np.ndarray]:
    *terms, x, y = _Reader(opcode.body).array("f8", 7).tolist()
    origin, reach = optical_frame((x, y), size)
    return lambda xy: polyval((((xy - origin) / reach) ** 2).sum(-1, keepdims=True), [1, *terms]).repeat(3, -1)


def gain_map(
    opcode: Opcode, size: Size, colours: np.ndarray, origin: tuple[int, int] = (0, 0)
) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]:
    """The gain at (..., 2) positions, as (..., 3), and the (3,) share of each colour's samples that it acts on.

    `size` and `origin` (row, column) are the opcode's picture and the visible area's corner in it.
    """
    reader = _Reader(opcode.body)
    rows, columns, planes = reader.area()
    shape = reader.whole(2)
    spacing, start = reader.array("f8", 2).astype(float), reader.array("f8", 2).astype(float)
    (depth,) = reader.whole(1)
    if not (shape[0] and shape[1] and depth):
        raise ValueError("a gain map is empty")
    grid = reader.array("f4", shape[0] * shape[1] * depth).reshape(*shape, depth).astype(np.float32)
    grid = grid[..., np.clip(np.arange(3) - planes.start, 0, depth - 1) if colours.shape[2] == 3 else [0, 0, 0]]
    # Which colours it touches shows in any patch that is a whole number of patterns and of pitches wide.
    y, x = (np.arange(24) + shift - axis.start for axis, shift in zip((rows, columns), origin, strict=True))
    patch = np.tile(colours, (24, 24, 1))[:24, :24]
    touched = patch[y % rows.step == 0][:, x % columns.step == 0, planes]
    share = np.bincount(touched.ravel(), minlength=3) / np.bincount(patch.ravel(), minlength=3)

    def gain(xy: np.ndarray) -> np.ndarray:
        yx = xy[..., ::-1] + origin
        at = np.clip(((yx + 0.5) / size - start) / np.maximum(spacing, 1e-9), 0, np.subtract(shape, 1))
        low = at.astype(int)
        high, (down, across) = np.minimum(low + 1, np.subtract(shape, 1)), np.split(at - low, 2, -1)
        upper, lower = (
            grid[row, low[..., 1]] * (1 - across) + grid[row, high[..., 1]] * across
            for row in (low[..., 0], high[..., 0])
        )
        seen = np.clip(yx, 0, np.subtract(size, 1))
        inside = (seen >= (rows.start - rows.step, columns.start - columns.step)) & (seen <= (rows.stop, columns.stop))
        return np.where(inside.all(-1, keepdims=True), upper * (1 - down) + lower * down, 1)

    return gain, share


def apply_pointwise(opcode: Opcode, image: np.ndarray, full_scale: float) -> None:
    """Change the (H, W, P) float32 `image` in place. `full_scale` is 65535 for stored values, 1 for normalised."""
    reader = _Reader(opcode.body)
    part = image[reader.area()]
    (count,) = reader.whole(1)
    if opcode.kind == Kind.TABLE:
        if not count:
            raise ValueError("a table is empty")
        table = reader.array("u2", count) * np.float32(full_scale / 65535)
        part[:] = table[np.rint(part * (65535 / full_scale)).clip(0, count - 1).astype(np.int32)]
    elif opcode.kind == Kind.POLYNOMIAL:
        if count > 8:
            raise ValueError(f"a polynomial has degree {count}")
        part[:] = polyval(part, reader.array("f8", count + 1).astype(float)).clip(-full_scale, full_scale)
    else:
        lines = part if opcode.kind in (Kind.ADD_PER_ROW, Kind.SCALE_PER_ROW) else part.swapaxes(0, 1)
        if count < len(lines):
            raise ValueError("an opcode has too few rows or columns")
        values = reader.array("f4", count)[: len(lines), None, None]
        lines[:] = lines + values if opcode.kind in (Kind.ADD_PER_ROW, Kind.ADD_PER_COLUMN) else lines * values
        part.clip(-full_scale, full_scale, out=part)


def bad_pixels(opcode: Opcode, image: np.ndarray, full_scale: float) -> np.ndarray:
    """(N, 2) row and column of the pixels that the opcode declares bad in the (H, W, P) `image`."""
    reader = _Reader(opcode.body)
    if opcode.kind == Kind.BAD_CONSTANT:
        return np.argwhere(image[..., 0] == reader.whole(1)[0] * full_scale / 65535)
    _, point_count, box_count = reader.whole(3)
    found = [reader.array("u4", 2 * point_count).reshape(-1, 2).astype(np.int64)]
    boxes = np.minimum(reader.array("u4", 4 * box_count).reshape(-1, 4), image.shape[:2] * 2).astype(np.int64)
    if np.maximum(boxes[:, 2:] - boxes[:, :2], 1).prod(1).sum() > MOST_BAD_PIXELS:
        raise ValueError("the list of bad pixels covers much of the picture")
    for top, left, bottom, right in boxes.tolist():
        if bottom > top and right > left:
            found.append(np.mgrid[top:bottom, left:right].reshape(2, -1).T)
    return np.concatenate(found)
