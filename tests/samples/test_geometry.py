"""Fringes, distortion, shading, scale, crop and orientation."""

import struct

import cv2
import numpy as np
import pytest
import scenes
from PIL import Image, ImageOps
from scenes import NEUTRAL, QUIET, SIZE, flat, merged, mosaics, opcode_tag, psnr, texture, truth

import burstfuse
from burstfuse.core.lens import Warp
from burstfuse.files import opcodes
from burstfuse.samples.geometry import upright

LARGE = (288, 384)
CORNER = np.hypot(287, 383) / 2


def fringed(world, red, blue):
    return scenes.remapped(world, lambda xy, colour: xy * (1 + (red, 0, blue)[colour]))


def distorted(world, rows):
    """What a sensor sees through the lens that these WarpRectilinear coefficients correct."""
    lens, size = Warp(np.array(rows, float)), truth(world).shape[:2]
    centre = (np.array(size[::-1]) - 1) / 2
    return scenes.remapped(world, lambda xy, colour: lens.from_sensor(xy + centre, size, colour) - centre)


@pytest.mark.parametrize(("red", "blue", "count"), [(0.009, -0.009, 1), (-0.004, 0.003, 3)])
def test_colour_fringes_are_measured_and_removed(red, blue, count):
    world = texture(LARGE)
    frames = mosaics(fringed(world, red, blue), count, shake=0.7)

    result = merged(frames)

    assert result.summary.fringes_px == pytest.approx((red * CORNER, blue * CORNER), abs=0.15)
    assert psnr(result.rgb, truth(world)) > psnr(merged(frames, ca=False).rgb, truth(world)) + 0.5


def test_a_good_lens_is_left_alone():
    assert merged(mosaics(fringed(texture(LARGE), 0.05 / CORNER, 0))).summary.fringes_px == (0, 0)


@pytest.mark.parametrize("seed", range(3))
def test_coloured_edges_are_not_taken_for_fringes(seed):
    patches = np.random.default_rng(seed).uniform(0.05, 0.7, (5, 7, 3)).repeat(80, 0).repeat(80, 1)

    assert merged(mosaics(patches, 1, QUIET), QUIET).summary.fringes_px == (0, 0)


def test_a_warp_follows_the_dng_formula():
    lens = Warp(np.array([[0.98, 0.05, -0.01, 0.002, 0, 0]]))

    corner, halfway = lens.to_sensor(np.array([[0.0, 0], [20, 15]]), (61, 81))

    assert corner == pytest.approx(np.array([40, 30]) * (1 - 1.022))
    assert halfway == pytest.approx(np.array([40, 30]) * (1 - (0.98 + 0.05 / 4 - 0.01 / 16 + 0.002 / 64) / 2))


@pytest.mark.parametrize("seed", range(5))
def test_a_warp_and_its_inverse_cancel(seed):
    rng = np.random.default_rng(seed)
    lens = Warp(
        rng.normal((1, 0, 0, 0, 0, 0), (0.01, 0.04, 0.02, 0.005, 0.003, 0.003), (3, 6)), tuple(rng.uniform(0.4, 0.6, 2))
    )
    points = rng.uniform(0, (3999, 2999), (200, 2))

    assert lens.from_sensor(lens.to_sensor(points, (3000, 4000), 2), (3000, 4000), 2) == pytest.approx(points, abs=0.01)


def test_a_lens_warp_is_applied_once_or_carried_once(tmp_path):
    world = texture(LARGE)
    rows = [[k0, -0.06, 0.01, 0, 0, 0] for k0 in (1.005, 1, 0.996)]
    paths = scenes.write_frames(
        tmp_path, mosaics(distorted(world, rows), 1, QUIET), [opcode_tag(3, scenes.warp(*rows))]
    )

    def carried(name, **options):
        result = burstfuse.merge(paths, **options)
        raw = scenes.dng_tags(result.save(tmp_path / name))[1]
        listed = opcodes.parse(raw[51022].data if 51022 in raw else b"")
        return psnr(result.rgb, truth(world)), [opcodes.warp(opcode).coefficients.tolist() for opcode in listed]

    applied, left, untouched = (
        carried("a.dng"),
        carried("b.dng", distortion=False),
        carried("c.dng", distortion=False, ca=False),
    )

    assert applied[0] > left[0] + 8
    assert (applied[1], left[1], untouched[1]) == ([], [[rows[1]]], [rows])  # the merge took the fringes out of `left`


