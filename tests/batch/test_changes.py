"""What counts as a change between two frames."""

from dataclasses import replace

import numpy as np
import scenes

from burstfuse.batch import changes
from burstfuse.samples.motion import Motion


def test_a_shift_of_the_whole_view_is_no_change_even_if_only_the_flow_found_it(monkeypatch):
    def align(*arguments, align=changes.align):
        reference, frame = align(*arguments)
        still = Motion.still(scenes.SIZE)
        return reference, replace(frame, motion=replace(still, flow=still.flow + np.float32([6, 0])))

    frames = scenes.burst(scenes.mosaics(scenes.texture(), 2, shifts=[(0, 0), (6, 0)])).frames
    monkeypatch.setattr(changes, "align", align)

    assert changes.change_between(*map(changes.sketch, frames)).area < 0.01
