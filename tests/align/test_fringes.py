"""The estimate of lateral chromatic aberration."""

import numpy as np
import pytest
import scenes
from scenes import NEUTRAL, QUIET, USUAL, mosaics, texture

from burstfuse.align.fringes import estimate_fringes
from burstfuse.core import cfa
from burstfuse.core.noise import NoiseModel
from burstfuse.guides.exposure import Exposure


def found_px(world, red=0.0, blue=0.0, noise=USUAL, pattern="RGGB", seed=0):
    """What is estimated in the corners, when the lens has these fringes there."""
    corner = np.hypot(*scenes.truth(world).shape[:2]) / 2
    seen = scenes.remapped(np.float32(world), lambda xy, colour: xy * (1 + (red, 0, blue)[colour] / corner))
    data = mosaics(seen, 1, noise, colours=cfa.parse(pattern), seed=seed) if pattern else [scenes.truth(seen)]
    (frame,) = scenes.burst(data, noise, pattern).frames
    return estimate_fringes(Exposure(frame, noise, frame.bad_pixels))[::2] * corner


@pytest.mark.parametrize("shot", [2e-5, 2e-4, 2e-3])
@pytest.mark.parametrize("sky", ["ramp", "dusk", "sun"])
def test_a_sky_with_no_edges_shows_no_fringes(sky, shot):
    y, x = np.mgrid[:420, :560] / 500
    light = {"ramp": 0.8 - 0.8 * y, "dusk": 0.5 * np.exp(-8 * y), "sun": 4 * np.exp(-12 * np.hypot(x - 0.3, y) ** 2)}

    assert not found_px(light[sky][..., None] * NEUTRAL, noise=NoiseModel.of(shot, shot / 1000)).any()


@pytest.mark.parametrize("pattern", ["RGGB", "xtrans", None])
@pytest.mark.parametrize(("red", "blue"), [(3, -2.1), (-0.8, 1.5)])
def test_both_colours_are_found_in_a_small_frame(red, blue, pattern):
    assert found_px(texture((252, 450)), red, blue, pattern=pattern) == pytest.approx((red, blue), abs=0.25)


def test_wide_fringes_are_found_in_a_large_frame():
    world = np.tile(texture(), (6, 6, 1))

    assert found_px(world, 7, -0.6, QUIET) == pytest.approx((7, -0.6), abs=0.15)


def test_weak_evidence_never_makes_the_fringes_worse():
    found = np.array([found_px(level * texture((252, 450)), 2, -2) for level in np.geomspace(0.003, 1, 12)]) / (2, -2)

    assert found[0] == pytest.approx(0) and found[-1] == pytest.approx(1, abs=0.1)
    assert ((found >= 0) & (found < 1.4)).all()


@pytest.mark.parametrize("size", [(16, 16), (16, 900), (50, 50), (61, 333)])
def test_a_frame_of_any_size_gives_an_answer(size):
    assert found_px(scenes.flat(0.3, size)) == pytest.approx(0)
