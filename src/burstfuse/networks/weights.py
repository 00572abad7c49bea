"""Networks to and from weights files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from burstfuse.files import weights
from burstfuse.networks.base import Network, Recipe
from burstfuse.networks.export import export
from burstfuse.networks.fast.network import Fast
from burstfuse.networks.presets import ARCHITECTURES
from burstfuse.networks.trust import TrustNetwork

MOST_LAYERS = 64  # in a row; a damaged count should not keep the loader busy for hours


@dataclass(frozen=True)
class Stored:
    model: Network
    training: list[dict[str, Any]]  # one record for each run that made these weights, oldest first
    optimiser: dict[str, Tensor] = field(default_factory=dict)


def save_weights(path: Path, stored: Stored) -> None:
    model = stored.model
    parameters, optimiser = (
        {name: value.detach().cpu().contiguous().numpy() for name, value in tensors.items()}
        for tensors in (model.state_dict(), stored.optimiser)
    )
    graph = export(model) if isinstance(model, Fast | TrustNetwork) else None
    weights.write(
        path, weights.WeightsFile(model.architecture, model.config, parameters, stored.training, optimiser, graph)
    )


def load_weights(path: Path) -> Stored:
    file = weights.read(path)
    with weights.blaming(path):
        if any(file.config.get(key, 1) > MOST_LAYERS for key in ("blocks", "kernel_layers")):
            raise ValueError("too many layers")
        with torch.device("meta"):  # nothing is allocated for a configuration that the tensors do not bear out
            model = ARCHITECTURES[file.architecture](**file.config)
        model.load_state_dict(
            {name: torch.tensor(value).float() for name, value in file.parameters.items()}, assign=True
        )
        model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return Stored(model, file.training, {name: torch.tensor(value) for name, value in file.optimiser.items()})


def restore_recipe(stored: Stored) -> Stored:
    """For training `stored` further, as it was last trained."""
    if stored.training:
        recipe = stored.training[-1]["recipe"]
        stored.model.recipe = Recipe(**recipe | {"drops": tuple(map(tuple, recipe["drops"]))})
    return stored
