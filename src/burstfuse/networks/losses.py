"""What each network is trained to lower: mostly, errors as a viewer would see them."""

from functools import singledispatch

import torch
from torch import Tensor
from torch.nn import functional

from burstfuse.core.colour import SRGB_KNEE
from burstfuse.networks.base import Batch, Network
from burstfuse.networks.ckn.network import ContinuousKernels
from burstfuse.networks.frame_filter import FrameFilter
from burstfuse.networks.trust import TrustNetwork

KPN_STEPS = 700_000  # of BPN's published schedule, onto which a run of any length is mapped
FRAME_LOSS, FRAME_LOSS_DECAY = 100, 0.9998  # Mildenhall et al.'s
LEAST_ERROR = 2e-5  # past 47 dB, as on a blank crop, there is little left to see
REGION = 8  # blocks: a place this large should be no worse for the other frames
AGREEMENT_WEIGHT = 0.5
CERTAINTY_COST = 3e-4  # keeps the logits where they have a gradient, so that a wrong one can still be mended
DISTRUST_COST = 0.06  # where the error hardly depends on it, trust is preferred


@singledispatch
def training_loss(network: Network, batch: Batch, progress: float) -> Tensor:
    """`progress` runs from 0 to 1 over a network's first run, and stays at 1 in later ones."""
    return log_mse(network(*batch.inputs), batch.targets, level_weight=2)


@training_loss.register
def ckn_loss(network: ContinuousKernels, batch: Batch, progress: float) -> Tensor:
    """CKN, section 3.5, on the pixels that the network's `inputs` chose."""
    truth, camera_to_display = batch.targets
    truth = truth.flatten(2).take_along_dim(batch.inputs[2][:, None], 2)[..., None]
    rgb = network(*batch.inputs)
    if network.config["condition"]:
        return log_mse(rgb, [truth, camera_to_display])
    return functional.mse_loss(rgb, truth)


@training_loss.register
def frame_filter_loss(network: FrameFilter, batch: Batch, progress: float) -> Tensor:
    """On intensities and gradients; early on, also on each frame's share, so that no frame is ignored."""
    if not network.recipe.protocol.startswith("kpn"):  # a baseline of the CKN paper, trained as that model is
        return log_mse(network(*batch.inputs), batch.targets)
    weight = FRAME_LOSS * FRAME_LOSS_DECAY ** (progress * KPN_STEPS)
    shares = network.shares(batch.inputs[0], batch.inputs[1], weight > 0.01)
    truth, camera_to_display = batch.targets
    exposure = camera_to_display[:, 0, 0].view(-1, 1, 1, 1, 1)
    shares, truth = shares * exposure, truth[:, None, : network.channels] * exposure
    loss = kpn_loss(shares.sum(1, keepdim=True), truth)
    if shares.shape[1] > 1 and weight > 0.01:
        loss = loss + weight * network.frames * kpn_loss(shares * network.frames, truth)
    return loss


@training_loss.register
def trust_loss(network: TrustNetwork, batch: Batch, progress: float) -> Tensor:
    """The error of the merge, over the picture and in each region; and whether agreement is called rightly."""
    worth, *_, same, _ = batch.targets
    logits = network(*batch.inputs).float()
    error = merged_error(logits, batch)
    regions = functional.avg_pool2d(error[:, None], REGION)
    picture = sum((mean + LEAST_ERROR).log().mean() for mean in (error.mean((1, 2)), regions)) / 2
    seen = (worth[..., 1] > 0) * worth[..., 0]
    called = functional.binary_cross_entropy_with_logits(logits[..., 1], same, seen)
    habits = DISTRUST_COST * (-logits[..., 0]).sigmoid() + CERTAINTY_COST * logits[..., 0].square()
    return picture + AGREEMENT_WEIGHT * called + habits.mean()


def merged_error(logits: Tensor, batch: Batch) -> Tensor:
    """(B, rows, columns): a model of the fast network's error, given the trust network's `logits`.

    What noise and aliasing cost one frame falls with the root of the number of frames, as measured from 1 to 20. To
    that comes the weighted mean of the frames' differences from the reference, which adds to that error in step
    where both lose the same detail. See `simulate.mismatches`.
    """
    worth, errors, alone, overlap, _, count = batch.targets
    trust = logits[..., 0].sigmoid() * logits[..., 1].detach().sigmoid() * worth[..., 0]
    frames, others = trust.shape[1], count.view(-1, 1, 1) - 1
    weight = trust * worth[..., 1]
    total = 1 + others * weight.mean(1)
    left = (1 + others * (trust * weight).mean(1)).sqrt() / total
    products = weight[:, None] * weight[:, :, None] * errors
    own = products.diagonal(0, 1, 2).mean(3)
    shared = (products.sum((1, 2)) - frames * own) / (frames * (frames - 1))
    ghosts = others * (own + (others - 1) * shared).clamp(min=0) / total**2
    together = 2 * others * (weight * overlap).mean(1) * left.sqrt() / total
    return (alone * left + ghosts + together).clamp(min=0)


def displayed(rgb: Tensor, camera_to_display: Tensor) -> Tensor:
    """(B, 3, H, W) camera RGB through each example's matrix and the sRGB curve.

    The curve goes on as a line below black and as a logarithm above white, so that no error is free.
    """
    with torch.autocast(rgb.device.type, enabled=False):
        x = torch.einsum("bij,bjhw->bihw", camera_to_display, rgb.float())
    log = x.clamp(min=SRGB_KNEE).log()
    curve = 1.055 * (log.clamp(max=0) / 2.4).exp() - 0.055 + 0.44 * log.clamp(min=0)
    return curve + 12.92 * (x - SRGB_KNEE).clamp(max=0)


def log_mse(rgb: Tensor, targets: list[Tensor], level_weight: float = 0.0) -> Tensor:
    """Minus the PSNR, up to a constant: clean and noisy examples pull equally hard.

    The best guess under the curve is too dark where noise hides texture. So the light that falls on whole areas, which
    is averaged before the curve, counts too, by `level_weight`.
    """
    truth, camera_to_display = targets

    def mse(first: Tensor, second: Tensor) -> Tensor:
        return (displayed(first, camera_to_display) - displayed(second, camera_to_display)).square().mean((1, 2, 3))

    error = mse(rgb, truth)
    if level_weight:
        error = error + level_weight * mse(*(functional.avg_pool2d(x.float(), x.shape[-1] // 3) for x in (rgb, truth)))
    return (error + LEAST_ERROR).log().mean()


def kpn_curve(x: Tensor) -> Tensor:
    """The gamma curve of Mildenhall et al.'s code: nearly sRGB's, and its tangent above 1."""
    inside = x.clamp(SRGB_KNEE, 1)
    curve = 1.055717 * inside ** (1 / 2.4) - 0.055717
    return curve + 12.7117 * (x - SRGB_KNEE).clamp(max=0) + 1.055717 / 2.4 * (x - 1).clamp(min=0)


def kpn_loss(rgb: Tensor, truth: Tensor) -> Tensor:
    """L2 on intensities and L1 on gradients, after the curve. The last two axes are the picture's."""
    error = kpn_curve(rgb) - kpn_curve(truth)
    return error.square().mean() + (error.diff(dim=-1).abs().mean() + error.diff(dim=-2).abs().mean()) / 4
