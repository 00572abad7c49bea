"""Rewrite docs/comparison.md and its two pictures.

    python benchmarks/compare.py PHOTOS

PHOTOS is a folder that the models were not trained on. Needs the extra `benchmarks`, rawtherapee-cli and an idle
machine; takes about five minutes on two cores.
"""

import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from contenders import Entry, entries
from matplotlib import cbook, pyplot, ticker

from burstfuse.core.colour import srgb_encode
from burstfuse.core.metrics import psnr
from burstfuse.demo.scene import draw_scene
from burstfuse.simulate import shoot
from burstfuse.simulate.papers import noise_at_gain
from burstfuse.simulate.photos import load_photo, load_photos

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
CELL, ROWS, COLUMNS, MARGIN = 256, 5, 6, 32  # the collage, in pixels and cells
SHOWN = 2  # its first cells are for looking at, and are not scored
FRAMES, GAINS, CROP = 5, (1, 4), 128


class Outcome(NamedTuple):
    entry: Entry
    psnr: float
    cells: np.ndarray  # (ROWS * COLUMNS, CELL, CELL, 3) sRGB from 0 to 1


def collage(photos: list[np.ndarray]) -> np.ndarray:
    portrait = load_photo(Path(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))
    portrait = cv2.resize(portrait, None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA)[:CELL]
    chosen = [portrait, draw_scene(384, 512)[:CELL, :CELL], *islice(cycle(photos), ROWS * COLUMNS - SHOWN)]
    grid = np.array([middle(photo, CELL) for photo in chosen]).reshape(ROWS, COLUMNS, CELL, CELL, 3)
    return grid.swapaxes(1, 2).reshape(ROWS * CELL, COLUMNS * CELL, 3)


def middle(picture: np.ndarray, side: int) -> np.ndarray:
    top, left = ((n - side) // 2 for n in picture.shape[:2])
    return picture[top : top + side, left : left + side]


def cells(linear: np.ndarray) -> np.ndarray:
    return srgb_encode(linear).reshape(ROWS, CELL, COLUMNS, CELL, 3).swapaxes(1, 2).reshape(-1, CELL, CELL, 3)


def write_burst(truth: np.ndarray, gain: int, folder: Path) -> None:
    rng = np.random.default_rng(0)
    world = cv2.transform(np.pad(truth, ((MARGIN,) * 2,) * 2 + ((0, 0),), "reflect"), shoot.SRGB_TO_CAMERA)
    for n in range(FRAMES):
        hand = rng.normal(0, (4, 4, 0.1)) * (n > 0)
        values = shoot.expose(world, truth.shape[:2], noise_at_gain(gain), rng, shift=hand[:2], turn_deg=hand[2])
        shoot.write_mosaic(folder / f"{n}.dng", values)


def scored(entry: Entry, truth: np.ndarray, photos: int) -> Outcome:
    """Programs differ in exposure, black and colour, so each gets the map that fits best. Blur hides noise from it."""
    missing = np.subtract(truth.shape, entry.rgb.shape) // 2  # RawTherapee trims a linear DNG's edges
    rgb = np.pad(entry.rgb, np.stack([missing, missing], 1), "edge")
    rgb = np.dstack([rgb, np.ones(truth.shape[:2])])
    source, target = (np.vstack(cv2.GaussianBlur(image, (0, 0), 4)[8:-8:4, 8:-8:4]) for image in (rgb, truth))
    weight = 1 / np.sqrt(target.mean(1, keepdims=True) + 0.01)  # errors show more in the shadows
    ours = cells(rgb @ np.linalg.lstsq(source * weight, target * weight)[0])
    pairs = list(zip(ours, cells(truth), strict=True))[SHOWN : SHOWN + photos]
    return Outcome(entry, float(np.mean([psnr(a[8:-8, 8:-8], b[8:-8, 8:-8]) for a, b in pairs])), ours)


def contest(truth: np.ndarray, gain: int, photos: int) -> dict[str, Outcome]:
    """Each method at its best settings."""
    best: dict[str, Outcome] = {}
    with tempfile.TemporaryDirectory() as frames, tempfile.TemporaryDirectory() as scratch:
        write_burst(truth, gain, Path(frames))
        for entry in entries(Path(frames), Path(scratch)):
            outcome = scored(entry, truth, photos)
            print(f"gain {gain}  {entry.method:22} {outcome.psnr:6.2f} dB {entry.seconds:6.1f} s", flush=True)
            best[entry.method] = max(outcome, best.get(entry.method, outcome), key=lambda known: known.psnr)
    return best


def seconds(results: dict[int, dict[str, Outcome]], method: str) -> float:
    """The faster of its runs: the first may have had code to compile."""
    return min(outcomes[method].entry.seconds for outcomes in results.values())


def draw_plot(results: dict[int, dict[str, Outcome]]) -> None:
    figure, panels = pyplot.subplots(1, len(results), figsize=(11, 4.2), layout="constrained")
    above, beside = {"xytext": (0, 6), "ha": "center"}, {"xytext": (6, -3)}
    for axes, (gain, outcomes) in zip(panels, results.items(), strict=True):
        for method, outcome in outcomes.items():
            place = seconds(results, method), outcome.psnr
            axes.plot(*place, "o", color="C3" if method.startswith("burstfuse") else "C0")
            axes.annotate(
                method, place, **(above if "denoised" in method else beside), textcoords="offset points", size=8
            )
        axes.set(title=f"Gain {gain}", xlabel="Seconds", ylabel="PSNR, dB", xscale="log")
        axes.set_xlim(right=4 * axes.get_xlim()[1])
        axes.xaxis.set_major_formatter(ticker.FormatStrFormatter("%g"))
        axes.grid(alpha=0.3)
    figure.savefig(DOCS / "comparison_plot.png", dpi=90)


def draw_crops(outcomes: dict[str, Outcome], truth: np.ndarray) -> None:
    pictures = {method: outcome.cells for method, outcome in outcomes.items()} | {"The scene": cells(truth)}
    figure, panels = pyplot.subplots(2, -(-len(pictures) // 2), figsize=(13.2, 10.9), layout="constrained")
    for axes, (method, shown) in zip(panels.flat, pictures.items(), strict=False):
        axes.imshow(np.vstack([middle(cell, CROP) for cell in shown[:SHOWN]]), interpolation="nearest")
        axes.set_title(method)
        axes.axis("off")
    figure.savefig(DOCS / "comparison_crops.jpg", dpi=100, pil_kwargs={"quality": 92, "subsampling": 0})


def write_page(results: dict[int, dict[str, Outcome]], photos: int, source: str) -> None:
    rows = [
        f"| {method} | {outcome.entry.frames} | "
        + " | ".join(f"{results[gain][method].psnr:.2f}" for gain in GAINS)
        + f" | {seconds(results, method):.1f} |"
        for method, outcome in results[GAINS[0]].items()
    ]
    page = (HERE / "comparison.md.in").read_text().format(rows="\n".join(rows), photos=photos, source=source)
    (DOCS / "comparison.md").write_text(page)


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    photos = [photo for photo in load_photos(folder) if min(photo.shape[:2]) >= CELL][: ROWS * COLUMNS - SHOWN]
    truth = 0.8 * (collage(photos) / np.float32(255)) ** 2.2
    results = {gain: contest(truth, gain, len(photos)) for gain in GAINS}
    draw_plot(results)
    draw_crops(results[GAINS[-1]], truth)
    write_page(results, len(photos), folder.name)


if __name__ == "__main__":
    main()
