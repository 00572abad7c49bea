"""The ways of simulating a training example, by name. Each takes photos, a side in pixels and a generator."""

from collections.abc import Callable
from functools import partial

import numpy as np

from burstfuse.core.errors import BurstError
from burstfuse.simulate import handheld, mismatches, papers
from burstfuse.simulate.camera import Example
from burstfuse.simulate.mismatches import Mismatches
from burstfuse.simulate.photos import as_srgb, training_crop

Photos = list[np.ndarray]
Generator = np.random.Generator


def _developed_crop(photos: Photos, side: int, rng: Generator) -> np.ndarray:
    """The papers start from sRGB."""
    return as_srgb(training_crop(photos, side, rng))


def _ckn(photos: Photos, side: int, rng: Generator) -> Example:
    photo = _developed_crop(photos, side + 2 * papers.CKN_MARGIN, rng)
    return papers.ckn_burst(photo, papers.brooks_noise(rng), rng, papers.jitter(rng))


def _ckn_wide(photos: Photos, side: int, rng: Generator) -> Example:
    """For weights that meet real raws: more noise, and often better alignment, than the paper trains on."""
    photo = _developed_crop(photos, side + 2 * papers.CKN_MARGIN, rng)
    return papers.ckn_burst(photo, papers.wide_noise(rng), rng, papers.jitter(rng) * rng.random())


def _fringes(photos: Photos, side: int, rng: Generator) -> Example:
    return papers.fringed_frame(_developed_crop(photos, side + 2 * papers.CKN_MARGIN, rng), papers.wide_noise(rng), rng)


def _kpn(photos: Photos, side: int, rng: Generator, grey: bool) -> Example:
    photo = _developed_crop(photos, (side + 2 * papers.KPN_MARGIN) * int(rng.integers(1, 3)), rng)
    return papers.kpn_burst(photo, side, papers.kpn_noise(rng), rng, grey=grey, white=10 ** rng.uniform(-1, 0))


def _kpn_raw(photos: Photos, side: int, rng: Generator) -> Example:
    """For weights that meet real raws: half the bursts are mosaics, whose noise demosaicking then spreads."""
    example = _kpn(photos, side, rng, grey=False)
    return papers.mosaicked(example) if rng.random() < 0.5 else example


PROTOCOLS: dict[str, Callable[[Photos, int, Generator], Example]] = {
    "handheld": handheld.simulate,
    "ckn": _ckn,
    "ckn_wide": _ckn_wide,
    "fringes": _fringes,
    "kpn_grey": partial(_kpn, grey=True),
    "kpn_colour": partial(_kpn, grey=False),
    "kpn_raw": _kpn_raw,
}


def simulator(protocol: str, darks: np.ndarray | None) -> Callable[[Photos, int, Generator], Example | Mismatches]:
    """One of the PROTOCOLS, or the trust network's "mismatches"; with `darks` as its read noise."""
    if protocol in ("handheld", "mismatches"):
        return partial(handheld.simulate if protocol == "handheld" else mismatches.simulate, darks=darks)
    if darks is not None:
        raise BurstError("--darks: the papers' models are trained on the papers' noise. Leave it out, or train fast.")
    return PROTOCOLS[protocol]
