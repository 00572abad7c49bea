"""The summary says what too little movement has cost."""

import pytest
from scenes import QUIET, merged, mosaics, texture

STILL = [(0, 0)] * 4
WHOLE_PIXELS = [(0, 0), (1, 0), (0, 1), (1, 1)]
HANDHELD = [(0, 0), (1.5, 0), (0, 1.5), (0.5, 0.5)]


@pytest.mark.parametrize(
    ("shifts", "scale", "moire", "unfilled"),
    [
        (STILL, 1, True, False),
        (STILL, 2, True, True),
        (WHOLE_PIXELS, 2, False, True),
        (HANDHELD, 2, False, False),
        (HANDHELD, 3, False, True),
        (STILL[:1], 2, False, True),
    ],
)
def test_too_little_movement_is_noted(shifts, scale, moire, unfilled):
    frames = mosaics(texture((96, 128)), len(shifts), QUIET, shifts=shifts)

    notes = " ".join(merged(frames, QUIET, scale=scale, model="average").summary.notes)

    assert ("to remove moire" in notes, "to fill a scale" in notes) == (moire, unfilled)
