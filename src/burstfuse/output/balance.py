"""White balance: as shot, estimated, or for a light of a given colour temperature."""

import numpy as np

from burstfuse.core.colour import SRGB_TO_XYZ
from burstfuse.core.frame import Frame
from burstfuse.output.survey import Survey

D65 = (0.95047, 1, 1.08883)  # XYZ
POWER = 6  # of the mean ("shades of grey", Finlayson and Trezzi): bright things are more often white than dark ones
KELVINS = np.geomspace(2000, 12000, 256)  # from a candle to the shade under a blue sky
MOST_TINT = 0.02  # distance from a black body in CIE 1960 uv; lamps keep within it, lawns and walls do not
TINT_UNIT = 1 / 3000  # of that distance, as in Adobe's DNG SDK
SENSOR_RATIOS = (0.3, 1.15)  # red and blue over green, as some sensor records some light
LEAST_RATIO = 0.01  # of a white's weakest colour to its strongest; a matrix may put a very red light's blue below 0


def white_balance(frame: Frame, survey: Survey) -> tuple[np.ndarray, str | None]:
    """The camera RGB of white, and a note if it had to be estimated."""
    if frame.monochrome:
        return np.ones(3), None
    if frame.metadata.neutral is not None:
        return frame.metadata.neutral, None
    matrix, white = frame.metadata.xyz_to_camera, estimated_white(frame, survey)
    if matrix is None:
        if white is not None:
            return white, "There is no colour data: white balance is guessed, and primaries taken as sRGB."
        return np.ones(3), "There is no colour data: the values are taken as linear sRGB."
    if white is not None:
        return white, "The file has no white balance, so it is estimated from the picture."
    white = matrix @ D65
    return white / white.max(), "The file has no white balance and the picture shows none, so daylight is assumed."


def estimated_white(frame: Frame, survey: Survey) -> np.ndarray | None:
    """From the blocks of the whole frame in which nothing is clipped; None if they show no light that could be."""
    grey, matrix = (survey.rgb[~survey.clipped].clip(0) ** POWER).sum(0) ** (1 / POWER), frame.metadata.xyz_to_camera
    if grey.min() <= 0:
        return None
    if matrix is None:
        plausible = all(SENSOR_RATIOS[0] < ratio < SENSOR_RATIOS[1] for ratio in grey[::2] / grey[1])
        return grey / grey.max() if plausible else None
    white = matrix @ _nearest_light(np.linalg.solve(matrix, grey))
    return white / white.max() if white.min() > 0 else None


def white_under(frame: Frame, neutral: np.ndarray, kelvin: float, tint: float) -> np.ndarray:
    """The camera RGB of a black body's light, made greener by `tint`. Without a matrix, `neutral` counts as D65."""
    matrix = frame.metadata.xyz_to_camera
    if matrix is None:
        matrix = neutral[:, None] * np.linalg.inv(SRGB_TO_XYZ)
    here, warmer = _locus(np.array([kelvin, kelvin - 1]))
    du, dv = (warmer - here) / np.linalg.norm(warmer - here)
    white = matrix @ _uv_to_xyz(here + tint * TINT_UNIT * np.array([-dv, du]))
    return np.maximum(white / white.max(), LEAST_RATIO)


def _nearest_light(xyz: np.ndarray) -> np.ndarray:
    """The XYZ nearest to `xyz` that a lamp or the sky can have. What is left over is the colour of the scene."""
    locus, seen = _locus(KELVINS), xyz[:2] * (4, 6) / max(xyz @ (1, 15, 3), 1e-12)
    distances = np.linalg.norm(seen - locus, axis=1)
    nearest = locus[distances.argmin()]
    return _uv_to_xyz(nearest + (seen - nearest) * MOST_TINT / max(distances.min(), MOST_TINT))


def _locus(t: np.ndarray) -> np.ndarray:
    """(N,) kelvins -> (N, 2) a black body's CIE 1960 uv, by Krystek's fit."""
    u = (0.860117757 + 1.54118254e-4 * t + 1.28641212e-7 * t**2) / (1 + 8.42420235e-4 * t + 7.08145163e-7 * t**2)
    v = (0.317398726 + 4.22806245e-5 * t + 4.20481691e-8 * t**2) / (1 - 2.89741816e-5 * t + 1.61456053e-7 * t**2)
    return np.stack([u, v], 1)


def _uv_to_xyz(uv: np.ndarray) -> np.ndarray:
    u, v = uv
    return np.array([1.5 * u / v, 1, (4 - u - 10 * v) / (2 * v)])
