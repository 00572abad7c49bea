"""The simulator, the trainer and the weights format."""

import json
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file

from burstfuse import BurstError
from burstfuse.core import cfa
from burstfuse.core.window import Window
from burstfuse.files.weights import FORMAT_VERSION, SHIPPED
from burstfuse.models import lattice
from burstfuse.networks.fast.network import Fast
from burstfuse.networks.presets import PRESETS
from burstfuse.networks.weights import Stored, load_weights, save_weights
from burstfuse.research.training import trainer
from burstfuse.samples.cloud import Points
from burstfuse.simulate.camera import as_samples
from burstfuse.simulate.photos import load_photos
from burstfuse.simulate.protocols import PROTOCOLS


def tiny():
    torch.manual_seed(0)
    model = Fast(widths=(16, 16), basis=16)
    model.recipe = replace(model.recipe, crop=32, batch=2)
    return Stored(model, [])


def test_a_splat_keeps_each_samples_weight_value_and_position():
    rng = np.random.default_rng(0)
    x, y, value, weight = rng.uniform(0, (9, 7, 1, 2), (50, 4)).astype(np.float32).T.copy()
    nodes = lattice.empty_lattice(Window(0, 0, 8, 10), 2)

    lattice.splat(nodes, Points(x, y, value, weight, np.ones(50, np.uint8)), 2)

    rows, columns = np.indices(nodes.shape[1:3]) / 2 - 1
    moments = [
        nodes[1, ..., 0].sum(),
        nodes[1, ..., 1].sum(),
        (nodes[1, ..., 1] * columns).sum(),
        (nodes[1, ..., 1] * rows).sum(),
    ]
    assert moments == pytest.approx([weight @ value, weight.sum(), weight @ x, weight @ y], rel=1e-5)
    assert not nodes[::2].any()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_simulated_samples_lie_where_the_truth_has_their_value(photos, protocol):
    pictures, errors = load_photos(photos), []
    for seed in range(150):
        example = PROTOCOLS[protocol](pictures, 48, np.random.default_rng(seed))
        points = example.cloud.sources[0].points(Window(2, 2, 44, 44))
        at = np.rint([points.y + 2, points.x + 2]).astype(int)
        errors.append(
            [
                np.square(points.value - example.truth[at[0] + dy, at[1] + dx, points.colour]).mean()
                for dy, dx in [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)]
            ]
        )

    here, *beside = np.log(errors).mean(0)
    assert here < min(beside) - 0.1
    assert np.ptp(beside[:2]) < 0.15 > np.ptp(beside[2:])


def test_the_lattice_is_finite_and_of_moderate_size_for_every_simulated_burst(photos):
    pictures, rng = load_photos(photos), np.random.default_rng(0)
    for _ in range(150):
        cloud = PROTOCOLS["handheld"](pictures, 32, rng).cloud

        assert abs(lattice.build(cloud, cloud.window).features).max() < 200


def test_training_improves_and_records_how(photos, tmp_path):
    trainer.train(tiny(), load_photos(photos), trainer.Run(tmp_path / "w.safetensors", 0.08, seed=3))

    (record,) = load_weights(tmp_path / "w.safetensors").training

    assert record["curve"][-1]["psnr"] > record["curve"][0]["psnr"] + 0.5
    assert (record["seed"], record["recipe"]["crop"], record["minutes"]) == (3, 32, 0.08)
    assert [path.name for path in tmp_path.iterdir()] == ["w.safetensors"]


def test_a_stopped_run_goes_on_from_its_checkpoint(photos, tmp_path):
    run, seen = trainer.Run(tmp_path / "w.safetensors", 0.03, resume=True), []

    def stop(point):
        seen.append(point)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer.train(tiny(), load_photos(photos), run, stop)
    assert load_weights(run.checkpoint).optimiser

    (record,) = trainer.train(tiny(), load_photos(photos), run).training

    assert record["curve"][0] == seen[0]
    assert record["steps"] > seen[0]["step"]


def test_trained_weights_can_be_trained_further_evaluated_and_merged_with(photos, folder, tmp_path, cli):
    first, second = tmp_path / "a.safetensors", tmp_path / "b.safetensors"
    save_weights(first, trainer.train(tiny(), load_photos(photos), trainer.Run(first, 0.01)))

    assert "validation" in cli("train", first, photos, "-o", second, "--minutes", 0.01, "--threads", 1).out

    assert [record["recipe"]["crop"] for record in load_weights(second).training] == [32, 32]
    assert cli("merge", folder, "--model", second).code == 0
    assert cli("train", "fast", photos, "-o", second).refused("--force")


