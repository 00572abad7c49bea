"""Carrying out a DNG's opcodes, or collecting them for later stages."""

from dataclasses import dataclass, field, replace

import numpy as np

from burstfuse.core.frame import Header
from burstfuse.core.lens import MOST_GAIN, Lens, Shading, Size
from burstfuse.files import opcodes
from burstfuse.files.opcodes import Kind, Opcode


@dataclass
class Corrections:
    header: Header
    colours: np.ndarray
    lens: Lens = field(default_factory=Lens)
    maps: list[tuple[Shading, np.ndarray]] = field(default_factory=list)  # with the share of each colour covered
    bad_pixels: list[np.ndarray] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    previous: Opcode | None = None

    def run(self, listed: list[Opcode], image: np.ndarray, full_scale: float, origin: tuple[int, int] = (0, 0)) -> None:
        """`origin` is the visible area's corner in `image`."""
        size = image.shape[0], image.shape[1]
        for opcode in listed:
            if opcode.kind in opcodes.POINTWISE:
                opcodes.apply_pointwise(opcode, image, full_scale)
            elif opcode.kind in (Kind.BAD_CONSTANT, Kind.BAD_LIST):
                found = opcodes.bad_pixels(opcode, image, full_scale) - origin
                self.bad_pixels.append(found[((found >= 0) & (found < self.header.size)).all(1)])
            else:
                self.collect(opcode, size, self.colours, origin)

    def collect(self, opcode: Opcode, size: Size, colours: np.ndarray, origin: tuple[int, int] = (0, 0)) -> None:
        warped, previous, self.previous = bool(self.lens.warp), self.previous, opcode
        if opcode.kind == Kind.GAIN_MAP:
            gain, share = opcodes.gain_map(opcode, size, colours, origin)
            self.maps.append((Shading(gain, warped), share))
        elif opcode.kind == Kind.VIGNETTE:
            self.maps.append((Shading(opcodes.vignette(opcode, self.header.size), warped), np.ones(3)))
        elif opcode.kind in opcodes.WARP_TERMS:
            self._add_warp(opcode, previous)
        elif not opcode.optional:
            self.notes.append(f"It asks for a correction (DNG opcode {opcode.kind}) that was not applied.")

    def _add_warp(self, opcode: Opcode, previous: Opcode | None) -> None:
        """The first warp is applied if it can be; the rest go on to the output."""
        lens, encoded = self.lens, opcode.encoded()
        opcodes.green_only(opcode)  # what is malformed is refused now, not when it is written
        # After an optional WarpRectilinear2, an older kind of warp is only for readers that skipped it.
        stands_in = previous and previous.kind == Kind.WARP_2 and previous.optional and opcode.kind != Kind.WARP_2
        is_first = not (lens.warp or lens.other_warps)
        if stands_in and not lens.other_warps:
            self.lens = replace(lens, warp_opcodes=(*lens.warp_opcodes, encoded))
        elif is_first and opcode.kind != Kind.WARP_FISHEYE and (warp := opcodes.warp(opcode)).is_one_to_one():
            self.lens = replace(lens, warp=warp, warp_opcodes=(encoded,))
        else:
            if not lens.other_warps:
                self.notes.append("It has a lens warp that is not applied; an uncropped DNG carries it to your editor.")
            self.lens = replace(lens, other_warps=(*lens.other_warps, encoded))

    def finished_lens(self, monochrome: bool) -> Lens:
        def shading(whole: Shading, share: np.ndarray) -> Shading:
            # Two maps for the two greens become their geometric mean.
            order = [0, 0, 0] if monochrome else [0, 1, 2]
            return replace(whole, gain=lambda xy: (whole.gain(xy).clip(1 / MOST_GAIN, MOST_GAIN) ** share)[..., order])

        return replace(self.lens, shading=tuple(shading(*entry) for entry in self.maps))
