"""From what the user names to a renderer. PyTorch is imported only for the models and devices that need it."""

import os
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from burstfuse.core.errors import BurstError
from burstfuse.core.extras import require
from burstfuse.files import weights
from burstfuse.models.average import AlignedAverage
from burstfuse.models.fast import FastRenderer
from burstfuse.models.renderer import Renderer
from burstfuse.models.wronski import Wronski

if TYPE_CHECKING:
    from burstfuse.networks.base import Network

ModelChoice = str | os.PathLike[str] | Renderer
SHIPPED_MODELS = ("fast", "ckn", "bpn")
UNTRAINED: dict[str, type[Renderer]] = {"wronski": Wronski, "average": AlignedAverage}
DEMO_PLUS = "demo+"


def model_name(model: ModelChoice) -> str:
    return Path(model).name if isinstance(model, str | os.PathLike) else type(model).__name__


def weights_file(model: str | os.PathLike[str]) -> Path:
    """The file behind a shipped model's name, or the file named."""
    path = weights.SHIPPED / f"{model}.safetensors" if model in SHIPPED_MODELS else Path(model).expanduser()
    if not os.path.isfile(path):
        names = ", ".join([*SHIPPED_MODELS, *UNTRAINED])
        raise BurstError(f"{model}: no such model or file. Give {names}, or a weights file.")
    return path


def check_model(model: ModelChoice) -> None:
    """Refuse what can be refused without loading it."""
    if model in ("ckn", "bpn", DEMO_PLUS):
        require("research", f"The model {model}")
    elif isinstance(model, str | os.PathLike) and model not in UNTRAINED:
        weights_file(model)


def load_model(model: ModelChoice, device: str = "auto") -> Renderer:
    """Ready to run. A file is loaded once, for as long as it does not change."""
    check_model(model)
    if not isinstance(model, str | os.PathLike):
        return model
    if model in UNTRAINED:
        return UNTRAINED[str(model)]()
    if model == DEMO_PLUS:
        from burstfuse.networks.demo_plus import DemoPlus

        return DemoPlus()
    path = weights_file(model).resolve()
    # The processor builds the fast model's input, so a GPU is used for it only when asked for by name.
    if device in ("auto", "cpu") and (fast := _exported(path, path.stat().st_mtime_ns)):
        return fast
    require("research", f"The model {model}" if device in ("auto", "cpu") else f"Device {device}")
    from burstfuse.networks.devices import pick_device
    from burstfuse.networks.placement import OnGpu

    network, chosen = _network(path, path.stat().st_mtime_ns), pick_device(device)
    return network if chosen.type == "cpu" else OnGpu(network, chosen, optional=device == "auto")


@lru_cache(maxsize=4)
def _exported(path: Path, changed: int) -> FastRenderer | None:
    file = weights.read(path)
    if file.architecture == "trust":
        raise BurstError(f"{path}: these weights judge frames, and make no picture. Give those of fast, ckn or bpn.")
    if file.architecture != "fast":
        return None
    if (graph := file.graph) is None:
        require("research", f"{path}: a file of format 1")
        from burstfuse.networks.export import export

        graph = export(_network(path, changed))
    with weights.blaming(path):
        return FastRenderer(graph, len(file.config["widths"]))


@lru_cache(maxsize=4)
def _network(path: Path, changed: int) -> "Network":
    from burstfuse.networks.weights import load_weights

    return load_weights(path).model.eval().requires_grad_(False)
