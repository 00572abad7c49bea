"""What moves a little is no worse for the other frames, and what stays still loses nothing to the doubt."""

import cv2
import numpy as np
import pytest
import scenes
from scenes import QUIET, USUAL, merged, mosaics, psnr, texture, truth

SIZE = (192, 320)
SWAYING, STILL = np.s_[8:-8, 8:136], np.s_[8:-8, 200:-8]


@pytest.mark.parametrize(("noise", "count", "reach"), [(QUIET, 4, 0.7), (USUAL, 8, 1.5)], ids=["clean", "noisy"])
@pytest.mark.parametrize("thorough", [True, False], ids=["short", "as in a long burst"])
def test_leaves_in_a_breeze_are_as_sharp_as_in_one_frame(monkeypatch, noise, count, reach, thorough):
    if not thorough:
        monkeypatch.setattr("burstfuse.weigh.evidence.THOROUGH_PIXELS", 0)
    world, rng = texture(SIZE), np.random.default_rng(0)

    def swayed():
        sway = cv2.resize(rng.normal(0, reach, (40, 60, 2)), world.shape[1::-1], interpolation=cv2.INTER_CUBIC)
        return scenes.remapped(world, lambda xy, colour: xy + sway * (xy[..., :1] < 0))

    frames = mosaics([world] + [swayed() for _ in range(count - 1)], noise=noise)

    alone, burst, calm = (merged(some, noise).rgb for some in (frames[:1], frames, mosaics(world, count, noise)))

    assert psnr(burst, truth(world), SWAYING) > psnr(alone, truth(world), SWAYING) - 0.2
    assert psnr(burst, truth(world), STILL) > psnr(calm, truth(world), STILL) - 0.15


@pytest.mark.parametrize("noise", [QUIET, USUAL, USUAL.louder(3)], ids=["clean", "usual", "noisy"])
def test_frames_of_a_still_scene_count_in_full(noise):
    summary = merged(mosaics(texture(SIZE), 5, noise, shake=1), noise).summary

    assert min(frame.used for frame in summary.frames) > 0.93  # the rest is the border
