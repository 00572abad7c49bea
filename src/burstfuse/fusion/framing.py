"""The output's geometry: the user's crop and scale, and what the lens did."""

from dataclasses import replace

import numpy as np

from burstfuse.align.fringes import estimate_fringes
from burstfuse.core.errors import BurstError
from burstfuse.core.frame import Frame, Header
from burstfuse.core.lens import Lens, Warp
from burstfuse.core.parallel import Workers
from burstfuse.core.window import Window
from burstfuse.files import lensfun
from burstfuse.fusion.burst import Burst
from burstfuse.guides.exposure import Exposure
from burstfuse.samples.geometry import Geometry, sensor_window


def frame_output(header: Header, crop: tuple[int, int, int, int] | None, scale: float) -> Geometry:
    """The output's extent, before anything is known of the lens."""
    window = sensor_window(header.name, crop, header.size, header.orientation) if crop else Window(0, 0, *header.size)
    return Geometry(header.size, window, scale, np.zeros(3), None, crop is not None)


def with_lens_profile(burst: Burst, choice: bool | str) -> Burst:
    """The frames as if their files stated the profile's corrections. What a file does state is kept instead."""
    if not choice:
        return burst
    name, frames = choice if isinstance(choice, str) else None, burst.frames
    lenses = {_optics(frame): frame for frame in frames}
    profiles = {optics: lensfun.corrections(frame, name) for optics, frame in lenses.items()}

    def completed(own: Lens, profile: Lens) -> Lens:
        warp = own.warp if own.warp or own.other_warps else profile.warp
        lens = replace(own, warp=warp, shading=own.shading or profile.shading)
        return lens if lens.warp is own.warp and lens.shading == own.shading else replace(lens, profile=profile.profile)

    return Burst(tuple(replace(frame, lens=completed(frame.lens, profiles[_optics(frame)])) for frame in frames))


def _optics(frame: Frame) -> tuple[float | None, float | None]:
    return frame.header.settings.focal_length_mm, frame.header.settings.f_number


def correct_lens(
    geometry: Geometry, reference: Exposure, ca: bool, distortion: bool | tuple[float, float], workers: Workers
) -> Geometry:
    """`geometry` with the fringes and the distortion that are to be undone. The options are as for `merge`."""
    tagged = reference.frame.lens.warp if distortion is True else None
    warp = manual_warp(distortion) or (tagged.green_only() if tagged and not ca else tagged)
    if not ca or (warp and warp.corrects_fringes):
        return replace(geometry, warp=warp)
    with workers.timing("lens"):
        return replace(geometry, warp=warp, fringes=estimate_fringes(reference))


def manual_warp(distortion: bool | tuple[float, float]) -> Warp | None:
    if isinstance(distortion, bool):
        return None
    warp = Warp.radial(*distortion)
    if not warp.is_one_to_one():
        raise BurstError(f"Distortion {distortion} would fold the picture over. Give terms within 0.2.")
    return warp
