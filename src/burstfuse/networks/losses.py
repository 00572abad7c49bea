"""Errors as a viewer would see them."""

import torch
from torch import Tensor
from torch.nn import functional

from burstfuse.core.colour import SRGB_KNEE


def displayed(rgb: Tensor, camera_to_display: Tensor) -> Tensor:
    """(B, 3, H, W) camera RGB through each example's matrix and the sRGB curve.

    The curve goes on as a line below black and as a logarithm above white, so that no error is free.
    """
    with torch.autocast(rgb.device.type, enabled=False):
        x = torch.einsum("bij,bjhw->bihw", camera_to_display, rgb.float())
    log = x.clamp(min=SRGB_KNEE).log()
    curve = 1.055 * (log.clamp(max=0) / 2.4).exp() - 0.055 + 0.44 * log.clamp(min=0)
    return curve + 12.92 * (x - SRGB_KNEE).clamp(max=0)


def log_mse(rgb: Tensor, truth: Tensor, camera_to_display: Tensor, level_weight: float = 0.0) -> Tensor:
    """Minus the PSNR, up to a constant: clean and noisy examples pull equally hard.

    The best guess under the curve is too dark where noise hides texture. So the light that falls on whole areas, which
    is averaged before the curve, counts too, by `level_weight`.
    """

    def mse(first: Tensor, second: Tensor) -> Tensor:
        return (displayed(first, camera_to_display) - displayed(second, camera_to_display)).square().mean((1, 2, 3))

    error = mse(rgb, truth)
    if level_weight:
        error = error + level_weight * mse(*(functional.avg_pool2d(x.float(), x.shape[-1] // 3) for x in (rgb, truth)))
    return (error + 6e-5).log().mean()  # past 42 dB, as on a blank crop, there is little left to see


def kpn_curve(x: Tensor) -> Tensor:
    """The gamma curve of Mildenhall et al.'s code: nearly sRGB's, and its tangent above 1."""
    inside = x.clamp(SRGB_KNEE, 1)
    curve = 1.055717 * inside ** (1 / 2.4) - 0.055717
    return curve + 12.7117 * (x - SRGB_KNEE).clamp(max=0) + 1.055717 / 2.4 * (x - 1).clamp(min=0)


def kpn_loss(rgb: Tensor, truth: Tensor) -> Tensor:
    """L2 on intensities and L1 on gradients, after the curve. The last two axes are the picture's."""
    error = kpn_curve(rgb) - kpn_curve(truth)
    return error.square().mean() + (error.diff(dim=-1).abs().mean() + error.diff(dim=-2).abs().mean()) / 4
