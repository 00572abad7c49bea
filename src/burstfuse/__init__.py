"""Merge a handheld burst of raw photos, or one raw, into one clean linear picture."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["Burst", "BurstError", "Development", "NoiseModel", "Renderer", "Result", "Samples", "merge", "reconstruct"]

if TYPE_CHECKING:
    from burstfuse.core.errors import BurstError
    from burstfuse.core.noise import NoiseModel
    from burstfuse.fusion.burst import Burst
    from burstfuse.fusion.pipeline import merge
    from burstfuse.fusion.result import Result
    from burstfuse.fusion.scattered import Samples, reconstruct
    from burstfuse.models.renderer import Renderer
    from burstfuse.output.development import Development

_HOMES = {
    "Burst": "fusion.burst",
    "BurstError": "core.errors",
    "Development": "output.development",
    "NoiseModel": "core.noise",
    "Renderer": "models.renderer",
    "Result": "fusion.result",
    "Samples": "fusion.scattered",
    "merge": "fusion.pipeline",
    "reconstruct": "fusion.scattered",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `burstfuse --help` returns at once."""
    if name not in _HOMES:
        raise AttributeError(f"module 'burstfuse' has no attribute {name!r}")
    return getattr(import_module(f"burstfuse.{_HOMES[name]}"), name)
