"""White balance, where the file gives none."""

import numpy as np

from burstfuse.core.frame import Frame

D65 = (0.95047, 1, 1.08883)  # XYZ
BLOCKS = 96  # along the shorter side; their means have little noise left
SMALLEST_BLOCK = 8  # pixels a side; in less, the colours are sampled at different places
POWER = 6  # of the mean ("shades of grey", Finlayson and Trezzi): bright things are more often white than dark ones
KELVINS = np.geomspace(2000, 12000, 256)  # from a candle to the shade under a blue sky
MOST_TINT = 0.02  # distance from a black body in CIE 1960 uv; lamps keep within it, lawns and walls do not
SENSOR_RATIOS = (0.3, 1.15)  # red and blue over green, as some sensor records some light


def white_balance(frame: Frame, rgb: np.ndarray) -> tuple[np.ndarray, str | None]:
    """The camera RGB of white, and a note if it had to be estimated.

    The estimate comes from the whole `frame`, not from its merged part `rgb`, so that every crop gets the same.
    """
    matrix = frame.metadata.xyz_to_camera
    if frame.monochrome:
        return np.ones(3), None
    if frame.metadata.neutral is not None:
        return frame.metadata.neutral, None
    grey = _mean_colour(frame)
    if matrix is None:
        if grey is not None and all(SENSOR_RATIOS[0] < ratio < SENSOR_RATIOS[1] for ratio in grey[::2] / grey[1]):
            return grey / grey.max(), "There is no colour data: white balance is guessed, and primaries taken as sRGB."
        return np.ones(3), "There is no colour data: the values are taken as linear sRGB."
    if grey is not None and (white := matrix @ _nearest_light(np.linalg.solve(matrix, grey))).min() > 0:
        return white / white.max(), "The file has no white balance, so it is estimated from the picture."
    white = matrix @ D65
    return white / white.max(), "The file has no white balance and the picture shows none, so daylight is assumed."


def _mean_colour(frame: Frame) -> np.ndarray | None:
    """(3,) over the blocks in which nothing is clipped; None if a colour has no light there."""
    levels, period = frame.levels, len(frame.colours)
    repeats = max(SMALLEST_BLOCK // period, min(frame.header.size) // (BLOCKS * period))
    side = repeats * period
    rows, columns = (length // side for length in frame.header.size)
    strips = levels.counts[: rows * side, : columns * side].reshape(rows, repeats, period, columns, repeats, period, -1)
    sites = strips.mean(1, np.float32).mean(3).swapaxes(1, 2).reshape(rows, columns, -1)
    blocks = np.stack([sites[..., frame.colours.ravel() == colour].mean(2) for colour in range(3)], 2) - levels.black
    centres = (np.indices((rows, columns))[::-1].transpose(1, 2, 0) + 0.5) * side - 0.5
    for shading in frame.lens.shading:  # it is tinted on many phones
        blocks = blocks * shading.gain(centres)
    usable = blocks[strips.max(1).max((1, 3, 4, 5)) < levels.clip].astype(float)
    mean = (usable.clip(0) ** POWER).sum(0) ** (1 / POWER)
    return mean if mean.min() > 0 else None


def _nearest_light(xyz: np.ndarray) -> np.ndarray:
    """The XYZ nearest to `xyz` that a lamp or the sky can have. What is left over is the colour of the scene."""
    t = KELVINS  # Krystek's fit to the black body's locus
    u = (0.860117757 + 1.54118254e-4 * t + 1.28641212e-7 * t**2) / (1 + 8.42420235e-4 * t + 7.08145163e-7 * t**2)
    v = (0.317398726 + 4.22806245e-5 * t + 4.20481691e-8 * t**2) / (1 - 2.89741816e-5 * t + 1.61456053e-7 * t**2)
    locus, seen = np.stack([u, v], 1), xyz[:2] * (4, 6) / max(xyz @ (1, 15, 3), 1e-12)
    distances = np.linalg.norm(seen - locus, axis=1)
    nearest = locus[distances.argmin()]
    u, v = nearest + (seen - nearest) * MOST_TINT / max(distances.min(), MOST_TINT)
    return np.array([1.5 * u / v, 1, (4 - u - 10 * v) / (2 * v)])
