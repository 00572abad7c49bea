"""The weights format: safetensors, with a JSON record of the architecture and its training.

A checkpoint is the same file with the optimisers' tensors added, so it can be merged with too.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from burstfuse.core.errors import BurstError
from burstfuse.files.atomic import replacing
from burstfuse.fusion.models import architecture
from burstfuse.networks.base import Model

FORMAT_VERSION = 1
OPTIMISER = "optimiser."  # prefix of a checkpoint's extra tensors
MOST_LAYERS = 64  # in a row; a damaged count should not keep the loader busy for hours


@dataclass(frozen=True)
class Stored:
    model: Model
    training: list[dict[str, Any]]  # one record for each run that made these weights, oldest first
    optimiser: dict[str, Tensor] = field(default_factory=dict)


def save_weights(path: Path, stored: Stored) -> None:
    record = {
        "format_version": FORMAT_VERSION,
        "architecture": stored.model.architecture,
        "config": stored.model.config,
        "training": stored.training,
    }
    tensors = stored.model.state_dict() | {OPTIMISER + name: value for name, value in stored.optimiser.items()}
    tensors = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
    with replacing(path) as temporary:
        temporary.write_bytes(save(tensors, {"burstfuse": json.dumps(record)}))


def load_weights(path: Path) -> Stored:
    remedy = "Give a file that `burstfuse train` wrote, or a model's name."
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if "burstfuse" not in metadata:
                raise BurstError(f"{path}: these weights belong to another program. {remedy}")
            record = json.loads(metadata["burstfuse"])
            if record["format_version"] > FORMAT_VERSION:
                raise BurstError(f"{path}: written in format {record['format_version']}. Upgrade burstfuse.")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        optimiser = {name.removeprefix(OPTIMISER): tensors.pop(name) for name in list(tensors) if OPTIMISER in name}
        if not all(value.isfinite().all() for value in tensors.values()):
            raise ValueError("some weights are not numbers")
        if any(record["config"].get(key, 1) > MOST_LAYERS for key in ("blocks", "kernel_layers")):
            raise ValueError("too many layers")
        with torch.device("meta"):  # nothing is allocated for a configuration that the tensors do not bear out
            model = architecture(record["architecture"])(**record["config"])
        model.load_state_dict({name: value.float() for name, value in tensors.items()}, assign=True)
        return Stored(model.to(memory_format=torch.channels_last), list(record["training"]), optimiser)  # type: ignore[call-overload]
    except (
        OSError,
        SafetensorError,
        ValueError,
        KeyError,
        TypeError,
        IndexError,
        AttributeError,
        RuntimeError,
    ) as error:
        cause = str(error).partition("\n")[0]
        raise BurstError(f"{path}: damaged, or not a weights file ({cause}). {remedy}") from error
