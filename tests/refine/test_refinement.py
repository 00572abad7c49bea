"""Faults of the sensor and changes of the light are found in the burst itself, and the scene is left alone."""

import cv2
import numpy as np
import pytest
from scenes import MARGIN, QUIET, burst, flat, merged, mosaics, psnr, texture, truth

from burstfuse.align.frames import align
from burstfuse.calibrate.frames import calibrate
from burstfuse.core import cfa
from burstfuse.core.noise import NoiseModel
from burstfuse.core.parallel import Workers
from burstfuse.core.window import Window
from burstfuse.fusion.framing import frame_output
from burstfuse.fusion.gather import gather
from burstfuse.refine.findings import findings
from burstfuse.refine.frames import refine
from burstfuse.weigh.frames import weigh

SIZE = 240, 288
READ = 0.006
NIGHT = NoiseModel.of(1e-3, READ**2)
WORKERS = Workers(1)


def refined(frames, noise=NIGHT, pattern="RGGB"):
    calibration = calibrate(burst(frames, noise, pattern).frames, 0, WORKERS)
    return refine(align(calibration.exposures, calibration.references, WORKERS), WORKERS)


def values(frame):
    return frame.exposure.values()[..., 0]


def found(frames):
    return findings([frame.exposure for frame in frames])


