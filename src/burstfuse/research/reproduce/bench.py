"""Training and scoring the rows of a table, at equal budgets."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from burstfuse.core.noise import NoiseModel
from burstfuse.core.parallel import Workers
from burstfuse.models.renderer import Renderer
from burstfuse.networks.base import Network
from burstfuse.networks.presets import Preset
from burstfuse.networks.weights import Stored, load_weights
from burstfuse.research.evaluation import Score, Test, evaluate
from burstfuse.research.training.trainer import Run, train


@dataclass(frozen=True)
class Bench:
    train_photos: list[np.ndarray]
    test_photos: list[np.ndarray]
    minutes: float  # for each trained row
    folder: Path  # keeps the weights, so that an interrupted table goes on, and tables share their rows
    device: torch.device
    workers: Workers
    crops: int
    seed: int = 0
    simulators: int = 0  # worker processes
    reuse: int = 1
    announce: Callable[[str], None] = lambda line: None

    def trained(self, preset: Preset) -> Network:
        model = preset.build(self.seed)
        photos = [photo[::64, ::64].tobytes() for photo in self.train_photos]
        identity = repr((model.config, model.recipe, self.minutes, self.seed, self.device.type, photos))
        identity += f" reused {self.reuse} times" * (self.reuse > 1)
        path = self.folder / f"{model.architecture}-{hashlib.sha256(identity.encode()).hexdigest()[:10]}.safetensors"
        if not path.exists():
            self.announce(f"Training {path} for {self.minutes:g} minutes")
            run = Run(
                path,
                self.minutes,
                self.seed,
                resume=True,
                workers=self.simulators,
                device=self.device,
                reuse=self.reuse,
            )
            train(Stored(model, []), self.train_photos, run)
        return load_weights(path).model.to(self.device).eval()

    def score(self, model: Renderer, test: Test, noise: NoiseModel) -> Score:
        return evaluate(model, self.test_photos, test, noise, self.workers, self.crops)
