"""Alignment, and scenes that change between frames."""

import cv2
import numpy as np
import pytest
import scenes
from scenes import MARGIN, NEUTRAL, QUIET, USUAL, flat, merged, mosaics, psnr, texture, truth

from burstfuse.align.frames import align
from burstfuse.calibrate.frames import calibrate
from burstfuse.core import cfa
from burstfuse.core.noise import NoiseModel
from burstfuse.core.parallel import Workers
from burstfuse.samples.cloud import BLOCK, mesh_nodes
from burstfuse.simulate import shoot
from burstfuse.weigh.frames import weigh

LARGE = (240, 320)


def weighed(burst):
    return weigh(align(calibrate(burst.frames, 0, Workers()).exposures, [0], Workers()), Workers())


def motions(frames, noise):
    return [frame.motion for frame in weighed(scenes.burst(frames, noise)).frames[1:]]


@pytest.mark.parametrize("seed", range(4))
def test_shifts_of_a_tenth_of_the_frame_and_turns_are_found_to_a_fraction_of_a_pixel(seed):
    rng = np.random.default_rng(seed)
    world, shift, turn = texture((320, 400)), rng.choice([-1, 1], 2) * (32, 24) + rng.random(2), rng.uniform(-3, 3)
    frames = [
        shoot.expose(world, LARGE, USUAL, rng),
        shoot.expose(world, LARGE, USUAL, rng, shift=shift, turn_deg=turn),
    ]

    moved = merged(frames).summary.frames[1]

    assert moved.shift_px == pytest.approx(shift, abs=0.12)
    assert moved.rotation_deg == pytest.approx(-turn, abs=0.04)


def test_alignment_holds_in_near_darkness_and_invents_no_flow():
    noise = NoiseModel.of(0.05, 0.1**2)  # a signal-to-noise ratio near 1
    shifts = [(0, 0), (7.3, -4.6), (-11.5, 9.2)]

    found = motions(mosaics(texture(LARGE), 3, noise, shifts=shifts), noise)

    for motion, shift in zip(found, shifts[1:], strict=True):
        assert np.sqrt(np.square(motion.displacement(LARGE) - shift).mean()) < 0.4
        assert abs(motion.flow).max() < 0.3


def test_a_few_faint_stars_are_enough_to_align_on():
    world, rng = flat(0.003, (352, 512)), np.random.default_rng(0)
    world[rng.integers(400, size=150), rng.integers(560, size=150)] += rng.uniform(0.1, 2, (150, 1)) * NEUTRAL

    result = merged(mosaics(cv2.GaussianBlur(world, (0, 0), 0.7), 2, shifts=[(0, 0), (-19, 14.5)]))

    assert result.summary.frames[1].shift_px == pytest.approx((-19, 14.5), abs=0.15)


def test_a_repeating_pattern_does_not_make_the_alignment_jump():
    world = texture(LARGE)
    world[60:-60, 60:-60] = (0.3 + 0.25 * np.sin(np.arange(248) * 2 * np.pi / 9))[:, None] * NEUTRAL

    (motion,) = motions(mosaics(world, 2, shifts=[(0, 0), (6.4, 2.2)]), USUAL)

    assert abs(motion.displacement(LARGE) - (6.4, 2.2))[1:-1, 1:-1].max() < 1


def test_motion_that_no_homography_explains_is_followed():
    world = texture(LARGE)
    rng = np.random.default_rng(0)

    def wobbled():
        drift = cv2.resize(rng.normal(0, 1.5, (4, 4, 2)), world.shape[1::-1], interpolation=cv2.INTER_CUBIC)
        return scenes.remapped(world, lambda xy, colour: xy + drift)

    still, wobbly = (merged(mosaics(worlds)).rgb for worlds in ([world] * 4, [world, wobbled(), wobbled(), wobbled()]))

    assert psnr(wobbly, truth(world)) > psnr(still, truth(world)) - 1


@pytest.mark.parametrize("subject", ["textured", "plain", "same brightness"])
def test_a_moving_subject_leaves_no_ghost(subject):
    world = texture() if subject == "textured" else flat(0.25 * NEUTRAL) + 0.1 * texture()
    patch = {
        "textured": texture(seed=1)[:40, :40],
        "plain": 0.5 * NEUTRAL,
        "same brightness": (0.45, 0.2, 0.2) * NEUTRAL,
    }
    worlds = [world.copy() for _ in range(5)]
    for n, now in enumerate(worlds):
        now[70:110, 50 + 19 * n : 90 + 19 * n] = patch[subject]
    frames, path = mosaics(worlds), np.s_[70 - MARGIN : 110 - MARGIN, 50 - MARGIN : 170 - MARGIN]

    burst, alone = (psnr(merged(some).rgb, truth(worlds[0]), path) for some in (frames, frames[:1]))

    assert burst > alone - 0.3


def with_turning_disc(world, steps):
    """Worlds in which a disc has rolled on by each of `steps`, and a square inside it in the first one's picture."""
    worlds, face = [], texture(LARGE, seed=1)
    for step in steps:
        matrix = cv2.getRotationMatrix2D((130, 140), 7 * step, 1) + np.array([[0, 0, 13 * step], [0, 0, 4 * step]])
        disc = cv2.circle(np.zeros(world.shape[:2], np.uint8), (130 + 13 * step, 140 + 4 * step), 44, 1, -1)
        turned = cv2.warpAffine(face, matrix, world.shape[1::-1], flags=cv2.INTER_LANCZOS4).clip(0)
        worlds.append(np.where(disc[..., None], turned, world))
    return worlds, np.s_[116 - MARGIN : 164 - MARGIN, 106 - MARGIN : 154 - MARGIN]