def dusk(contrast=1.0):
    """Dim discs under an empty sky."""
    world = 0.1 * texture(SIZE)
    world[: SIZE[0] // 2, : SIZE[1] // 2 + 60] = world.mean((0, 1))
    return world.mean((0, 1)) + contrast * (world - world.mean((0, 1)))


def normal(shape, seed=9):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


@pytest.mark.parametrize("count, shake", [(1, 0), (2, 3), (6, 0), (6, 3)])
@pytest.mark.parametrize("world, noise", [(dusk, NIGHT), (lambda: texture(SIZE), QUIET)])
def test_a_clean_burst_is_left_as_it_is(world, noise, count, shake):
    frames = refined(mosaics(world(), count, noise, shake=shake), noise)

    assert not found(frames)
    assert not len(frames[0].exposure.correction.row_gains)
    assert not len(frames[0].exposure.defects)


@pytest.mark.parametrize("pattern", ["RGGB", "xtrans"])
def test_tinted_bands_of_light_are_brought_to_the_reference(pattern):
    world, options = 0.7 * texture(SIZE), {"noise": QUIET, "colours": cfa.parse(pattern)}
    bands = 1 + np.float32([0.25, 0.2, 0.1]) * np.sin(np.arange(len(world), dtype=np.float32) / 14)[:, None, None]
    lit = world * bands * np.float32([1.08, 1, 0.93])

    frames = refined(mosaics([world, lit], **options), QUIET, pattern)

    steady = mosaics([world, world], **options)[1]
    assert rms(values(frames[1]) - steady) < 0.03 * steady.mean()  # from 0.16
    assert set(found(frames)) == {"uneven_light"}


def test_a_bracket_with_no_tags_gives_its_ratios_and_the_error_of_its_black():
    world, error = 0.1 * texture(SIZE), READ * np.float32([0.25, -0.3, 0.5])
    clean = mosaics([world, world / 4, world * 4], noise=NIGHT)

    frames = refined([mosaic + error[cfa.tiled(cfa.RGGB, SIZE)[..., 0]] for mosaic in clean])

    first = frames[0].exposure
    assert first.correction.row_offsets.mean(0) * first.gain == pytest.approx(error, abs=0.07 * READ)
    assert [frame.exposure.light for frame in frames] == pytest.approx([1, 1 / 4, 4], rel=0.04)


def test_a_black_that_drifts_is_not_taken_for_light():
    drifts = READ * np.array([0.2, -0.2, 0.2, -0.2])
    clean = mosaics(dusk(), 4, NIGHT)

    frames = refined([mosaic + np.float32(drift) for mosaic, drift in zip(clean, drifts, strict=True)])

    assert [frame.exposure.light for frame in frames] == pytest.approx([1] * 4, abs=0.02)  # from 0.15
    assert abs((values(frames[0]) - clean[0]).mean()) < 0.05 * READ


@pytest.mark.parametrize("count, shake", [(1, 0), (6, 0), (6, 3)])
@pytest.mark.parametrize("name, shape", [("row_stripes", (SIZE[0], 1)), ("column_stripes", SIZE[1])])
def test_stripes_are_taken_off(name, shape, count, shake):
    clean = mosaics(dusk(), count, NIGHT, shake=shake)
    stripes = [0.3 * READ * normal(shape, n if name == "row_stripes" else 0) for n in range(count)]

    frames = refined([mosaic + own for mosaic, own in zip(clean, stripes, strict=True)])

    assert rms(values(frames[0]) - clean[0]) < 0.6 * 0.3 * READ
    assert name in found(frames)


def test_alignment_ignores_stripes_that_are_as_strong_as_the_scene():
    shifts = [(0, 0), (5, 2), (-6, 1), (3, -4), (-4, -3), (7, 4)]
    clean = mosaics(dusk(0.3), len(shifts), NIGHT, shifts=shifts)

    frames = refined([mosaic + 0.6 * READ * normal(SIZE[1]) for mosaic in clean])

    moved = [abs(frame.motion.displacement(SIZE).mean((0, 1))) for frame in frames]
    assert np.array(moved) == pytest.approx(np.abs(shifts), abs=0.6)


def test_a_pole_and_a_horizon_survive_among_stripes():
    world = dusk()
    world[:, MARGIN + 100] *= 2
    world[MARGIN + 60 :] *= 1.5
    stripes = 0.2 * READ * (normal(SIZE[1]) + normal((SIZE[0], 1), 3))
    striped = [mosaic + stripes for mosaic in mosaics(world, 6, NIGHT, shake=0)]

    change = values(refined(striped)[0]) - striped[0]

    assert abs(change[:, 100].mean()) < 0.1 * truth(world)[:, 99].mean()
    assert abs(change[60:62].mean() - change[58:60].mean()) < 0.1 * truth(world)[59].mean()


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize(
    "lines, gain",
    [(np.s_[::12, 1::2], 1.3), (np.s_[::2, 5::16], 0.85), (np.s_[3::10, 1::2], 1.1), (np.s_[::2, 1::2], 1.04)],
    ids=["green rows", "green columns", "blue rows", "two greens"],
)
def test_lines_of_focus_sensors_are_evened_out(lines, gain, count):
    clean = mosaics(cv2.GaussianBlur(0.7 * texture(SIZE), (0, 0), 1), count, QUIET)
    gains = np.ones(SIZE, np.float32)
    gains[lines] = gain

    ratio = values(refined([mosaic * gains for mosaic in clean], QUIET)[0]) / clean[0]

    greens = cfa.tiled(cfa.RGGB, SIZE)[..., 0] == 1
    assert np.median(ratio[lines]) == pytest.approx(np.median(ratio[greens & (gains == 1)]), abs=0.01)


@pytest.mark.parametrize("pitch", [2, 3, 12])
def test_blinds_in_the_scene_are_not_the_sensors(pitch):
    world = flat(0.2, SIZE)
    world[::pitch] *= 1.3

    assert not found(refined(mosaics(world, 4, QUIET, shake=0), QUIET))


def test_on_a_tripod_a_pattern_is_noise_that_does_not_average_away():
    frames = [mosaic + 0.5 * READ * normal(SIZE) for mosaic in mosaics(dusk(), 8, NIGHT, shake=0)]

    result = merged(frames, NIGHT)

    assert result.reference_samples.noise.read[1] == pytest.approx(READ**2 * (1 + 8 * 0.5**2), rel=0.25)
    assert result.summary.as_json()["refined"] == {"fixed_pattern": pytest.approx(0.5, abs=0.1)}
    assert any("fixed pattern" in line for line in result.summary.lines())


def test_in_the_hand_a_pattern_is_taken_off():
    clean, pattern = mosaics(dusk(), 8, NIGHT, shake=4), 0.6 * READ * normal(SIZE)

    frames = refined([mosaic + pattern for mosaic in clean])

    assert rms(values(frames[0]) - clean[0]) < 0.85 * rms(pattern)


def test_fine_gravel_on_a_tripod_is_no_pattern():
    grain = cv2.GaussianBlur(normal(dusk().shape[:2]), (0, 0), 0.7)

    assert not found(refined(mosaics(flat(0.02, SIZE) * (1 + 0.5 * grain[..., None]), 8, NIGHT, shake=0)))


def test_warm_photosites_are_left_out_and_stars_are_not():
    warm, stars = normal(SIZE) > 2.8, normal(dusk().shape[:2], 4) > 2.9
    world = flat(0.01, SIZE) + cv2.GaussianBlur(0.08 * stars.astype(np.float32), (0, 0), 0.7)[..., None]

    frames = refined([mosaic + np.float32(3 * READ) * warm for mosaic in mosaics(world, 8, NIGHT, shake=0)])

    defects = tuple(frames[0].exposure.defects.T)
    assert warm[defects].sum() > 0.8 * warm.sum()
    assert truth(stars)[defects].sum() < 0.03 * truth(stars).sum()


def test_gathered_samples_have_the_values_of_the_guides_and_clipped_ones_are_not_corrected():
    mosaic = mosaics(3 * texture((60, 76)), noise=QUIET)[0].clip(0, 1)
    calibration = calibrate(burst([mosaic], QUIET).frames, 0, WORKERS)
    plain = calibration.exposures[0]
    exposure = plain.offset(0.01 * normal((60, 3)), 0.01 * normal(76)).without(50 * normal((1, 60, 76)))
    exposure = exposure.scaled(1 + 0.1 * normal(exposure.correction.row_gains.shape), 1 + 0.1 * normal((3, 76)))
    weights = weigh(align({0: exposure}, [0], WORKERS), WORKERS)

    points = gather(weights, frame_output(plain.frame.header, None, 1), WORKERS).points(Window(10, 21, 30, 40))

    expected, part = exposure.values()[..., 0], Window(12, 20, 30, 40)
    assert points.value == pytest.approx(expected[points.y.round().astype(int) + 10, points.x.round().astype(int) + 21])
    assert exposure.cropped(part).values()[..., 0] == pytest.approx(expected[part.divided(1)])
    assert (mosaic == 1).any() and expected[mosaic == 1] == pytest.approx(1)


def test_changing_light_costs_the_picture_next_to_nothing():
    world = 0.7 * texture()
    tinted = [world * np.float32([1 + 0.05 * n, 1, 1 - 0.05 * n]) for n in range(4)]

    steady, changing = (psnr(merged(mosaics(worlds, 4)).rgb, truth(world)) for worlds in (world, tinted))

    assert changing > steady - 0.2


def test_shake_reveals_a_broad_dark_band_on_a_striped_sensor():
    clean, band = mosaics(dusk(), 8, NIGHT, shake=5), np.zeros(SIZE[1], np.float32)
    band[100:] = -0.5 * READ * np.exp(-np.arange(SIZE[1] - 100) / 10)

    frames = refined([mosaic + band + 0.2 * READ * normal((SIZE[0], 1), n) for n, mosaic in enumerate(clean)])

    assert (values(frames[0]) - clean[0]).mean(0).std() < 0.7 * band.std()


@pytest.mark.parametrize("count, shake", [(1, 0), (5, 0), (5, 2), (5, 5)])
@pytest.mark.parametrize("letters", [30, 90])
def test_a_noisy_page_of_equal_lines_gets_no_stripes(count, shake, letters):
    page, noise = np.full((*texture(SIZE).shape[:2], 3), 200, np.uint8), NoiseModel.of(0.016, 0.04**2)
    for y in range(20, len(page), 15):
        cv2.putText(page, ("Every line is the same. " * 4)[:letters], (10, y), 0, 0.42, (20, 20, 20), 1, cv2.LINE_AA)

    findings = found(refined(mosaics(page * np.float32(0.002), count, noise, shake=shake), noise))

    assert max(findings.get("row_stripes", 0), findings.get("column_stripes", 0)) < 0.3
