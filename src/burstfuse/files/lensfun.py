"""Lens profiles from Lensfun's database, in the terms of a DNG's own corrections."""

import re
from difflib import SequenceMatcher
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyfit

from burstfuse.core.errors import BurstError
from burstfuse.core.extras import require
from burstfuse.core.frame import Frame
from burstfuse.core.lens import MOST_GAIN, Lens, Shading, Size, Warp, optical_frame
from burstfuse.files import ifd
from burstfuse.files.ifd import Code

SUGGESTIONS = 3
WIDTH = 600  # of the picture that Lensfun is asked about; its models depend only on the shape
POWERS = 9  # of the radius: 3 of distortion and 2 of fringes, which is taken at the distorted radius
LEAST_RADIUS = 0.05  # nearer to the centre, the ratio of two radii is mostly rounding


def corrections(frame: Frame, name: str | None = None) -> Lens:
    """For the lens that `frame` names, or the one called `name`. The warp is scaled to leave no empty corner."""
    lens, crop_factor = _find(frame, name)
    import lensfunpy

    settings, size = frame.header.settings, frame.header.size
    focal = settings.focal_length_mm or (lens.min_focal if lens.min_focal == lens.max_focal else None)
    if not focal:
        raise BurstError(f"{frame.header.name}: has no focal length for the profile of {lens.model}. Merge without it.")
    shape = max(round(WIDTH * size[0] / size[1]), 2), WIDTH
    modifier = lensfunpy.Modifier(lens, crop_factor, *shape[::-1])
    flags = lensfunpy.ModifyFlags.ALL & ~(0 if settings.f_number else lensfunpy.ModifyFlags.VIGNETTING)
    modifier.initialize(focal, settings.f_number or 0, targeom=lens.type, pixel_format=np.float32, flags=flags)
    fringes = bool(lens.calib_tca) and not frame.monochrome
    warp = _warp(modifier, shape, fringes=fringes) if lens.calib_distortion or fringes else None
    return Lens(warp, _shading(modifier, shape, size), profile=lens.model)


@cache
def _database() -> Any:
    import lensfunpy

    return lensfunpy.Database()


def _find(frame: Frame, name: str | None) -> tuple[Any, float]:
    """The lens, and the camera's crop factor."""
    require("lens", "A lens profile")
    database, header, metadata = _database(), frame.header, frame.metadata
    name = name or ifd.text(metadata.exif, Code.LENS_MODEL)
    make, model = (ifd.text(metadata.image, code) for code in (Code.MAKE, Code.MODEL))
    cameras = database.find_cameras(make or None, model) if model else []
    found = [lens for lens in database.lenses if _plain(name) in map(_plain, (lens.model, lens.maker + lens.model))]
    if cameras:
        crop_factor = cameras[0].crop_factor
        if cameras[0].mount[:1].islower():  # Lensfun's mark of a fixed lens; the bare lens is listed first
            found = found or database.find_lenses(cameras[0])[:1]
        elif name and not found and (alike := database.find_lenses(cameras[0], None, name)):
            best = [lens for lens in alike if lens.score == alike[0].score]
            found = best if len({lens.model for lens in best}) == 1 else []
    else:
        equivalent = ifd.numbers(metadata.exif, Code.FOCAL_LENGTH_35, 0)[0]
        crop_factor = equivalent / (header.settings.focal_length_mm or np.inf)
    if not name and not found:
        raise BurstError(f"{header.name}: does not name its lens. Give the name with --lens.")
    if not found:
        names = sorted({lens.model for lens in database.lenses})
        names.sort(key=lambda known: -SequenceMatcher(None, _plain(name), _plain(known)).ratio())
        nearest = ", ".join(f'"{known}"' for known in names[:SUGGESTIONS])
        raise BurstError(f'{header.name}: no profile of the lens "{name}". The nearest, for --lens, are {nearest}.')
    if not 0 < crop_factor < np.inf:
        raise BurstError(f"{header.name}: its sensor's size is unknown, so no profile fits. Merge without one.")
    return min(found, key=lambda lens: abs(np.log(lens.crop_factor / crop_factor))), crop_factor


def _plain(name: str) -> str:
    return re.sub(r"[\s/]", "", name.casefold())


def _diagonal(shape: Size) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """The rows and columns of the pixels from the centre to a corner, and their radii, from 0 to 1."""
    columns = np.arange(shape[1] // 2, shape[1])
    rows = np.rint(columns * (shape[0] - 1) / (shape[1] - 1)).astype(int)
    return (rows, columns), _radii(np.stack([columns, rows], -1), shape)


def _radii(xy: np.ndarray, size: Size) -> np.ndarray:
    centre, reach = optical_frame((0.5, 0.5), size)
    return np.linalg.norm(xy - centre, axis=-1) / reach


def _warp(modifier: Any, shape: Size, *, fringes: bool) -> Warp | None:
    if (sources := modifier.apply_subpixel_geometry_distortion()) is None:
        return None
    at, radii = _diagonal(shape)
    outer = radii > LEAST_RADIUS
    ratios = (_radii(sources[at], shape) / radii[:, None])[outer]
    rows = np.zeros((3, 19))  # as in WarpRectilinear2, valid from a radius of 0 to 1
    rows[:, :POWERS], rows[:, -1] = polyfit(radii[outer], ratios, POWERS - 1).T, 1
    warp = Warp(rows if fringes else rows[1:2])
    return warp if warp.is_one_to_one() else None


def _shading(modifier: Any, shape: Size, size: Size) -> tuple[Shading, ...]:
    picture = np.ones((*shape, 3), np.float32)
    if not modifier.apply_color_modification(picture):
        return ()
    at, radii = _diagonal(shape)
    gains = picture[at][:, 1].clip(1 / MOST_GAIN, MOST_GAIN)
    return (Shading(lambda xy: np.interp(_radii(xy, size), radii, gains)[..., None].repeat(3, -1)),)
