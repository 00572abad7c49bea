"""Optimisers and their schedules."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from burstfuse.networks.base import Network, Recipe
from burstfuse.networks.devices import mixed_precision

WARM_UP = 0.002  # share of the run
BOOST_STEPS = 1000  # a new model's learning rate is raised, by half as much after this many steps
NARROWEST = 16  # a matrix with fewer rows or columns than this is an input or output layer, and stays with Adam


class Muon(torch.optim.Optimizer):
    """Momentum, with each matrix's update made orthogonal (Jordan et al., 2024).

    PyTorch's own takes only two-dimensional parameters, which rules out convolutions.
    """

    def __init__(self, parameters: Iterable[nn.Parameter], lr: Tensor) -> None:
        super().__init__(parameters, {"lr": lr, "momentum": 0.95, "weight_decay": 0.05})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        alike = defaultdict(list)
        for parameter in group["params"]:
            alike[parameter.shape].append(parameter)
        for parameters in alike.values():
            for parameter in parameters:
                if not self.state[parameter]:
                    self.state[parameter]["momentum"] = torch.zeros_like(parameter)
            momenta, gradients = [self.state[p]["momentum"] for p in parameters], [p.grad for p in parameters]
            torch._foreach_lerp_(momenta, gradients, 1 - group["momentum"])
            ahead = torch.stack(torch._foreach_lerp(gradients, momenta, group["momentum"]))
            updates = _orthogonalised(ahead.flatten(2))
            updates = updates.float() * (group["lr"] * max(1, updates.shape[1] / updates.shape[2]) ** 0.5)
            torch._foreach_mul_(parameters, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_sub_(parameters, updates.view(ahead.shape).unbind())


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


def make_optimisers(model: Network, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Their learning rates are tensors, so that a recorded step follows the schedule."""
    parameters = [p for p in model.parameters() if p.requires_grad]
    device = parameters[0].device

    def adam(group: list[nn.Parameter], decay: float) -> torch.optim.Optimizer:
        rate = torch.tensor(recipe.learning_rate, device=device if device.type == "cuda" else "cpu")
        return torch.optim.Adam(group, rate, (0.9, decay), fused=True, capturable=rate.is_cuda)

    if recipe.optimiser == "adam":
        return [adam(parameters, 0.999)]
    inner = [p for p in parameters if p.ndim > 1 and min(len(p), p[0].numel()) >= NARROWEST]
    rest = [p for p in parameters if not any(p is q for q in inner)]
    return [Muon(inner, torch.tensor(recipe.learning_rate, device=device)), adam(rest, 0.99)]


def set_learning_rate(optimisers: list[torch.optim.Optimizer], recipe: Recipe, progress: float, age: int) -> None:
    """`age` counts the model's steps in this run and all earlier ones."""
    if recipe.drops:
        factor = min([1.0] + [factor for start, factor in recipe.drops if progress >= start])
    else:
        # Four times the rate wins a one-minute run by 0.7 dB, but held for long it shuts whole layers down.
        factor = min(0.05 + progress / WARM_UP, 1 - progress) * (1 + 3 * BOOST_STEPS / (BOOST_STEPS + age))
    for optimiser, share in zip(optimisers, (1, 1 / 3), strict=False):  # beside Muon, Adam takes smaller steps
        optimiser.param_groups[0]["lr"].fill_(recipe.learning_rate * factor * share)
