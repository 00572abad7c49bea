"""Faster ways to train and to merge give what the plain ways give. The CUDA tests skip without a GPU."""

import itertools
from functools import partial

import pytest
import torch

import burstfuse
from burstfuse.networks.base import Batch
from burstfuse.networks.presets import PRESETS
from burstfuse.research.training import batches, trainer
from burstfuse.research.training.optimiser import make_optimisers, set_learning_rate
from burstfuse.research.training.steps import RecordedSteps, Steps
from burstfuse.simulate.photos import load_photos
from burstfuse.simulate.protocols import PROTOCOLS

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def test_reused_batches_hold_whole_examples_from_the_latest_ones(monkeypatch):
    monkeypatch.setattr(batches, "KEPT", 10)
    numbers = (torch.tensor([2.0 * n, 2.0 * n + 1]) for n in itertools.count())
    torch.manual_seed(0)

    drawn = list(itertools.islice(batches.reused((Batch([x, -x], [2 * x, 3 * x]) for x in numbers), 4), 200))

    for n, (inputs, (truth, matrices)) in enumerate(drawn):
        assert len(truth) == 8
        assert 2 * (n - 4) <= inputs[0].min() <= inputs[0].max() <= 2 * n + 1
        assert torch.equal(torch.stack([-inputs[1], truth / 2, matrices / 3]), inputs[0].expand(3, -1))
    assert len(torch.cat([batch.targets[0] for batch in drawn]).unique()) > 380


@needs_cuda
@pytest.mark.parametrize("name", ["fast", "ckn", "bpn"])
def test_recorded_steps_learn_what_plain_ones_do(photos, name):
    losses, device = [], torch.device("cuda")
    for kind in (Steps, RecordedSteps):
        torch.manual_seed(0)
        model = PRESETS[name]["small"].build().to(device, memory_format=torch.channels_last)
        optimisers = make_optimisers(model, model.recipe)
        steps = kind(trainer._Objective(model), optimisers)
        stream = batches.batches(
            model, partial(PROTOCOLS[model.recipe.protocol], load_photos(photos)), [0], 0, 0, device
        )
        for step in range(25):
            set_learning_rate(optimisers, model.recipe, 0.95 + step / 500, 10**6)
            losses.append(steps.take(next(stream), 1).item())

    assert losses[25:] == pytest.approx(losses[:25], rel=0.03)


@needs_cuda
@pytest.mark.parametrize("model", ["fast", "ckn", "bpn"])
def test_a_gpu_merges_as_a_processor_does(folder, model):
    gpu, cpu = (burstfuse.merge(folder, model=model, device=device).rgb for device in ("cuda", "cpu"))

    assert abs(gpu - cpu).mean() < 0.005 * cpu.mean()
