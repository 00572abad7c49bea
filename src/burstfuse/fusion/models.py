"""Models by name. Nothing here imports PyTorch until a model is asked for."""

import os
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from burstfuse.core.errors import BurstError

if TYPE_CHECKING:
    import torch

    from burstfuse.networks.base import Model

ARCHITECTURES = {
    "fast": "burstfuse.networks.fast.network:Fast",
    "ckn": "burstfuse.networks.ckn.network:ContinuousKernels",
    "bpn": "burstfuse.networks.bpn.network:BasisPrediction",
    "kpn": "burstfuse.networks.kpn:KernelPrediction",
    "wronski": "burstfuse.models.wronski:Wronski",
    "average": "burstfuse.models.average:AlignedAverage",
    "demo+": "burstfuse.networks.demo_plus:DemoPlus",
}
UNTRAINED = ("wronski", "average", "demo+")  # these need no weights of ours
SHIPPED = Path(__file__).parents[1] / "models" / "trained"


def architecture(name: str) -> "type[Model]":
    return resolve_name(ARCHITECTURES[name])


def weights_file(model: str | os.PathLike[str]) -> Path:
    """The file behind a shipped model's name, or the file named."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.safetensors"))}
    path = shipped.get(str(model), Path(model))
    if not path.is_file():
        raise BurstError(
            f"{model}: no such model or file. Give {', '.join([*shipped, 'wronski', 'average'])}, or a weights file."
        )
    return path


def check_model(model: str | os.PathLike[str]) -> None:
    if str(model) not in UNTRAINED:
        weights_file(model)


def pick_device(name: str) -> "torch.device":
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind in present if present[kind]))
    if not present.get(name):
        raise BurstError(f"Device {name}: PyTorch finds none on this machine. Use auto or cpu.")
    return torch.device(name)


def load_model(
    model: str | os.PathLike[str], device: str = "auto", *, accelerated: bool = True
) -> "tuple[Model, torch.device]":
    """Ready to run. A file is loaded once, for as long as it does not change."""
    if str(model) in UNTRAINED:
        return resolve_name(ARCHITECTURES[str(model)])().eval(), pick_device("cpu")
    path = weights_file(model).resolve()
    return _load(path, path.stat().st_mtime_ns, device, accelerated)


@lru_cache(maxsize=4)
def _load(path: Path, changed: int, device: str, accelerated: bool) -> "tuple[Model, torch.device]":
    from burstfuse.networks.base import one_thread
    from burstfuse.networks.weights import load_weights

    chosen = pick_device(device)
    with one_thread():
        model = load_weights(path).model.to(chosen).eval().requires_grad_(False)
        return model.accelerated(chosen) if accelerated else model, chosen
