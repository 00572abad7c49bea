"""Sharpening undoes the lens's blur, and adds nothing of its own."""

from functools import cache

import cv2
import numpy as np
import pytest
import scenes
from scenes import NEUTRAL, mosaics, psnr, truth

from burstfuse.core.noise import NoiseModel
from burstfuse.core.parallel import Workers
from burstfuse.output.residual import Residual
from burstfuse.output.sharpen import sharpened

GAIN_1 = NoiseModel.of(10**-2.6, 10**-4.4)
LITTLE = NoiseModel.of(1e-4, 1e-6)


def blurred(rgb, sigma):
    return cv2.GaussianBlur(rgb, (0, 0), sigma) if sigma else rgb


def sharpen(rgb, noise=LITTLE, scale=1):
    residual = Residual(noise, np.ones((1, 1), np.float32))
    return sharpened(rgb, NEUTRAL, residual, scale=scale, amount=1, workers=Workers(1))


def grey(light):
    return (light[..., None] * NEUTRAL).astype(np.float32)


@cache
def burst(sigma):
    return scenes.merged(mosaics(blurred(scenes.still_life((256, 384)), sigma), 8, GAIN_1), GAIN_1)


@pytest.mark.parametrize(("sigma", "least"), [(0, -0.2), (0.8, 1.5), (1.2, 1.5)])
def test_a_blurred_burst_gains_and_a_sharp_one_loses_nothing(sigma, least):
    result, scene = burst(sigma), truth(scenes.still_life((256, 384)))

    assert psnr(result.sharpened(1, Workers()).rgb, scene) - psnr(result.rgb, scene) > least


def test_only_developed_pictures_are_sharpened_unless_asked_and_never_twice():
    frames = mosaics(blurred(scenes.texture(), 1), 3, LITTLE)

    usual, none, asked = (scenes.merged(frames, LITTLE, sharpen=amount) for amount in (None, 0, 1))

    assert np.array_equal(usual.rgb, none.rgb) and not np.array_equal(usual.rgb, asked.rgb)
    assert np.array_equal(usual.developed(), asked.developed())
    assert not np.array_equal(usual.developed(), none.developed())


@pytest.mark.parametrize(("bright", "steeper"), [(0.3, 1.3), (20, 0.99)])
def test_an_edge_or_a_clipped_light_gets_steeper_without_a_halo(bright, steeper):
    light = cv2.circle(np.full((200, 200), 0.02, np.float32), (100, 100), 60, bright, -1)
    soft = grey(blurred(light, 1.2).clip(0, 1))

    sharp = sharpen(soft)[..., 1]

    assert abs(np.diff(sharp[100])).max() > steeper * abs(np.diff(soft[100, :, 1])).max()
    assert (sharp.min(), sharp.max()) == pytest.approx((0.02, min(bright, 1)), rel=0.03)


def test_the_softer_side_of_the_field_gets_more():
    scene = scenes.still_life((336, 336))
    soft = np.hstack([blurred(scene, 0.7), blurred(scene, 1.0)])

    left, right = (psnr(part, scene) for part in np.hsplit(sharpen(soft), 2))

    assert left > psnr(blurred(scene, 0.7), scene) + 2
    assert right > psnr(blurred(scene, 1.0), scene) + 2


def test_a_defocused_part_and_its_noise_are_left_alone():
    scene = scenes.still_life((336, 336))
    soft = np.hstack([blurred(scene, 1), blurred(scene, 8)])
    soft += np.random.default_rng(0).normal(0, 0.1, soft.shape) * np.sqrt(LITTLE.variance(soft))  # as a model leaves

    assert psnr(sharpen(soft)[:, 400:], soft[:, 400:]) > 48


def test_more_noise_allows_less():
    soft = blurred(scenes.texture(), 1)

    clean, noisy = (abs(sharpen(soft, noise) - soft).mean() for noise in (LITTLE, LITTLE.louder(12)))

    assert noisy < 0.7 * clean


@pytest.mark.parametrize("size", [(1, 1), (3, 40), (40, 40)])
@pytest.mark.parametrize("level", [0, -0.01, 0.5])
def test_a_tiny_or_empty_picture_stays_as_it_is(size, level):
    flat = grey(np.full(size, level))

    assert np.array_equal(sharpen(flat, scale=2), flat)
