"""A model of one's own in the merge, and outputs that are finer than the sensor."""

import cv2
import numpy as np
import pytest
from scenes import NEUTRAL, QUIET, flat, merged, mosaics, psnr, texture, truth

import burstfuse
from burstfuse.models.enlarging import distinct_positions


class NearestMean:
    """As in the reference: each pixel is the weighted mean of the samples nearest to it."""

    tile = 40

    def render(self, cloud, window):
        self.cloud, points = cloud, cloud.points(window.grown(1))
        sums = np.zeros((2, window.height + 4, window.width + 4, 3))
        at = np.rint(points.y).astype(int) + 1, np.rint(points.x).astype(int) + 1, points.colour
        np.add.at(sums[0], at, points.weight * points.value)
        np.add.at(sums[1], at, points.weight)
        return (sums[0] / (sums[1] + 1e-12))[2:-2, 2:-2]


def test_a_renderer_of_ones_own_gets_aligned_samples():
    world = texture()
    frames = mosaics(world, 4, QUIET, shifts=[(0, 0), (5, 2), (-3, 1), (2, -7)])  # each colour lands on every pixel

    result = merged(frames, QUIET, model=NearestMean())

    assert isinstance(NearestMean(), burstfuse.Renderer)
    assert psnr(result.rgb, truth(world)) > 35
    assert result.summary.model == "NearestMean"


def test_a_renderer_that_gives_another_shape_is_told_so():
    class Grey:
        def render(self, cloud, window):
            return np.zeros((window.height, window.width))

    with pytest.raises(burstfuse.BurstError, match=r"Grey.render.*\(rows, columns, 3\)"):
        merged(mosaics(texture()), model=Grey())


@pytest.mark.parametrize(
    ("shifts", "expected"),
    [([(0, 0)], 1), ([(0, 0), (3, 0), (1, 1), (0, -4)], 1), ([(0, 0), (0.5, 0), (2, 1.5), (0.5, -0.5)], 4)],
)
def test_only_fractions_of_a_pixel_are_new_positions(shifts, expected):
    merged(mosaics(texture(), len(shifts), QUIET, shifts=shifts), QUIET, model=(model := NearestMean()), scale=2)

    assert distinct_positions(model.cloud) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize(("count", "shake", "scale"), [(1, 0, 3), (4, 0, 2), (3, 2, 3), (1, 0, 1.4)])
def test_enlarged_colour_bars_have_no_grid_and_no_zipper(count, shake, scale):
    world = flat(0.0) + np.float32([(0.5, 0.03, 0.02), (0.03, 0.5, 0.04), (0.02, 0.04, 0.5)])[np.arange(240) // 20 % 3]
    frames = mosaics(cv2.GaussianBlur(world, (0, 0), 0.6), count, QUIET, shake=shake)

    rgb = merged(frames, QUIET, scale=scale).rgb

    # The bars are upright, so whatever ripples down a column is a fault. They differ by 0.5.
    ripple = (rgb - cv2.GaussianBlur(rgb, (1, 0), 0, sigmaY=2 * scale))[24:-24, 24:-24]
    assert ripple.std(0).max() < 0.015


def test_an_enlarged_lamp_has_no_dark_ring():
    world = flat(0.01 * NEUTRAL)
    world[90:100, 110:120] = 0.9 * NEUTRAL
    frames = mosaics(cv2.GaussianBlur(world, (0, 0), 0.5), 1, QUIET.louder(0.1))

    small, large = (merged(frames, QUIET.louder(0.1), scale=s).rgb[..., 1] for s in (1, 3))

    assert large.min() > small.min() - 0.01  # Lanczos in linear light undershoots by 0.05
    assert large.mean() == pytest.approx(small.mean(), rel=0.03)


@pytest.mark.parametrize("noise", [QUIET.louder(0.3), QUIET.louder(3)], ids=["base ISO", "noisy"])
def test_pixel_shift_is_at_least_as_good_as_plain_combining(noise):
    world = texture() * np.exp(np.random.default_rng(0).normal(0, 0.1, texture().shape)).astype(np.float32)
    frames = mosaics(world, 4, noise, shifts=[(0, 0), (1, 0), (1, 1), (0, 1)])  # its colours differ pixel by pixel

    fast, plain = (psnr(merged(frames, noise, model=model).rgb, truth(world)) for model in ("fast", NearestMean()))

    assert fast > plain
