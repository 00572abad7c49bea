"""The ways from a folder of raw frames to a picture that `compare.py` sets side by side. Each is a whole process."""

import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import rawpy
import tifffile

from burstfuse.simulate.shoot import SRGB_TO_CAMERA

MODELS = {
    "average": "Aligned average",
    "demo+": "Demo+",
    "wronski": "Wronski",
    "bpn": "burstfuse bpn",
    "ckn": "burstfuse ckn",
    "fast": "burstfuse fast",
}
LIBRAW = """import sys, rawpy, tifffile
rgb = rawpy.imread(sys.argv[1]).postprocess(use_camera_wb=True, no_auto_bright=True, gamma=(2.4, 12.92), output_bps=16)
tifffile.imwrite(sys.argv[2], rgb)"""
# RawTherapee's neutral profile with its noise reduction on, for each demosaicker, strength, detail and colour strength.
SETTINGS = list(product(("amaze", "lmmse"), (20, 60), (0, 40), (10, 30)))
PROFILE = """[Version]
Version=349
[RAW Bayer]
Border=0
Method={}
[Directional Pyramid Denoising]
Enabled=true
Luma={}
Ldetail={}
Chroma={}
CMethod=MAN
C2Method=MANU
SMethod=shalbi
"""


class Entry(NamedTuple):
    method: str
    frames: int
    seconds: float
    rgb: np.ndarray  # (H, W, 3) linear sRGB, up to a colour matrix


def entries(frames: Path, scratch: Path) -> Iterator[Entry]:
    """A method with settings gives an entry for each."""
    paths = sorted(frames.iterdir())
    developed = scratch / "developed.tif"
    seconds = _timed(sys.executable, "-c", LIBRAW, paths[0], developed)
    yield Entry("LibRaw", 1, seconds, _read_developed(developed))
    yield from _denoised("RawTherapee, denoised", paths[0], 1, 0, scratch)
    for model, method in MODELS.items():
        merged = scratch / "merged.dng"
        options = "--model", model, "--reference", "0", "--device", "cpu", "--force", "--quiet"
        seconds = _timed(sys.executable, "-m", "burstfuse", "merge", frames, "-o", merged, *options)
        with rawpy.imread(str(merged)) as raw:
            rgb = raw.raw_image_visible[..., :3] / raw.white_level @ np.linalg.inv(SRGB_TO_CAMERA).T
        yield Entry(method, len(paths), seconds, rgb)
        if model == "demo+":
            yield from _denoised("Demo+, denoised", merged, len(paths), seconds, scratch)


def _denoised(method: str, raw: Path, frames: int, seconds_before: float, scratch: Path) -> Iterator[Entry]:
    profile, developed = scratch / "denoise.pp3", scratch / "developed.tif"
    for settings in SETTINGS:
        profile.write_text(PROFILE.format(*settings))
        seconds = _timed("rawtherapee-cli", "-o", developed, "-p", profile, "-t", "-b16", "-Y", "-c", raw)
        yield Entry(method, frames, seconds_before + seconds, _read_developed(developed))


def _timed(*command: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def _read_developed(path: Path) -> np.ndarray:
    encoded = tifffile.imread(path) / 65535
    return np.where(encoded > 0.04045, cv2.pow((encoded + 0.055) / 1.055, 2.4), encoded / 12.92)
