"""The compiled loops agree with plain ways of working out the same."""

import cv2
import numpy as np
import pytest

from burstfuse.core import cfa
from burstfuse.core.resample import resampled, sample_at, warped
from burstfuse.guides.blocks import block_means
from burstfuse.samples.cloud import BLOCK


@pytest.mark.parametrize("seed", range(6))
def test_warping_is_cubic_interpolation_under_any_turn_and_safe_outside(seed):
    rng = np.random.default_rng(seed)
    image = cv2.GaussianBlur(rng.random(rng.integers(20, 150, 2), np.float32), (0, 0), 1)
    grid = np.indices(rng.integers(5, 150, 2), np.float32)[::-1].transpose(1, 2, 0).copy()
    xy = cv2.transform(grid, cv2.getRotationMatrix2D((9, 9), rng.normal(0, 3**seed / 3), rng.uniform(0.99, 1.01)))
    xy[0, 0] = np.nan, 1e30

    result = warped(image, xy)

    within = np.nan_to_num(xy).clip(0, np.subtract(image.shape[::-1], 1))
    assert result == pytest.approx(sample_at(image, within, cv2.INTER_CUBIC), abs=0.005)


@pytest.mark.parametrize(("step", "start"), [(0.125, 0), (0.25, 0.09), (0.5, 0), (1, 0.4)])
def test_resampling_keeps_a_plane_and_repeats_its_edges(step, start):
    def plane(y, x):
        return np.stack([2 * x - y, x + 3 * y], -1)

    y, x = start + step * np.indices((50, 70))

    result = resampled(plane(*np.indices((6, 8))), (50, 70), step, start)

    assert result == pytest.approx(plane(y.clip(0, 5), x.clip(0, 7)), abs=1e-4)


@pytest.mark.parametrize("colours", [cfa.RGGB, cfa.XTRANS, cfa.FULL_COLOUR], ids=["Bayer", "X-Trans", "linear"])
@pytest.mark.parametrize("size", [(24, 36), (27, 33), (30, 19)])
def test_block_means_are_those_of_each_colours_samples(colours, size):
    values, hues = np.random.default_rng(0).random((*size, colours.shape[2]), np.float32), cfa.tiled(colours, size)

    means, texture = block_means(values, colours)

    for i, j in np.ndindex(texture.shape):
        top, left = min(i * BLOCK, size[0] - BLOCK), min(j * BLOCK, size[1] - BLOCK)
        block = np.s_[top : top + BLOCK, left : left + BLOCK]
        samples = [values[block][hues[block] == colour] for colour in range(3)]
        assert means[i, j] == pytest.approx([some.mean() for some in samples], abs=1e-5)
        assert texture[i, j] == pytest.approx(samples[1].var(ddof=1), abs=1e-5)
