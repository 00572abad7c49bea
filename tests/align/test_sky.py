"""Stars that drift over ground that stays."""

import cv2
import numpy as np
import pytest
import scenes
from scenes import MARGIN, NEUTRAL, merged, mosaics, psnr, texture, truth

from burstfuse.align.frames import align
from burstfuse.align.stars import match_stars
from burstfuse.calibrate.frames import calibrate
from burstfuse.core.noise import NoiseModel
from burstfuse.core.parallel import Workers
from burstfuse.samples.cloud import BLOCK, mesh_nodes
from burstfuse.weigh.frames import weigh

SIZE, NOISE = (240, 320), NoiseModel.of(2e-3, 4e-5)
Y, X = np.indices(scenes.padded(SIZE))
HEIGHT = 160 + 30 * np.sin(X / 40) - Y  # over the horizon


def turning(n, drift, degrees):
    return cv2.getRotationMatrix2D((60, 40), n * degrees, 1) + np.c_[np.zeros((2, 2)), np.multiply(n, drift)]


def nights(count, drift=(0, 0), degrees=0.0):
    """Worlds with stars of 5 to 15 sigmas."""
    rng = np.random.default_rng(0)
    stars, peaks = rng.uniform(-20, 390, (1, 400, 2)), 0.05 * 3 ** rng.random(400)
    worlds = []
    for n in range(count):
        x, y = cv2.transform(stars, turning(n, drift, degrees))[0].T[..., None]
        sky = 0.02 + (peaks[:, None] * np.exp(-((Y[:, 0] - y) ** 2) / 2)).T @ np.exp(-((X[0] - x) ** 2) / 2)
        worlds.append(np.where(HEIGHT[..., None] > 0, sky[..., None] * NEUTRAL, 0.15 * texture(SIZE)).astype("f4"))
    return worlds


def aligned(frames, reference=0):
    return align(calibrate(scenes.burst(frames, NOISE).frames, reference, Workers()).exposures, [reference], Workers())


@pytest.mark.parametrize(("drift", "degrees", "shake"), [((5, -2), 0, 0), ((0, 0), 0.8, 0), ((-0.8, 0.3), 0, 0)])
def test_sky_and_ground_each_get_their_own_motion(drift, degrees, shake):
    frames = aligned(mosaics(nights(5, drift, degrees), noise=NOISE, shake=shake))

    nodes = mesh_nodes(SIZE)[1:6, 1:-2] + MARGIN
    for frame in frames[1:]:
        back = cv2.transform(nodes, cv2.invertAffineTransform(turning(frame.index, drift, degrees)))
        assert abs(frame.sky.motion.displacement(SIZE)[1:6, 1:-2] - (back - nodes)).mean() < 0.2
        assert abs(frame.motion.displacement(SIZE)[11:-2, 1:-2]).mean() < 0.1
    height = truth(HEIGHT)[::BLOCK, ::BLOCK]
    assert np.mean((frames[1].sky.region == (height > 0))[abs(height) > 16]) > 0.98


@pytest.mark.parametrize("shake", [0, 3])
def test_a_drifting_sky_and_its_ground_merge_as_well_as_still_ones(shake):
    expected = truth(nights(1)[0])

    drifting, still = (merged(mosaics(nights(6, (x, 0)), noise=NOISE, shake=shake), NOISE).rgb for x in (3, 0))

    for part in (np.s_[8:80, 32:-32], np.s_[190:-8, 8:-8]):
        assert psnr(drifting, expected, part) > psnr(still, expected, part) - 0.4


def test_no_sample_counts_for_both_layers():
    frame = weigh(aligned(mosaics(nights(2, (9, 4)), noise=NOISE, shake=0)), Workers()).frames[1]

    assert not (frame.weights * frame.subjects[0].weights).any()


@pytest.mark.parametrize("shake", [0, 4])
def test_stars_that_move_with_the_ground_are_no_second_layer(shake):
    assert not any(frame.sky for frame in aligned(mosaics(nights(3), noise=NOISE, shake=shake)))


@pytest.mark.parametrize("count", [0, 1, 5, 40, 400])
def test_unrelated_points_do_not_match(count):
    for seed in range(5):
        assert (
            match_stars(*np.random.default_rng(seed).uniform(0, (320, 120), (2, count, 2)).astype("f4"), SIZE) is None
        )


@pytest.mark.parametrize("shake", [0, 1, 5])
def test_specks_and_a_sensors_pattern_are_not_taken_for_stars_and_ground(shake):
    rng = np.random.default_rng(shake)
    world = 0.15 * texture(SIZE) + cv2.GaussianBlur(np.float32(rng.random(X.shape) < 0.002), (0, 0), 1)[..., None]
    world[:90] = 0.02 * NEUTRAL
    pattern = rng.normal(0, 0.004, SIZE).astype("f4")

    frames = aligned([frame + pattern for frame in mosaics(world, 3, NOISE, shake=shake)])

    assert not any(frame.sky for frame in frames)
