"""Lossless JPEG (ITU T.81, annex H) for 16-bit RGB tiles. libjpeg takes five times as long: a tenth of a merge."""

import struct

import numpy as np

from burstfuse.core.jit import jit

# Code lengths for the 17 sizes of difference, from the commonest to the rarest.
LENGTHS = np.array([2, 2, 3, 3, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15])
CODES = np.append(0, np.cumsum(0.5**LENGTHS)[:-1] * 2 ** LENGTHS[1:]).astype(np.int64)
SIZES = np.ceil(np.log2(np.arange(32769) + 1)).astype(np.uint8)  # the bits that a difference needs


def encode(tile: np.ndarray) -> bytes:
    """From (H, W, 3) uint16, predicting each sample from its left neighbour: darktable reads no other predictor."""
    differences = np.empty(tile.shape, np.uint16)  # they wrap around, as the format wants
    np.subtract(tile[:, 1:], tile[:, :-1], out=differences[:, 1:])
    differences[:, 0] = np.diff(tile[:, 0], axis=0, prepend=np.full((1, 3), 32768, np.uint16))
    signed = differences.view(np.int16).ravel()
    order = np.argsort(-np.bincount(SIZES.take(np.abs(signed[::61], dtype=np.int64)), minlength=17), kind="stable")
    rank = np.argsort(order)
    table = bytes([0, *np.bincount(LENGTHS, minlength=17)[1:], *order])
    frame = struct.pack(">BHHB", 16, *tile.shape) + bytes([0, 0x11, 0, 1, 0x11, 0, 2, 0x11, 0])
    scan = bytes([3, 0, 0, 1, 0, 2, 0, 1, 0, 0])
    segments = [
        struct.pack(">HH", marker, len(body) + 2) + body
        for marker, body in ((0xFFC3, frame), (0xFFC4, table), (0xFFDA, scan))
    ]
    bits = _pack(signed, CODES[rank], LENGTHS[rank], SIZES).tobytes().replace(b"\xff", b"\xff\0")
    return b"\xff\xd8" + b"".join(segments) + bits + b"\xff\xd9"


@jit
def _pack(differences: np.ndarray, codes: np.ndarray, lengths: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    out = np.empty(4 * len(differences) + 4, np.uint8)
    held, count, at = 0, 0, 0
    for difference in differences:
        size = sizes[np.uint64(abs(np.int64(difference)))]
        extra = size & 15  # size 16 stands for one value, and needs no more bits
        value = (difference - (difference < 0)) & ((1 << extra) - 1)
        held = (held << (lengths[size] + extra)) | (codes[size] << extra) | value
        count += lengths[size] + extra
        if count >= 32:
            count -= 32
            for k in range(4):
                out[np.uint64(at + k)] = held >> (count + 24 - 8 * k)
            at += 4
    held = (held << 7) | 127  # ones fill the last byte
    for k in range((count + 7) // 8):
        out[at + k] = held >> (count - 1 - 8 * k)
    return out[: at + (count + 7) // 8]
