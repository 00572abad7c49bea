"""Drawing kernels and samples."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

PANEL, GAP, CAPTION = 300, 10, 24
NAMES = ("red", "green", "blue")
INKS = ((225, 45, 45), (20, 150, 60), (50, 90, 240))
Panel = tuple[str, Image.Image]


def draw_signed(values: np.ndarray) -> Image.Image:
    """From -1, violet, through white to 1, dark orange."""
    ramp = np.array([(70, 40, 150), (255, 255, 255), (245, 160, 50), (130, 50, 0)]).T
    return Image.fromarray(np.dstack([np.interp(values, (-1, 0, 0.5, 1), stops) for stops in ramp]).astype(np.uint8))


def draw_dots(
    image: Image.Image, places: np.ndarray, colours: np.ndarray, sizes: np.ndarray, filled: np.ndarray
) -> None:
    """`places` run from -1 to 1."""
    pen = ImageDraw.Draw(image)
    for n in np.argsort(-sizes):
        ink = INKS[colours[n]]
        pen.circle(((places[n] + 1) * PANEL / 2).tolist(), float(sizes[n]), ink if filled[n] else None, ink)
    pen.line([PANEL / 2 - 5, PANEL / 2, PANEL / 2 + 5, PANEL / 2], "black")
    pen.line([PANEL / 2, PANEL / 2 - 5, PANEL / 2, PANEL / 2 + 5], "black")


def draw_sheet(rows: list[list[Panel]]) -> Image.Image:
    columns = max(map(len, rows))
    sheet = Image.new("RGB", (GAP + columns * (PANEL + GAP), GAP + len(rows) * (PANEL + CAPTION + GAP)), "#e8e8e8")
    for r, row in enumerate(rows):
        for c, (caption, image) in enumerate(row, columns - len(row)):
            left, top = GAP + c * (PANEL + GAP), GAP + r * (PANEL + CAPTION + GAP)
            ImageDraw.Draw(sheet).text((left, top), caption, "black", ImageFont.load_default(15))
            sheet.paste(image, (left, top + CAPTION))
    return sheet
