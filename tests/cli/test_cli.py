"""The command, and files as users name them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scenes
from PIL import Image

import burstfuse
from burstfuse.files.find import find_frames

COMMAND = [sys.executable, "-m", "burstfuse"]


def test_by_default_a_dng_is_written_beside_the_frames_and_ignored_next_time(folder, cli):
    first = cli("merge", folder)
    pixels = (folder / "frame_0_merged.dng").read_bytes()

    again = cli("merge", *folder.iterdir(), "-o", folder / "again.dng", "--quiet")

    assert (first.code, again.code, again.out) == (0, 0, "")
    assert "Merged 3 of 3 frames" in first.out
    assert cli("merge", folder, "--force").code == 0
    assert (folder / "frame_0_merged.dng").read_bytes() == pixels


def test_every_output_shares_one_geometry(folder, cli, tmp_path):
    outputs = [tmp_path / "new" / f"out.{suffix}" for suffix in ("dng", "tif", "png", "jpg")]

    outcome = cli(
        "merge",
        folder,
        *(x for path in outputs for x in ("-o", path)),
        "--scale",
        1.5,
        "--crop",
        "8,8,60,40",
        "--distortion",
        "-0.05,0",
        "--denoise",
        0.5,
        "--threads",
        1,
    )

    assert outcome.code == 0
    assert {Image.open(path).size for path in outputs[1:]} == {(90, 60)}
    assert burstfuse.Burst.from_files(outputs[0]).frames[0].header.size == (60, 90)


def test_a_folder_gives_its_raws_in_natural_order_and_nothing_else(tmp_path):
    folder = tmp_path / "Été [2026] 夜"
    raws = ["IMG 2.DNG", "img 9.dng", "IMG 10.Dng", "写真 1.dng"]
    scenes.write_frames(folder, scenes.mosaics(scenes.texture((32, 32)), 4), names=raws)
    for name in ("IMG 2.JPG", "IMG 2.DNG.xmp", "._IMG 2.DNG", "IMG 2.DNG.pp3"):
        (folder / name).write_bytes(b"not a raw")
    burstfuse.merge(folder).save(folder / "result.dng")

    for typed in (folder, str(folder / "*")):
        assert [path.name for path in find_frames(typed)] == raws
    assert sorted(path.name for path in find_frames(list(folder.iterdir()))) == sorted(raws)


def test_a_pattern_that_the_shell_left_alone_is_expanded(folder, cli):
    assert "Merged 2 of 2" in cli("merge", folder / "frame_[01].dng", "-o", folder / "a.jpg").out
    assert cli("merge", folder / "*.CR2").refused("*.CR2", "no such file")


def test_the_same_file_twice_counts_once(folder, cli):
    assert "Merged 3 of 4" in cli("merge", folder, folder / "frame_1.dng").out


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_a_terminal_would_obey_stay_text(folder, cli):
    odd = folder / os.fsdecode(b"\x1b[31m[red]\n\xe9.dng")
    (folder / "frame_0.dng").rename(odd)

    outcome = cli("merge", odd)

    assert outcome.code == 0
    assert "\x1b" not in outcome.out
    assert "[red]\\n" in outcome.out


def test_a_folder_of_jpegs_is_told_why_raws_are_needed(tmp_path, cli):
    Image.new("RGB", (64, 64)).save(tmp_path / "IMG_1.JPG")

    for command in ("merge", "batch", "info"):
        assert cli(command, tmp_path).refused("Raw files are needed", "because")
    assert cli("merge", tmp_path / "IMG_1.JPG").refused("IMG_1.JPG", "Raw files are needed")


def test_a_file_that_is_no_raw_is_refused(tmp_path, cli):
    (tmp_path / "notes.CR2").write_text("hello " * 100)

    assert cli("merge", tmp_path).refused("notes.CR2", "not a supported raw")


def test_a_device_that_is_not_there_is_refused(folder, cli, monkeypatch):
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: False)

    assert cli("merge", folder, "--device", "mps").refused("mps")


def test_info_tells_what_was_read(folder, cli):
    outcome = cli("info", folder)

    assert outcome.code == 0
    assert all(
        text in outcome.out for text in ("Simulated Handheld", "96 x 64, RGGB", "estimated", "3 files can merge")
    )


def test_the_demo_shows_a_large_gain_and_can_run_again(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)

    before, after = map(float, re.findall(r"([\d.]+) dB", cli("demo").out))

    assert after > before + 9
    assert Image.open("burstfuse-demo/before_after.png").width > 1000
    assert cli("demo").code == 0
    Path("merged.dng").write_bytes(b"mine")
    assert cli("demo", "-o", ".").refused("--force")


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "burstfuse", "merge", "--help"], capture_output=True, text=True
    )

    assert "--reference" in re.sub(r"\x1b\[[\d;]*m", "", done.stdout)
    assert not re.search(r"\| +(numpy|torch|cv2|numba)$", done.stderr, re.MULTILINE)


def test_the_shell_can_complete_options():
    asked = {"_BURSTFUSE_COMPLETE": "complete_bash", "COMP_WORDS": "burstfuse merge --no-", "COMP_CWORD": "2"}

    done = subprocess.run(COMMAND, env=os.environ | asked, capture_output=True, text=True)

    assert done.stdout.split() == ["--no-ca", "--no-distortion"]


def test_a_merge_leaves_no_telemetry_in_the_home_folder(folder, tmp_path):
    (home := tmp_path / "home").mkdir()
    env = {"HOME": str(home)} | {name: os.environ[name] for name in ("PYTHONPATH", "SYSTEMROOT") if name in os.environ}

    subprocess.run([*COMMAND, "merge", folder, "--quiet"], env=env, check=True)

    assert not list(home.rglob("*onnxruntime*"))


def test_a_second_run_compiles_nothing(folder):
    runs = [
        subprocess.run(
            [*COMMAND, "merge", folder, "--force"],
            env=os.environ | {"NUMBA_DEBUG_CACHE": "1"},
            capture_output=True,
            text=True,
        )
        for _ in range(2)
    ]

    assert "data loaded" in runs[1].stdout
    assert "data saved" not in runs[1].stdout


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a Unix terminal")
def test_a_terminal_shows_progress_and_the_time_left(folder):
    import pty

    ours, theirs = pty.openpty()
    terminal = os.environ | {"TERM": "xterm", "TTY_INTERACTIVE": "1"}
    with subprocess.Popen([*COMMAND, "merge", folder], stdout=subprocess.DEVNULL, stderr=theirs, env=terminal):
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError):  # the terminal closes
            while chunk := os.read(ours, 4096):
                shown += chunk
            raise OSError

    assert re.search(rb"%.*\d:\d\d:\d\d.*left", shown)


def test_progress_counts_every_stage_up_to_its_total(folder):
    calls = []

    burstfuse.merge(folder, progress=lambda *call: calls.append(call))

    assert {stage for stage, done, total in calls if done == total} >= {"read", "align", "reconstruct"}


def test_aligned_psnr_forgives_a_shift_and_a_tint_but_not_noise(tmp_path, cli):
    picture = scenes.displayed(scenes.texture())
    noise = np.random.default_rng(0).normal(0, 0.04, picture.shape)
    for name, image in {"a": picture, "b": np.roll(picture, 2, 1) * (0.9, 1, 0.8), "c": picture + noise}.items():
        Image.fromarray(np.rint(image.clip(0, 1) * 255).astype(np.uint8)).save(tmp_path / f"{name}.png")

    moved, noisy = (float(cli("score", tmp_path / f"{name}.png", tmp_path / "a.png").out.split()[2]) for name in "bc")

    assert moved > 40 > 30 > noisy
