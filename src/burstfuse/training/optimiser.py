"""Optimisers and their schedules."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from burstfuse.models.base import Model, Recipe, mixed_precision

WARM_UP = 0.002  # share of the run
YOUTH = 1000  # steps over which a new model takes larger ones
NARROWEST = 16  # a matrix with fewer rows or columns than this is an input or output layer, and stays with Adam


class Muon(torch.optim.Optimizer):
    """Momentum, with each matrix's update made orthogonal (Jordan et al., 2024).

    PyTorch's own takes only two-dimensional parameters, which rules out convolutions.
    """

    def __init__(self, parameters: Iterable[nn.Parameter], lr: float) -> None:
        super().__init__(parameters, {"lr": lr, "momentum": 0.95, "weight_decay": 0.05})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        alike = defaultdict(list)
        for parameter in group["params"]:
            alike[parameter.shape].append(parameter)
        for parameters in alike.values():
            updates = []
            for parameter in parameters:
                state = self.state[parameter]
                if not state:
                    state["momentum"] = torch.zeros_like(parameter)
                state["momentum"].lerp_(parameter.grad, 1 - group["momentum"])
                updates.append(parameter.grad.lerp(state["momentum"], group["momentum"]).flatten(1))
            for parameter, update in zip(parameters, _orthogonalised(torch.stack(updates)), strict=True):
                size = group["lr"] * max(1, update.shape[0] / update.shape[1]) ** 0.5
                parameter.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update.view(parameter.shape), alpha=size)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)
    with mixed_precision(x.device):
        for _ in range(5):
            gram = x @ x.mT
            x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return (x.mT if tall else x).contiguous()


def make_optimisers(model: Model, recipe: Recipe) -> list[torch.optim.Optimizer]:
    parameters = [p for p in model.parameters() if p.requires_grad]
    if recipe.optimiser == "adam":
        return [torch.optim.Adam(parameters, recipe.learning_rate)]
    inner = [p for p in parameters if p.ndim > 1 and min(len(p), p[0].numel()) >= NARROWEST]
    rest = [p for p in parameters if not any(p is q for q in inner)]
    adam = torch.optim.AdamW(rest, recipe.learning_rate / 3, betas=(0.9, 0.99), weight_decay=0, fused=True)
    return [Muon(inner, recipe.learning_rate), adam]


def set_learning_rate(optimisers: list[torch.optim.Optimizer], recipe: Recipe, progress: float, age: int) -> None:
    """`age` counts the model's steps in this run and all earlier ones."""
    if recipe.drops:
        factor = min([1.0] + [factor for start, factor in recipe.drops if progress >= start])
    else:
        # Four times the rate wins a one-minute run by 0.7 dB, but held for long it shuts whole layers down.
        factor = min(0.05 + progress / WARM_UP, 1 - progress) * (1 + 3 * YOUTH / (YOUTH + age))
    for optimiser in optimisers:
        optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * factor
