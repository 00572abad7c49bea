"""Kernel prediction networks (Mildenhall et al., 2018) and their relatives, on BPN's or on CKN's encoder."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from burstfuse.models.stack import Demosaicker, quick_demosaick
from burstfuse.networks.bpn.filtering import mirrored
from burstfuse.networks.ckn.scunet import SCUNet
from burstfuse.networks.demo_plus import learned_demosaick
from burstfuse.networks.encoding import noise_sigma
from burstfuse.networks.frame_filter import FrameFilter
from burstfuse.networks.unet import UNet


class KernelPrediction(FrameFilter):
    """Predicts, for each pixel, frame and colour, according to `head`:

    "full", a signed and unnormalised kernel; "separable", a row and a column; "multi", those at every odd size up to
    `side`, averaged (Marinc et al., 2019); "direct", no kernel but the pixel itself.

    `scunet` is the width, blocks and window of an SCUNet to use in place of the U-Net of `widths`.
    """

    architecture = "kpn"

    def __init__(
        self,
        frames: int = 8,
        colour: bool = False,
        side: int = 5,
        head: str = "full",
        widths: Sequence[int] = (64, 128, 256, 512, 1024),
        scunet: Sequence[int] | None = None,
        condition: bool = False,
        demosaicnet: bool = False,
    ) -> None:
        super().__init__(noise_maps=1)
        self.side, self.head = side, head
        self.sides = list(range(1, side + 1, 2)) if head == "multi" else [side]
        taps = {"full": side * side, "separable": 2 * side, "multi": 2 * sum(self.sides), "direct": 0}[head]
        outputs = self.channels * (frames * taps or 1)
        self.network: nn.Module = (
            SCUNet(self.input_width, outputs, *scunet) if scunet else UNet(self.input_width, outputs, widths)
        )
        if head == "full" and side > 5:
            self.tile = 64  # every pixel has thousands of weights

    def demosaicker(self) -> Demosaicker:
        return learned_demosaick if self.config["demosaicnet"] else quick_demosaick

    def shares(self, frames: Tensor, noise: Tensor, apart: bool) -> Tensor:
        predicted = self.network(self.encoder_input(frames, noise)).float()
        if self.head == "direct":  # as a correction to the first frame, in units of its noise
            return frames[:, :1] + predicted[:, None] * noise_sigma(frames.mean(1, keepdim=True), noise)
        # Each kernel is a correction to a 3 x 3 box over all frames, so that an untrained network averages.
        taps = predicted.contiguous().unflatten(1, (self.frames, self.channels, -1))
        height, width = frames.shape[3:]
        padded = mirrored(frames.flatten(0, 1), self.side).unflatten(0, frames.shape[:2])
        patches = padded.unfold(3, height, 1).unfold(4, width, 1)  # (B, T, C, side, side, H, W)
        box = ((torch.arange(self.side, device=frames.device) - self.side // 2).abs() <= 1).view(-1, 1, 1) / 3
        if self.head == "full":
            kernels = taps.unflatten(3, (self.side, self.side)) / self.side**2 + box * box[:, None]
            return (kernels * patches).sum((3, 4)) / self.frames
        total = torch.zeros_like(frames)
        for side, pair in zip(self.sides, taps.split([2 * side for side in self.sides], 3), strict=True):
            inner = slice((self.side - side) // 2, (self.side + side) // 2)
            row, column = (part / side + box[inner] / box[inner].sum() for part in pair.chunk(2, 3))
            total = total + ((patches[:, :, :, inner, inner] * row[:, :, :, None]).sum(4) * column).sum(3)
        return total / (self.frames * len(self.sides))
