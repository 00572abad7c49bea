"""Frames with a damaged part."""

import cv2
import numpy as np
import pytest
import scenes
from scenes import NEUTRAL, QUIET, mosaics, psnr, texture, truth

import burstfuse
from burstfuse.calibrate.damage import find_damaged
from burstfuse.calibrate.frames import calibrate
from burstfuse.core.parallel import Workers

SIZE = (288, 384)
ROWS, TILE = np.s_[101:200], np.s_[20:120, 200:330]
RANDOM = np.random.default_rng(0).random(SIZE)
DAMAGE = {
    "rubbish": (ROWS, lambda frame: RANDOM),
    "a tile of rubbish": (TILE, lambda frame: RANDOM),
    "streaks": (ROWS, lambda frame: (RANDOM[:, :1] + np.cumsum(RANDOM - 0.5, 1) / 50) % 1),
    "grey": (TILE, lambda frame: np.full(SIZE, 0.9)),
    "black": (np.s_[200:], np.zeros_like),
    "white": (ROWS, np.ones_like),
    "shifted": (ROWS, lambda frame: np.roll(frame, 24, 1)),
    "shifted off the pattern": (np.s_[150:], lambda frame: np.roll(frame, -17, 1)),
}


def spoiled(frame, kind):
    part, garble = DAMAGE[kind]
    frame = frame.copy()
    frame[part] = garble(frame)[part]
    return frame


@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_frame_neither_leads_nor_changes_an_estimate(kind, count):
    first, *others = mosaics(texture(SIZE), count)

    found, clean = (
        calibrate(scenes.burst(frames, None).frames, None, Workers())
        for frames in ([spoiled(first, kind), *others], others)
    )

    assert 0 not in found.references
    own, expected = found.exposures[1], clean.exposures[0]
    assert own.noise.variance(np.full(3, 0.2)) == pytest.approx(expected.noise.variance(np.full(3, 0.2)))
    assert own.ceiling == expected.ceiling and np.array_equal(own.defects, expected.defects)


def test_the_picture_is_as_good_as_without_it_and_the_user_is_told():
    world = texture(SIZE)
    first, *others = mosaics(world, 4, shake=0)

    result = burstfuse.merge(scenes.burst([spoiled(first, "rubbish"), *others]))

    assert psnr(result.rgb, truth(world)) > psnr(scenes.merged(others).rgb, truth(world)) - 0.1
    assert any("Part of frame 0 looks damaged" in note for note in result.summary.notes)


@pytest.mark.parametrize("scene", ["blurred", "bracket", "lamp", "slanting"])
def test_what_scenes_do_is_not_damage(scene):
    world, (y, x) = scenes.still_life(SIZE), np.indices(scenes.padded(SIZE))
    worlds = {
        "blurred": [texture(SIZE), *[cv2.GaussianBlur(texture(SIZE), (0, 0), 3)] * 2],
        "bracket": [world, world / 8, world * 8],
        "lamp": [world, world + 5 * (np.hypot(x - 200, y - 150) < 25)[..., None]],
        "slanting": [np.where((x + 9 * y)[..., None] % 300 < 150, 0.1, 0.7) * NEUTRAL] * 2,
    }[scene]

    frames = mosaics([np.float32(w) for w in worlds], noise=QUIET)

    assert find_damaged(scenes.burst(frames, QUIET).frames, Workers()) == []
