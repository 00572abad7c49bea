"""One training loop for every model: a time budget, checkpoints, a validation curve, and `torchrun`."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed, nn

from burstfuse.core.colour import srgb_encode
from burstfuse.core.errors import BurstError
from burstfuse.core.metrics import psnr
from burstfuse.networks.base import Batch, Network
from burstfuse.networks.losses import merged_error, training_loss
from burstfuse.networks.weights import Stored, load_weights, restore_recipe, save_weights
from burstfuse.research.training.batches import batches, collate, reused
from burstfuse.research.training.optimiser import make_optimisers, set_learning_rate
from burstfuse.research.training.steps import RecordedSteps, Steps
from burstfuse.simulate.camera import Example
from burstfuse.simulate.mismatches import Mismatches
from burstfuse.simulate.protocols import simulator

VALIDATIONS = 20  # points on the curve; each also writes a checkpoint
LONGEST_GAP_S = 300  # between checkpoints
HELD_OUT = 25  # one photo in this many is kept for validation


@dataclass(frozen=True)
class Run:
    output: Path
    minutes: float
    seed: int = 0
    resume: bool = False
    workers: int = 0  # processes that simulate bursts
    device: torch.device = torch.device("cpu")  # noqa: RUF009
    reuse: int = 1  # how often each burst is trained on, on average; batches grow by the same factor
    darks: np.ndarray | None = None  # real read noise for the simulator

    @property
    def checkpoint(self) -> Path:
        return self.output.with_suffix(".checkpoint.safetensors")


class _Objective(nn.Module):
    """DistributedDataParallel only follows `forward`."""

    def __init__(self, model: Network) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Batch, progress: float) -> Tensor:
        return training_loss(self.model, batch, progress)


def train(
    start: Stored, photos: list[np.ndarray], run: Run, report: Callable[[dict[str, float]], None] = lambda point: None
) -> Stored:
    """Train `start` for `run.minutes` and write it to `run.output`. `report` gets each point of the curve."""
    stored = _resumed(start, run) if run.resume and run.checkpoint.exists() else _begun(start, photos, run)
    model, record = stored.model, stored.training[-1]
    record["minutes"] = run.minutes
    held_out = photos[HELD_OUT // 2 :: HELD_OUT] or photos
    photos = [photo for n, photo in enumerate(photos) if n % HELD_OUT != HELD_OUT // 2]
    recipe, simulate = model.recipe, simulator(model.recipe.protocol, run.darks)
    rng = np.random.default_rng(0)
    validation = [simulate(held_out, recipe.crop, rng) for _ in range(min(96, 8 + round(20 * run.minutes)))]
    with _processes(run.device) as (rank, device):
        model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimisers = make_optimisers(model, recipe)
        _restore(optimisers, stored.optimiser)
        objective: nn.Module = _Objective(model)
        if distributed.is_initialized():
            objective = nn.parallel.DistributedDataParallel(objective)
            record["processes"] = distributed.get_world_size()
        recorded = device.type == "cuda" and not distributed.is_initialized()
        steps = (RecordedSteps if recorded else Steps)(objective, optimisers)
        budget_s = 60 * run.minutes
        gap_s = min(budget_s / VALIDATIONS, LONGEST_GAP_S)
        losses = []
        stream = batches(model, partial(simulate, photos), (record["seed"], rank), record["steps"], run.workers, device)
        if run.reuse > 1:
            stream = reused(stream, run.reuse)
        while record["seconds"] < budget_s:
            wall, busy = time.perf_counter(), time.process_time()
            progress = record["seconds"] / budget_s
            torch.manual_seed(hash((record["seed"], rank, record["steps"])))
            set_learning_rate(optimisers, recipe, progress, sum(run["steps"] for run in stored.training))
            losses.append(steps.take(next(stream), progress if len(stored.training) == 1 else 1))
            # A machine that slept is not charged for it.
            spent = torch.tensor(min(time.perf_counter() - wall, time.process_time() - busy + 1))
            if distributed.is_initialized():
                spent = spent.to(device)
                distributed.broadcast(spent, 0)
            before = record["seconds"]
            record["seconds"] += spent.item()
            record["steps"] += 1
            if rank == 0 and (record["seconds"] // gap_s > before // gap_s or record["seconds"] >= budget_s):
                point = {
                    "step": record["steps"],
                    "minutes": round(record["seconds"] / 60, 2),
                    "loss": round(torch.stack(losses).nanmean().item(), 5),
                    "psnr": round(_validate(model, validation), 3),
                }
                losses.clear()
                record["curve"].append(point)
                save_weights(run.checkpoint, Stored(model, stored.training, _optimiser_tensors(optimisers)))
                report(point)
        finished = Stored(model.cpu().eval(), stored.training)
        if rank == 0:
            save_weights(run.output, finished)
            run.checkpoint.unlink(missing_ok=True)
    return finished


def _validate(model: Network, examples: list[Example | Mismatches]) -> float:
    """Mean PSNR as displayed, on bursts simulated from photos that training never sees."""
    model.eval()
    with model.calibrating():
        scores = [min(_score(model, example), 60) for example in examples]
    model.train()
    return float(np.mean(scores))


def _score(model: Network, example: Example | Mismatches) -> float:
    if isinstance(example, Mismatches):
        batch = collate(model, [example]).map(lambda x: x.to(model.device))
        with torch.no_grad():
            return -10 * merged_error(model(*batch.inputs), batch).mean().log10().item()
    rgb = model.render(example.cloud, example.cloud.window)
    return psnr(*(srgb_encode(x @ example.camera_to_display.T) for x in (rgb, example.truth)))


def _begun(start: Stored, photos: list[np.ndarray], run: Run) -> Stored:
    record = {"recipe": asdict(start.model.recipe), "photos": len(photos), "seed": run.seed, "device": run.device.type}
    record |= {"threads": torch.get_num_threads(), "workers": run.workers, "reuse": run.reuse, "processes": 1}
    record |= {"darks": 0 if run.darks is None else len(run.darks)}
    record |= {"steps": 0, "seconds": 0.0, "curve": []}
    return Stored(start.model.train(), [*start.training, record])


def _resumed(start: Stored, run: Run) -> Stored:
    stored = load_weights(run.checkpoint)
    # Training measures the ranges. A new fast model is its one preset, which may have changed since the checkpoint.
    same = stored.model.config | {"activation_ranges": None} == start.model.config | {"activation_ranges": None}
    is_preset = start.model.architecture == "fast" and not start.training
    if stored.model.architecture != start.model.architecture or not (same or is_preset):
        raise BurstError(f"{run.checkpoint}: the checkpoint of another model. Choose another output name.")
    return restore_recipe(stored)


def _optimiser_tensors(optimisers: list[torch.optim.Optimizer]) -> dict[str, Tensor]:
    return {
        f"{n}.{parameter}.{name}": value
        for n, optimiser in enumerate(optimisers)
        for parameter, state in optimiser.state_dict()["state"].items()
        for name, value in state.items()
    }


def _restore(optimisers: list[torch.optim.Optimizer], tensors: dict[str, Tensor]) -> None:
    states = [optimiser.state_dict() for optimiser in optimisers]
    for key, value in tensors.items():
        n, parameter, name = key.split(".")
        like = optimisers[int(n)].param_groups[0]["params"][int(parameter)]
        if value.shape == like.shape:  # fused optimisers need their state laid out as the parameter is
            value = torch.empty_like(like).copy_(value)
        states[int(n)]["state"].setdefault(int(parameter), {})[name] = value
    for optimiser, state in zip(optimisers, states, strict=True):
        optimiser.load_state_dict(state)


@contextmanager
def _processes(device: torch.device) -> Iterator[tuple[int, torch.device]]:
    """This process's rank and device: under `torchrun`, as one of a group."""
    if not distributed.is_available() or not distributed.is_torchelastic_launched():
        yield 0, device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield distributed.get_rank(), device
    finally:
        distributed.destroy_process_group()
