"""The CKN paper's tables. Each function yields a heading and then rows; a cell is "ours (the paper's)"."""

from collections.abc import Iterator, Sequence

import numpy as np

from burstfuse.core.noise import NoiseModel
from burstfuse.models.renderer import Renderer
from burstfuse.models.wronski import Wronski
from burstfuse.networks.base import Network
from burstfuse.networks.ckn.network import ContinuousKernels
from burstfuse.networks.demo_plus import DemoPlus
from burstfuse.networks.presets import CKN_RECIPE, PRESETS, SMALL_SCUNET, SMALL_UNET, Preset
from burstfuse.research.evaluation import TESTS, misaligned_test
from burstfuse.research.reproduce.bench import Bench
from burstfuse.simulate.papers import GAINS, noise_at_gain

Rows = Iterator[list[str]]
CKN = PRESETS["ckn"]["small"]
KPN = Preset("kpn", SMALL_UNET | {"frames": 5, "colour": True}, CKN_RECIPE)
KPN_PLUS = KPN.but(scunet=list(SMALL_SCUNET.values()))


def beside(ours: float | None, published: float | None, digits: int = 2) -> str:
    return ("-" if ours is None else f"{ours:.{digits}f}") + ("" if published is None else f" ({published:.{digits}f})")


def _without_subsets(model: Network) -> Network:
    assert isinstance(model, ContinuousKernels)
    model.subset_tolerance = 0
    return model


def table_1(bench: Bench) -> Rows:
    """Demosaicking and denoising at four gains."""

    def row(name: str, model: Renderer | None, psnrs: Sequence[float], ssims: Sequence[float]) -> list[str]:
        scores = [bench.score(model, TESTS["ckn"], noise_at_gain(gain)) if model else (None, None) for gain in GAINS]
        cells = [
            (beside(ours[0], psnr), beside(ours[1], ssim, 3))
            for ours, psnr, ssim in zip(scores, psnrs, ssims, strict=True)
        ]
        return [name, *(cell[0] for cell in cells), *(cell[1] for cell in cells)]

    yield ["Method", *(f"{measure}, gain {gain}" for measure in ("PSNR", "SSIM") for gain in GAINS)]
    yield row("Wronski", Wronski(), (28.49, 25.94, 22.26, 18.80), (0.733, 0.599, 0.411, 0.268))
    yield row("Demo+", DemoPlus(), (34.57, 31.99, 28.17, 24.46), (0.912, 0.842, 0.685, 0.508))
    yield row("KPN", bench.trained(KPN), (33.28, 30.54, 26.92, 22.27), (0.876, 0.793, 0.652, 0.423))
    yield row("KPN+", bench.trained(KPN_PLUS), (34.12, 31.16, 27.69, 23.76), (0.889, 0.806, 0.675, 0.479))
    yield row("Burstormer", None, (34.27, 31.99, 29.46, 26.72), (0.886, 0.823, 0.765, 0.702))
    yield row("CKN", _without_subsets(bench.trained(CKN)), (36.46, 33.54, 30.12, 26.45), (0.932, 0.875, 0.779, 0.623))
    yield row("CKN, subset sampling", bench.trained(CKN), (36.46, 33.54, 30.10, 26.42), (0.932, 0.875, 0.778, 0.622))


def table_3(bench: Bench) -> Rows:
    """Ablations, at a shot noise of 0.005; the paper gives no read noise, so it is the one usual for that."""
    noise = NoiseModel.of(0.005, np.exp(2.18 * np.log(0.005) + 1.2))
    yield ["Variant", "PSNR"]
    for name, preset, published in (
        ("Discrete kernels", CKN.but(kernel="discrete"), 30.55),
        ("Direct RGB", KPN_PLUS.but(head="direct"), 31.22),
        ("Binned offsets", CKN.but(kernel="binned"), 33.04),
        ("CKN, centred", CKN, None),
        ("CKN, Eq. 1", CKN.but(normalisation="absolute"), 33.96),
        ("CKN, signed", CKN.but(normalisation="signed"), None),
    ):
        yield [name, beside(bench.score(bench.trained(preset), TESTS["ckn"], noise).psnr, published)]


def table_4(bench: Bench) -> Rows:
    """Errors in the alignment, at gain 1."""
    amounts, model = (0, 0.01, 0.05, 0.1, 0.25, 0.5, 1), bench.trained(CKN)
    yield ["Noise on", *(f"m = {amount}" for amount in amounts)]
    for name, full, published in (
        ("Translation", False, (36.46, 36.46, 36.43, 36.35, 35.83, 34.43, 31.83)),
        ("Full matrix", True, (36.46, 36.44, 35.82, 34.47, 31.30, 28.65, 26.36)),
    ):
        ours = [bench.score(model, misaligned_test(amount, full), noise_at_gain(1)).psnr for amount in amounts]
        yield [name, *map(beside, ours, published)]


def table_5(bench: Bench) -> Rows:
    """Chromatic aberration in one frame. The paper does not list its six noise levels; these are its four gains."""
    sequential = KPN_PLUS.but("fringes", frames=1, head="direct", demosaicnet=True)
    yield ["Method", "PSNR", "SSIM"]
    for name, preset, published in (
        ("Demosaick, align, denoise", sequential, (30.91, 0.849)),
        ("CKN", CKN.but("fringes", frames=1), (33.41, 0.877)),
    ):
        model = bench.trained(preset)
        psnr, ssim = np.mean([bench.score(model, TESTS["fringes"], noise_at_gain(gain)) for gain in GAINS], 0)
        yield [name, beside(psnr, published[0]), beside(ssim, published[1], 3)]
