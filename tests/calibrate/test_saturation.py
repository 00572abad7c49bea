"""A sensor that saturates under its stated white."""

import numpy as np
import pytest
import scenes
from scenes import NEUTRAL, QUIET, USUAL, balanced, flat, mosaics, psnr, texture, truth

import burstfuse
from burstfuse.calibrate.saturation import find_saturation
from burstfuse.core import cfa

PATCH, MIDDLE = np.s_[70:120, 90:150], np.s_[56:86, 76:116]


def window(level=3.0):
    world = texture()
    world[PATCH] = level * NEUTRAL
    return world


@pytest.mark.parametrize("stated", [USUAL, None])
@pytest.mark.parametrize("pattern", ["RGGB", "xtrans"])
@pytest.mark.parametrize(("level", "spread"), [(0.96, 0), (0.6, 0), (0.85, 0.01)])
def test_saturation_is_found_hard_or_soft_and_despite_stuck_photosites(level, spread, pattern, stated):
    (frame,) = mosaics(window(), colours=cfa.parse(pattern))
    frame = np.minimum(frame, np.random.default_rng(0).normal(level, spread, frame.shape))
    frame[::50, ::61] = 1

    found = find_saturation(scenes.burst([frame], stated, pattern).frames)

    assert level - 5 * spread - 0.005 < found <= level - 2 * spread


def test_the_colour_that_saturates_first_sets_the_level():
    (frame,) = mosaics(window(), noise=QUIET)
    frame = np.minimum(frame, cfa.tiled(np.array([[[1], [0.93]], [[0.9], [0.95]]]), frame.shape)[..., 0])

    assert find_saturation(scenes.burst([frame], QUIET).frames) == pytest.approx(0.9, abs=0.005)


@pytest.mark.parametrize("noise", [QUIET, USUAL])
@pytest.mark.parametrize("world", [flat(0.7 * NEUTRAL), window(0.75), window()], ids=["wall", "card", "stated white"])
@pytest.mark.parametrize("levels", [255, 16383])
def test_a_flat_bright_surface_is_not_saturation(world, noise, levels):
    frames = [np.rint(frame.clip(0) * levels).astype(np.uint16) for frame in mosaics(world, 3, noise)]

    assert find_saturation(scenes.burst(frames, None, white=levels).frames) == 1


@pytest.mark.parametrize("stated", [USUAL, None])
def test_a_frame_without_noise_is_not_saturated(stated):
    steps = np.repeat([0.2, 0.5, 0.8], 64) * np.ones((144, 1))

    assert find_saturation(scenes.burst([np.full((144, 192), 0.8)], stated).frames) == 1
    assert find_saturation(scenes.burst([steps], stated).frames) == 1


def test_highlights_are_neutral_and_the_user_is_told(tmp_path):
    frames = [np.minimum(frame, 0.85) for frame in mosaics(window(), 3)]

    result = burstfuse.merge(scenes.write_frames(tmp_path, frames), reference=0)

    assert balanced(result.rgb[MIDDLE]) == pytest.approx(0.85, rel=0.02)
    assert any("saturates at 85%" in note for note in result.summary.notes)


def test_a_bracket_is_as_good_as_with_the_true_level():
    world, lights = 2 * texture(), [1, 0.25, 4]
    frames = mosaics([world * light for light in lights])

    stated, early = (
        burstfuse.merge(scenes.burst([np.minimum(f, top) for f in frames], exposures=lights), reference=0).rgb
        for top in (1, 0.93)
    )

    assert psnr(early, truth(world)) > psnr(stated, truth(world)) - 0.3
