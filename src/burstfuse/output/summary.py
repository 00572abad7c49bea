"""What a merge found and did, for people and for programs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

LEAST_BRACKET = 0.3  # stops; cameras bracket by a third or more
# Gains are shares, and offsets are in sigmas of the read noise.
REFINED = {
    "uneven_light": "light that changed by {:.0%}",
    "uneven_lines": "recurring lines that were off by {:.0%}",
    "black_error": "a black level that was off by {:.2f} of the noise",
    "row_stripes": "row stripes of {:.2f} of the noise",
    "column_stripes": "column stripes of {:.2f} of the noise",
    "fixed_pattern": "a fixed pattern of {:.2f} of the noise",
}


@dataclass(frozen=True)
class FrameSummary:
    name: str
    path: Path | None
    status: str  # "reference", "merged", "blurred", "copy" or "unrelated"
    used: float = 0.0  # share of its samples that counted, from 0 to 1
    stops: float = 0.0  # exposure over the reference's
    shift_px: tuple[float, float] = (0.0, 0.0)  # (x, y) of its centre, in the reference's sensor
    rotation_deg: float = 0.0
    local_motion_px: float = 0.0  # root mean square of the flow beyond the homography


@dataclass(frozen=True, eq=False)
class Summary:
    frames: tuple[FrameSummary, ...]  # in the burst's order
    reference: int
    noise: tuple[float, float]  # the reference's shot and read terms, for green
    noise_estimated: bool
    defects: int
    fringes_px: tuple[float, float]  # how far red and blue were moved in the corners, outwards
    distortion_corrected: bool
    notes: tuple[str, ...]
    coverage: np.ndarray = field(repr=False)  # a coarse map of how many frames fed each place of the sensor
    refined: dict[str, float] = field(default_factory=dict)  # the strength of those of REFINED that were found
    lens_profile: str = ""  # the name of the Lensfun profile that was used
    model: str = ""
    seconds: dict[str, float] = field(default_factory=dict)  # for each stage

    @property
    def frames_used(self) -> int:
        return sum(frame.status not in ("copy", "unrelated") for frame in self.frames)

    def lines(self) -> list[str]:
        """For the terminal."""
        shot, read = self.noise
        lines = [
            f"Reference: frame {self.reference}, {self.frames[self.reference].name}",
            f"Noise {'estimated' if self.noise_estimated else 'as stated'}: variance = {shot:.2g} x + {read:.2g}",
        ]
        stops = [frame.stops for frame in self.frames]
        if max(stops) - min(stops) > LEAST_BRACKET:
            lines.append(f"Exposures from {min(stops):+.1f} to {max(stops):+.1f} EV")
        corrections = {
            "colour fringes (red {:+.2f} px, blue {:+.2f} px)".format(*self.fringes_px): any(self.fringes_px),
            "distortion": self.distortion_corrected,
            f"{self.defects} hot or dead pixel{'s' * (self.defects > 1)}": self.defects,
        }
        if any(corrections.values()):
            lines.append("Corrected " + ", ".join(name for name, done in corrections.items() if done))
        if self.lens_profile:
            lines.append(f"Lens profile: {self.lens_profile}")
        if self.refined:
            lines.append("Allowed for " + ", ".join(REFINED[name].format(size) for name, size in self.refined.items()))
        lines += [
            f"{frame.name} is blurred, and counted for less." for frame in self.frames if frame.status == "blurred"
        ]
        return lines + list(self.notes)

    def as_json(self) -> dict[str, Any]:
        record = {name: value for name, value in vars(self).items() if name != "coverage"}
        frames = [{name: value for name, value in vars(frame).items() if name != "path"} for frame in self.frames]
        return record | {"frames": frames, "seconds": {stage: round(s, 3) for stage, s in self.seconds.items()}}
