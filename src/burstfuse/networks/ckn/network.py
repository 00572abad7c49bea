"""The continuous kernel network (CKN, section 3): an encoder gives each pixel a code, which shapes its kernel."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from burstfuse.core.window import Window
from burstfuse.models.renderer import with_context
from burstfuse.models.stack import frames_of, slots
from burstfuse.networks.base import Network, Recipe
from burstfuse.networks.ckn.kernels import DISCRETE_SIDE, KernelNetwork, Sums, combine, discrete_weights, local_means
from burstfuse.networks.ckn.neighbours import PER_FRAME, RADIUS, SampleIndex
from burstfuse.networks.ckn.scunet import SCUNet
from burstfuse.networks.devices import inference
from burstfuse.networks.encoding import conditioned
from burstfuse.samples.cloud import Cloud

SAMPLES_AT_ONCE = 81_920  # pixels times neighbours: few enough for the cache
SUBSETS = (0.3, 0.6, 1.0)  # the shares of the neighbours that subset sampling grows through


class ContinuousKernels(Network):
    """The defaults are the paper's.

    `kernel` is "continuous", or one of the ablations "binned" and "discrete". `normalisation` is as for
    `kernels.combine`, and `condition` as for `encoding.conditioned`. The kernels are divided by
    1 + `taper` * |offset|^2. Training evaluates `pixels` of each crop.
    """

    architecture = "ckn"
    halo, tile, multiple = 16, 224, 2
    # Adam at 1e-4, halved every 15 epochs; the paper does not say how many there are, and 60 are assumed.
    recipe = Recipe("ckn", 64, 4, "adam", 1e-4, ((0.25, 0.5), (0.5, 0.25), (0.75, 0.125)))
    subset_tolerance = 0.04  # of a sample's noise: a pixel that changes by less stops growing its set; 0 uses all

    def __init__(
        self,
        frames: int = 5,
        latent: int = 8,
        kernel_width: int = 128,
        kernel_layers: int = 8,
        width: int = 64,
        blocks: int = 4,
        window: int = 8,
        kernel: str = "continuous",
        normalisation: str = "absolute",
        condition: bool = False,
        taper: float = 0,
        pixels: int = 128,
    ) -> None:
        super().__init__()
        if kernel not in ("continuous", "binned", "discrete") or normalisation not in ("absolute", "signed", "centred"):
            raise ValueError(f"no kernel {kernel!r} with normalisation {normalisation!r}")
        discrete = kernel == "discrete"
        self.encoder = SCUNet(3 * frames, 9 * DISCRETE_SIDE**2 if discrete else 3 * latent, width, blocks, window)
        self.kernels = nn.ModuleList(
            KernelNetwork(latent, kernel_width, kernel_layers) for _ in range(3 * (not discrete))
        )

    def encode(self, frames: Tensor, noise: Tensor) -> Tensor:
        """Section 3.3: (B, T, 3, H, W) demosaicked frames -> (B, H * W, 3 * latent) codes."""
        seen = conditioned(frames, noise) if self.config["condition"] else frames.flatten(1, 2)
        return self.encoder(seen).flatten(2).mT

    def weights(self, code: Tensor, offset: Tensor, one_hot: Tensor) -> Tensor:
        """Eq. 2: (P, 3, K) weights of each sample for each output colour."""
        if self.config["kernel"] == "binned":
            offset = (offset * RADIUS).round() / RADIUS
        if self.config["kernel"] == "discrete":
            weights = discrete_weights(code, offset, one_hot)
        else:
            samples = torch.cat([offset, one_hot], 2).to(code.dtype)
            parts = zip(self.kernels, code.chunk(3, 1), strict=True)
            weights = torch.stack([kernel(samples, part) for kernel, part in parts], 1)
        return weights / (1 + self.config["taper"] * (offset[..., 0] ** 2 + offset[..., 1] ** 2))[:, None]

    def filter(self, code: Tensor, noise: Tensor, neighbours: list[Tensor], tolerance: float = 0.0) -> Tensor:
        """Eq. 1 for P pixels, with their (P, 2, 3) noise terms; given a `tolerance`, by subset sampling (3.6)."""
        offset, value, trust, colour = neighbours
        one_hot = (colour[..., None] == torch.arange(3, device=colour.device)).float()
        means = local_means(offset, value, trust, one_hot)
        sigma = (noise[:, 0] * means.clamp(min=0) + noise[:, 1]).sqrt()
        colour_mix = means.abs() + 0.3 * sigma + 0.1 * means.abs().mean(1, keepdim=True) + 1e-12

        def summed(rows: Tensor | slice, first: int, last: int) -> Sums:
            part = rows, slice(first, last)
            return Sums.of(
                self.weights(code[rows], offset[part], one_hot[part]), value[part], trust[part], one_hot[part]
            )

        ends = [round(share * value.shape[1]) for share in (SUBSETS if tolerance else (1,))]
        sums = summed(slice(None), 0, ends[0])
        rgb = combine(sums, self.config["normalisation"], means, colour_mix)
        growing = torch.arange(len(rgb), device=rgb.device)
        for first, last in pairwise(ends):
            for total, more in zip(sums, summed(growing, first, last), strict=True):
                total[growing] += more
            rgb, before = combine(sums, self.config["normalisation"], means, colour_mix), rgb
            growing = ((rgb - before).abs() > tolerance * sigma).any(1).nonzero()[:, 0]
            if not len(growing):
                break
        return rgb

    def inputs(self, cloud: Cloud, window: Window) -> tuple[np.ndarray, ...]:
        """For training: the frames, their noise, and a random few pixels with their neighbours."""
        frames, noise = slots(cloud, window, self.config["frames"])
        rng = np.random.default_rng(frames[0, 1, 0].view(np.uint32))  # seeded by the noise: new for each example
        chosen = rng.permutation(window.height * window.width)[: self.config["pixels"]]
        pixels = np.stack(np.divmod(chosen, window.width), 1)
        return frames, noise, chosen, *SampleIndex(cloud, window).around(pixels, _room(cloud))

    def forward(self, frames: Tensor, noise: Tensor, chosen: Tensor, *neighbours: Tensor) -> Tensor:
        """(B, 3, P, 1): the chosen pixels."""
        code = self.encode(frames, noise).take_along_dim(chosen[..., None], 1)
        fields = code, noise[:, None].expand(-1, chosen.shape[1], -1, -1), *neighbours
        at_once = _pixels_at_once(neighbours[1].shape[2], code.device)
        parts = zip(*(field.flatten(0, 1).split(at_once) for field in fields), strict=True)
        pixels = torch.cat([self.filter(codes, noises, rest) for codes, noises, *rest in parts])
        return pixels.unflatten(0, chosen.shape).mT[..., None]

    def render(self, cloud: Cloud, window: Window) -> np.ndarray:
        wanted, window, device = window, with_context(window, cloud, self.halo, self.multiple), self.device
        arrays = slots(cloud, window, self.config["frames"])
        index, count = SampleIndex(cloud, window), _room(cloud)
        numbers = np.arange(window.height * window.width).reshape(window.height, window.width)
        order = numbers[wanted.within(window)].ravel()  # the halo is only for the encoder
        rgb = np.zeros((window.height * window.width, 3), np.float32)
        at_once = _pixels_at_once(count, device)
        with inference(device):
            frames, noise = (torch.from_numpy(array)[None].to(device) for array in arrays)
            code = self.encode(frames, noise)[0]
            for chosen in np.array_split(order, -(-len(order) // at_once)):
                found = index.around(np.stack(np.divmod(chosen, window.width), 1), count)
                neighbours = [torch.from_numpy(field).to(device) for field in found]
                rgb[chosen] = self.filter(code[chosen], noise, neighbours, self.subset_tolerance).cpu().numpy()
        return rgb.reshape(window.height, window.width, 3)[wanted.within(window)]


def _pixels_at_once(neighbours: int, device: torch.device) -> int:
    return max(SAMPLES_AT_ONCE * (1 if device.type == "cpu" else 50) // neighbours, 1)


def _room(cloud: Cloud) -> int:
    """K. Every frame's samples are used, however many frames the encoder sees."""
    return PER_FRAME * sum(frame.counts.shape[2] for frame in frames_of(cloud))
