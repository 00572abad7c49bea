"""Print the figures of docs/developing.md.

python benchmarks/developing.py picture docs/developing.jpg
python benchmarks/developing.py sharpening PHOTO_FOLDER
python benchmarks/developing.py raws RAW_OR_FOLDER...    # needs darktable-cli and rawtherapee-cli
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import rawpy

import burstfuse
from burstfuse.core.colour import SRGB_TO_XYZ, srgb_decode, srgb_encode
from burstfuse.core.metrics import psnr
from burstfuse.core.parallel import Workers
from burstfuse.demo.scene import draw_scene
from burstfuse.simulate import shoot

NOISE = burstfuse.NoiseModel.of(10**-2.6, 10**-4.4)  # gain 1 of the BPN paper
FRAMES, SHAKE, MARGIN, SIDE = 8, 4, 32, 384
QUARTILES = 25, 50, 75


def sharpening(folder: Path) -> None:
    for blur in (0, 0.8, 1.2):
        gains = [_gain(cv2.imread(str(path))[..., ::-1], blur) for path in sorted(folder.glob("*.png"))]
        print(f"Blur {blur}: mean {np.mean(gains):+.2f} dB, from {min(gains):+.2f} to {max(gains):+.2f}", flush=True)


def _gain(photo: np.ndarray, blur: float) -> float:
    top, left = ((n - SIDE) // 2 - MARGIN for n in photo.shape[:2])
    world = 0.8 * shoot.to_camera(photo[top : top + SIDE + 2 * MARGIN, left : left + SIDE + 2 * MARGIN])
    result = _merged(world, blur)
    truth, before, after = (
        srgb_encode(rgb[16:-16, 16:-16] @ np.linalg.inv(shoot.SRGB_TO_CAMERA).T)
        for rgb in (world[MARGIN:-MARGIN, MARGIN:-MARGIN], result.rgb, result.sharpened(1, Workers()).rgb)
    )
    return psnr(after, truth) - psnr(before, truth)


def _merged(world: np.ndarray, blur: float) -> burstfuse.Result:
    seen, rng = cv2.GaussianBlur(world, (0, 0), blur) if blur else world, np.random.default_rng(0)
    size = world.shape[0] - 2 * MARGIN, world.shape[1] - 2 * MARGIN
    with tempfile.TemporaryDirectory() as folder:
        for n in range(FRAMES):
            frame = shoot.expose(seen, size, NOISE, rng, shift=rng.normal(0, SHAKE, 2) * (n > 0))
            shoot.write_mosaic(Path(folder, f"{n}.dng"), frame)
        return burstfuse.merge(folder, reference=0)


def picture(path: Path) -> None:
    """The demo's scene through a soft lens: merged and no more, and developed as by default."""
    result = _merged(0.5 * shoot.to_camera(draw_scene(400, 540)), 0.9)
    plain = result.sharpened(0, Workers()).developed(8, burstfuse.Development(exposure=0, look="plain"))
    pair = np.hstack([plain, np.full((len(plain), 4, 3), 255, np.uint8), result.developed()])
    cv2.imwrite(str(path), pair[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])


def raws(result: burstfuse.Result, folder: Path) -> None:
    source = result.frame.header.path
    result.developed(8, burstfuse.Development(size=64))  # compiles
    start = time.process_time()
    picture = result.developed()
    print(f"{source.name}: {picture.size / 3e6:.1f} MP, developed in {time.process_time() - start:.2f} CPU s")
    if result.survey.preview is not None:
        print("  over the camera's JPEG:", _stops(_luminance(picture), result.survey.preview))
    full = result.save(folder / "full.dng")
    compact = result.save(folder / "compact.dng", compact=True, sidecar=True)
    with rawpy.imread(str(compact)) as raw:
        rgb = result.rgb[::5, ::5].clip(0)
        error = raw.raw_image_visible[::5, ::5, :3] / 65535 * max(result.rgb.max(), 1) - rgb
    sigmas = np.mean(error**2 / result.residual.noise.variance(rgb)) ** 0.5
    print(f"  {full.stat().st_size / 1e6:.1f} MB; compact {compact.stat().st_size / 1e6:.1f} MB, {sigmas:.2f} sigma")
    for editor, outputs in (("rawtherapee", [full]), ("darktable", [full, compact])):
        theirs = _opened(editor, source, folder)
        for path in outputs:
            sidecar = " with a sidecar" * (path == compact)
            print(f"  over the source in {editor}{sidecar}:", _stops(_opened(editor, path, folder), theirs), flush=True)


def _opened(editor: str, path: Path, folder: Path) -> np.ndarray:
    out, own = folder / "opened.jpg", str(folder / editor)
    out.unlink(missing_ok=True)
    small, apart = ["--width", "600", "--hq", "false"], ["--configdir", own, "--library", ":memory:"]
    arguments = [path, out, *small, "--core", *apart] if editor == "darktable" else ["-o", out, "-d", "-j", "-c", path]
    settings = os.environ | {"RT_SETTINGS": own, "RT_CACHE": own}
    subprocess.run([f"{editor}-cli", *arguments], check=True, capture_output=True, env=settings)
    return _luminance(cv2.imread(str(out))[..., ::-1])


def _luminance(srgb: np.ndarray) -> np.ndarray:
    return srgb_decode(cv2.resize(srgb, (256, 256), interpolation=cv2.INTER_AREA) / 255) @ SRGB_TO_XYZ[1]


def _stops(ours: np.ndarray, theirs: np.ndarray) -> str:
    stops = np.log2(np.percentile(ours, QUARTILES) / np.percentile(theirs, QUARTILES))
    return "{:+.2f}, {:+.2f} and {:+.2f} stops at the quartiles".format(*stops)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    if sys.argv[1] != "raws":
        {"sharpening": sharpening, "picture": picture}[sys.argv[1]](Path(sys.argv[2]))
    else:
        for name in sys.argv[2:]:
            with tempfile.TemporaryDirectory() as temporary:
                raws(burstfuse.merge(name), Path(temporary))
