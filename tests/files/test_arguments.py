"""Frames and arguments as programs pass them."""

from pathlib import Path

import cv2
import numpy as np
import pytest

import burstfuse
from burstfuse import Burst, merge, reconstruct

LIGHT = np.random.default_rng(0).normal(0.3, 0.003, (32, 48))
SAMPLES = [[0, 0]], [1], [1], 1


def burst(frames=(LIGHT,), **options):
    return Burst.from_arrays(frames, **{"cfa": "RGGB"} | options)


def test_floats_above_one_keep_their_value_and_colour():
    colour = np.array([3, 2, 0.5])

    result = merge(burst([LIGHT[..., None] / 0.3 * colour], cfa=None))

    assert result.rgb.mean((0, 1)) == pytest.approx(colour, rel=0.01)


@pytest.mark.parametrize("dtype", [np.uint16, np.int64, np.float32])
@pytest.mark.parametrize("bits", [10, 12, 14])
def test_counts_get_the_white_of_their_depth_and_a_note(bits, dtype):
    result = merge(burst([np.rint(LIGHT * (2**bits - 1)).astype(dtype)]))

    assert result.rgb.mean() == pytest.approx(0.3, rel=0.01)
    assert f"white is taken as {2**bits - 1}" in result.summary.notes[0]


def test_a_bracket_has_one_white_level(tmp_path):
    frames = [np.rint(LIGHT * top).astype(np.uint16) for top in (500, 4000)]
    for n, frame in enumerate(frames):
        cv2.imwrite(str(tmp_path / f"{n}.png"), frame)

    for read in (burst(frames), Burst.from_files(tmp_path, cfa="RGGB")):
        assert [frame.levels.white for frame in read.frames] == [4095, 4095]


def test_stated_noise_keeps_the_range_that_it_was_stated_for():
    (frame,) = burst([np.rint(LIGHT * 4000).astype(np.uint16)], noise=(1e-4, 1e-7)).frames

    assert (frame.levels.white, len(frame.notes)) == (65535, 1)


WRONG = {
    merge: {
        "paths_or_burst": [None, 3, b"a.dng", [LIGHT], LIGHT, "a\0b"],
        "reference": ["0", 0.5],
        "model": [None, 3, ["fast"], np.zeros(2), burstfuse.Renderer],
        "device": [None, "gpu"],
        "scale": ["2", None, (2, 2), np.nan],
        "denoise": ["low", None],
        "crop": [4, "0,0,8,8", (0, 0, 8.5, 8), (0, 0, 8)],
        "ca": ["no", None, np.zeros(2)],
        "distortion": [None, 0.1, "ab", ("a", "b")],
        "threads": ["2", 1.5],
    },
    burst: {
        "frames": [None, 3, "a.dng", Path("a.dng"), ["a.dng"], [[[1], [2, 3]]], [LIGHT > 0], [LIGHT * 1j]],
        "cfa": [3, object(), ["R", "G", "G", "B"], [[0, 1], [2]], b"RGGB", None],
        "black": ["64", None, [1, 2], np.nan],
        "white": ["1023", [1, 2], np.inf],
        "noise": [0.1, "ab", (1, 2, 3), ((1, 2), 1), (None, 1)],
        "exposures": [2, ["1"], [0], [1, 2]],
    },
    Burst.from_files: {"paths": [None, [3]], "black": [64, "64"], "white": [1023]},
    reconstruct: {
        "samples": [None, SAMPLES[:3], (["a"], *SAMPLES[1:]), ([[0, 0], [1]], *SAMPLES[1:])],
        "size": [8, None, ("8", "8"), (8, np.nan), (8, 8, 3)],
        "model": [None],
        "threads": ["2", 0],
    },
}


@pytest.mark.parametrize(("call", "name"), [(call, name) for call in WRONG for name in WRONG[call]])
def test_an_argument_of_the_wrong_kind_gets_one_clear_line(folder, call, name):
    right = {
        merge: {"paths_or_burst": folder},
        Burst.from_files: {"paths": folder},
        reconstruct: {"samples": SAMPLES, "size": (8, 8)},
    }
    for value in WRONG[call][name]:
        with pytest.raises(burstfuse.BurstError, match=rf"^[^\n]*{name[:4]}[^\n]*$"):
            call(**right.get(call, {}) | {name: value})


def test_numpy_scalars_and_any_object_that_renders_are_accepted():
    class Grey:
        def render(self, cloud, window):
            return np.full((window.height, window.width, 3), 0.25, np.float32)

    options = {"scale": np.float32(2), "reference": np.int64(0), "ca": np.True_, "distortion": np.array([0.01, 0])}

    result = merge(burst(), model=Grey(), crop=np.array([0, 0, 16, 16]), **options)

    assert result.developed(np.int64(16)).shape == (32, 32, 3)
    for bits in (12, "8", None, 8.5):
        with pytest.raises(burstfuse.BurstError, match="8 or 16"):
            result.developed(bits)
