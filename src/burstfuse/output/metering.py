"""How bright to make a picture. Lights are linear luminances, before the tone curve."""

import numpy as np

from burstfuse.core.frame import Settings
from burstfuse.output.tone import MID_GREY, USUAL_GAIN, curve

CAMERA_GAINS = np.geomspace(0.5, 16, 21)  # a preview that needs one outside these is no rendering of the raw
PEAK_PERCENTILE = 99.7  # of the blocks; lamps and glints lie above it
DAY_KEY, NIGHT_KEY = 0.15, 0.05  # the typical light to which a dark picture is lifted
DAY, NIGHT = 10, 0.03  # cd/m² of the scene: a lit room, and a landscape under the moon
METER_CONSTANT = 12.5  # of ISO 2720
LEAST_PEAK = 0.5  # a picture whose highlights reach this was exposed as it was meant to be
MOST_SLACK = 8  # three stops
MOST_LIFT = 64  # six stops


def typical(luminance: np.ndarray) -> float:
    """The mean of lightness, which a few lamps do not sway."""
    return float(np.cbrt(np.maximum(luminance, 0)).mean() ** 3) + 1e-12


def peak(luminance: np.ndarray) -> float:
    return max(float(np.percentile(luminance, PEAK_PERCENTILE)), 1e-12)


def camera_gain(luminance: np.ndarray, preview: np.ndarray | None) -> float | None:
    """The gain under the tone curve that gives the mid-tones of the camera's own picture, if there is one."""
    if preview is None:
        return None
    shown, wanted = [typical(curve(gain * luminance, max(gain, 1))) for gain in CAMERA_GAINS], typical(preview)
    return float(np.interp(wanted, shown, CAMERA_GAINS)) if shown[0] < wanted < shown[-1] else None


def lift(luminance: np.ndarray, settings: Settings, *, slack: float) -> float:
    """The gain for a picture that is dark. One with highlights is meant to be, and gets at most `slack`."""
    level, most = typical(luminance), slack * max(LEAST_PEAK / peak(luminance), 1)
    return float(np.clip(min(_key(level, settings) / level, most), 1, MOST_LIFT))


def slack_without_preview(luminance: np.ndarray) -> float:
    """What a camera would have added; more if half of the picture would still be darker than the night."""
    return float(np.clip(NIGHT_KEY / max(np.median(luminance), 1e-12), USUAL_GAIN, MOST_SLACK))


def _key(level: float, settings: Settings) -> float:
    """Lower for a scene that the camera's settings show to be dim."""
    if not (settings.exposure_s and settings.f_number and settings.iso):
        return DAY_KEY
    scene = METER_CONSTANT * settings.f_number**2 / (settings.exposure_s * settings.iso) * level / MID_GREY
    return float(np.exp(np.interp(np.log(scene), np.log([NIGHT, DAY]), np.log([NIGHT_KEY, DAY_KEY]))))
