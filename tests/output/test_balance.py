"""White balance for files that store none."""

import numpy as np
import pytest
import scenes

import burstfuse
from burstfuse.simulate.shoot import SRGB_TO_CAMERA, XYZ_TO_CAMERA

LIGHTS = {"tungsten": (1.0985, 1, 0.3558), "fluorescent": (0.9919, 1, 0.6739), "shade": (0.9497, 1, 1.2264)}  # XYZ


def unbalanced(folder, world):
    return scenes.write_frames(folder, scenes.mosaics(world, 1, scenes.QUIET), [(50728, "2I", 3, (0, 1) * 3)])


@pytest.mark.parametrize("light", LIGHTS)
def test_the_light_is_found_beside_a_clipped_lamp(tmp_path, light):
    white = XYZ_TO_CAMERA @ LIGHTS[light]
    world = 0.6 * scenes.texture()[..., 1:2] * white.astype(np.float32)
    world[40:90, 40:120] = 3 * white

    result = burstfuse.merge(unbalanced(tmp_path, world))

    assert result.neutral == pytest.approx(white / white.max(), rel=0.03)
    assert "estimated from the picture" in result.summary.notes[-1]


def test_a_crop_has_the_balance_of_the_whole_frame(tmp_path):
    world = scenes.texture()
    world[24:56, 24:56] = SRGB_TO_CAMERA @ (0.3, 0.1, 0.02)
    paths = unbalanced(tmp_path, world)

    assert np.array_equal(burstfuse.merge(paths, crop=(0, 0, 32, 32)).neutral, burstfuse.merge(paths).neutral)


def test_a_lawn_stays_green(tmp_path):
    red, green, blue = burstfuse.merge(
        unbalanced(tmp_path, scenes.flat(SRGB_TO_CAMERA @ (0.06, 0.25, 0.04)))
    ).developed()[50, 50]

    assert green > 1.2 * max(red, blue)


def test_a_frame_with_nothing_to_see_gets_daylight(tmp_path):
    assert burstfuse.merge(unbalanced(tmp_path, scenes.flat(5))).neutral == pytest.approx(scenes.NEUTRAL, rel=0.01)
