"""Still scenes."""

import cv2
import numpy as np
import pytest
import scenes
from scenes import INNER, NEUTRAL, QUIET, SIZE, USUAL, balanced, flat, merged, mosaics, psnr, texture, truth

import burstfuse
from burstfuse.core import cfa
from burstfuse.core.noise import NoiseModel
from burstfuse.fusion.models import load_model
from burstfuse.models.fast import FastRenderer
from burstfuse.simulate import shoot


def test_more_frames_give_a_better_picture():
    world = texture()
    frames = mosaics(world, 12)

    one, four, twelve = (psnr(merged(frames[:n]).rgb, truth(world)) for n in (1, 4, 12))

    assert one + 1.5 < four < twelve - 1


@pytest.mark.parametrize("pattern", ["RGGB", "BGGR", "GRBG", "GBRG", "xtrans"])
def test_a_red_patch_is_the_same_red_in_every_pattern(pattern):
    red = (0.4, 0.08, 0.03)

    rgb = merged(mosaics(flat(red), 2, QUIET, colours=cfa.parse(pattern)), QUIET, pattern).rgb

    assert (rgb.shape, rgb.dtype) == ((*SIZE, 3), np.float32)
    assert rgb.mean((0, 1), float) == pytest.approx(red, rel=0.02)


@pytest.mark.parametrize("factor", [1 / 64, 1 / 4])
def test_scaling_signal_and_noise_together_scales_the_picture(factor):
    frames = mosaics(texture(), 3)

    usual = merged(frames).rgb
    dim = merged([frame * factor for frame in frames], USUAL.amplified(factor)).rgb

    assert psnr(dim / factor, usual) > 48  # what bfloat16 leaves


def test_copies_of_a_frame_are_not_independent_noise(tmp_path):
    paths = scenes.write_frames(tmp_path, mosaics(texture()) * 5)

    copies = burstfuse.merge(paths)

    assert np.array_equal(copies.rgb, burstfuse.merge(paths[0]).rgb)
    assert [frame.status for frame in copies.summary.frames] == ["reference"] + ["copy"] * 4


def test_a_shifted_frame_brings_no_colour_from_the_far_side():
    world = flat(0.2 * NEUTRAL) + 0.3 * texture()
    world[:, :60], world[:, -60:] = (0.4, 0.05, 0.02), (0.02, 0.05, 0.4)

    rgb = merged(mosaics(world, 3, QUIET, shifts=[(0, 0), (5, 0), (-5, 0)]), QUIET).rgb

    assert abs(rgb[:, :6] - world[0, 0]).max() < 0.04
    assert abs(rgb[:, -6:] - world[0, -1]).max() < 0.04


@pytest.mark.parametrize("quantised", [False, True])
def test_tiles_leave_no_seams_in_heavy_noise(monkeypatch, quantised):
    model = load_model("fast") if quantised else load_model("fast").unquantised()
    heavy = NoiseModel.of(0.05, 0.1**2)
    frames = mosaics(texture(), 8, heavy, turn=0.3)
    whole = merged(frames, heavy, model=model).rgb

    monkeypatch.setattr(FastRenderer, "tile", 48)
    tiled = merged(frames, heavy, model=model).rgb

    gap = abs(tiled - whole)  # the frames' noise is 0.13, and rounding to 8 bits differs a little everywhere
    assert gap.max() < (0.01 if quantised else 0.003)
    assert max(gap.mean((0, 2)).max(), gap.mean((1, 2)).max()) < 0.0015
    assert psnr(tiled, whole) > (49 if quantised else 62)


def test_a_dark_flat_field_has_one_brightness_across_tiles(monkeypatch):
    monkeypatch.setattr(FastRenderer, "tile", 64)
    noise = NoiseModel.of(5e-4, 2e-6)

    rgb = merged(mosaics(flat(0.005, (192, 192)), 6, noise), noise).rgb

    patches = rgb[..., 1].reshape(6, 32, 6, 32).mean((1, 3))
    assert patches == pytest.approx(0.005, rel=0.03)  # the samples fix each to 0.8 %


