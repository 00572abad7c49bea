"""Warm photosites: too faint to stand out in one frame, but there in all of them."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from burstfuse.refine.detail import Detail, beside
from burstfuse.refine.estimates import SIGMAS

STANDS_OUT = 4.5  # sigmas of the detail around it. In simulation, 4 took real detail and 6.5 missed too many.
LIKELY = 0.3  # in simulation, missing a warm photosite costs about twice as much as dropping a sound one
SURROUNDINGS = 9  # pixels across
SPILLS = np.linspace(0.1, 0.8, 8)  # what a point of light gives the photosites beside it: sigmas of 0.45 to 1.5 pixels
PREDICTORS = 5  # pixels across, so that a Bayer photosite has its own colour among them
ROUNDS = 30  # of expectation and maximisation


class Peaks(NamedTuple):
    places: np.ndarray  # (N, 2) row, column
    spill: np.ndarray  # (N,) the share of each that the photosites beside it have
    error: np.ndarray  # (N,) of that


def peaks_in(detail: Detail, period: int | None = None) -> Peaks:
    """Given the colour pattern's `period`, it takes longer and also finds those in texture."""
    mean, sigma = detail.mean, _sigma_around(detail.mean, detail.noise)
    found = mean > STANDS_OUT * sigma
    if period:
        surprise = _unpredicted(mean, sigma, period)
        found |= (surprise > STANDS_OUT * _sigma_around(surprise, detail.noise)) & (mean > sigma)
    found &= np.minimum(detail.even, detail.odd) > mean / 2  # a glint is in one half only
    # The noise of the four beside it averages, and their texture does not.
    height, error = mean[found], np.sqrt(sigma[found] ** 2 - detail.noise[found] * 3 / 4)
    return Peaks(np.argwhere(found) + detail.window[:2], beside(mean)[found] / height, error / height)


def _sigma_around(detail: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """From the mean deviation of the others, which a second warm photosite sways less than it would their variance."""
    size, taps = abs(detail), np.ones(SURROUNDINGS)
    others = (cv2.sepFilter2D(size, -1, taps, taps) - size) * np.float32((np.pi / 2) ** 0.5 / (SURROUNDINGS**2 - 1))
    return np.maximum(others, np.sqrt(noise))


def _unpredicted(detail: np.ndarray, sigma: np.ndarray, period: int) -> np.ndarray:
    """What is left of each photosite by the best linear prediction from those around it, of any colour."""
    around = sliding_window_view(np.pad(detail, PREDICTORS // 2), (PREDICTORS, PREDICTORS))
    left, centre = np.empty_like(detail), np.eye(PREDICTORS**2)[PREDICTORS**2 // 2]
    for phase in (np.s_[row::period, column::period] for row, column in np.ndindex(period, period)):
        patches = around[phase].reshape(-1, PREDICTORS**2)
        even = patches / sigma[phase].reshape(-1, 1)  # so that bright places do not decide alone
        taps = np.linalg.solve(even.T @ even + np.eye(len(centre)), centre)
        left[phase] = (patches @ (taps / (taps @ centre)).astype(np.float32)).reshape(left[phase].shape)
    return left


def warm_photosites(peaks: Sequence[Peaks]) -> np.ndarray:
    """(N, 2) row and column of the peaks that may well be the sensor's, given how many are, and how many are stars."""
    places, spill, error = map(np.concatenate, zip(*peaks, strict=True))
    likelihoods = np.exp(-0.5 * np.minimum(((spill[:, None] - np.append(0, SPILLS)) / error[:, None]) ** 2, 100))
    shares = np.ones(likelihoods.shape[1])
    for _ in range(ROUNDS):
        beliefs = likelihoods * shares / (likelihoods @ shares)[:, None]
        shares = beliefs.sum(0) + 1
    warm = places[beliefs[:, 0] > LIKELY]
    return warm if len(warm) > SIGMAS**2 else warm[:0]  # a count is uncertain by its root
