"""From linear camera RGB to an sRGB picture that is pleasant to look at."""

from dataclasses import dataclass

import numpy as np

from burstfuse.core.colour import SRGB_TO_XYZ, srgb_encode, srgb_to_balanced
from burstfuse.core.frame import Metadata
from burstfuse.core.jit import jit
from burstfuse.files import ifd

MID_GREY = 0.15  # a darker picture is lifted until its typical brightness is this
MOST_LIFT = 64  # six stops
MOST_BASELINE = 8  # stops of BaselineExposure that are believed, either way
WHITE_PERCENTILE = 99.7  # the light that becomes white; lamps and glints lie above it
SURVEYED = 256  # pixels along the shorter side that the exposure is judged from
BAND = 256  # rows developed at once, so that a cropped view is never copied whole
STEPS = 16384  # of the curve's table, which is indexed by the square root of the light


@dataclass(frozen=True, eq=False)
class Look:
    camera_to_srgb: np.ndarray  # (3, 3), with white balance and exposure
    peak: float  # the linear value that becomes white; at 1 there is no tone curve

    @classmethod
    def choose(cls, rgb: np.ndarray, neutral: np.ndarray, metadata: Metadata) -> "Look":
        """Keep the exposure as shot unless it is dark, and roll off what would pass white."""
        known = metadata.xyz_to_camera
        matrix = (np.eye(3) if known is None else np.linalg.inv(srgb_to_balanced(known))) / neutral
        baseline = ifd.numbers(metadata.image, ifd.Code.BASELINE_EXPOSURE, 0)[0]
        matrix = matrix * 2 ** np.clip(baseline, -MOST_BASELINE, MOST_BASELINE)
        stride = max(1, min(rgb.shape[:2]) // SURVEYED)
        light = np.maximum(rgb[::stride, ::stride].reshape(-1, 3) @ matrix.T @ SRGB_TO_XYZ[1], 0)
        typical = np.cbrt(light).mean() ** 3  # the mean of lightness, which a few lamps do not sway
        lift = float(np.clip(MID_GREY / (typical + 1e-12), 1, MOST_LIFT))
        return cls(matrix * lift, max(1.0, lift * float(np.percentile(light, WHITE_PERCENTILE))))

    def apply(self, rgb: np.ndarray, bits: int = 8) -> np.ndarray:
        """(H, W, 3) linear camera RGB -> sRGB as uint8 or, for 16 `bits`, uint16."""
        light = np.linspace(0, 1, STEPS + 1) ** 2 * self.peak
        # Reinhard's curve on the part above the knee: slope 1 there, and white at the peak.
        knee = max(0.5 / self.peak, 0.05)  # the more there is to fit in, the earlier the curve bends
        over, top = np.maximum(light - knee, 0) / (1 - knee), (self.peak - knee) / (1 - knee)
        toned = np.minimum(light, knee) + (1 - knee) * over * (1 + over / top**2) / (1 + over)
        table = (srgb_encode(toned) * (2**bits - 1) + 0.5).astype(np.float32)
        picture = np.empty(rgb.shape, np.uint8 if bits == 8 else np.uint16)
        matrix = (self.camera_to_srgb / self.peak).astype(np.float32)
        for top in range(0, len(rgb), BAND):
            _develop(np.ascontiguousarray(rgb[top : top + BAND], np.float32), matrix, table, picture[top : top + BAND])
        return picture


@jit
def _develop(rgb: np.ndarray, matrix: np.ndarray, table: np.ndarray, picture: np.ndarray) -> None:
    for row in range(rgb.shape[0]):
        for column in range(rgb.shape[1]):
            r, g, b = rgb[row, column, 0], rgb[row, column, 1], rgb[row, column, 2]
            for c in range(3):
                light = matrix[c, 0] * r + matrix[c, 1] * g + matrix[c, 2] * b
                at = np.sqrt(min(light, np.float32(1))) * np.float32(STEPS) if light > 0 else np.float32(0)
                low = min(np.uint32(at), np.uint32(STEPS - 1))
                picture[row, column, c] = table[low] + (at - np.float32(low)) * (table[low + 1] - table[low])
