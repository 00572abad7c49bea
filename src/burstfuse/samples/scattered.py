"""Samples with no grid behind them."""

import numpy as np

from burstfuse.core.noise import NoiseModel
from burstfuse.core.window import Window
from burstfuse.samples.cloud import Cloud, Points


class Scattered:
    """A source of samples with no grid behind them."""

    def __init__(self, points: Points) -> None:
        order = np.argsort(points.y)
        self.all = points.picked(order)

    def points(self, window: Window) -> Points:
        first, last = np.searchsorted(
            self.all.y, np.array([window.top - 1, window.top + window.height + 1], np.float32)
        )
        x, y, *rest = (field[first:last] for field in self.all)
        x, y = x - np.float32(window.left), y - np.float32(window.top)
        inside = (x > -1) & (x < window.width) & (y > -1) & (y < window.height) & (rest[1] > 0)
        return Points(*(field[inside] for field in (x, y, *rest)))


def as_cloud(points: Points, noise: NoiseModel, size: tuple[int, int]) -> Cloud:
    """The network expects a reference frame beside the rest: about one sample a pixel plays that part."""
    leading = np.random.default_rng(0).random(len(points.x)) < size[0] * size[1] / len(points.x)
    return Cloud([Scattered(points.picked(part)) for part in (leading, ~leading)], noise, size)
