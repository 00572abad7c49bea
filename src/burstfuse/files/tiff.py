"""Decoding a TIFF picture whose header cannot be taken on trust."""

import itertools
import logging
import math

import numpy as np
import tifffile

from burstfuse.core import limits
from burstfuse.core.errors import unsupported_coding
from burstfuse.files import jpeg_xl

VC5 = 9  # the compression of GoPro's GPR; tifffile knows the number as JBIG
JPEG_XL = (50002, 52546)
FAR_PREDICTORS: dict[int, int] = {34892: 2, 34893: 4}  # how far to the left the pixel is that was subtracted

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # what matters is raised, and said once


def check_page(name: str, page: tifffile.TiffPage) -> None:
    """Refuse a size past the limits, one that the file's data cannot fill, and a coding without a decoder."""
    limits.check_frame_size(name, (page.imagelength, page.imagewidth))
    if page.samplesperpixel > 4 or page.imagedepth != 1 or math.prod(page.chunks) > 4 * limits.MOST_PIXELS:
        raise ValueError("its layout is impossible")
    ends = np.add(page.dataoffsets, page.databytecounts)
    needed = page.size * page.bitspersample // 8 if page.compression == 1 else 1
    complete = len(ends) == math.prod(page.chunked) and min(page.databytecounts) > 0
    if not complete or sum(page.databytecounts) < needed or ends.max() > page.parent.filehandle.size:
        raise ValueError("it holds less data than its header promises")
    if page.compression == VC5:
        raise unsupported_coding(name, "GoPro's VC-5 compression (GPR)", "Adobe DNG Converter or GoPro's gpr_tools")
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise unsupported_coding(name, f"TIFF compression {int(page.compression)}")
    if page.predictor not in tifffile.TIFF.UNPREDICTORS:
        raise unsupported_coding(name, f"TIFF predictor {int(page.predictor)}")


def decode(page: tifffile.TiffPage) -> np.ndarray:
    """(H, W, samples)."""
    if distance := FAR_PREDICTORS.get(page.predictor):
        page.predictor = tifffile.PREDICTOR.NONE  # imagecodecs does not undo these
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    data = np.moveaxis(planes, 0, -1).reshape(page.imagelength, page.imagewidth, -1)
    if distance:
        width = page.tilewidth or page.imagewidth
        for left, phase in itertools.product(range(0, page.imagewidth, width), range(distance)):
            chain = data[:, left + phase : left + width : distance]
            chain[:] = chain.cumsum(1, data.dtype)
    return data


def widening(page: tifffile.TiffPage) -> float:
    """The factor by which Adobe's SDK stretches JPEG XL samples to fill their bytes, before any level applies."""
    if page.compression not in JPEG_XL:
        return 1.0
    segments = page.parent.filehandle.read_segments(page.dataoffsets, page.databytecounts)
    depth, *others = {jpeg_xl.bit_depth(segment) for segment, _ in segments}  # type: ignore[arg-type]
    if others or (depth or 0) > 16:
        raise ValueError("its JPEG XL tiles have impossible bit depths")
    return (255 if depth <= 8 else 65535) / (2**depth - 1) if depth else 1.0
