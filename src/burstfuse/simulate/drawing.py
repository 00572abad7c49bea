"""Drawn scenes, for what ordinary photos lack: print, fine repeating patterns and bright lamps."""

import string

import cv2
import numpy as np

LETTERS = list(string.ascii_letters + string.digits + "  .,")


def overprint(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A square uint8 `photo` with text, a grating, hairlines or flat shapes on it."""
    side = 2 * len(photo)  # drawn large and reduced, as a lens and a sensor would
    canvas = cv2.resize(photo, (side, side), interpolation=cv2.INTER_CUBIC)
    if is_page := rng.random() < 0.25:
        canvas = _page(side, rng)
    elif rng.random() < 0.65:  # on paper
        share = rng.choice([0.02, 0.15])
        canvas = cv2.addWeighted(canvas, share, np.full_like(canvas, _paint(rng)), 1 - share, 0)
    for _ in range(0 if is_page else rng.integers(1, 4)):
        ink = (_text, _grating, _grating, _hairlines, _hairlines, _shapes)[rng.integers(6)](side, rng).astype(
            np.float32
        ) / 255
        canvas = cv2.blendLinear(np.full_like(canvas, _paint(rng)), canvas, ink, 1 - ink)
    canvas = cv2.GaussianBlur(canvas, (0, 0), rng.uniform(0.4, 1.0))
    return cv2.resize(canvas, photo.shape[:2], interpolation=cv2.INTER_AREA)


def windows(side: int, rng: np.random.Generator) -> np.ndarray:
    """(side, side) float32 in [0, 1]: windows with bars across them, and points of light."""
    lit = _shapes(side, rng, most=3)
    if rng.random() < 0.6:
        lit = cv2.subtract(lit, _shapes(side, rng, most=10, filled=False))
    for _ in range(rng.integers(0, 5)):
        cv2.circle(lit, rng.integers(side, size=2).tolist(), int(rng.integers(0, 4)), 255, -1)
    return lit.astype(np.float32) / 255


def patches(side: int, rng: np.random.Generator) -> np.ndarray:
    """(side, side) float32 in [0, 1]: a few shapes, or bars across the whole."""
    if rng.random() < 0.5:
        return _shapes(side, rng, most=3).astype(np.float32) / 255
    y, x = np.ogrid[:side, :side]
    angle, period = rng.choice([0, np.pi / 2]) + rng.normal(0, 0.1 * rng.random() ** 3), rng.uniform(12, 70)
    along = (x * np.cos(angle) + y * np.sin(angle) + rng.uniform(0, period)) % period
    return (rng.uniform(0.05, 0.3) * period - abs(along - period / 2)).clip(0, 1).astype(np.float32)


def _paint(rng: np.random.Generator) -> np.ndarray:
    saturation = rng.choice([0.01, 0.05, 0.25, 1.0], p=[0.4, 0.24, 0.18, 0.18])
    return (255 * ((1 - saturation) * rng.beta(0.6, 0.6) + saturation * rng.random(3))).astype(np.uint8)


def _page(side: int, rng: np.random.Generator) -> np.ndarray:
    """Small print in several coloured inks, on light paper."""
    page = np.full((side, side, 3), rng.uniform(170, 245) + rng.normal(0, 3, 3), np.uint8)
    size, ink = rng.uniform(0.5, 1.3), np.zeros(3)
    for y in range(int(rng.integers(20)), side, int(rng.uniform(30, 50) * size)):
        if rng.random() < 0.6 or not ink.any():
            ink = rng.uniform(10, 60) + rng.uniform(0, 170) * rng.beta(0.3, 0.6, 3)
        words = "".join(rng.choice(LETTERS, 30))
        cv2.putText(page, words, (0, y), 0, size, ink.tolist(), int(rng.integers(1, 3)), cv2.LINE_AA)
    return np.ascontiguousarray(np.rot90(page, rng.choice([0, 0, 1])))


def _text(side: int, rng: np.random.Generator) -> np.ndarray:
    ink = np.zeros((side, side), np.uint8)
    size, font = rng.uniform(0.45, 1.6), int(rng.integers(5))
    for y in range(int(rng.integers(side // 2)), side, int(36 * size)):
        words = "".join(rng.choice(LETTERS, 30))
        cv2.putText(ink, words, (0, y), font, size, 255, int(1 + size * rng.random() * 2), cv2.LINE_AA)
    angle = rng.choice([0, 90]) + rng.normal(0, 8)
    return cv2.warpAffine(ink, cv2.getRotationMatrix2D((side / 2, side / 2), angle, 1), (side, side))


def _grating(side: int, rng: np.random.Generator) -> np.ndarray:
    y, x = np.ogrid[:side, :side]
    angle = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)]) + rng.normal(0, 0.05)
    along = (x * np.cos(angle) + y * np.sin(angle)).astype(np.float32)
    phase = along * (1 + rng.normal(0, 0.08) * along / side) * (2 * np.pi / (4.2 * 5 ** rng.random()))
    bars = np.clip(0.5 + (np.sin(phase.astype(np.float32)) + rng.uniform(-0.6, 0.6)) * rng.uniform(0.5, 2), 0, 1)
    return (bars * _shapes(side, rng, most=3)).astype(np.uint8)


def _hairlines(side: int, rng: np.random.Generator) -> np.ndarray:
    """Ticks and rules about a pixel wide, nearly upright: one colour's photosites can miss them altogether."""
    ink = np.zeros((side, side), np.uint8)
    tilt = rng.normal(0, 0.04)
    for _ in range(rng.integers(8, 30)):
        angle = tilt + rng.choice([0, np.pi / 2])
        direction, start = np.array([np.cos(angle), np.sin(angle)]), rng.uniform(0, side, 2)
        length, gap, shade = 8 * 16 ** rng.random(), rng.uniform(4, 14), rng.uniform(150, 255)
        for n in range(rng.choice([1, 1, 4])):
            first = start + n * gap * direction[::-1] * (-1, 1)
            ends = [np.rint(16 * end).astype(int).tolist() for end in (first, first + length * direction)]
            cv2.line(ink, ends[0], ends[1], shade, 1, cv2.LINE_AA, 4)
    return cv2.dilate(ink, np.ones((2, 2))) if rng.random() < 0.5 else ink


def _shapes(side: int, rng: np.random.Generator, most: int = 6, filled: bool = True) -> np.ndarray:
    ink = np.zeros((side, side), np.uint8)
    for _ in range(rng.integers(1, most + 1)):
        centre, radii = rng.uniform(0, side, 2), side * rng.uniform(0.05, 0.5, 2)
        angle = rng.choice([rng.normal(0, 2), rng.uniform(0, 180)])
        box = (centre.tolist(), (2 * radii).tolist(), float(angle))
        thickness = -1 if filled else int(rng.integers(1, 6))
        if rng.random() < 0.3:
            cv2.ellipse(ink, box, 255, thickness, cv2.LINE_AA)
        else:
            cv2.drawContours(ink, [cv2.boxPoints(box).astype(np.int32)], 0, 255, thickness, cv2.LINE_AA)
    return ink
