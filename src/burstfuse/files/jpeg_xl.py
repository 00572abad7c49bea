"""The bit depth in a JPEG XL header (ISO/IEC 18181), which the decoder does not tell."""

import struct

SIGNATURE = b"\xff\x0a"
HEADER_BYTES = 32  # two sizes of at most 68 bits each, and a few flags, come before the depth


class _Bits:
    def __init__(self, data: bytes) -> None:
        self.rest = int.from_bytes(data, "little")

    def take(self, count: int) -> int:
        self.rest, value = divmod(self.rest, 1 << count)
        return value

    def skip_size(self) -> None:
        small = self.take(1)
        self._skip_side(small)
        if not self.take(3):  # no standard aspect ratio, so the width follows
            self._skip_side(small)

    def _skip_side(self, small: int) -> None:
        self.take(5 if small else (9, 13, 18, 30)[self.take(2)])


def bit_depth(stream: bytes) -> int | None:
    """None for floating-point samples. Raises ValueError for what is not a still JPEG XL picture."""
    bits = _Bits(_header(stream))
    bits.skip_size()
    if bits.take(1):  # all defaults
        return 8
    if bits.take(1):  # extra fields
        bits.take(3)  # orientation
        if bits.take(1):
            bits.skip_size()
        if bits.take(2):
            raise ValueError("a JPEG XL tile holds a preview or an animation")
    if bits.take(1):
        return None
    choice = bits.take(2)
    return (8, 10, 12)[choice] if choice < 3 else 1 + bits.take(6)


def _header(stream: bytes) -> bytes:
    """The start of the codestream, which is bare, in one box, or spread over numbered boxes."""
    at, code = (len(stream), stream) if stream.startswith(SIGNATURE) else (0, b"")
    while len(code) < HEADER_BYTES and at + 16 <= len(stream):
        length, kind, long_length = struct.unpack_from(">I4sQ", stream, at)
        body, end = (at + 16, at + long_length) if length == 1 else (at + 8, at + length if length else len(stream))
        if kind in (b"jxlc", b"jxlp"):
            code += stream[body + 4 * (kind == b"jxlp") : end]
        at = max(body, end)
    if not code.startswith(SIGNATURE):
        raise ValueError("a tile is not JPEG XL")
    return code[len(SIGNATURE) : HEADER_BYTES]
