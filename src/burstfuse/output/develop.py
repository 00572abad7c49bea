"""From linear camera RGB to an sRGB picture that is pleasant to look at."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from burstfuse.core.colour import SRGB_TO_XYZ, srgb_encode, srgb_to_balanced
from burstfuse.core.frame import Frame
from burstfuse.core.jit import jit
from burstfuse.core.parallel import Workers
from burstfuse.files import ifd
from burstfuse.output import metering, tone
from burstfuse.output.development import Development
from burstfuse.output.survey import Survey
from burstfuse.output.tone import DARKEST, LEVELS

LUMINANCE = SRGB_TO_XYZ[1].astype(np.float32)
MOST_BASELINE = 8  # stops of BaselineExposure that are believed, either way
MOST_WHITE = 4  # the curve is all but flat by here
BAND = 128  # rows developed at once, so that a cropped view is never copied whole
STEPS = 16384  # of the curve's table, which is indexed by the square root of the light
NO_GRID = np.zeros((0, 0, 0), np.float32)
Box = tuple[float, float, float, float]  # top, left, bottom and right, as shares of the survey
WHOLE = 0.0, 0.0, 1.0, 1.0


@dataclass(frozen=True, eq=False)
class Look:
    camera_to_srgb: np.ndarray  # (3, 3), with white balance and exposure
    white: float | None = None  # the light that the tone curve takes to white; None for no curve
    gains: np.ndarray = field(default_factory=lambda: NO_GRID)  # (rows, columns, LEVELS) of the local tone mapping

    @classmethod
    def choose(cls, survey: Survey, frame: Frame, neutral: np.ndarray, development: Development) -> "Look":
        """`neutral` is the white that was chosen."""
        known = frame.metadata.xyz_to_camera
        matrix = (np.eye(3) if known is None or frame.monochrome else np.linalg.inv(srgb_to_balanced(known))) / neutral
        luminance = survey.rgb @ matrix.T @ LUMINANCE
        luminance[survey.clipped] = luminance[survey.clipped].clip(None, survey.white)  # as mended
        standard, settings = development.look == "standard", frame.header.settings
        matched = metering.camera_gain(luminance, survey.preview) if standard else None
        stated = ifd.numbers(frame.metadata.image, ifd.Code.BASELINE_EXPOSURE, 0)[0]
        gain = as_shot = matched or 2 ** float(np.clip(np.nan_to_num(stated), -MOST_BASELINE, MOST_BASELINE))
        if not isinstance(development.exposure, str):
            gain *= 2**development.exposure
        elif standard:  # a bracket's brighter frames were taken to show the shadows
            slack = max(1 if matched else metering.slack_without_preview(gain * luminance), survey.most_light)
            gain *= metering.lift(gain * luminance, settings, slack=slack)
        elif development.look == "plain":  # there is no curve to save what would pass white
            room = max(1 / metering.peak(gain * luminance), 1)
            gain *= min(metering.lift(gain * luminance, settings, slack=tone.USUAL_GAIN), room)
        if not standard:
            return cls(gain * matrix)
        peak, room = metering.peak(gain * luminance), max(as_shot, tone.USUAL_GAIN)
        white, gains = gain * survey.white, NO_GRID
        if peak > room:
            grid = tone.compression(tone.surroundings(gain * luminance), peak, room)
            gains = np.ascontiguousarray(grid.transpose(1, 2, 0), np.float32)
            white *= float(tone.compression(np.log2(white) - 1, peak, room))  # a stop above its surroundings
        return cls(gain * matrix, float(np.clip(white, 1, max(as_shot, MOST_WHITE))), gains)

    def linear(self, rgb: np.ndarray) -> np.ndarray:
        """(H, W, 3) linear camera RGB -> float32 linear sRGB, neither clipped nor toned."""
        return cv2.transform(rgb, self.camera_to_srgb.astype(np.float32))

    def apply(self, rgb: np.ndarray, bits: int = 8, box: Box = WHOLE, workers: Workers | None = None) -> np.ndarray:
        """(H, W, 3) linear camera RGB that fills `box` -> sRGB as uint8 or, for 16 `bits`, uint16."""
        white = self.white or 1.0
        light = np.linspace(0, 1, STEPS + 1) ** 2 * white
        table = (srgb_encode(tone.curve(light, white) if self.white else light) * (2**bits - 1) + 0.5).astype("f4")
        picture = np.empty(rgb.shape, np.uint8 if bits == 8 else np.uint16)
        rows, columns = (self._cells(axis, box, rgb.shape[axis]) for axis in range(2))

        def develop(top: int) -> None:
            band = np.s_[top : top + BAND]
            linear = self.linear(rgb[band])
            if self.gains.size:
                stops = np.log2(np.fmax(cv2.transform(linear, LUMINANCE[None]), np.float32(2**DARKEST)))
                _tone_locally(linear, stops, self.gains, rows[band], columns)
            _look_up(linear.ravel(), np.float32(1 / white), table, picture[band].ravel())

        (workers or Workers(1)).each("develop", develop, range(0, len(rgb), BAND))
        return picture

    def _cells(self, axis: int, box: Box, count: int) -> np.ndarray:
        """Where `count` pixels lie along an `axis` of the grid."""
        shares = box[axis] + (np.arange(count) + 0.5) / count * (box[axis + 2] - box[axis])
        return (shares * self.gains.shape[axis] - 0.5).clip(0, max(self.gains.shape[axis] - 1, 0)).astype(np.float32)


@jit
def _tone_locally(rgb: np.ndarray, stops: np.ndarray, gains: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    """In place: each pixel times the gain that is interpolated at its place and brightness."""
    for y in range(len(rows)):
        i = int(rows[y])
        line = gains[i] + (rows[y] - np.float32(i)) * (gains[min(i + 1, len(gains) - 1)] - gains[i])
        for x in range(len(columns)):
            level = min(stops[y, x] - np.float32(DARKEST), np.float32(LEVELS - 1))
            j, k = np.uint32(columns[x]), min(np.uint32(level), np.uint32(LEVELS - 2))
            beside, up = min(np.uint32(j + 1), np.uint32(len(line) - 1)), level - np.float32(k)
            left = line[j, k] + up * (line[j, k + 1] - line[j, k])
            right = line[beside, k] + up * (line[beside, k + 1] - line[beside, k])
            gain = left + (columns[x] - np.float32(j)) * (right - left)
            for c in range(3):
                rgb[y, x, c] *= gain


@jit
def _look_up(lights: np.ndarray, gain: np.float32, table: np.ndarray, out: np.ndarray) -> None:
    for n in range(len(lights)):
        light = gain * lights[n]
        at = np.sqrt(min(light, np.float32(1))) * np.float32(STEPS) if light > 0 else np.float32(0)
        low = min(np.uint32(at), np.uint32(STEPS - 1))
        out[n] = table[low] + (at - np.float32(low)) * (table[low + 1] - table[low])
