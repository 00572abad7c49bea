"""What an encoder is shown of a stack of frames."""

import torch
from torch import Tensor
from torch.nn import functional


def noise_sigma(frames: Tensor, noise: Tensor) -> Tensor:
    """From (B, T, C, H, W) frames and (B, 2, C) shot and read terms: each pixel's own estimate of its noise."""
    shot, read = (term[:, None, :, None, None] for term in noise.unbind(1))
    return (shot * frames.clamp(min=0) + read).sqrt()


def conditioned(frames: Tensor, noise: Tensor) -> Tensor:
    """(B, T * C, H, W): each frame's departure from the local mean, in units of noise, compressed when large.

    The papers feed the frames as they are. That ties a network to the brightness and the noise that it was trained
    on, which real raws do not keep to, and it takes a small network most of its training to undo.
    """
    mean = frames.mean(1)
    for size in ((1, 7), (7, 1)):
        mean = functional.avg_pool2d(mean, size, 1, (size[0] // 2, size[1] // 2), count_include_pad=False)
    departure = (frames - mean[:, None]) / (noise_sigma(mean[:, None], noise) + 1e-12)
    return torch.asinh(departure / 2).flatten(1, 2).contiguous(memory_format=torch.channels_last)
