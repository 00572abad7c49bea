"""Brackets, flicker and highlights."""

import numpy as np
import pytest
import rawpy
import scenes
from PIL import Image
from scenes import MARGIN, NEUTRAL, QUIET, USUAL, balanced, exposure_tag, flat, mosaics, noise_tag, psnr, texture, truth

import burstfuse

PATCH = np.s_[70:120, 90:150]
MIDDLE = np.s_[80 - MARGIN : 110 - MARGIN, 100 - MARGIN : 140 - MARGIN]


def bracket(folder, world, lights, noise=USUAL, tagged=None):
    frames = mosaics([world * light for light in lights], noise=noise)
    return scenes.write_frames(folder, frames, lambda n: [noise_tag(noise), exposure_tag((tagged or lights)[n] / 100)])


def test_a_brighter_frame_lowers_the_noise_at_the_references_exposure(tmp_path):
    world = 0.3 * texture()
    paths = bracket(tmp_path, world, [1, 4])

    both, alone = (burstfuse.merge(some, reference=0).rgb for some in (paths, paths[:1]))

    assert balanced(both) == pytest.approx(balanced(truth(world)), rel=0.02)
    assert psnr(both, truth(world)) > psnr(alone, truth(world)) + 2


def test_frames_that_are_nearly_all_clipped_leave_no_blotches(tmp_path):
    world = scenes.still_life()
    paths = bracket(tmp_path, world, [1, 16, 64], QUIET)

    bracketed, alone = (burstfuse.merge(some, reference=0).rgb for some in (paths, paths[:1]))

    assert psnr(bracketed, truth(world)) > psnr(alone, truth(world)) - 0.3


def test_the_middle_exposure_leads_a_bracket(tmp_path):
    assert burstfuse.merge(bracket(tmp_path, texture(), [4, 0.25, 1])).summary.reference == 2


@pytest.mark.parametrize("lights", [[1, 0.8, 1.15], [1, 0.25, 3]])
def test_changes_of_light_that_no_tag_records_are_measured(tmp_path, lights):
    result = burstfuse.merge(bracket(tmp_path, texture(), lights, tagged=[1, 1, 1]), reference=0)

    assert [frame.stops for frame in result.summary.frames] == pytest.approx(np.log2(lights), abs=0.03)


@pytest.mark.parametrize("lights", [[1, 4], [1], [4, 1]], ids=["in the brighter frame", "in none", "in the reference"])
def test_white_whose_green_clips_stays_white(tmp_path, lights):
    world = 0.3 * texture()
    world[PATCH] = 0.35 * NEUTRAL

    rgb = burstfuse.merge(bracket(tmp_path, world, lights), reference=0).rgb

    assert balanced(rgb[MIDDLE]) == pytest.approx(0.35 * lights[0], rel=0.04)


@pytest.mark.parametrize("level", [1.05, 1.6, 10])
@pytest.mark.parametrize("count", [1, 3])
def test_white_that_clips_in_every_frame_is_neutral_and_bright(tmp_path, level, count):
    world = texture()
    world[PATCH] = level * NEUTRAL

    rgb = burstfuse.merge(bracket(tmp_path, world, [1] * count), reference=0).rgb

    assert balanced(rgb[MIDDLE]) == pytest.approx(1, rel=0.04)
    assert rgb.max() <= 1.001


def test_purple_beside_a_clipped_window_stays_purple(tmp_path):
    world = flat((0.3, 0.1, 0.45)) + 0.05 * texture()
    world[PATCH] = 5

    rgb = burstfuse.merge(bracket(tmp_path, world, [1, 1], QUIET), reference=0).rgb

    assert rgb[50:90, 58:62].mean((0, 1)) == pytest.approx(truth(world)[50:90, 58:62].mean((0, 1)), rel=0.1)


def test_a_saturated_colour_that_clips_keeps_its_hue(tmp_path):
    world = texture()
    world[PATCH] = (1.5, 0.2, 0.05)

    rgb = burstfuse.merge(bracket(tmp_path, world, [1, 1]), reference=0).rgb

    assert rgb[MIDDLE].mean((0, 1)) == pytest.approx((1, 0.2, 0.05), rel=0.08)


@pytest.mark.parametrize("lights", [[1, 1, 1], [1, 0.25, 1]])
def test_a_clipped_glint_that_moves_is_one_neutral_glint(tmp_path, lights):
    worlds = [flat(0.05 * NEUTRAL) + 0.1 * texture() for _ in lights]
    for n, world in enumerate(worlds):
        world[95:98, 120 + 2 * n : 123 + 2 * n] = 12 * NEUTRAL
    frames = mosaics(
        [w * light for w, light in zip(worlds, lights, strict=True)], noise=QUIET, shifts=[(0, 0), (3, 1), (-2, 4)]
    )
    paths = scenes.write_frames(tmp_path, frames, lambda n: [noise_tag(QUIET), exposure_tag(lights[n] / 100)])

    glint = burstfuse.merge(paths, reference=0).rgb[64:81, 89:106] / NEUTRAL

    brightness = np.maximum(glint[..., 1] - 0.25, 0)
    assert (brightness.sum(0) * np.arange(17)).sum() / brightness.sum() == pytest.approx(8, abs=1.3)
    assert (brightness.max(0) > 0.5 * brightness.max()).sum() <= 3  # no wider than it was
    assert glint[7:10, 7:10].mean((0, 1)) == pytest.approx(glint[7:10, 7:10, 1].mean(), rel=0.05)
    assert (glint[..., ::2].min(2) - glint[..., 1]).max() < 0.03  # no magenta
    assert glint[:, 12:].max() < 0.3


def test_a_darker_frame_extends_the_range_in_the_array_the_dng_and_the_jpeg(tmp_path):
    world = 0.5 * texture()
    world[70:120, 60:120], world[70:120, 120:180] = 1.5 * NEUTRAL, 3 * NEUTRAL
    left, right = np.s_[56:86, 46:86], np.s_[56:86, 106:146]

    result = burstfuse.merge(bracket(tmp_path, world, [1, 0.25], QUIET), reference=0)

    assert [*balanced(result.rgb[left]), *balanced(result.rgb[right])] == pytest.approx([1.5] * 3 + [3] * 3, rel=0.03)
    dng = result.save(tmp_path / "out.dng")
    with rawpy.imread(str(dng)) as raw:
        stored = raw.raw_image_visible[..., :3] / 65535 * 2 ** scenes.dng_tags(dng)[0][50730].numbers[0]
    assert stored == pytest.approx(result.rgb.clip(0), abs=1e-4)
    jpeg = np.asarray(Image.open(result.save(tmp_path / "out.jpg")))
    assert jpeg[left].mean() + 10 < jpeg[right].mean()