@pytest.mark.parametrize("reciprocal", [False, True])
def test_the_second_kind_of_warp_follows_the_dng_formula_and_inverts(reciprocal):
    kind, body = scenes.warp_2([1, 0.02, -0.06, 0.01], valid=(0.2, 0.8), reciprocal=reciprocal)
    lens, radii = opcodes.warp(opcodes.Opcode(kind, 0, 0, body)), np.array([[0.1], [0.5], [1]])
    points, held = (40, 30) * (1 + radii), radii.clip(0.2, 0.8)

    moved = lens.to_sensor(points, (61, 81))

    ratio = (1 + 0.02 * held - 0.06 * held**2 + 0.01 * held**3) ** (-1 if reciprocal else 1)
    assert moved == pytest.approx((40, 30) * (1 + radii * ratio))
    assert lens.from_sensor(moved, (61, 81)) == pytest.approx(points, abs=0.01)


SCALES = (1.005, 1, 0.996)
FIRST_KIND = scenes.warp(*[[k0, -0.06, 0, 0, 0, 0] for k0 in SCALES])
SECOND_KIND = scenes.warp_2(*[[k0, 0, -0.06] for k0 in SCALES])
FISHEYE = 2, struct.pack(">I14d", 3, *np.outer(SCALES, (1, 0, 0, 0)).ravel(), 0.5, 0.5)


def through_lens(folder, *listed):
    frames = mosaics(distorted(texture(LARGE), [[k0, -0.06, 0, 0, 0, 0] for k0 in SCALES]), 1, QUIET)
    return scenes.write_frames(folder, frames, [opcode_tag(3, *listed)])


def carried_planes(result, path):
    raw = scenes.dng_tags(result.save(path))[1]
    return [(opcode.kind, opcode.body[3]) for opcode in opcodes.parse(raw[51022].data if 51022 in raw else b"")]


@pytest.mark.parametrize("listed", [[SECOND_KIND], [(*SECOND_KIND, 1), FIRST_KIND], [(*SECOND_KIND, 1), FISHEYE]])
def test_the_second_kind_of_warp_is_applied_and_its_stand_in_skipped(tmp_path, listed):
    result = burstfuse.merge(through_lens(tmp_path / "second", *listed))

    assert result.rgb == pytest.approx(burstfuse.merge(through_lens(tmp_path / "first", FIRST_KIND)).rgb, abs=1e-3)
    assert carried_planes(result, tmp_path / "out.dng") == []


@pytest.mark.parametrize(("listed", "distortion"), [([(*SECOND_KIND, 1), FIRST_KIND], False), ([FISHEYE], True)])
def test_no_carried_warp_moves_colours_that_the_merge_has_moved(tmp_path, listed, distortion):
    paths = through_lens(tmp_path, *listed)

    corrected, left = (burstfuse.merge(paths, distortion=distortion, ca=ca) for ca in (True, False))

    assert carried_planes(corrected, tmp_path / "a.dng") == [(opcode[0], 1) for opcode in listed]
    assert carried_planes(left, tmp_path / "b.dng") == [(opcode[0], 3) for opcode in listed]


def test_distortion_by_hand_equals_the_tag(tmp_path):
    row = [1, -0.05, 0.02, 0, 0, 0]
    frames = mosaics(texture(), 2)
    tagged = scenes.write_frames(tmp_path / "tagged", frames, [opcode_tag(3, scenes.warp(row))])
    plain = scenes.write_frames(tmp_path / "plain", frames)

    assert np.array_equal(burstfuse.merge(tagged).rgb, burstfuse.merge(plain, distortion=(-0.05, 0.02)).rgb)


