"""Time whole `burstfuse` processes on simulated bursts, and print a Markdown table.

python benchmarks/timing.py [CASE ...]      (Linux; run it on an idle machine)
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Case(NamedTuple):
    frames: int
    megapixels: float
    arguments: tuple[str, ...] = ()
    bursts: int = 1  # more than one runs `batch`
    suffix: str = ".dng"
    pattern: str = "RGGB"
    way: str = "command"  # or "api"; "first", with nothing compiled yet; "train"


API = "import sys, burstfuse; burstfuse.merge(sys.argv[1]).save(sys.argv[2], force=True)"
CASES = {
    "1x1": Case(1, 1),
    "5x1": Case(5, 1),
    "50x1": Case(50, 1),
    "1x12": Case(1, 12),
    "5x12": Case(5, 12),
    "5x12-api": Case(5, 12, way="api"),
    "5x12-first": Case(5, 12, way="first"),
    "5x12-jpg": Case(5, 12, suffix=".jpg"),
    "5x12-png": Case(5, 12, suffix=".png"),
    "5x12-tif": Case(5, 12, suffix=".tif"),
    "5x12-scale2": Case(5, 12, ("--scale", "2")),
    "5x12-xtrans": Case(5, 12, pattern="xtrans"),
    "5x12-batch10": Case(5, 12, bursts=10),
    "50x12": Case(50, 12),
    "1x45": Case(1, 45),
    "5x45": Case(5, 45),
    "5x0.26-ckn": Case(5, 0.262, ("--model", "ckn")),
    "5x1-bpn": Case(5, 1, ("--model", "bpn")),
    "5x1-wronski": Case(5, 1, ("--model", "wronski")),
    "train": Case(0, 0.26, ("--minutes", "1"), suffix=".safetensors", way="train"),
}


def write_frames(folder: Path, case: Case) -> None:
    import numpy as np
    from PIL import Image

    from burstfuse.core import cfa
    from burstfuse.core.noise import NoiseModel
    from burstfuse.demo.scene import draw_scene
    from burstfuse.files.ifd import Code
    from burstfuse.simulate import shoot

    rng = np.random.default_rng(0)
    height = round((case.megapixels * 1e6 * 3 / 4) ** 0.5 / 2) * 2
    size = height, round(height * 2 / 3) * 2
    scene = np.tile(shoot.to_camera(draw_scene(1500, 2000)), (size[0] // 1400 + 1, size[1] // 1900 + 1, 1))
    world = 0.7 * scene[: size[0] + 100, : size[1] + 100]
    if case.way == "train":
        Image.fromarray(draw_scene(*size)).save(folder / "photo.png")
    colours = cfa.parse(case.pattern)
    for n in range(case.frames):
        hand = rng.normal(0, (12, 12, 0.1))
        values = shoot.expose(
            world, size, NoiseModel.of(6e-3, 2.5e-4), rng, shift=hand[:2], turn_deg=hand[2], colours=colours
        )
        for burst in range(case.bursts):  # the same frames, a minute apart
            taken = (Code.TIME_TAKEN, "s", 0, f"2026:06:01 12:{burst:02}:00")
            shoot.write_mosaic(folder / f"{burst}_{n}.dng", values, [taken], colours)


def measure(case: Case, frames: Path, out: Path) -> tuple[float, float]:
    """Seconds, and peak memory in GiB."""
    command = ["batch", frames, "-o", out] if case.bursts > 1 else ["merge", frames, "-o", out / f"out{case.suffix}"]
    if case.way == "train":
        command[:1] = "train", "fast"
    arguments = ["-m", "burstfuse", *command, *case.arguments, "--quiet", "--force"]
    if case.way == "api":
        arguments = ["-c", API, frames, command[-1]]
    settings = {"NUMBA_CACHE_DIR": str(out / "compiled")} if case.way == "first" else {}
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], env=os.environ | settings)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The command failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def main() -> None:
    print("| Case | Seconds a burst | Peak GiB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for number, name in enumerate(sys.argv[1:] or CASES):
            case = CASES[name]
            frames = Path(scratch, f"{case.frames}-{case.megapixels}-{case.bursts}-{case.pattern}")
            if not frames.exists():
                frames.mkdir()
                # In a process of its own, because a child's peak memory starts from its parent's.
                writer = multiprocessing.Process(target=write_frames, args=(frames, case))
                writer.start()
                writer.join()
                os.sync()
            if case.way != "first" and (number == 0 or case.arguments[:1] == ("--model",)):
                measure(case, frames, Path(scratch, "out"))  # lets numba compile
            seconds, memory = measure(case, frames, Path(scratch, "out"))
            print(f"| {name} | {seconds / case.bursts:.1f} | {memory:.1f} |", flush=True)
        if "train" in (sys.argv[1:] or CASES):
            from burstfuse.networks.weights import load_weights

            run = load_weights(Path(scratch, "out", "out.safetensors")).training[-1]
            print(f"\nTraining: {run['steps'] * run['recipe']['batch'] / run['seconds']:.0f} crops a second")


if __name__ == "__main__":
    main()
