"""CKN, BPN and their baselines."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import scenes
import torch
from PIL import Image

from burstfuse.core import cfa, metrics
from burstfuse.core.noise import NoiseModel
from burstfuse.core.parallel import Workers
from burstfuse.core.window import Window
from burstfuse.fusion.models import load_model
from burstfuse.models.stack import quick_demosaick
from burstfuse.networks.bpn import filtering
from burstfuse.networks.ckn.kernels import Sums, combine
from burstfuse.networks.ckn.neighbours import SampleIndex
from burstfuse.networks.ckn.scunet import SCUNet
from burstfuse.networks.losses import training_loss
from burstfuse.networks.presets import PRESETS
from burstfuse.research import evaluation
from burstfuse.research.kernels.samples import sample_weights
from burstfuse.research.reproduce import bpn as bpn_tables
from burstfuse.research.reproduce import ckn as ckn_tables
from burstfuse.research.training.batches import collate
from burstfuse.research.training.optimiser import make_optimisers
from burstfuse.samples.cloud import Cloud, Points
from burstfuse.samples.scattered import Scattered
from burstfuse.simulate import papers
from burstfuse.simulate.camera import as_samples, translation
from burstfuse.simulate.photos import load_photos
from burstfuse.simulate.protocols import PROTOCOLS


def millions(module):
    return sum(parameter.numel() for parameter in module.parameters()) / 1e6


def batch_for(model, photos, side=32):
    return collate(model, [PROTOCOLS[model.recipe.protocol](load_photos(photos), side, np.random.default_rng(1))])


def test_the_paper_presets_have_the_published_sizes():
    with torch.device("meta"):
        ckn, bpn = (PRESETS[name]["paper"].build() for name in ("ckn", "bpn"))
        basis, coefficients = bpn.predict(torch.empty(1, 8, 1, 128, 128), torch.empty(1, 2, 1))

        assert millions(SCUNet(3, 3)) == pytest.approx(17.95, abs=0.01)
        assert ckn.encode(torch.empty(1, 5, 3, 64, 64), torch.empty(1, 2, 3)).shape == (1, 64 * 64, 24)
    assert millions(ckn.kernels) * 1e6 == pytest.approx(3 * (14 * 128 + 7 * 129 * 128 + 129))
    assert millions(bpn) == pytest.approx(78.7, abs=0.05)
    assert (basis.shape, coefficients.shape) == ((1, 1, 90, 8, 15, 15), (1, 90, 128, 128))


@pytest.mark.parametrize("name", ["ckn", "bpn"])
def test_a_step_of_the_paper_preset_lowers_the_loss(photos, name):
    torch.manual_seed(0)
    model = PRESETS[name]["paper"].build()
    (optimiser,) = make_optimisers(model, replace(model.recipe, learning_rate=1e-5))
    batch = batch_for(model, photos)

    before = training_loss(model, batch, 0)
    before.backward()
    optimiser.step()

    with torch.no_grad():
        assert training_loss(model, batch, 0) < before


VARIANTS = {name: preset for name, preset, *_ in bpn_tables.ABLATIONS} | {
    "multi-kernel": bpn_tables.KPN.but(side=15, head="multi"),
    "direct": bpn_tables.KPN.but(head="direct"),
    "colour BPN": PRESETS["bpn"]["small"],
    "KPN+": ckn_tables.KPN_PLUS,
    "discrete": ckn_tables.CKN.but(kernel="discrete"),
    "binned": ckn_tables.CKN.but(kernel="binned"),
    "signed": ckn_tables.CKN.but(normalisation="signed"),
    "fringes": ckn_tables.CKN.but("fringes", frames=1),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_every_variant_starts_as_an_average_and_has_a_gradient_for_every_weight(photos, name):
    torch.manual_seed(0)
    model = VARIANTS[name].build()
    example = PROTOCOLS[model.recipe.protocol](load_photos(photos), 32, np.random.default_rng(1))

    training_loss(model, collate(model, [example]), 0).backward()

    assert all(parameter.grad is not None and parameter.grad.isfinite().all() for parameter in model.parameters())
    rgb = model.eval().render(example.cloud, example.cloud.window)
    # A bias in front of a softmax over what it adds to has no effect, and so no gradient.
    assert np.mean([parameter.grad.abs().max() > 0 for parameter in model.parameters()]) > 0.97
    if name not in ("signed", "discrete"):  # which start as a box over all three colours
        assert rgb.mean((0, 1)) == pytest.approx(example.truth.mean((0, 1)), rel=0.1)
        assert np.corrcoef(*(cv2.blur(x[..., 1], (5, 5)).ravel() for x in (rgb, example.truth)))[0, 1] > 0.8


@pytest.mark.parametrize("scale", [1, 1.7])
def test_the_neighbour_search_equals_brute_force(scale):
    rng = np.random.default_rng(0)
    x, y = (np.rint(rng.uniform(-12, 40, (2, 6000)) * 8) / 8).astype(np.float32)  # many lie exactly on a window's edge
    points = Points(x, y, np.arange(6000, dtype=np.float32), np.ones(6000, np.float32), np.zeros(6000, np.uint8))
    window, pixels = Window(2, 3, 20, 24), rng.integers(0, (20, 24), (40, 2))

    found = SampleIndex(Cloud([Scattered(points)], NoiseModel.of(0, 1), (30, 30), scale), window).around(pixels, 600)

    for n, (row, column) in enumerate(pixels + window[:2]):
        offsets = np.stack([x - column, y - row], 1) / (4 * scale)
        names = found.value[n, found.weight[n] > 0].astype(int)
        assert sorted(names) == np.flatnonzero(((offsets >= -1) & (offsets < 1)).all(1)).tolist()
        assert found.offset[n, : len(names)] == pytest.approx(offsets[names], abs=1e-5)
        assert np.diff(np.square(offsets[names]).sum(1)).min() > -0.02


def test_five_translated_frames_put_320_samples_in_every_window(photos):
    cloud = PROTOCOLS["ckn"](load_photos(photos), 32, np.random.default_rng(0)).cloud

    found = SampleIndex(cloud, cloud.window).around(np.argwhere(np.ones((24, 24))) + 4, 400)

    assert set((found.weight > 0).sum(1)) == {320}


def test_negative_lobes_darken_flat_colour_only_under_equation_1():
    one_hot = torch.eye(3).repeat(4, 1)[None]
    weights = one_hot.mT * torch.tensor([1, 1, 1, -0.5]).repeat_interleave(3)
    sums, grey = Sums.of(weights, torch.full((1, 12), 0.7), torch.ones(1, 12), one_hot), torch.full((1, 3), 0.7)

    results = [combine(sums, name, grey, grey)[0, 0].item() for name in ("absolute", "signed", "centred")]

    assert results == pytest.approx([0.7 * 2.5 / 3.5, 0.7, 0.7])


def test_subset_sampling_costs_at_most_a_twentieth_of_a_decibel(photos, monkeypatch):
    model = load_model("ckn", "cpu")

    def score():
        test, noise = evaluation.TESTS["ckn"], papers.noise_at_gain(4)
        return evaluation.evaluate(model, load_photos(photos), test, noise, Workers(), crops=2).psnr

    with_subsets = score()
    monkeypatch.setattr(model, "subset_tolerance", 0)

    assert with_subsets > score() - 0.05


@pytest.mark.parametrize(("side", "size"), [(15, (70, 131)), (5, (20, 20))])
def test_fourier_filtering_equals_direct_filtering_and_equation_2(side, size):
    torch.manual_seed(0)
    frames, coefficients = torch.rand(2, 8, *size), torch.randn(6).softmax(0)
    basis = (3 * torch.randn(2, 6, 8 * side * side)).softmax(2).view(2, 6, 8, side, side)

    responses = filtering.fourier_responses(frames, basis)

    assert (responses - filtering.direct_responses(frames, basis)).abs().max() < 1e-5
    patch = frames[0, :, 10 - side // 2 : 11 + side // 2, 9 - side // 2 : 10 + side // 2]
    assert (responses[0, :, 10, 9] @ coefficients).item() == pytest.approx(
        (filtering.pixel_kernels(basis[0], coefficients) * patch).sum().item(), abs=1e-5
    )


def test_bpn_kernels_are_positive_and_sum_to_one(photos):
    model = PRESETS["bpn"]["small"].build()

    basis, coefficients = model.predict(*batch_for(model, photos).inputs)

    assert min(basis.min(), coefficients.min()) >= 0
    assert torch.allclose(basis.sum((3, 4, 5)), torch.ones(1), atol=1e-5)
    assert torch.allclose(coefficients.sum(1), torch.ones(1), atol=1e-5)


def test_overlap_is_nothing_for_unrelated_bases_and_a_half_for_equal_ones():
    first, second = torch.randn(2, 10, 200, generator=torch.Generator().manual_seed(0))

    assert (filtering.overlap(first, second), filtering.overlap(first, 2 * first)) == (0, 0.5)


@pytest.mark.parametrize("pattern", ["RGGB", "GBRG", "xtrans"])
def test_quick_demosaicking_keeps_the_samples_and_flat_colour(pattern):
    colours, colour = cfa.tiled(cfa.parse(pattern), (24, 30))[..., 0], np.float32([0.2, 0.5, 0.1])

    assert quick_demosaick(colour[colours], colours) == pytest.approx(np.broadcast_to(colour, (24, 30, 3)), abs=1e-5)


@pytest.mark.parametrize("model", ["ckn", "bpn", "wronski"])
@pytest.mark.parametrize("count", [1, 3, 9])
def test_the_papers_models_clean_up_any_bayer_burst(model, count):
    world, colours = scenes.still_life((96, 128)), cfa.parse("GBRG")
    frames = scenes.mosaics(world, count, shake=5, colours=colours)
    plain = quick_demosaick(frames[0], cfa.tiled(colours, (96, 128))[..., 0])

    rgb = scenes.merged(frames, pattern="GBRG", model=model).rgb

    gain = scenes.psnr(rgb, scenes.truth(world)) - scenes.psnr(plain, scenes.truth(world))
    assert gain > {"ckn": (3, 5, 6), "bpn": (1, 2, 3), "wronski": (-2.5, -0.5, 1)}[model][(1, 3, 9).index(count)], gain
    assert scenes.balanced(rgb) == pytest.approx(scenes.balanced(scenes.truth(world)), rel=0.04)


@pytest.mark.parametrize("model", ["ckn", "bpn", "wronski"])
def test_the_papers_models_share_the_default_geometry(model):
    frames = scenes.mosaics(scenes.texture((96, 128)), 2, scenes.QUIET)
    options = {"scale": 1.5, "distortion": (-0.1, 0), "crop": (11, 7, 80, 60)}

    theirs, ours = (scenes.merged(frames, scenes.QUIET, model=name, **options).rgb for name in (model, "fast"))

    assert scenes.psnr(theirs, ours) > max(
        scenes.psnr(np.roll(theirs, step, axis), ours) for step in (-1, 1) for axis in (0, 1)
    )


def test_demo_plus_averages_learned_demosaicks():
    pytest.importorskip("demosaicnet", exc_type=ImportError)
    world, colours = scenes.texture((64, 64)), cfa.parse("BGGR")

    rgb = scenes.merged(
        scenes.mosaics(world, 3, scenes.QUIET, colours=colours), scenes.QUIET, "BGGR", model="demo+"
    ).rgb

    assert scenes.psnr(rgb, scenes.truth(world)) > 31


@pytest.mark.parametrize("model", ["fast", "ckn", "bpn"])
def test_kernels_are_drawn(folder, tmp_path, cli, model):
    assert cli("kernels", folder / "frame_0.dng", "--at", "90,3", "--model", model, "-o", tmp_path / "k.png").code == 0

    assert cli("kernels", folder / "frame_0.dng", "--at", "41,30", "--model", model, "-o", tmp_path / "m.png").code == 0

    here, there = (np.asarray(Image.open(tmp_path / name), float)[40:330, 330:620] for name in ("k.png", "m.png"))
    assert here.std() > 5
    assert abs(here - there).mean() > 0.5  # kernels adapt to the place


def test_the_drawn_weights_add_up_to_one_and_are_greatest_near_the_pixel():
    rng, noise = np.random.default_rng(0), NoiseModel.of(0, 0.004**2)
    world = scenes.truth(scenes.texture((32, 32)))
    values = np.take_along_axis(world, cfa.tiled(cfa.RGGB, (32, 32)), 2) + rng.normal(0, 0.004, (32, 32, 1))
    cloud = Cloud([as_samples(values, cfa.RGGB, translation(np.zeros(2)))], noise, (32, 32))

    points, weights = sample_weights(load_model("fast").unquantised(), cloud, cloud.window, Window(16, 17, 1, 1))

    assert weights[:, 1].sum() == pytest.approx(1, abs=0.25)
    assert (points.x[weights[:, 1].argmax()], points.y[weights[:, 1].argmax()]) == pytest.approx((0, 0), abs=1e-3)


def test_a_table_is_trained_once_and_printed_beside_the_papers(photos, tmp_path, cli):
    arguments = [
        "reproduce",
        "bpn3",
        "--train",
        photos,
        "--test",
        photos,
        "--minutes",
        0.001,
        "--crops",
        2,
        "--threads",
        1,
    ]

    first, second = (cli(*arguments, "--folder", tmp_path).out for _ in range(2))

    assert first.count("Training") == 1
    assert first.endswith(second)
    assert "(80.6)" in second


def test_ssim_is_one_for_equal_pictures_and_as_defined_for_flat_ones():
    picture = scenes.displayed(scenes.texture())

    assert metrics.ssim(picture, picture) == pytest.approx(1)
    assert metrics.ssim(np.full((20, 20, 3), 0.2), np.full((20, 20, 3), 0.4)) == pytest.approx(0.1601 / 0.2001)
