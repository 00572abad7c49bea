"""Which frames make a burst."""

import weakref

import cv2
import numpy as np
import pytest
import scenes
from scenes import mosaics, texture

from burstfuse.batch import changes, grouping
from burstfuse.core import cfa
from burstfuse.core.noise import NoiseModel
from burstfuse.core.parallel import Workers

SIZE = (256, 320)


def page(seed, lines=12, size=SIZE):
    """Print on a sheet that lies on a patterned desk."""
    rng, world = np.random.default_rng(seed), 0.3 * texture(size)
    sheet = np.full((220, 280), 200, np.uint8)
    for line in range(lines):
        words = "".join(rng.choice(list("etaoinshrdlu  "), 50))
        cv2.putText(sheet, words, (8, 22 + 16 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.45, 15, 1, cv2.LINE_AA)
    world[42:262, 44:324] = cv2.GaussianBlur(sheet, (0, 0), 0.6)[..., None] / 255 * scenes.NEUTRAL
    return world


def with_ball(world, x):
    return cv2.circle(world.copy(), (x, 150), 24, (0.5, 0.6, 0.1), -1)


def sizes(folder, frames, seconds, tags=lambda n: []):
    def all_tags(n):
        return [(36867, "s", 0, f"2026:06:01 12:00:{seconds[n]:02}"), *tags(n)]

    paths = scenes.write_frames(folder, frames, all_tags)
    bursts, unreadable = grouping.find_bursts(paths, None, 2, Workers(1))
    assert not unreadable
    return [len(burst) for burst in bursts]


@pytest.mark.parametrize("seconds", [[0, 0, 1, 1, 2, 2], [0] * 6])
def test_pages_are_told_apart_whatever_the_clock_says(tmp_path, seconds):
    assert sizes(tmp_path, mosaics([page(n // 2) for n in range(6)]), seconds) == [2, 2, 2]


def test_single_pages_are_told_apart_without_a_clock(tmp_path):
    paths = scenes.write_frames(tmp_path, mosaics([page(n, lines=9) for n in range(3)]))

    assert len(grouping.find_bursts(paths, None, 2, Workers(1))[0]) == 3


def test_a_slide_that_gains_a_line_is_another_photo(tmp_path):
    assert sizes(tmp_path, mosaics([page(0, lines) for lines in (1, 2, 2, 3)]), [0, 1, 1, 2]) == [1, 2, 1]


def test_single_shots_of_a_still_scene_are_a_burst(tmp_path):
    assert sizes(tmp_path, mosaics(page(0), 4), range(4)) == [4]


def test_a_time_lapse_is_never_folded_though_each_step_is_slight(tmp_path):
    dusk = [texture(SIZE) * 0.92**n for n in range(5)]
    walk = [with_ball(texture(SIZE), 80 + 30 * n) for n in range(3)]

    assert sizes(tmp_path / "dusk", mosaics(dusk, shake=0), range(5)) == [1] * 5
    assert sizes(tmp_path / "walk", mosaics(walk, shake=0), range(3)) == [1] * 3


def test_a_moving_subject_does_not_cut_a_burst_where_the_second_turns(tmp_path):
    worlds = [with_ball(texture(SIZE), 80 + 30 * n) for n in range(5)]

    assert sizes(tmp_path, mosaics(worlds), [0, 1, 1, 1, 2]) == [5]


@pytest.mark.parametrize(
    "worlds",
    [
        lambda: [0.01 * texture(SIZE)] * 3,
        lambda: [scenes.flat(0.2, SIZE)] * 3,
        lambda: [page(0), cv2.blur(page(0), (11, 1)), page(0)],
    ],
    ids=["dark", "plain", "shaken"],
)
def test_frames_that_show_little_stay_together(tmp_path, worlds):
    assert sizes(tmp_path, mosaics(worlds()), [0] * 3) == [3]


def test_a_bracket_of_eight_stops_stays_whole(tmp_path):
    lights = [1, 1 / 16, 16]
    frames = mosaics([texture(SIZE) * light for light in lights])

    assert sizes(tmp_path, frames, [0, 0, 1], lambda n: [scenes.exposure_tag(0.01 * lights[n])]) == [3]


@pytest.mark.parametrize("pattern", ["RGGB", "xtrans", "mono"])
def test_large_frames_are_compared_small_with_the_noise_that_is_left(monkeypatch, pattern):
    monkeypatch.setattr(changes, "SKETCH", 110)
    colours = cfa.parse(pattern.replace("mono", "RGGB"))
    frames = mosaics([texture(SIZE), texture(SIZE), texture(SIZE, 1), scenes.flat(0.2, SIZE)], colours=colours)
    first, same, other, flat = map(changes.sketch, scenes.burst(frames, pattern=pattern).frames)

    assert max(first.frame.header.size) <= 110
    assert changes.change_between(first, same).area < grouping.AFTER_PAUSE
    assert changes.change_between(first, other).detail > grouping.MOST_DETAIL
    assert flat.values().var() == pytest.approx(flat.noise.variance(np.float32(0.2), 1), rel=0.15)


def test_a_long_card_is_compared_with_few_frames_in_memory(tmp_path, monkeypatch):
    alive, counts = weakref.WeakSet(), []

    def sketch(frame):
        alive.add(made := changes.sketch(frame))
        counts.append(len(alive))
        return made

    monkeypatch.setattr(grouping, "sketch", sketch)
    frames = mosaics(texture((48, 64)), 30, NoiseModel.of(1e-3, 1e-5), shake=0.5)

    assert sizes(tmp_path, frames, [0] * 30) == [30]
    assert max(counts) <= 4
    assert len(counts) < 1.2 * 30


def test_a_frame_whose_pixels_are_damaged_does_not_cut_its_burst(tmp_path):
    paths = scenes.write_frames(tmp_path, mosaics(texture(), 3))
    paths[1].write_bytes(paths[1].read_bytes()[:-5000])

    bursts, unreadable = grouping.find_bursts(paths, None, 2, Workers(1))

    assert ([len(burst) for burst in bursts], list(unreadable)) == ([2], [paths[1]])
