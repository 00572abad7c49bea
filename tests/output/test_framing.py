"""Developed pictures show what the file calls its picture."""

import numpy as np
import pytest
import scenes

import burstfuse

DEFAULT_CROP = [(50719, "I", 2, (12, 4)), (50720, "I", 2, (80, 48))]
USER_CROP = (51125, "2I", 4, (0, 1, 1, 4, 1, 2, 1, 1))  # the top half of the right three quarters
WIDE_PIXELS = (50718, "2I", 2, (3, 2, 1, 1))


def merged(folder, tags, **options):
    frames = scenes.mosaics(scenes.texture((64, 96)), 1, scenes.QUIET)
    return burstfuse.merge(scenes.write_frames(folder, frames, tags), **options)


@pytest.mark.parametrize("scale", [1, 2])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_both_crops_apply_in_the_sensor_s_orientation_at_any_scale(tmp_path, scale, orientation, turns):
    result = merged(tmp_path, [*DEFAULT_CROP, USER_CROP, (274, "H", 1, orientation)], scale=scale, sharpen=0)

    expected = result.look().apply(result.rgb[4 * scale : 28 * scale, 32 * scale : 92 * scale])

    assert np.array_equal(result.developed(), np.rot90(expected, turns))


@pytest.mark.parametrize(("orientation", "shape"), [(1, (48, 120)), (6, (120, 48))])
def test_pixels_are_made_square_by_stretching(tmp_path, orientation, shape):
    result = merged(tmp_path, [*DEFAULT_CROP, WIDE_PIXELS, (274, "H", 1, orientation)])

    assert result.developed(16).shape[:2] == shape


def test_a_dng_keeps_every_pixel_and_hands_the_framing_on(tmp_path):
    result = merged(tmp_path, [*DEFAULT_CROP, USER_CROP, WIDE_PIXELS], scale=1.5)

    first, raw = scenes.dng_tags(result.save(tmp_path / "out.dng"))

    found = {code: raw[code].numbers.tolist() for code in (256, 50718, 50719, 50720, 51125)}
    assert found == {256: [144], 50718: [1.5, 1], 50719: [18, 6], 50720: [120, 72], 51125: [0, 0.25, 0.5, 1]}
    assert (first[257].numbers[0], first[256].numbers[0]) == result.developed().shape[:2]


@pytest.mark.parametrize("crop", [(2, 2, 40, 30), (0, 0, 96, 64)])
def test_a_crop_that_is_asked_for_replaces_the_file_s_own(tmp_path, crop):
    result = merged(tmp_path, [*DEFAULT_CROP, USER_CROP], crop=crop)

    assert result.developed().shape[:2] == (crop[3], crop[2])
    assert 51125 not in scenes.dng_tags(result.save(tmp_path / "out.dng"))[1]