def test_white_balance_gains_do_not_cost_detail(tmp_path):
    noise = NoiseModel.of(5e-4, 2e-6)
    frames = mosaics(0.05 * texture(), 4, noise)
    gains = {"unit": (1, 1, 1, 1, 1, 1), "strong": (10, 26, 1, 1, 10, 23)}

    unit, strong = (
        burstfuse.merge(scenes.write_frames(tmp_path / name, frames, [(50728, "2I", 3, neutral)]), reference=0).rgb
        for name, neutral in gains.items()
    )

    assert np.array_equal(unit, strong)


def test_xtrans_keeps_lines_sharp_and_grey_free_of_blotches():
    world = flat(0.3 * NEUTRAL)
    world[:, 120:] *= (1 + 0.7 * np.sin(np.arange(120) * 2 * np.pi / 4.3))[:, None]

    rgb = merged(mosaics(world, 5, colours=cfa.XTRANS), pattern="xtrans").rgb

    lines, expected = rgb[8:-8, 104:-8, 1], truth(world)[8:-8, 104:-8, 1]
    assert np.polyfit(expected.ravel(), lines.ravel(), 1)[0] > 0.9
    grey = rgb[8:-8, 8:88] / NEUTRAL
    assert (grey[..., ::2] - grey[..., 1:2]).std() < 0.008


@pytest.mark.parametrize("size", [(17, 16), (33, 71), (145, 191)])
def test_any_size_merges_to_that_size(size):
    world = texture((145, 191))
    frames = [frame[: size[0], : size[1]] for frame in mosaics(world, 3, QUIET, shake=0.7)]

    rgb = merged(frames, None).rgb

    assert rgb.shape == (*size, 3)
    assert psnr(rgb, truth(world)[: size[0], : size[1]], np.s_[:]) > 24


@pytest.mark.parametrize("level", [0, 0.18, 1])
@pytest.mark.parametrize("count", [1, 2])
def test_a_blank_frame_without_noise_stays_blank(level, count):
    frames = [np.full((48, 64), round(level * 1000), np.uint16) for _ in range(count)]
    frames[-1][0, 0] += count - 1

    rgb = burstfuse.merge(burstfuse.Burst.from_arrays(frames, cfa="RGGB", white=1000)).rgb

    assert rgb == pytest.approx(level, abs=0.01 * level + 0.002)


def test_the_frames_given_are_not_changed():
    frames = mosaics(texture(), 3)
    frames[0][50, 50] = frames[1][50, 50] = frames[2][50, 50] = 1
    given = [frame.copy() for frame in frames]
    burst = scenes.burst(frames)
    held = [frame.levels.counts.copy() for frame in burst.frames]

    first = burstfuse.merge(burst)

    assert first.summary.defects == 1
    assert np.array_equal(frames, given)
    assert np.array_equal([frame.levels.counts for frame in burst.frames], held)
    assert np.array_equal(first.rgb, burstfuse.merge(burst).rgb)


def test_threads_do_not_change_the_picture():
    frames = mosaics(texture((288, 384)), 3)

    assert np.array_equal(merged(frames, threads=1).rgb, merged(frames, threads=3).rgb)


def test_less_denoising_leaves_grain_but_no_colour_speckle():
    frames = mosaics(flat(0.2 * NEUTRAL), 3)

    grainy, half, usual = (merged(frames, denoise=amount).rgb[INNER] / NEUTRAL for amount in (0, 0.5, 1))

    assert grainy[..., 1].std() > 1.7 * half[..., 1].std() > 4 * usual[..., 1].std()
    assert (grainy[..., ::2] - grainy[..., 1:2]).std() < 0.2 * grainy[..., 1].std()
    assert grainy.mean() == pytest.approx(0.2, rel=0.01)


