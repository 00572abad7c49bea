"""Demo+: demosaick each frame with Gharbi et al.'s (2016) network, then align and average."""

import warnings
from functools import cache

import numpy as np
import torch
from torch import nn

from burstfuse.core.extras import require
from burstfuse.core.window import Window
from burstfuse.models.average import averaged
from burstfuse.models.stack import check_bayer
from burstfuse.networks.devices import one_thread
from burstfuse.samples.cloud import Cloud

LIFT = 0.02  # keeps noise below black alive under the square root
PAD = 8


@cache
def _network() -> nn.Module:
    require("baselines", "Demo+")
    with warnings.catch_warnings(action="ignore"):
        import demosaicnet
    return demosaicnet.BayerDemosaick(pad=True).eval()


def learned_demosaick(mosaic: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """A Bayer mosaic of any phase. The network was trained on balanced, gamma-encoded GRBG."""
    row, column = np.argwhere(colours[:2, :2] == 0)[0]
    pads = (PAD + row, PAD + (row + len(mosaic)) % 2), (PAD + 1 - column, PAD + (1 - column + mosaic.shape[1]) % 2)
    means = np.array([max(mosaic[colours == colour].mean(), 1e-6) for colour in range(3)], np.float32)
    balance = np.clip(means / means[1], 0.4, 1)
    encoded = np.pad(np.sqrt(np.maximum(mosaic / balance[colours] + LIFT, 0)), pads, "reflect")
    planes = encoded * (np.pad(colours, pads, "reflect") == np.arange(3)[:, None, None])
    with one_thread(), torch.no_grad(), torch.autocast("cpu", enabled=False):
        rgb = _network()(torch.from_numpy(planes.astype(np.float32))[None])[0].permute(1, 2, 0).numpy()
    return (rgb[pads[0][0] : -pads[0][1], pads[1][0] : -pads[1][1]] ** 2 - np.float32(LIFT)) * balance


class DemoPlus:
    def render(self, cloud: Cloud, window: Window) -> np.ndarray:
        check_bayer(cloud, "Demo+")
        return averaged(cloud, window, learned_demosaick, halo=16)
