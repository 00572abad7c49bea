"""Wronski et al. (2019), "Handheld Multi-Frame Super-Resolution": Gaussian kernels steered by the local gradients.

The constants are those of Lafenetre et al.'s implementation. Alignment and robustness are the cloud's.
"""

import cv2
import numpy as np

from burstfuse.core.jit import jit
from burstfuse.core.resample import sample_at
from burstfuse.core.window import Window
from burstfuse.guides.guide import stabilised
from burstfuse.models.stack import check_bayer, frames_of, sensor_crop, sensor_positions
from burstfuse.samples.cloud import BLOCK, Cloud

SNR_RANGE = 6, 30  # the signal-to-noise ratios between which each of the next four runs
K_DETAIL, K_DENOISE, D_THRESHOLD, D_TRANSITION = (0.33, 0.25), (5, 3), (0.81, 0.71), (1.24, 1)


class Wronski:
    def render(self, cloud: Cloud, window: Window) -> np.ndarray:
        check_bayer(cloud, "Wronski's method")
        frames, shot, read = frames_of(cloud), float(cloud.noise.shot[1]), float(cloud.noise.read[1])
        stride = 2 * (len(frames[0].counts) // 200) + 1  # some 100 rows give the mean; odd, to meet every colour
        brightness = max((frames[0].counts[::stride, ::stride].mean() - frames[0].black) * frames[0].gain, 0)
        snr = brightness / np.sqrt(shot * brightness + read)
        tuning = [float(np.interp(snr, SNR_RANGE, ends)) for ends in (K_DETAIL, K_DENOISE, D_THRESHOLD, D_TRANSITION)]
        sums = np.zeros((window.height, window.width, 3, 2))
        for frame in frames:
            at = np.stack([sensor_positions(frame, cloud, window, colour) for colour in range(3)])
            values, colours, corner = sensor_crop(frame, at)
            precision = steering(stabilised(np.ascontiguousarray(values[..., 0]), shot, read), *tuning)
            # Its first element lies between the first two quads.
            here = sample_at(precision, (at[1] - corner - 1.5) / 2)
            _accumulate(
                sums,
                at - corner,
                here,
                values[..., 0],
                colours[..., 0],
                frame.weights,
                frame.ceiling,
                *corner.astype(int),
            )
        return (sums[..., 0] / (sums[..., 1] + 1e-300)).astype(np.float32)


def steering(mosaic: np.ndarray, detail: float, denoise: float, threshold: float, transition: float) -> np.ndarray:
    """From a mosaic with unit noise: xx, xy and yy of the kernels' inverse covariance, at half size."""
    grey = cv2.resize(
        mosaic[: len(mosaic) // 2 * 2, : mosaic.shape[1] // 2 * 2], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA
    )
    dx, dy = np.diff(grey[1:] + grey[:-1], axis=1) / 4, np.diff(grey[:, 1:] + grey[:, :-1], axis=0) / 4
    xx, xy, yy = (cv2.boxFilter(product, -1, (2, 2), normalize=False) for product in (dx * dx, dx * dy, dy * dy))
    total, gap = xx + yy + 1e-12, np.hypot(xx - yy, 2 * xy) + 1e-12  # the eigenvalues' sum and difference
    anisotropy = 1 + np.sqrt(np.minimum(gap / total, 1))
    flat = np.clip(1 - np.sqrt((total + gap) / 2) / transition + threshold, 0, 1)
    across, along = (
        (detail * ((1 - flat) * k + flat * denoise)) ** -2.0 for k in (1 - anisotropy / 4, 1 + 1.5 * anisotropy)
    )
    mean, swing = (across + along) / 2, (across - along) / 2 / gap
    return np.dstack([mean + swing * (xx - yy), swing * 2 * xy, mean - swing * (xx - yy)]).astype(np.float32)


@jit
def _accumulate(
    sums: np.ndarray,
    at: np.ndarray,
    precision: np.ndarray,
    values: np.ndarray,
    colours: np.ndarray,
    weights: np.ndarray,
    ceiling: float,
    left: int,
    top: int,
) -> None:
    """Each pixel takes the 3 x 3 nearest samples, each for its own colour."""
    for i in range(sums.shape[0]):
        for j in range(sums.shape[1]):
            xx, xy, yy = precision[i, j, 0], precision[i, j, 1], precision[i, j, 2]
            for c in range(3):
                x, y = at[c, i, j, 0], at[c, i, j, 1]
                for row in range(max(round(y) - 1, 0), min(round(y) + 2, values.shape[0])):
                    for column in range(max(round(x) - 1, 0), min(round(x) + 2, values.shape[1])):
                        if colours[row, column] == c:
                            dx, dy = column - x, row - y
                            weight = np.exp(-0.5 * (xx * dx * dx + 2 * xy * dx * dy + yy * dy * dy))
                            weight *= values[row, column] < ceiling
                            weight *= weights[(top + row) // BLOCK, (left + column) // BLOCK, c % weights.shape[2]]
                            sums[i, j, c, 0] += weight * values[row, column]
                            sums[i, j, c, 1] += weight