def test_more_denoising_smooths_more():
    frames = mosaics(texture(), 2)

    usual, smooth = (abs(np.diff(merged(frames, denoise=amount).rgb, axis=0)).mean() for amount in (1, 2))

    assert smooth < 0.95 * usual


def test_each_step_of_denoising_takes_more_of_a_faint_texture():
    frames = mosaics(flat(0.15 * NEUTRAL) + 0.25 * texture(), 2)

    usual, more, most = (abs(np.diff(merged(frames, denoise=amount).rgb, axis=0)).mean() for amount in (1, 1.5, 2))

    assert most < more < 0.95 * usual


@pytest.mark.parametrize("ink", [(170, 30, 30), (30, 50, 170)], ids=["red", "blue"])
def test_thin_print_in_heavy_noise_keeps_its_colour_as_far_as_a_plain_average_does(ink):
    page, noise = np.full((*scenes.padded(SIZE), 3), 225, np.uint8), NoiseModel.of(0.016, 0.04**2)
    for n, y in enumerate(range(40, 160, 16)):
        cv2.putText(page, "Thin coloured print keeps it all"[n:], (30, y), 0, 0.42, ink, 1, cv2.LINE_AA)
    world, strokes = 0.6 * shoot.to_camera(page), truth(page)[..., 1] < 120
    frames = mosaics(world, 5, noise)

    fast, plain = (balanced(merged(frames, noise, model=model).rgb[strokes]) for model in ("fast", "average"))

    colour = balanced(truth(world)[strokes]) - balanced(truth(world)[strokes]).mean()
    assert fast @ colour > plain @ colour


def test_scattered_samples_give_back_the_picture():
    rng = np.random.default_rng(0)
    world = truth(texture())
    position = rng.uniform(-0.5, np.subtract(SIZE[::-1], 0.5), (4 * world[..., 0].size, 2)).astype(np.float32)
    colour = rng.integers(3, size=len(position))
    light = cv2.remap(world, position.reshape(-1, 192, 2), None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    variance = rng.choice([1e-4, 4e-4, 1.0], len(position))  # a third of them are useless, and say so
    value = light.reshape(-1, 3)[np.arange(len(position)), colour] + rng.normal(0, variance**0.5)

    rgb = burstfuse.reconstruct(burstfuse.Samples(position, value, colour, variance), SIZE)

    assert psnr(rgb, world) > 27
    assert balanced(rgb) == pytest.approx(balanced(world), rel=0.02)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: scenes.burst([]), "No frames"),
        (lambda: scenes.burst(np.zeros((32, 32))), "sequence of"),
        (lambda: scenes.burst([np.zeros((32, 32))], pattern="RGB"), "pattern"),
        (lambda: scenes.burst([np.zeros((32, 32))], black=2, white=1), "white level"),
        (lambda: scenes.burst([np.full((32, 32), np.nan)]), "finite"),
        (lambda: scenes.burst([np.zeros((32, 32))], noise=(-1, 0)), "negative"),
        (lambda: scenes.burst([np.zeros((32, 32))] * 1001), "limit"),
        (lambda: merged([np.zeros((32, 32))], reference=1), "count from 0"),
        (lambda: merged([np.zeros((32, 32))], scale=3.5), "1 to 3"),
        (lambda: merged([np.zeros((32, 32))], crop=(20, 0, 20, 20)), "within"),
        (lambda: merged([np.zeros((32, 32))], distortion=(-2, 0)), "fold"),
        (lambda: merged([np.zeros((32, 32))], model="best ever"), "no such model"),
        (lambda: burstfuse.reconstruct(([[0, 0]], [1], [3], 1), (8, 8)), "colour"),
        (lambda: burstfuse.reconstruct(([0, 0], [1], [1], 1), (8, 8)), "shapes"),
    ],
)
def test_a_bad_request_says_what_is_wrong(call, words):
    with pytest.raises(burstfuse.BurstError, match=words):
        call()
