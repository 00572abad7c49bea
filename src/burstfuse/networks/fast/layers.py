"""The layers of the fast model's U-Net."""

from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self, width: int, leak: float, expand: bool) -> None:
        super().__init__()
        inner, side = (2 * width, 1) if expand else (width, 3)
        self.first = nn.Conv2d(width, inner, 3, padding=1)
        self.rectify = nn.LeakyReLU(leak, inplace=True) if leak else nn.ReLU(inplace=True)
        self.second = nn.Conv2d(inner, width, side, padding=side // 2, bias=False)
        self.second.weight.data *= 0.3

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.rectify(self.first(x))).add_(x)


class Down(nn.Conv2d):
    def __init__(self, fine: int, coarse: int) -> None:
        super().__init__(fine, coarse, 2, stride=2)


class Up(nn.ConvTranspose2d):
    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__(coarse, fine, 2, stride=2)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(x).add_(skip)


class Entry(nn.Identity):
    """Marks where the quantised U-Net begins."""


class Exit(nn.Conv2d):
    """Reads a quantised result, and gives floats."""

    def __init__(self, width: int, outputs: int, bias: bool = True) -> None:
        super().__init__(width, outputs, 1, bias=bias)
