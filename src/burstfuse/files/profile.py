"""The parts of a DNG's colour profile that are stored as plain bytes, in the file's byte order."""

from typing import Literal

import numpy as np

from burstfuse.core.tags import UNDEFINED, Tag, Tags
from burstfuse.files.ifd import Code

# Points down and across, their spacing and origin, the entries at each point, the weights of the input.
GAIN_HEADER = [("points", "u4", 2), ("grid", "f8", 4), ("entries", "u4"), ("weights", "f4", 5)]
GAIN_HEADER_2 = [*GAIN_HEADER, ("type", "u4"), ("curve", "f4", 3)]
GAIN_TYPES = ("u1", "u2", "f2", "f4")
ILLUMINANT_DATA = (52533, 52534, 52535)  # a 16-bit type, then 32-bit numbers


def little_endian(tags: Tags, order: Literal["<", ">"]) -> Tags:
    """`tags` from a file with this byte `order`. Tables of the wrong length are left out."""
    converted = dict(tags)
    for code in tags.keys() & {Code.GAIN_TABLE, Code.GAIN_TABLE_2, *ILLUMINANT_DATA}:
        data = converted.pop(code).data
        header, element, count = _layout(code, data, order)
        if len(data) == header.itemsize + count * element.itemsize:
            parts = np.frombuffer(data, header, 1), np.frombuffer(data, element, count, header.itemsize)
            converted[code] = Tag(UNDEFINED, b"".join(p.astype(p.dtype.newbyteorder("<")).tobytes() for p in parts))
    return converted


def _layout(code: int, data: bytes, order: Literal["<", ">"]) -> tuple[np.dtype, np.dtype, int]:
    """The header, and the type and number of the elements after it."""
    if code in ILLUMINANT_DATA:
        return np.dtype(order + "u2"), np.dtype(order + "u4"), len(data) // 4
    header = np.dtype(GAIN_HEADER if code == Code.GAIN_TABLE else GAIN_HEADER_2).newbyteorder(order)
    fields = np.frombuffer(data.ljust(header.itemsize, b"\0"), header, 1)[0]
    element = "f4" if code == Code.GAIN_TABLE else GAIN_TYPES[fields["type"] % len(GAIN_TYPES)]
    rows, columns = fields["points"].tolist()
    return header, np.dtype(order + element), rows * columns * int(fields["entries"])
