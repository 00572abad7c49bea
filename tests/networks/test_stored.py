"""Files that users stored with a release must open, whole, in every later one. Never regenerate these."""

from pathlib import Path

import numpy as np
import pytest

from burstfuse.core import cfa
from burstfuse.core.noise import NoiseModel
from burstfuse.fusion.models import load_model
from burstfuse.networks.weights import load_weights
from burstfuse.research.training import trainer
from burstfuse.samples.cloud import Cloud
from burstfuse.simulate.camera import as_samples, translation
from burstfuse.simulate.photos import load_photos

STORED = Path(__file__).parents[1] / "stored"


def rendered(model):
    y, x = np.mgrid[:32, :32]
    frames = [
        as_samples(
            0.3 + 0.2 * np.sin(0.7 * x + 0.02 * y * y + n)[..., None], cfa.RGGB, translation((0.3 * n, -0.2 * n))
        )
        for n in range(3)
    ]
    cloud = Cloud(frames, NoiseModel.of(1e-3, 1e-5), (32, 32))
    return model.render(cloud, cloud.window)


@pytest.mark.parametrize("path", sorted(STORED.glob("*.safetensors")), ids=lambda path: path.name)
def test_stored_weights_still_give_the_same_picture(path):
    expected = np.load(STORED / f"{path.name.partition('.')[0]}.npy")

    for model in (load_weights(path).model.eval(), load_model(path, "cpu")):
        assert abs(rendered(model) - expected).mean() < 0.002  # bfloat16 or 8 bits against float32


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_checkpoint_still_resumes(photos, tmp_path, version):
    run = trainer.Run(tmp_path / f"fast-{version}.safetensors", 0.05, resume=True)
    run.checkpoint.write_bytes((STORED / run.checkpoint.name).read_bytes())
    stored = load_weights(run.checkpoint)
    steps = stored.training[-1]["steps"]
    run = trainer.Run(run.output, stored.training[-1]["seconds"] / 60 + 0.001, resume=True)

    assert trainer.train(stored, load_photos(photos), run).training[-1]["steps"] > steps
