"""The value of a TIFF tag, as its file typed it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, SIGNED_RATIONAL, DOUBLE, DIRECTORY = 1, 2, 3, 4, 5, 7, 10, 12, 13
ELEMENTS = {1: "u1", 2: "u1", 3: "u2", 4: "u4", 5: "u4", 6: "i1", 7: "u1", 8: "i2", 9: "i4", 10: "i4", 11: "f4"}
ELEMENTS |= {12: "f8", 13: "u4"}


class Tag(NamedTuple):
    kind: int  # the TIFF field type
    data: bytes  # little-endian

    @classmethod
    def of(cls, kind: int, values: ArrayLike) -> "Tag":
        array = np.ravel(values)
        if kind in (RATIONAL, SIGNED_RATIONAL):
            denominators = 10.0 ** np.clip(8 - np.ceil(np.log10(abs(array) + 1)), 0, 6)
            array = np.stack([np.rint(array * denominators), denominators], -1)
        return cls(kind, array.astype("<" + ELEMENTS[kind]).tobytes())

    @classmethod
    def of_text(cls, text: str) -> "Tag":
        return cls(ASCII, text.encode(errors="replace") + b"\0")

    @property
    def length(self) -> int:
        return len(self.data) // field_width(self.kind)

    @property
    def numbers(self) -> np.ndarray:
        """float64; a fraction over zero, which means "unknown", is 0."""
        with np.errstate(invalid="ignore"):
            array = np.frombuffer(self.data, "<" + ELEMENTS[self.kind]).astype(float)
        if self.kind in (RATIONAL, SIGNED_RATIONAL):
            return np.divide(array[::2], array[1::2], out=np.zeros(self.length), where=array[1::2] != 0)
        return array

    @property
    def text(self) -> str:
        return self.data.partition(b"\0")[0].decode(errors="replace").strip()


Tags = dict[int, Tag]


def field_width(kind: int) -> int:
    return int(ELEMENTS[kind][1]) * (2 if kind in (RATIONAL, SIGNED_RATIONAL) else 1)
