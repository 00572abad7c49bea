"""The weights format: safetensors, with a JSON record of the architecture and its training.

A checkpoint is the same file with the optimisers' tensors added, so it can be merged with too.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from burstfuse.core.errors import BurstError
from burstfuse.core.graph import Graph, Node
from burstfuse.files.atomic import replacing

FORMAT_VERSION = 2
SHIPPED = Path(__file__).parents[1] / "trained"
OPTIMISER, GRAPH = "optimiser.", "graph."  # prefixes of the tensors that are not the network's parameters
REMEDY = "Give a file that `burstfuse train` wrote, or a model's name."
Tensors = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class WeightsFile:
    architecture: str
    config: dict[str, Any]  # the arguments of the network's constructor
    parameters: Tensors
    training: list[dict[str, Any]]  # one record for each run that made these weights, oldest first
    optimiser: Tensors = field(default_factory=dict)
    graph: Graph | None = None  # the network, as it runs without PyTorch


def write(path: Path, weights: WeightsFile) -> None:
    record = {
        "format_version": FORMAT_VERSION,
        "architecture": weights.architecture,
        "config": weights.config,
        "training": weights.training,
    }
    tensors = weights.parameters | {OPTIMISER + name: value for name, value in weights.optimiser.items()}
    if weights.graph:
        record["graph"] = weights.graph.nodes
        tensors |= {GRAPH + name: value for name, value in weights.graph.constants.items()}
    with replacing(path) as temporary:
        temporary.write_bytes(save(tensors, {"burstfuse": json.dumps(record)}))


def read(path: Path) -> WeightsFile:
    """A file of any format so far, in the terms of the latest."""
    with blaming(path), safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
        if "burstfuse" not in metadata:
            raise BurstError(f"{path}: these weights belong to another program. {REMEDY}")
        record = json.loads(metadata["burstfuse"])
        if record["format_version"] > FORMAT_VERSION:
            raise BurstError(f"{path}: written in format {record['format_version']}. Upgrade burstfuse.")
        config = dict(record["config"])
        if record["format_version"] == 1 and "peaks" in config:
            config["activation_ranges"] = config.pop("peaks")
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        optimiser, constants = _split_off(tensors, OPTIMISER), _split_off(tensors, GRAPH)
        if not all(np.isfinite(value).all() for value in (*tensors.values(), *constants.values())):
            raise ValueError("some weights are not numbers")
        graph = Graph([Node(*node) for node in record["graph"]], constants) if "graph" in record else None
        return WeightsFile(str(record["architecture"]), config, tensors, list(record["training"]), optimiser, graph)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """What goes wrong within is the fault of the weights at `path`."""
    try:
        yield
    except (OSError, SafetensorError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise BurstError(f"{path}: damaged, or not a weights file ({cause}). {REMEDY}") from error


def _split_off(tensors: Tensors, prefix: str) -> Tensors:
    return {name.removeprefix(prefix): tensors.pop(name) for name in list(tensors) if name.startswith(prefix)}
