"""Decoding a TIFF picture whose header cannot be taken on trust."""

import logging
import math

import numpy as np
import tifffile

from burstfuse.core import limits

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # what matters is raised, and said once


def check_page(name: str, page: tifffile.TiffPage) -> None:
    """Refuse a size past the limits, or one that the file's data cannot fill."""
    limits.check_frame_size(name, (page.imagelength, page.imagewidth))
    if page.samplesperpixel > 4 or page.imagedepth != 1 or math.prod(page.chunks) > 4 * limits.MOST_PIXELS:
        raise ValueError("its layout is impossible")
    ends = np.add(page.dataoffsets, page.databytecounts)
    needed = page.size * page.bitspersample // 8 if page.compression == 1 else 1
    complete = len(ends) == math.prod(page.chunked) and min(page.databytecounts) > 0
    if not complete or sum(page.databytecounts) < needed or ends.max() > page.parent.filehandle.size:
        raise ValueError("it holds less data than its header promises")


def decode(page: tifffile.TiffPage) -> np.ndarray:
    """(H, W, samples)."""
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    return np.moveaxis(planes, 0, -1).reshape(page.imagelength, page.imagewidth, -1)
