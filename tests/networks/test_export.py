"""The networks as they run without PyTorch, and the files that hold them."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import burstfuse
from burstfuse.core.graph import Session, as_onnx
from burstfuse.files import weights
from burstfuse.fusion.models import load_model
from burstfuse.models.fast import FastRenderer
from burstfuse.models.lattice import Lattice
from burstfuse.networks.export import export
from burstfuse.networks.fast.network import Fast
from burstfuse.networks.weights import Stored, load_weights, save_weights
from burstfuse.research.training import trainer
from burstfuse.simulate import handheld
from burstfuse.simulate.photos import load_photos


@pytest.fixture(scope="module")
def examples(photos):
    return [handheld.simulate(load_photos(photos), 40, np.random.default_rng(seed)) for seed in range(12)]


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)


def rendered(model, example):
    return model.render(example.cloud, example.cloud.window)


def rewritten(path, change):
    with safe_open(path, "numpy") as file:
        record = json.loads(file.metadata()["burstfuse"])
    tensors = load_file(path)
    change(record, tensors)
    save_file(tensors, target := path.with_name("changed.safetensors"), {"burstfuse": json.dumps(record)})
    return target


@pytest.fixture
def small(tmp_path):
    save_weights(tmp_path / "w.safetensors", Stored(Fast((16, 16), 16), []))
    return tmp_path / "w.safetensors"


@pytest.mark.parametrize("config", [{"widths": (16, 24)}, {"widths": (16, 16, 24, 24), "blocks": 2, "expand": True}])
def test_an_exported_graph_gives_what_its_network_does(examples, config):
    network = Fast(**config).eval()

    exported = FastRenderer(export(network), len(config["widths"]))

    assert rendered(exported, examples[0]) == pytest.approx(rendered(network, examples[0]), abs=1e-5)


def test_the_trust_network_is_shipped_as_the_graph_of_its_weights():
    path, features = weights.SHIPPED / "trust.safetensors", torch.randn(24, 40, 16)

    logits = Session(weights.read(path).graph, ["features"]).run([features.numpy()])

    assert logits == pytest.approx(load_weights(path).model(features[None])[0].detach().numpy(), abs=1e-3)


@pytest.mark.parametrize("expand", [None, False, True], ids=["shipped", "plain", "expanding"])
def test_quantising_errs_far_less_than_the_model_does(photos, examples, tmp_path, expand):
    path = weights.SHIPPED / "fast.safetensors"
    if expand is not None:
        torch.manual_seed(0)
        network, path = Fast((16, 24, 32), 16, blocks=2, leak=0, expand=expand), tmp_path / "w.safetensors"
        network.recipe = replace(network.recipe, crop=32, batch=2)
        trainer.train(Stored(network, []), load_photos(photos), trainer.Run(path, 0.02))
    plain, quantised = load_weights(path).model.eval(), load_model(path)

    def share(model):
        pairs = [(rendered(model, example), rendered(plain, example), example.truth) for example in examples]
        return np.median(
            [np.square(rough - exact).mean() / np.square(exact - true).mean() for rough, exact, true in pairs]
        )

    assert 0 < share(quantised.unquantised()) < share(quantised) < 0.03  # 0.13 dB


def test_onnx_itself_finds_our_encoding_sound():
    graph = weights.read(weights.SHIPPED / "fast.safetensors").graph

    model = onnx.load_model_from_string(as_onnx(graph, Lattice._fields))

    onnx.checker.check_model(model, full_check=True)
    assert [node.op_type for node in model.graph.node] == [node.operator for node in graph.nodes]
    for tensor in model.graph.initializer:
        assert np.array_equal(onnx.numpy_helper.to_array(tensor), graph.constants[tensor.name])


def test_format_1_with_its_peaks_runs_quantised_and_exports_to_the_same_picture(examples, tmp_path, cli):
    def as_format_1(record, tensors):
        record["format_version"], record["config"]["peaks"] = 1, record["config"].pop("activation_ranges")
        del record["graph"]
        for name in [name for name in tensors if name.startswith("graph.")]:
            del tensors[name]

    (tmp_path / "w.safetensors").write_bytes((weights.SHIPPED / "fast.safetensors").read_bytes())
    old, new = rewritten(tmp_path / "w.safetensors", as_format_1), tmp_path / "new.safetensors"

    assert cli("export", old, "-o", new).code == 0

    assert weights.read(new).training == weights.read(old).training
    for path in (old, new):
        assert np.array_equal(rendered(load_model(path), examples[0]), rendered(load_model("fast"), examples[0]))


@pytest.mark.parametrize(
    "node",
    [
        ["Loop", ["base"], "x", {}],
        ["EPContext", [], "x", {}],
        ["Conv", ["base", "c0"], "x", {"location": "other.bin"}],
        ["Add", ["base", "missing"], "output", {}],
    ],
)
def test_a_weights_file_holds_only_arithmetic_and_names_no_file(small, folder, cli, node):
    changed = rewritten(small, lambda record, tensors: record["graph"].append(node))

    assert cli("merge", folder, "--model", changed).refused("changed.safetensors", "damaged")


def test_a_damaged_graph_is_refused_or_runs(small, examples):
    rng, refused = np.random.default_rng(0), 0
    junk = [None, -1, 2**70, 0.5, "c3", "v2", "Mul", [], ["v1"], [[1]], {}, {"perm": [9, 0]}, {"pads": [-5] * 4}]

    def damage(record, tensors):
        record["graph"][rng.integers(len(record["graph"]))][rng.integers(4)] = junk[rng.integers(len(junk))]

    for n in range(60):
        try:
            model = load_model(rewritten(small, damage).rename(small.with_name(f"{n}.safetensors")))
        except burstfuse.BurstError:
            refused += 1
        else:
            assert rendered(model, examples[0]).shape == (40, 40, 3)
    assert refused > 40


def test_the_trust_network_is_no_model_to_merge_with(folder, cli):
    assert cli("merge", folder, "--model", weights.SHIPPED / "trust.safetensors").refused("no picture")
