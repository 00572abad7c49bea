"""The trust network: a small U-Net that judges each block of a frame by how it differs from the reference."""

from torch import Tensor, nn

from burstfuse.networks.base import Network, Recipe
from burstfuse.networks.fast.layers import Down, Up
from burstfuse.weigh.differences import CHANNELS


class TrustNetwork(Network):
    """Gives two logits for each block: that it helps the merge if it shows the same thing, and that it does.

    One pixel of sway hides in the noise of any one block, but not in that of a whole tree: it sees about 200 pixels.
    """

    architecture = "trust"
    recipe = Recipe("mismatches", crop=160, batch=1, learning_rate=3e-3)

    def __init__(self, fine: int = 16, coarse: int = 32) -> None:
        super().__init__()

        def rectified(*layers: nn.Module) -> nn.Module:
            return nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU())))

        def wide(width: int) -> nn.Module:
            return nn.Conv2d(width, width, 3, padding=1)

        self.first = rectified(Down(CHANNELS, fine), nn.Conv2d(fine, fine, 1))
        self.second = rectified(Down(fine, fine), wide(fine))
        self.third = rectified(Down(fine, coarse), wide(coarse), wide(coarse))
        self.up_to_second, self.second_again = Up(coarse, fine), rectified(wide(fine))
        self.up_to_first, self.first_again = Up(fine, fine), rectified(wide(fine))
        self.up_to_blocks, self.direct = Up(fine, 2), nn.Conv2d(CHANNELS, 2, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        """(..., rows, columns, CHANNELS) -> (..., rows, columns, 2)."""
        return (
            self.cells(features.flatten(0, -4).permute(0, 3, 1, 2))
            .permute(0, 2, 3, 1)
            .unflatten(0, features.shape[:-3])
        )

    def cells(self, features: Tensor) -> Tensor:
        """The same with channels first. This is what `export` traces."""
        first = self.first(features)
        second = self.second(first)
        x = self.second_again(self.up_to_second(self.third(second), second))
        return self.up_to_blocks(self.first_again(self.up_to_first(x, first)), self.direct(features))
