"""Continuous kernels (CKN, Eq. 2) and the weighted sum of samples (Eq. 1)."""

from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

EPSILON = 1e-7
DISCRETE_SIDE = 9


class KernelNetwork(nn.Module):
    """Eq. 2, for one output colour: w = G(offset, the sample's colour, the pixel's latent code)."""

    def __init__(self, latent: int, width: int, layers: int) -> None:
        super().__init__()
        # The first layer comes in two parts. The rest are 1 x 1 convolutions, which run twice as fast as linear layers.
        self.from_sample, self.from_code = nn.Linear(5, width, bias=False), nn.Linear(latent, width)
        self.hidden = nn.ModuleList(nn.Conv2d(width, width, 1) for _ in range(layers - 1))
        self.out = nn.Conv2d(width, 1, 1)
        self.from_sample.weight.data[:, :2] *= 6  # a kernel changes within a quarter of its radius
        for name, weight in self.hidden.named_parameters():
            if name.endswith("weight"):
                nn.init.kaiming_uniform_(weight, 0.1)
        self.out.weight.data *= 0.3
        nn.init.constant_(cast(Tensor, self.out.bias), 0.3)  # it starts as a box

    def forward(self, samples: Tensor, code: Tensor) -> Tensor:
        """(P, K, 5) offsets and one-hot colours, (P, latent) codes -> (P, K) weights."""
        # The code's part is a bias for each pixel. One of the one-hot inputs is always 1, so it can join their weights.
        first = self.from_sample.weight + functional.pad(self.from_code(code)[..., None].expand(-1, -1, 3), (2, 0))
        x = functional.leaky_relu(samples @ first.mT, 0.1, inplace=True)[None].permute(0, 3, 1, 2)
        for layer in self.hidden:
            x = functional.leaky_relu(layer(x), 0.1, inplace=True)
        return self.out(x)[0, 0]


def discrete_weights(kernels: Tensor, offset: Tensor, one_hot: Tensor) -> Tensor:
    """The ablation: (P, 3 * 3 * 81) kernels for each output and sample colour, read bilinearly. Gives (P, 3, K)."""
    grids = kernels.float().view(-1, 9, DISCRETE_SIDE, DISCRETE_SIDE) + 0.3
    read = functional.grid_sample(grids, offset[:, None], align_corners=True).view(len(grids), 3, 3, -1)
    return (read * one_hot.mT[:, None]).sum(2)


class Sums(NamedTuple):
    """What Eq. 1 needs of a set of samples, as (P, output colour, sample colour). Those of two sets add up."""

    weighted: Tensor  # of weight * value
    signed: Tensor  # of weight
    absolute: Tensor  # of |weight|

    @classmethod
    def of(cls, weights: Tensor, value: Tensor, trust: Tensor, one_hot: Tensor) -> "Sums":
        """From (P, 3, K) kernel weights, (P, K) values and trust, and (P, K, 3) colours."""
        weights = weights.float() * trust[:, None]
        with torch.autocast(weights.device.type, enabled=False):
            return cls(*(torch.cat([weights * value[:, None], weights, weights.abs()], 1) @ one_hot).chunk(3, 1))


def local_means(offset: Tensor, value: Tensor, trust: Tensor, one_hot: Tensor) -> Tensor:
    """(P, 3): each colour's mean around the pixel."""
    near = (trust * torch.exp(-4 * (offset[..., 0] ** 2 + offset[..., 1] ** 2)))[:, None]
    with torch.autocast(near.device.type, enabled=False):
        total, weight = (torch.cat([near * value[:, None], near], 1) @ one_hot).unbind(1)
    return total / (weight + EPSILON)


def combine(sums: Sums, normalisation: str, means: Tensor, colour_mix: Tensor) -> Tensor:
    """(P, 3) pixel values.

    "absolute" is Eq. 1, under which negative lobes darken flat colour. "signed" divides by the plain sum of weights.
    "centred" applies the kernel to each sample's difference from the mean of its colour, in proportion to the local
    `colour_mix`: flat colour is then exact whatever the weights, and one colour can lend another its detail.
    """
    if normalisation == "absolute":
        return sums.weighted.sum(2) / (sums.absolute.sum(2) + EPSILON)
    if normalisation == "signed":
        return sums.weighted.sum(2) / _guarded(sums.signed.sum(2), sums.absolute.sum(2))
    detail = ((sums.weighted - sums.signed * means[:, None]) / colour_mix[:, None]).sum(2) * colour_mix
    return means + detail / _guarded(
        sums.signed.diagonal(0, 1, 2), sums.absolute.diagonal(0, 1, 2) + 0.1 * sums.absolute.sum(2)
    )


def _guarded(signed: Tensor, absolute: Tensor) -> Tensor:
    """Lobes may cancel, and nothing may be divided by what is left then."""
    return torch.maximum(signed, 0.1 * absolute) + EPSILON
