"""SCUNet (Zhang et al., 2023): a U-Net whose blocks are half convolution, half shifted-window attention."""

import torch
from torch import Tensor, nn
from torch.nn import functional

LEVELS = 4


class WindowAttention(nn.Module):
    """Self-attention within square windows of a (B, H, W, C) picture, with a learned bias for each offset."""

    def __init__(self, width: int, head: int, window: int, shifted: bool) -> None:
        super().__init__()
        self.heads, self.window, self.shift = max(width // head, 1), window, window // 2 * shifted
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.bias = nn.Parameter(0.02 * torch.randn(self.heads, (2 * window - 1) ** 2))

    def forward(self, x: Tensor) -> Tensor:
        batch, height, width, _ = x.shape
        side = self.window
        y, z = torch.arange(side * side, device=x.device) // side, torch.arange(side * side, device=x.device) % side
        bias = self.bias[:, (y[:, None] - y + side - 1) * (2 * side - 1) + z[:, None] - z + side - 1]
        if self.shift:
            x = x.roll((-self.shift, -self.shift), (1, 2))
            # Pixels that rolled round from the far side must not see their new neighbours.
            rolled = [torch.arange(n, device=x.device) >= n - self.shift for n in (height, width)]
            region = self._windows((2 * rolled[0][:, None] + rolled[1])[None, ..., None])[0]
            bias = bias - 100.0 * (region != region.mT)[:, None]
        q, k, v = self._windows(self.qkv(x)).unflatten(3, (3, self.heads, -1)).permute(3, 0, 1, 4, 2, 5)
        scores = (q * q.shape[-1] ** -0.5) @ k.mT
        x = ((scores + bias.to(scores.dtype)).softmax(-1) @ v).transpose(2, 3)
        x = (
            x.reshape(batch, height // side, width // side, side, side, -1)
            .transpose(2, 3)
            .reshape(batch, height, width, -1)
        )
        return self.out(x).roll((self.shift, self.shift), (1, 2))

    def _windows(self, x: Tensor) -> Tensor:
        """(B, H, W, C) -> (B, windows, pixels, C)."""
        side = self.window
        return x.unflatten(2, (-1, side)).unflatten(1, (-1, side)).transpose(2, 3).flatten(3, 4).flatten(1, 2)


class SwinConvBlock(nn.Module):
    def __init__(self, width: int, head: int, window: int, shifted: bool) -> None:
        super().__init__()
        half = width // 2
        self.split, self.join = nn.Conv2d(width, width, 1), nn.Conv2d(width, width, 1)
        self.convolutions = nn.Sequential(
            nn.Conv2d(half, half, 3, padding=1, bias=False), nn.ReLU(), nn.Conv2d(half, half, 3, padding=1, bias=False)
        )
        self.attention = nn.Sequential(nn.LayerNorm(half), WindowAttention(half, head, window, shifted))
        self.mlp = nn.Sequential(nn.LayerNorm(half), nn.Linear(half, 4 * half), nn.GELU(), nn.Linear(4 * half, half))

    def forward(self, x: Tensor) -> Tensor:
        local, wide = self.split(x).chunk(2, 1)
        wide = wide.permute(0, 2, 3, 1)
        wide = wide + self.attention(wide)
        wide = wide + self.mlp(wide)
        return x + self.join(torch.cat([local + self.convolutions(local), wide.permute(0, 3, 1, 2)], 1))


class SCUNet(nn.Module):
    """(B, inputs, H, W) -> (B, outputs, H, W). The published model has width 64, 4 blocks a stage and windows of 8."""

    def __init__(self, inputs: int, outputs: int, width: int = 64, blocks: int = 4, window: int = 8) -> None:
        super().__init__()
        self.multiple = window * 2 ** (LEVELS - 1)
        widths = [width * 2**level for level in range(LEVELS)]

        def stage(channels: int, first: int = 0) -> list[nn.Module]:
            # With one block a stage, those of the decoder take the shifted windows.
            return [SwinConvBlock(channels, 32, window, (first + n) % 2 == 1) for n in range(blocks)]

        self.head = nn.Conv2d(inputs, width, 3, padding=1, bias=False)
        self.down = nn.ModuleList(nn.Sequential(*stage(c), nn.Conv2d(c, 2 * c, 2, 2, bias=False)) for c in widths[:-1])
        self.body = nn.Sequential(*stage(widths[-1]))
        self.up = nn.ModuleList(
            nn.Sequential(nn.ConvTranspose2d(2 * c, c, 2, 2, bias=False), *stage(c, blocks)) for c in widths[-2::-1]
        )
        self.tail = nn.Conv2d(width, outputs, 3, padding=1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        skips = [self.head(functional.pad(x, (0, -width % self.multiple, 0, -height % self.multiple), "replicate"))]
        for down in self.down:
            skips.append(down(skips[-1]))
        x = self.body(skips[-1])
        for up in self.up:
            x = up(x + skips.pop())
        return self.tail(x + skips.pop())[..., :height, :width]
