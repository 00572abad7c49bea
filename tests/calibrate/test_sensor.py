"""Noise and faults."""

import struct

import cv2
import numpy as np
import pytest
import scenes
from scenes import NEUTRAL, QUIET, SIZE, USUAL, flat, merged, mosaics, psnr, texture, truth

import burstfuse
from burstfuse.calibrate.frames import calibrate
from burstfuse.calibrate.noise import noise_models
from burstfuse.core import cfa
from burstfuse.core.noise import NoiseModel, cut_mean
from burstfuse.core.parallel import Workers


@pytest.mark.parametrize("pattern", ["RGGB", "xtrans"])
@pytest.mark.parametrize(("shot", "read"), [(1e-3, 1e-5), (4e-3, 1e-4), (2e-2, 2e-3)])
def test_noise_is_estimated_from_one_frame(pattern, shot, read):
    noise, levels = NoiseModel.of(shot, read), np.array([[0.04], [0.3]])
    frames = mosaics(scenes.still_life((420, 600)), 1, noise, colours=cfa.parse(pattern))

    (estimate,) = noise_models(scenes.burst(frames, None, pattern).frames)

    assert np.sqrt(estimate.variance(levels) / noise.variance(levels)) == pytest.approx(1, abs=0.2)


def test_a_dng_without_a_noise_profile_merges_as_well_as_one_with(tmp_path):
    world = scenes.still_life((240, 320))
    frames = mosaics(world, 4)

    stated, estimated = (
        burstfuse.merge(scenes.write_frames(tmp_path / str(len(tags)), frames, tags), reference=0)
        for tags in ([scenes.noise_tag(USUAL)], [])
    )

    assert (stated.summary.noise_estimated, estimated.summary.noise_estimated) == (False, True)
    assert psnr(estimated.rgb, truth(world)) > psnr(stated.rgb, truth(world)) - 0.3


def test_the_mean_of_noise_cut_off_at_black_is_predicted():
    signal = np.linspace(-1, 3, 9)
    noise = np.random.default_rng(0).standard_normal((200_000, 1))

    assert cut_mean(signal, np.ones(9)) == pytest.approx(np.maximum(signal + noise, 0).mean(0), abs=0.006)


@pytest.mark.parametrize("stated", [True, False])
def test_noise_cut_off_at_black_does_not_tint_the_shadows(stated):
    noise = NoiseModel.of(5e-4, 4e-6)
    world = 0.02 * texture((240, 320)) + np.float32(0.001 * NEUTRAL)
    frames = [np.rint(frame * 1000).clip(0).astype(np.uint16) for frame in mosaics(world, 8, noise)]
    assert frames[0][::2, ::2].mean() > 1150 * truth(world)[..., 0].mean()  # red is lifted by 15 %

    rgb = burstfuse.merge(scenes.burst(frames, noise if stated else None, white=1000), reference=0).rgb

    assert scenes.balanced(rgb) == pytest.approx(scenes.balanced(truth(world)), rel=0.05)


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("pattern", ["RGGB", "xtrans"])
def test_hot_and_dead_pixels_vanish(count, pattern):
    world = flat(0.3 * NEUTRAL) + 0.1 * texture()
    frames = mosaics(world, count, QUIET, colours=cfa.parse(pattern))
    clean = merged(frames, QUIET, pattern).rgb
    for frame in frames:
        frame[10:130:23, 10:180:17], frame[21:130:23, 15:180:17] = 1, 0

    result = merged(frames, QUIET, pattern)

    assert result.summary.defects == 110
    assert abs(result.rgb - clean).max() < 0.04


def test_texture_around_a_stuck_pixel_is_not_taken_for_a_spot():
    frames = mosaics(0.6 * texture(), 4, QUIET, shake=0)
    assert merged(frames, QUIET).summary.defects == 0
    for frame in frames:
        frame[10:130:7, 10:180:7] = 1

    assert merged(frames, QUIET).summary.defects == pytest.approx(450, rel=0.05)


@pytest.mark.parametrize("count", [1, 4])
def test_stars_survive_even_on_a_tripod(count):
    world = flat(0.0)
    world[40:160:13, 40:200:11] = NEUTRAL
    world = cv2.GaussianBlur(world, (0, 0), 0.55) + np.float32(0.01 * NEUTRAL)

    result = merged(mosaics(world, count, QUIET, shake=0), QUIET)

    assert result.summary.defects == 0
    assert result.rgb[16:136:13, 16:176:11, 1].min() > 0.5 * world[40, 40, 1]


@pytest.mark.parametrize(
    "opcode",
    [(4, struct.pack(">2I", 9000, 0)), (5, struct.pack(">3I2I4I", 0, 1, 1, 90, 91, 40, 50, 44, 54))],
    ids=["by value", "by list"],
)
def test_pixels_that_the_file_lists_as_bad_are_left_out(tmp_path, opcode):
    (frame,) = mosaics(flat(0.2 * NEUTRAL), 1, QUIET)
    frame[40:44, 50:54] = frame[90, 91] = (9000 - 2048) / (16383 - 2048)  # a cluster, which looks like a real spot

    result = burstfuse.merge(scenes.write_frames(tmp_path, [frame], [scenes.opcode_tag(1, opcode)]))

    assert result.summary.defects == 17
    assert result.rgb / NEUTRAL == pytest.approx(np.full((*SIZE, 3), 0.2), abs=0.02)


@pytest.mark.parametrize("pattern", ["RGGB", "xtrans"])
def test_fine_texture_everywhere_is_not_taken_for_noise(pattern):
    grain = cv2.GaussianBlur(np.random.default_rng(0).standard_normal(scenes.padded((420, 600))), (0, 0), 0.8)
    world = np.float32(np.exp(0.25 * grain / grain.std())[..., None] * np.linspace(0.05, 0.3, 648)[:, None] * NEUTRAL)
    frames = mosaics(world, 1, QUIET, colours=cfa.parse(pattern))

    (estimate,) = noise_models(scenes.burst(frames, None, pattern).frames)

    level = np.full(3, 0.15)
    assert 0.9 < np.sqrt(estimate.variance(level) / QUIET.variance(level))[1] < 1.6  # the texture is 10 times the noise


def test_the_sharpest_of_large_frames_leads():
    world = np.tile(texture(), (11, 11, 1))
    frames = mosaics([cv2.GaussianBlur(world, (0, 0), 0.6), world, cv2.GaussianBlur(world, (7, 1), 1)], shake=8)

    assert calibrate(scenes.burst(frames).frames, None, Workers()).references[0] == 1
