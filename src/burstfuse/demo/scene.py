"""A still life to photograph, drawn from nothing."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

PATCHES = [
    "#7a5245",
    "#c7947f",
    "#5f7aa3",
    "#5a6e42",
    "#d97d2e",
    "#4a5aa8",
    "#c4545f",
    "#e6c221",
    "#47944a",
    "#b0323b",
    "#1387a8",
    "#e8e6df",
]
WORDS = "Every sample stays where the light fell."


def draw_scene(height: int, width: int) -> np.ndarray:
    """(height, width, 3) uint8 sRGB: a printed card, a star chart and colour patches on a wooden table."""
    h, w = 2 * height, 2 * width  # drawn large and reduced, so that edges fall between pixels
    image = Image.fromarray(_wood(h, w))
    pen = ImageDraw.Draw(image)

    def box(left: float, top: float, right: float, bottom: float) -> tuple[float, float, float, float]:
        return left * w, top * h, right * w, bottom * h

    pen.rounded_rectangle(box(0.08, 0.1, 0.56, 0.55), h / 60, "#ddd6c4")
    pen.text((0.11 * w, 0.12 * h), "burstfuse", "#23364f", ImageFont.load_default(h / 9))
    for line in range(6):
        font = ImageFont.load_default(h / (30 + 5 * line))
        pen.text((0.11 * w, (0.27 + 0.044 * line) * h), WORDS, "#8c2a24" if line == 2 else "#25221f", font)
    pen.rounded_rectangle(box(0.08, 0.6, 0.56, 0.9), h / 60, "#262626")
    for index, colour in enumerate(PATCHES):
        left, top = 0.095 + 0.076 * (index % 6), 0.62 + 0.135 * (index // 6)
        pen.rectangle(box(left, top, left + 0.068, top + 0.123), colour)
    x, y, radius = 0.765 * w, 0.36 * h, min(0.17 * w, 0.26 * h)
    disc = (x - radius, y - radius, x + radius, y + radius)
    pen.ellipse(disc, "#d8d8d2")
    for angle in range(0, 360, 8):
        pen.pieslice(disc, angle, angle + 4, "#26282c")
    for ring in range(26, 0, -1):
        r, cx, cy = ring * h / 210, 0.765 * w, 0.78 * h
        pen.ellipse((cx - 1.9 * r, cy - r, cx + 1.9 * r, cy + r), "#c9b98a" if ring % 2 else "#2f5d55")
    return cv2.resize(cv2.GaussianBlur(np.asarray(image), (0, 0), 0.7), (width, height), interpolation=cv2.INTER_AREA)


def _wood(height: int, width: int) -> np.ndarray:
    rng = np.random.default_rng(0)

    def streaks(rows: int, columns: int) -> np.ndarray:
        return cv2.resize(
            rng.standard_normal((rows, columns), np.float32), (width, height), interpolation=cv2.INTER_CUBIC
        )

    rings = np.sin(np.linspace(0, 190, height)[:, None] + 7 * streaks(7, 4) + streaks(40, 12))
    shade = 1 + 0.1 * rings + 0.07 * streaks(height // 4, 40) + 0.08 * streaks(6, 5)
    return (shade[..., None] * (134, 92, 58)).clip(0, 255).astype(np.uint8)
