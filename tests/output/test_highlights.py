"""Clipped lamps and glints."""

import cv2
import numpy as np
import pytest
import scenes
from scenes import NEUTRAL, QUIET, SRGB_TO_CAMERA, displayed, exposure_tag, flat, mosaics, noise_tag, texture, truth

import burstfuse

PLACES = [(y, x) for y in range(30, 130, 41) for x in range(30, 180, 43)]


def lit(colour, sigma):
    """A dim scene with a small light of this peak at each of the `PLACES`."""
    points = flat(0.0)
    truth(points)[tuple(np.transpose(PLACES))] = 1
    glow = cv2.GaussianBlur(points, (0, 0), sigma)
    return np.float32(0.05 * texture() + glow / glow.max() * colour)


def merged(folder, world, lights):
    frames = mosaics([world * light for light in lights], noise=QUIET)
    paths = scenes.write_frames(folder, frames, lambda n: [noise_tag(QUIET), exposure_tag(lights[n] / 100)])
    return burstfuse.merge(paths, reference=0).rgb


def at_lights(image, side):
    return cv2.blur(image, (side, side))[tuple(np.transpose(PLACES))]


@pytest.mark.parametrize("peak", [2, 4])
@pytest.mark.parametrize("primary", range(3))
def test_small_clipped_lamps_keep_their_colour(tmp_path, primary, peak):
    colour = SRGB_TO_CAMERA[:, primary]
    world = lit(peak * colour / colour.max(), 1.3)

    ours, recorded = (
        np.ptp(at_lights(displayed(rgb).clip(0, 1), 5).mean(0))
        for rgb in (merged(tmp_path, world, [1] * 4), np.minimum(truth(world), 1))
    )

    assert ours > (0.8 if peak == 2 else 0.65) * recorded  # at 4, a green core has nothing left to tell it from white


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize(("sigma", "peak"), [(1, 3), (1.3, 10)])
def test_small_white_lights_are_neutral(tmp_path, sigma, peak, count):
    light = at_lights(merged(tmp_path, lit(peak * NEUTRAL, sigma), [1] * count), 3) / NEUTRAL

    assert light / light[:, 1:2] == pytest.approx(1, abs=0.08)


def test_small_lights_keep_their_light_in_a_wide_bracket(tmp_path):
    world = lit(12 * NEUTRAL, 0.9)

    rgb = merged(tmp_path, world, [1, 1 / 16])

    assert at_lights(rgb, 5).sum() == pytest.approx(at_lights(truth(world), 5).sum(), rel=0.1)
