"""Named sizes of the trainable models, and variants of them."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch

from burstfuse.core.errors import BurstError
from burstfuse.networks.base import Network, Recipe
from burstfuse.networks.bpn.network import BasisPrediction
from burstfuse.networks.ckn.network import ContinuousKernels
from burstfuse.networks.fast.network import Fast
from burstfuse.networks.kpn import KernelPrediction
from burstfuse.networks.trust import TrustNetwork

ARCHITECTURES: dict[str, type[Network]] = {
    kind.architecture: kind for kind in (Fast, ContinuousKernels, BasisPrediction, KernelPrediction, TrustNetwork)
}


@dataclass(frozen=True)
class Preset:
    architecture: str
    config: dict[str, Any] = field(default_factory=dict)  # beyond the architecture's defaults, which are the paper's
    recipe: Recipe | None = None

    def but(self, protocol: str | None = None, **changes: Any) -> "Preset":
        recipe = self.recipe or ARCHITECTURES[self.architecture].recipe
        return Preset(self.architecture, self.config | changes, replace(recipe, protocol=protocol or recipe.protocol))

    def build(self, seed: int = 0) -> Network:
        torch.manual_seed(seed)
        model = ARCHITECTURES[self.architecture](**self.config)
        model.recipe = self.recipe or model.recipe
        return model


SMALL_SCUNET = {"width": 32, "blocks": 1, "window": 4}
SMALL_UNET = {"widths": [24, 32, 48, 64, 64], "condition": True}
CKN_RECIPE, BPN_RECIPE = Recipe("ckn_wide", 32, 6), Recipe("kpn_raw", 64, 4)
SMALL_KERNELS = {
    "kernel_width": 32,
    "kernel_layers": 2,
    "normalisation": "centred",
    "condition": True,
    "taper": 40,
    "pixels": 256,
}

PRESETS = {
    "fast": {"small": Preset("fast", {"widths": [64, 96, 128], "leak": 0, "expand": True})},
    "ckn": {"paper": Preset("ckn"), "small": Preset("ckn", SMALL_SCUNET | SMALL_KERNELS, CKN_RECIPE)},
    "bpn": {
        "paper": Preset("bpn"),
        "small": Preset(
            "bpn",
            SMALL_UNET | {"colour": True, "basis": 32, "basis_widths": [48, 32, 32, 16], "head_start": True},
            BPN_RECIPE,
        ),
    },
    "trust": {"small": Preset("trust")},
    "kpn": {"paper": Preset("kpn"), "small": Preset("kpn", SMALL_UNET | {"colour": True}, BPN_RECIPE)},
}


def find_preset(model: str, preset: str) -> Preset:
    if model not in PRESETS:
        raise BurstError(f"{model}: not a model that can be trained. Give {', '.join(PRESETS)}, or a weights file.")
    if preset not in PRESETS[model]:
        raise BurstError(f"{model} has no preset {preset}. Give {' or '.join(PRESETS[model])}.")
    return PRESETS[model][preset]
