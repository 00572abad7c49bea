"""The BPN paper's tables, on grey bursts. Each function yields a heading and then rows."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from burstfuse.models import tiling
from burstfuse.networks.bpn.filtering import overlap, rank
from burstfuse.networks.bpn.network import BasisPrediction
from burstfuse.networks.presets import PRESETS, Preset
from burstfuse.research.evaluation import SIDE, TESTS, example
from burstfuse.research.reproduce.bench import Bench
from burstfuse.research.reproduce.ckn import Rows, beside
from burstfuse.simulate import papers
from burstfuse.simulate.papers import GAINS, noise_at_gain

BPN = PRESETS["bpn"]["small"].but("kpn_grey", colour=False, basis=90)
KPN = PRESETS["kpn"]["small"].but("kpn_grey", colour=False)
HEADING = ["Method", *(f"Gain {gain}" for gain in GAINS)]
TIMED_SIZE = (768, 1024)
# The paper's PSNR at each gain in Table 2, and its GFLOPs and seconds in Table 4.
ABLATIONS = (
    ("KPN, K = 15", KPN.but(side=15), (34.29, 31.80, 28.23, 24.86), (59.3, 0.63)),
    ("Separable, K = 15", KPN.but(side=15, head="separable"), (34.67, 32.05, 28.52, 25.12), (29.9, 0.43)),
    ("BPN, K = 5", BPN.but(side=5), (35.70, 33.02, 29.16, 25.57), (28.9, 0.24)),
    ("BPN, K = 9", BPN.but(side=9), (36.22, 33.41, 29.56, 25.94), (29.1, 0.29)),
    ("BPN, B = 10", BPN.but(basis=10), (35.31, 32.69, 28.95, 25.43), (26.5, 0.19)),
    ("BPN, B = 50", BPN.but(basis=50), (36.10, 33.33, 29.45, 25.88), (28.2, 0.27)),
    ("BPN, B = 130", BPN.but(basis=130), (36.27, 33.47, 29.57, 25.99), (31.7, 0.41)),
    ("BPN, K = 15, B = 90", BPN, (36.29, 33.57, 29.62, 25.99), (29.9, 0.30)),
    ("Common spatial basis", BPN.but(kind="common"), (35.71, 33.04, 29.23, 25.71), (40.8, 0.49)),
    ("Per-frame spatial basis", BPN.but(kind="per_frame"), (36.21, 33.46, 29.56, 25.92), (41.9, 0.57)),
    ("Fixed basis", BPN.but(kind="fixed"), (34.66, 32.15, 28.68, 25.39), None),
)


def _row(bench: Bench, name: str, preset: Preset | None, published: Sequence[float]) -> list[str]:
    model = preset and bench.trained(preset)
    ours = [bench.score(model, TESTS["kpn-grey"], noise_at_gain(gain)).psnr if model else None for gain in GAINS]
    return [name, *map(beside, ours, published)]


def table_1(bench: Bench) -> Rows:
    """Burst denoising at four gains."""
    yield HEADING
    for name, preset, published in (
        ("HDR+", None, (31.96, 28.25, 24.25, 20.05)),
        ("BM3D", None, (33.89, 31.17, 28.53, 25.92)),
        ("NLM", None, (33.23, 30.46, 27.43, 23.86)),
        ("VBM4D", None, (34.60, 31.89, 29.20, 26.52)),
        ("Direct", KPN.but(head="direct"), (35.93, 33.36, 30.70, 27.97)),
        ("KPN, K = 5", KPN, (36.35, 33.69, 31.02, 28.16)),
        ("Multi-kernel, K = 15", KPN.but(side=15, head="multi"), (36.88, 34.22, 31.45, 28.52)),
        ("BPN", BPN, (38.18, 35.42, 32.54, 29.45)),
    ):
        yield _row(bench, name, preset, published)


def table_2(bench: Bench) -> Rows:
    """Ablations."""
    yield HEADING
    for name, preset, published, _ in ABLATIONS:
        yield _row(bench, name, preset, published)


def table_3(bench: Bench) -> Rows:
    """How much the bases of different bursts have in common."""
    model = bench.trained(BPN)
    assert isinstance(model, BasisPrediction)
    figures = []
    for gain in GAINS:
        bases = []
        for index in range(max(bench.crops, 2)):
            cloud = example(bench.test_photos, TESTS["kpn-grey"], noise_at_gain(gain), index).cloud
            with torch.inference_mode():
                inputs = [torch.from_numpy(array)[None].to(bench.device) for array in model.inputs(cloud, cloud.window)]
                bases.append(model.predict(*inputs)[0][0, 0].cpu())
        figures.append(
            np.mean([(rank(a), rank(torch.cat([a, b])), 100 * overlap(a, b)) for a, b in pairwise(bases)], 0)
        )
    yield ["", *HEADING[1:]]
    published = (80.6, 81.8, 84.3, 86.2), (152.2, 154.5, 159.6, 165.2), (5.4, 5.5, 5.4, 4.4)
    for name, ours, theirs in zip(
        ("Rank of one", "Rank of two", "Overlap, %"), np.transpose(figures), published, strict=True
    ):
        yield [name, *(beside(a, b, 1) for a, b in zip(ours, theirs, strict=True))]


def table_4(bench: Bench) -> Rows:
    """Cost. It does not depend on the weights, so nothing is trained."""
    rng = np.random.default_rng(0)
    photo = rng.integers(0, 256, (max(TIMED_SIZE) + 2 * papers.KPN_MARGIN,) * 2 + (3,), np.uint8)
    cloud = papers.kpn_burst(photo, max(TIMED_SIZE), noise_at_gain(1), rng, grey=True).cloud
    cloud = replace(cloud, size=TIMED_SIZE)
    yield ["Method", f"GFLOPs, published widths, {SIDE} px", "GFLOPs, small", "Seconds, small, 1024 x 768"]
    for name, preset, _, published in ABLATIONS:
        if published:
            model = preset.build().to(bench.device).eval()
            start = time.perf_counter()
            tiling.render(model, cloud, bench.workers)
            seconds = time.perf_counter() - start
            kept = {key: value for key, value in preset.config.items() if key in ("side", "head", "basis", "kind")}
            flops = [_gigaflops(variant) for variant in (Preset(preset.architecture, kept), preset)]
            yield [name, beside(flops[0], published[0], 1), beside(flops[1], None, 1), beside(seconds, published[1])]


def _gigaflops(preset: Preset) -> float:
    """Of the convolutions on one patch, a multiply-add counting as two; filtering is left out."""
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        preset.build().eval()(torch.empty(1, papers.KPN_FRAMES, 1, SIDE, SIDE), torch.empty(1, 2, 1))
    return counter.get_total_flops() / 1e9