def test_two_processes_train_one_model(photos, tmp_path):
    save_weights(
        tmp_path / "a.safetensors",
        trainer.train(tiny(), load_photos(photos), trainer.Run(tmp_path / "a.safetensors", 0.001)),
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    arguments = [
        "train",
        tmp_path / "a.safetensors",
        photos,
        "-o",
        tmp_path / "b.safetensors",
        "--minutes",
        "0.05",
        "--device",
        "cpu",
    ]

    done = subprocess.run([*torchrun, "-m", "burstfuse", *arguments], capture_output=True, text=True, timeout=240)

    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Wrote") == 1
    assert load_weights(tmp_path / "b.safetensors").training[-1]["processes"] == 2


def test_evaluation_is_repeatable_and_falls_with_the_gain(photos, cli):
    first, second = (cli("evaluate", photos, "--crops", 2).out for _ in range(2))

    scores = [float(line.split("|")[2]) for line in first.splitlines()[2:]]
    assert first == second
    assert len(scores) == 4
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.safetensors")), ids=lambda path: path.stem)
def test_shipped_weights_state_their_format_architecture_and_recipe(path):
    with safe_open(path, "pt") as file:
        record = json.loads(file.metadata()["burstfuse"])

    assert record["format_version"] <= FORMAT_VERSION
    assert (record["architecture"], "graph" in record) == (path.stem, path.stem in ("fast", "trust"))
    assert all(run["recipe"] and run["steps"] and run["curve"] for run in record["training"])
    assert not load_weights(path).optimiser


@pytest.mark.parametrize("fault", ["truncated", "pickle", "foreign", "newer", "other shape", "huge", "not a number"])
def test_bad_weights_give_one_clear_line(folder, tmp_path, cli, fault):
    path, tensors = tmp_path / "w.safetensors", tiny().model.state_dict()
    record = {"format_version": 1, "architecture": "fast", "config": tiny().model.config, "training": []}
    changes = {"newer": {"format_version": 99}, "other shape": {"config": {}}, "huge": {"config": {"blocks": 10**9}}}
    if fault == "not a number":
        tensors["stem.bias"][0] = torch.nan
    save_file(tensors, path, None if fault == "foreign" else {"burstfuse": json.dumps(record | changes.get(fault, {}))})
    if fault == "truncated":
        path.write_bytes(path.read_bytes()[:-100])
    if fault == "pickle":
        torch.save(tensors, path)

    words = {"foreign": "another program", "newer": "Upgrade"}.get(fault, "damaged")
    assert cli("merge", folder, "--model", path).refused("w.safetensors", words)


@pytest.mark.parametrize("seed", range(6))
def test_a_window_holds_exactly_the_samples_that_land_in_it(seed):
    rng = np.random.default_rng(seed)
    to_output = np.eye(2, 3) * rng.uniform(1, 3) + rng.normal(0, (0.1, 0.1, 9), (3, 2, 3))
    values, dead = rng.permutation(70 * 90).reshape(70, 90, 1).astype(float), rng.random((70, 90)) < 0.01
    frame = as_samples(values, cfa.XTRANS, to_output, defects=dead)
    window, colours = Window(*rng.integers(0, 60, 2).tolist(), 40, 50), cfa.tiled(cfa.XTRANS, (70, 90)).ravel()
    sites = np.vstack([np.indices((70, 90))[::-1].reshape(2, -1), np.ones(70 * 90)])
    x, y = np.einsum("nij,jn->in", to_output[colours], sites) - [[window.left], [window.top]]
    inside = (x > -1) & (x < 50) & (y > -1) & (y < 40) & ~dead.ravel()

    points = frame.points(window)

    found, wanted = np.argsort(points.value), np.argsort(values.ravel()[inside])
    assert np.array_equal(points.colour[found], colours[inside][wanted])
    assert np.stack([points.x, points.y])[:, found] == pytest.approx(np.stack([x, y])[:, inside][:, wanted], abs=1e-3)


def test_a_checkpoint_of_an_earlier_fast_preset_resumes(photos, tmp_path):
    run, old = trainer.Run(tmp_path / "w.safetensors", 0.002, resume=True), Stored(Fast(leak=0.1), [])
    save_weights(run.checkpoint, trainer._begun(old, [], run))

    resumed = trainer.train(Stored(PRESETS["fast"]["small"].build(), []), load_photos(photos), run)

    assert (resumed.model.config["leak"], resumed.model.config["activation_ranges"]) == (0.1, None)


def test_the_checkpoint_of_other_fast_weights_is_not_resumed(photos, tmp_path):
    run = trainer.Run(tmp_path / "w.safetensors", 0.002, resume=True)
    save_weights(run.checkpoint, trainer._begun(tiny(), [], run))

    with pytest.raises(BurstError, match="another model"):
        trainer.train(load_weights(SHIPPED / "fast.safetensors"), load_photos(photos), run)
