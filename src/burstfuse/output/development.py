"""What a user can choose about a developed picture."""

from dataclasses import dataclass

from burstfuse.core.arguments import as_numbers, is_number, is_whole
from burstfuse.core.errors import wrong_argument

LOOKS = ("standard", "plain", "linear")
MOST_STOPS = 10
KELVIN_RANGE = 1500, 15_000  # where the fit to the black body's locus holds
MOST_TINT = 150  # as on Adobe's slider
LEAST_SIZE = 16


@dataclass(frozen=True)
class Development:
    """How linear camera RGB becomes a JPEG, PNG, TIFF or OpenEXR picture. A DNG leaves all this to the editor.

    Attributes:
        exposure: Stops over the exposure as shot; or "auto", which lifts a picture that is dark.
        white_balance: "as-shot", "auto", the light's temperature in kelvin, or that and a tint towards magenta.
        look: "standard" has a camera's tone curve; "plain" is sRGB with no curve; "linear" is floats that pass white.
        quality: Of a JPEG, from 1 to 100.
        size: The most pixels along the longer side. A picture is never enlarged.
    """

    exposure: float | str = "auto"
    white_balance: str | float | tuple[float, float] = "as-shot"
    look: str = "standard"
    quality: int = 95
    size: int | None = None

    def __post_init__(self) -> None:
        if is_number(self.exposure) and abs(float(self.exposure)) <= MOST_STOPS:
            object.__setattr__(self, "exposure", float(self.exposure))
        elif not _among(self.exposure, "auto"):
            raise wrong_argument("exposure", self.exposure, f"auto, or stops from -{MOST_STOPS} to {MOST_STOPS}")
        if not _among(self.white_balance, "as-shot", "auto"):
            object.__setattr__(self, "white_balance", _light(self.white_balance))
        if not _among(self.look, *LOOKS):
            raise wrong_argument("look", self.look, f"one of {', '.join(LOOKS)}")
        if not (is_whole(self.quality) and 1 <= self.quality <= 100):
            raise wrong_argument("quality", self.quality, "a whole number from 1 to 100")
        if self.size is not None and not (is_whole(self.size) and self.size >= LEAST_SIZE):
            raise wrong_argument("size", self.size, f"a whole number of pixels, {LEAST_SIZE} or more")


def _among(value: object, *names: str) -> bool:
    return isinstance(value, str) and value in names


def _light(choice: str | float | tuple[float, float]) -> tuple[float, float]:
    """Kelvin and tint."""
    least, most = KELVIN_RANGE
    wanted = f"as-shot, auto, or {least} to {most} kelvin and perhaps a tint from -{MOST_TINT} to {MOST_TINT}"
    numbers = as_numbers("white_balance", choice, wanted).astype(float).ravel().tolist()
    kelvin, tint = [*numbers, 0.0, 0.0][:2]
    if not (len(numbers) <= 2 and least <= kelvin <= most and abs(tint) <= MOST_TINT):
        raise wrong_argument("white_balance", choice, wanted)
    return kelvin, tint


USUAL = Development()