@pytest.mark.parametrize("colours", [cfa.RGGB, cfa.XTRANS], ids=["Bayer", "X-Trans"])
def test_a_subject_that_rolls_on_is_followed_and_gains_from_the_other_frames(colours):
    worlds, inside = with_turning_disc(texture(LARGE), (0, -2, -1, 1, 2))
    frames = mosaics(worlds, colours=colours)

    burst, alone = (merged(some, pattern=colours[..., 0]) for some in (frames, frames[:1]))

    assert psnr(burst.rgb, truth(worlds[0]), inside) > psnr(alone.rgb, truth(worlds[0]), inside) + 1.5
    assert burst.summary.coverage[7, 6] > 3


def test_a_subject_is_cut_out_where_a_pattern_of_any_period_begins():
    colours = cfa.parse(np.array([1, 0, 1, 2, 1])[np.add.outer(2 * np.arange(5), np.arange(5)) % 5])
    worlds, _ = with_turning_disc(texture(LARGE), (0, 2))
    burst = scenes.burst(mosaics(worlds, colours=colours), pattern=colours[..., 0])

    (subject,) = weighed(burst).frames[1].subjects

    assert subject.part.top % 5 == subject.part.left % 5 == 0


def test_no_sample_of_a_followed_subject_counts_twice():
    worlds, _ = with_turning_disc(texture(LARGE), (0, 1, 2))

    frames = weighed(scenes.burst(mosaics(worlds))).frames[1:]

    for frame in frames:
        (subject,) = frame.subjects
        assert (frame.weights[subject.part.divided(BLOCK)] + subject.weights).max() <= 1.001


def test_a_subject_is_merged_alike_in_a_crop_and_at_a_larger_scale():
    worlds, _ = with_turning_disc(texture(LARGE), (0, -1, 1))
    frames = mosaics(worlds)

    whole, part = merged(frames, scale=2).rgb, merged(frames, scale=2, crop=(48, 56, 120, 120)).rgb

    assert psnr(part, whole[112:352, 96:336], np.s_[48:-48, 48:-48]) > 45


@pytest.mark.parametrize("period", [2.7, 3.3, 4.3])
def test_fine_stripes_that_move_are_not_averaged_away(period):
    worlds = [texture() for _ in range(5)]
    for n, world in enumerate(worlds):
        world[60:140, 70:170] = (0.3 + 0.2 * np.sin((np.arange(100) + 1.2 * n) * 2 * np.pi / period))[:, None] * NEUTRAL
    frames, stripes = mosaics(worlds), np.s_[44:108, 54:138]

    burst, alone = (psnr(merged(some).rgb, truth(worlds[0]), stripes) for some in (frames, frames[:1]))

    assert burst > alone - 1


def test_the_sharpest_frame_leads_and_blurred_ones_do_no_harm():
    world = texture()
    frames = mosaics([world] + [cv2.GaussianBlur(world, (0, 0), 1.5)] * 3)

    result = merged(frames[::-1], reference=None)

    assert [frame.status for frame in result.summary.frames] == ["blurred"] * 3 + ["reference"]
    assert psnr(result.rgb, truth(world)) > psnr(merged(frames[:1]).rgb, truth(world)) - 0.1


@pytest.mark.parametrize("reference", [0, None])
@pytest.mark.parametrize("stranger", ["sharper", "black"])
def test_a_frame_of_something_else_is_left_out_and_reported(reference, stranger):
    soft = cv2.GaussianBlur(texture(), (0, 0), 0.8)
    frames = mosaics([soft] * 3 + [texture(seed=1) * (stranger == "sharper")])

    result = merged(frames, reference=reference)

    assert result.summary.frames[3].status == "unrelated"
    assert any("frame 3 was left out" in note for note in result.summary.notes)
    assert result.summary.frames_used == 3


def test_frames_of_a_blank_wall_all_count():
    result = merged(mosaics(flat(0.2 * NEUTRAL), 4, QUIET), QUIET)

    assert min(frame.used for frame in result.summary.frames) > 0.9


def worst_error(view, world=None, noise=QUIET):
    """Pixels, within a disc that no roll takes out of sight, for a frame whose positions look at `view` of them."""
    world = texture(LARGE) if world is None else world
    (motion,) = motions(mosaics([world, scenes.remapped(world, lambda xy, _: view(xy))], noise=noise, shake=0), noise)
    nodes = mesh_nodes(LARGE) - (np.float32(LARGE[::-1]) - 1) / 2
    errors = np.linalg.norm(nodes + motion.displacement(LARGE) - view(nodes), axis=2)
    return errors[np.linalg.norm(nodes, axis=2) < 100].max()


@pytest.mark.parametrize(("degrees", "zoom"), [(0, 1.06), (12, 1), (-70, 1), (180, 1)])
def test_any_roll_or_zoom_is_found_as_exactly_as_a_shift(degrees, zoom):
    matrix = cv2.getRotationMatrix2D((0, 0), degrees, zoom)

    assert worst_error(lambda xy: cv2.transform(xy, matrix)) < 0.06


def test_a_rolling_shutter_is_followed_along_whole_rows_into_blank_parts():
    world = texture(LARGE)
    world[:, 120:250] = 0.2 * NEUTRAL

    assert worst_error(lambda xy: xy + np.sin(xy[..., 1:] / 25 + (0, 1)), world) < 0.3
