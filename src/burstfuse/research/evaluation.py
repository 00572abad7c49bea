"""Scoring a model under the papers' test protocols."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from burstfuse.core.colour import srgb_encode
from burstfuse.core.metrics import psnr, ssim
from burstfuse.core.noise import NoiseModel
from burstfuse.core.parallel import Workers
from burstfuse.models import tiling
from burstfuse.models.renderer import Renderer
from burstfuse.networks.losses import kpn_curve
from burstfuse.simulate import papers
from burstfuse.simulate.camera import Example
from burstfuse.simulate.photos import random_crop

SIDE, CROPS = 128, 96
KPN_BORDER = 8


class Score(NamedTuple):
    psnr: float
    ssim: float


class Test(NamedTuple):
    margin: int  # of photo around a burst
    shoot: Callable[[np.ndarray, NoiseModel, np.random.Generator], Example]
    encode: Callable[[np.ndarray], np.ndarray]  # linear -> what is scored


def _kpn_test(grey: bool) -> Test:
    def encode(rgb: np.ndarray) -> np.ndarray:
        return kpn_curve(torch.from_numpy(rgb)).clamp(0, 1).numpy()[KPN_BORDER:-KPN_BORDER, KPN_BORDER:-KPN_BORDER]

    return Test(
        papers.KPN_MARGIN, lambda photo, noise, rng: papers.kpn_burst(photo, SIDE, noise, rng, grey=grey), encode
    )


def misaligned_test(amount: float, full: bool) -> Test:
    """CKN Table 4: errors of `amount` times the paper's sigmas, in the translation or in the `full` matrix."""

    def shoot(photo: np.ndarray, noise: NoiseModel, rng: np.random.Generator) -> Example:
        errors = rng.spawn(1)[0].standard_normal((papers.CKN_FRAMES, 2, 3)) * papers.ALIGNMENT_SIGMAS * amount
        return papers.ckn_burst(photo, noise, rng, errors * (1 if full else np.array([0, 0, 1])))

    return Test(papers.CKN_MARGIN, shoot, srgb_encode)


TESTS = {
    "ckn": Test(papers.CKN_MARGIN, papers.ckn_burst, srgb_encode),
    "fringes": Test(papers.CKN_MARGIN, papers.fringed_frame, srgb_encode),
    "kpn-grey": _kpn_test(grey=True),
    "kpn-colour": _kpn_test(grey=False),
}


def example(photos: list[np.ndarray], test: Test, noise: NoiseModel, index: int, seed: int = 0) -> Example:
    """The same crop, colours and motion for every model and noise level."""
    rng = np.random.default_rng([seed, index])
    return test.shoot(random_crop(photos[index % len(photos)], SIDE + 2 * test.margin, rng).copy(), noise, rng)


def evaluate(
    model: Renderer,
    photos: list[np.ndarray],
    test: Test,
    noise: NoiseModel,
    workers: Workers,
    crops: int = CROPS,
    seed: int = 0,
) -> Score:
    """Means over `crops` bursts, given their true alignment where the protocol does."""
    make = partial(example, photos, test, noise, seed=seed)

    def score(index: int) -> tuple[float, float]:
        burst = make(index)
        picture, truth = test.encode(tiling.render(model, burst.cloud, Workers(1))), test.encode(burst.truth)
        return psnr(picture, truth), ssim(picture, truth)

    scores = workers.each("evaluate", score, range(crops))
    return Score(*np.mean(scores, 0).tolist())