def test_gain_maps_flatten_each_colour_and_do_not_reach_the_output(tmp_path):
    y, x = np.mgrid[0:1:5j, 0:1:7j]
    grids = [1 + 0.8 * x, 1 + 0.5 * y, 1 + 0.5 * y, 1 + 0.3 * (x + y)]
    v, u = (np.indices(SIZE) + 0.5) / np.reshape(SIZE, (2, 1, 1))
    (frame,) = mosaics(
        np.pad(
            0.2 * NEUTRAL / np.dstack([1 + 0.8 * u, 1 + 0.5 * v, 1 + 0.3 * (u + v)]),
            ((24, 24), (24, 24), (0, 0)),
            "edge",
        ),
        1,
        QUIET,
    )
    maps = [scenes.gain_map(SIZE, grid, n // 2, n % 2, 2) for n, grid in enumerate(grids)]

    result = burstfuse.merge(scenes.write_frames(tmp_path, [frame], [opcode_tag(2, *maps)]))

    assert cv2.resize(result.rgb, (6, 6), interpolation=cv2.INTER_AREA) / NEUTRAL == pytest.approx(0.2, rel=0.015)
    assert not {51008, 51009, 51022} & scenes.dng_tags(result.save(tmp_path / "out.dng"))[1].keys()


def test_clipped_white_stays_white_under_tinted_shading(tmp_path):
    red = scenes.gain_map(SIZE, np.full((2, 2), 1.4), pitch=2)

    rgb = burstfuse.merge(scenes.write_frames(tmp_path, mosaics(flat(5.0), 1, QUIET), [opcode_tag(2, red)])).rgb

    assert scenes.balanced(rgb) == pytest.approx(1, rel=0.01)


def test_radial_vignetting_is_corrected(tmp_path):
    tag = opcode_tag(3, (3, struct.pack(">7d", 0.5, 0.25, 0, 0, 0, 0.5, 0.5)))

    rgb = burstfuse.merge(scenes.write_frames(tmp_path, mosaics(flat(0.2 * NEUTRAL), 1, QUIET), [tag])).rgb

    assert (rgb[72, 96, 1], rgb[0, 0, 1]) == pytest.approx((0.2, 0.35), rel=0.03)


@pytest.mark.parametrize("scale", [1.37, 2, 3])
def test_a_larger_output_follows_the_usual_resize_convention(scale):
    world = cv2.GaussianBlur(texture(), (0, 0), 1.5)
    size = round(scale * SIZE[1]), round(scale * SIZE[0])

    rgb = merged(mosaics(world, 4, QUIET), QUIET, scale=scale).rgb

    expected = cv2.resize(truth(world), size, interpolation=cv2.INTER_LANCZOS4)
    assert rgb.shape == expected.shape
    assert (
        psnr(rgb, expected) > max(psnr(np.roll(rgb, step, axis), expected) for step in (-1, 1) for axis in (0, 1)) + 2
    )


def test_a_burst_at_twice_the_size_beats_enlarging_its_merge():
    fine = scenes.still_life((312, 408))[:336, :432]
    rng = np.random.default_rng(0)
    moves = [np.zeros(2), *rng.uniform(-4, 4, (11, 2))]
    worlds = [
        cv2.resize(
            scenes.remapped(fine, lambda xy, colour, move=move: xy + move),
            None,
            fx=0.5,
            fy=0.5,
            interpolation=cv2.INTER_AREA,
        )
        for move in moves
    ]
    frames, expected = mosaics(worlds, noise=QUIET, shake=0), fine[48:-48, 48:-48]

    doubled = merged(frames, QUIET, scale=2).rgb

    enlarged = cv2.resize(merged(frames, QUIET).rgb, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    assert psnr(doubled, expected) > psnr(enlarged, expected) + 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_come_out_upright_and_crops_count_from_there(tmp_path, orientation):
    paths = scenes.write_frames(tmp_path, mosaics(texture((64, 96)), 1, QUIET), [(274, "H", 1, orientation)])
    result = burstfuse.merge(paths, sharpen=0)
    sensor = Image.fromarray(result.look().apply(result.rgb))
    sensor.getexif()[274] = orientation

    part = burstfuse.merge(paths, crop=(8, 16, 40, 24))

    assert result.rgb.shape == (64, 96, 3)
    assert np.array_equal(result.developed(), np.asarray(ImageOps.exif_transpose(sensor)))
    assert psnr(upright(part.rgb, orientation), upright(result.rgb, orientation)[16:40, 8:48], np.s_[:]) > 36
    assert scenes.dng_tags(result.save(tmp_path / "out.dng"))[0][274].numbers == orientation
