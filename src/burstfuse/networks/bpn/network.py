"""The basis prediction network (BPN, section 3.2 and appendix A): one encoder, and a decoder each for the burst's
basis kernels and for every pixel's coefficients.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from burstfuse.networks.bpn.filtering import direct_responses, fourier_responses
from burstfuse.networks.frame_filter import FrameFilter
from burstfuse.networks.unet import Decoder, Encoder, UpBlock, convolutions

KINDS = ("burst", "fixed", "common", "per_frame")


class BasisDecoder(nn.Module):
    """From the mean of the bottleneck up to (B, outputs, side, side), with skips that are averaged over the picture."""

    def __init__(self, skips: Sequence[int], widths: Sequence[int], side: int, outputs: int) -> None:
        super().__init__()
        ups = round(math.log2(side + 1.1) - 0.1)  # 15 is cut from 16 and 5 from 8; 9 is grown from 8
        widths, reached = [skips[-1], *widths[:ups]], 2**ups
        self.ups = nn.ModuleList(
            UpBlock(a, skip, b) for (a, b), skip in zip(pairwise(widths), skips[::-1], strict=False)
        )
        last = widths[-1]
        if reached < side:
            resize: list[nn.Module] = [nn.ConvTranspose2d(last, last, side - reached + 1)]
        else:
            cuts = [nn.Sequential(nn.Conv2d(last, last, 3), nn.ReLU()) for _ in range((reached - side) // 2)]
            resize = [*cuts, nn.Conv2d(last, last, 2)]
        self.out = nn.Sequential(*resize, nn.ReLU(), convolutions(last, last), nn.Conv2d(last, outputs, 3, padding=1))

    def forward(self, bottleneck: Tensor, skips: list[Tensor]) -> Tensor:
        x = bottleneck.mean((2, 3), keepdim=True)
        for up, skip in zip(self.ups, skips[::-1], strict=False):
            x = up(x, skip.mean((2, 3), keepdim=True).expand(-1, -1, 2 * x.shape[2], 2 * x.shape[3]))
        return self.out(x)


class BasisPrediction(FrameFilter):
    """The defaults are the paper's grey model.

    `kind` is "burst", or one of Table 2's ablations: a "fixed" learned basis, or a spatial basis that is "common" to
    the frames or predicted "per_frame", with coefficients for each frame. `head_start` adds a learned, fixed term to
    the basis before its softmax, which begins as a spread of blurs, which a decoder is slow to find.
    """

    architecture = "bpn"

    def __init__(
        self,
        frames: int = 8,
        colour: bool = False,
        side: int = 15,
        basis: int = 90,
        widths: Sequence[int] = (64, 128, 256, 512, 1024),
        basis_widths: Sequence[int] = (512, 256, 256, 128),
        kind: str = "burst",
        condition: bool = False,
        head_start: bool = False,
    ) -> None:
        super().__init__(noise_maps=frames)
        if kind not in KINDS or side % 2 == 0 or not 3 <= side <= 15:
            raise ValueError(f"no basis of kind {kind!r} and side {side}")
        self.spatial = kind in ("common", "per_frame")
        self.shape = (self.channels, basis, 1 if kind == "common" else frames, side, side)
        self.encoder = Encoder(self.input_width, widths)
        self.coefficients = Decoder(widths, basis * (frames if self.spatial else 1))
        self.decoder = None if kind == "fixed" else BasisDecoder(widths, basis_widths, side, math.prod(self.shape[:3]))
        self.fixed = None
        if head_start or kind == "fixed":
            self.fixed = nn.Parameter(
                (_blurs(self.shape) if head_start else 0.1 * torch.randn(self.shape)).flatten() / 8
            )

    def predict(self, frames: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The (N, C, B, T, K, K) basis and the (N, B, H, W) coefficients; B * T of them for a spatial basis.

        Each basis kernel, and each pixel's coefficients, are positive and sum to 1.
        """
        bottleneck, skips = self.encoder(self.encoder_input(frames, noise))
        logits = torch.zeros(len(frames), *self.shape, device=frames.device)
        if self.decoder:
            logits = logits + self.decoder(bottleneck, skips).reshape(logits.shape)
        if self.fixed is not None:
            logits = logits + 8 * self.fixed.view(self.shape)  # scaled, so that it learns as fast as a layer's output
        basis = (
            logits.flatten(4 if self.spatial else 3)
            .softmax(-1)
            .view(logits.shape)
            .expand(-1, -1, -1, self.frames, -1, -1)
        )
        coefficients = self.coefficients(bottleneck, skips)[..., : frames.shape[3], : frames.shape[4]]
        return basis, coefficients.permute(0, 2, 3, 1).softmax(3, torch.float32).permute(0, 3, 1, 2)

    def shares(self, frames: Tensor, noise: Tensor, apart: bool) -> Tensor:
        """Eq. 4: filter with each basis kernel first, then mix the results at each pixel."""
        basis, coefficients = self.predict(frames, noise)
        # Training crops are hardly larger than one block of the transform, and bfloat16 convolves them faster.
        respond = direct_responses if self.training else fourier_responses
        bursts, kernels = frames.transpose(1, 2).flatten(0, 1), basis.flatten(0, 1)
        shares = []
        for part in [slice(t, t + 1) for t in range(self.frames)] if apart or self.spatial else [slice(None)]:
            mix = coefficients.unflatten(1, (self.frames, -1))[:, part.start] if self.spatial else coefficients
            responses = respond(bursts[:, part], kernels[:, :, part]).unflatten(0, (len(frames), self.channels))
            shares.append((responses * mix[:, None]).sum(2))
        return torch.stack(shares, 1)


def _blurs(shape: tuple[int, ...]) -> Tensor:
    """Logarithms of Gaussians of many sizes and directions; some on all the frames, some mostly on the first."""
    _, count, frames, side, _ = shape
    y, x = torch.meshgrid(*[torch.arange(side) - side // 2] * 2, indexing="ij")
    size, angle = torch.logspace(-0.4, 0.5, count).view(-1, 1, 1, 1), torch.rand(count, 1, 1, 1) * math.pi
    size = size + 0.6 * (torch.arange(frames) > 0).view(-1, 1, 1)  # the other frames are a little out of place
    stretch = 1 + torch.rand(count, 1, 1, 1)
    along, across = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
    distance = ((along / stretch) ** 2 + (across * stretch) ** 2) / size**2
    later = 3 * torch.rand(count, 1, 1, 1) * (torch.arange(frames) > 0).view(-1, 1, 1)
    return (-(distance / 2).clamp(max=7) - 2 * size.log() - later).expand(shape)
