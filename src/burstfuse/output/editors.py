"""What makes a DNG open like its source in darktable and RawTherapee, neither of which applies BaselineExposure."""

import os
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from burstfuse.core.colour import srgb_decode, srgb_encode
from burstfuse.core.frame import Metadata
from burstfuse.core.tags import SIGNED_RATIONAL, Tag
from burstfuse.files import atomic, ifd, xmp
from burstfuse.files.ifd import Code
from burstfuse.output.develop import LUMINANCE
from burstfuse.output.development import Development
from burstfuse.output.picture import Picture, resized

PREVIEW = 1600  # longest side, as many cameras have it
MATCHED = 10, 30, 50, 70, 90  # the percentiles of brightness at which it is like the source's
MOST_MATCHED = 16  # levels of 255; where more is needed, the source's preview is edited, or has black bars
LEAST_BIAS = 0.1  # stops of headroom that are worth a change to the tag
LENS_TAGS = {Code.LENS_MODEL, Code.LENS_RANGE, Code.DNG_LENS_RANGE}
# darktable 4.2's filmic rgb with the settings that it gives a mosaic. Its other defaults are then applied as usual.
DARKTABLE = 'xmlns:darktable="http://darktable.sf.net/"'
FILMIC = f"""
<darktable:xmp_version {DARKTABLE}>5</darktable:xmp_version>
<darktable:auto_presets_applied {DARKTABLE}>0</darktable:auto_presets_applied>
<darktable:iop_order_version {DARKTABLE}>2</darktable:iop_order_version>
<darktable:history_end {DARKTABLE}>1</darktable:history_end>
<darktable:history {DARKTABLE}><rdf:Seq><rdf:li darktable:num="0" darktable:operation="filmicrgb"
 darktable:enabled="1" darktable:modversion="6" darktable:multi_name="" darktable:multi_priority="0" darktable:params=
 "gz02eJybNXOy49kzXw60vp7owAAGDkD6hBMEQ8AsoBr9ZRU2IDG1yHQHruvKQHaDPUz+7BkfO2YgDcKMUDFGJDYMMEFpALwGFBc="
/></rdf:Seq></darktable:history>
"""


def preview(picture: Picture) -> np.ndarray:
    """uint8 sRGB in the sensor's orientation. RawTherapee's default tone curve is whatever matches it.

    So it has the tones of the source's preview; and where a raw has none, and opens with no curve, it has no curve.
    """
    theirs, window = picture.survey.preview, picture.shown()
    if theirs is not None:
        look = picture.look(Development(exposure=0))
    elif picture.frame.metadata.xyz_to_camera is not None:
        look = picture.look(Development(exposure=0, look="plain"))
    else:  # no editor opens a bare mosaic
        look = picture.look()
    srgb = look.apply(resized(picture.rgb[window.divided(1)], picture.shown_size(PREVIEW)), box=picture.box(window))
    if theirs is None:
        return srgb
    ours = srgb_decode(look.apply(picture.survey.rgb.astype(np.float32)) / 255) @ LUMINANCE
    before, after = ([0, *255 * srgb_encode(np.percentile(light, MATCHED)), 255] for light in (ours, theirs))
    levels = np.arange(256)
    table = np.interp(levels, before, after).clip(levels - MOST_MATCHED, levels + MOST_MATCHED)
    return cv2.LUT(srgb, np.rint(table).astype(np.uint8))


def metadata(picture: Picture, headroom: float) -> Metadata:
    """The reference's, for pixels that are divided by `headroom`."""
    found, geometry = picture.frame.metadata, picture.geometry
    if (stops := np.log2(headroom)) > LEAST_BIAS:  # by default, darktable undoes the exposure bias
        bias = np.nan_to_num(ifd.numbers(found.exif, Code.EXPOSURE_BIAS, 0)[0]) - stops
        found = replace(found, exif=found.exif | {Code.EXPOSURE_BIAS: Tag.of(SIGNED_RATIONAL, bias)})
    return _without_lens(found) if geometry.warp or geometry.is_cropped or picture.frame.lens.shading else found


def sidecar_of(dng: Path) -> Path:
    return dng.with_name(dng.name + ".xmp")


def write_sidecar(dng: Path, picture: Picture) -> None:
    """darktable gives its tone curve only to mosaics, and reads edits only from a sidecar. None is replaced."""
    if not os.path.lexists(path := sidecar_of(dng)):
        with atomic.replacing(path, force=False) as temporary:
            temporary.write_bytes(xmp.sidecar(picture.frame.metadata.xmp, FILMIC))


def _without_lens(found: Metadata) -> Metadata:
    """By default RawTherapee corrects any lens that EXIF lets it look up, even in a crop. It does not read XMP."""
    moved, written = set(LENS_TAGS), {}
    if name := ifd.text(found.exif, Code.LENS_MODEL):
        written = xmp.simple("aux:Lens", name) | xmp.simple("exifEX:LensModel", name)
    elif 0 < (focal := ifd.numbers(found.exif, Code.FOCAL_LENGTH, 0)[0]) < np.inf:  # a fixed lens goes by its camera
        moved, written = moved | {Code.FOCAL_LENGTH}, xmp.simple("exif:FocalLength", f"{round(100 * focal)}/100")
    image, exif = ({code: tags[code] for code in tags.keys() - moved} for tags in (found.image, found.exif))
    return replace(found, image=image, exif=exif, xmp=found.xmp | written)
