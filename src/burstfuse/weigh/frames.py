"""The weighing stage: how much each sample of each aligned frame counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from burstfuse.align import subjects
from burstfuse.align.frames import Aligned
from burstfuse.core.noise import NoiseModel
from burstfuse.core.parallel import Workers
from burstfuse.core.window import Window
from burstfuse.guides.exposure import Exposure
from burstfuse.guides.pairs import Prepared, Reference
from burstfuse.samples.cloud import BLOCK, mesh_nodes
from burstfuse.samples.motion import Motion
from burstfuse.weigh.evidence import Overall, View, examine
from burstfuse.weigh.headroom import Headroom, drop_clipped
from burstfuse.weigh.trust import Trust, judge
from burstfuse.weigh.weighed import Weighed

DOUBTED = 0.7  # the doubt from which a block may belong to a moving subject
FAINTLY_DOUBTED = 0.3  # the same for one of low contrast. It outlines others less well, so it is tried second.
LEAST_EXPLAINED = 0.2  # share of the doubt around it that its motion has to remove, or the match was chance
USUAL_RATIO = 0.85  # a right noise model may give so little, because interpolation smooths the reference's noise
LEAST_RATIO = 0.25  # half the sigma; frames that differ by less were probably denoised in the camera
SAME_LIGHT = 0.1  # within this, in natural log, noise is so alike that one weight serves all three colours


@dataclass(frozen=True, eq=False)
class Weights:
    frames: list[Weighed]  # in the order in which they were given, the reference first
    headroom: Headroom
    noise: NoiseModel  # of a sample of weight 1


def weigh(frames: Sequence[Aligned], workers: Workers) -> Weights:
    """The reference comes first."""
    weighed = [Weighed.as_reference(frames[0].exposure)]
    if len(frames) > 1:
        with workers.timing("weigh"):
            judge = _Judge(frames[0].exposure, len(frames))
        weighed += workers.each("weigh", judge.weigh, frames[1:])
    with workers.timing("weigh"):
        return Weights(*drop_clipped(weighed), _checked_noise(weighed))


class _Judge:
    def __init__(self, exposure: Exposure, count: int) -> None:
        self.reference, self.count = Reference(exposure), count
        self.usual_view = View.of(self.reference.usual)

    def weigh(self, frame: Aligned) -> Weighed:
        own, mine = self.reference.pair(frame.exposure)
        view = self.usual_view if mine is self.reference.usual else View.of(mine)
        trust = self._trust(frame.exposure, own, view, frame.motion)
        parts: tuple[Weighed, ...] = ()
        if frame.sky:
            ground, sky = frame.sky.shares(frame.motion)
            trust, above = (
                _within(trust, ground),
                _within(self._trust(frame.exposure, own, view, frame.sky.motion), sky),
            )
            whole = Window(0, 0, *frame.exposure.frame.header.size)
            parts = (Weighed(frame.exposure, frame.sky.motion, above.weights, _bytes(above.agreement), part=whole),)
        parts += tuple(self._subjects(frame, own, mine, view, trust))
        maps = trust.weights, _bytes(trust.agreement)
        return Weighed(
            frame.exposure, frame.motion, *maps, trust.overall.softness, trust.overall.noise_ratio, subjects=parts
        )

    def _subjects(self, frame: Aligned, own: Prepared, mine: Prepared, view: View, whole: Trust) -> Iterator[Weighed]:
        """Each takes only what is left of a sample's trust, so that none counts twice."""
        left, period = whole.doubt.copy(), len(frame.exposure.frame.colours)
        search = partial(subjects.follow, own, mine, frame.motion, period=period)
        for window, motion in list(search(left > DOUBTED)) or search(left > FAINTLY_DOUBTED):
            part, free = frame.exposure.cropped(window), left[window.divided(BLOCK)]
            trust = self._trust(
                part, Prepared(self.reference.guide_of(part), own.grey_noise), view, motion, whole.overall
            )
            taken = free * trust.agreement
            if taken.sum() > LEAST_EXPLAINED * free.sum():
                weights = trust.weights * free[..., None]
                yield Weighed(frame.exposure, motion, weights, _bytes(taken), part=window)
                free -= taken

    def _trust(
        self, exposure: Exposure, own: Prepared, view: View, motion: Motion, whole: Overall | None = None
    ) -> Trust:
        """For a subject that was cut out of a frame, `whole` is what was found of that frame."""
        size, alike = exposure.frame.header.size, abs(np.log(exposure.light)) <= SAME_LIGHT
        evidence = examine(View.of(own), view, mesh_nodes(size) + motion.displacement(size), alike, self.count, whole)
        if whole:  # any two clipped places agree
            evidence = evidence._replace(bound=evidence.bound * evidence.unclipped)
        return judge(evidence)


def _within(trust: Trust, blocks: np.ndarray) -> Trust:
    weights = trust.weights * blocks[..., None]
    return trust._replace(agreement=trust.agreement * blocks, doubt=trust.doubt * blocks, weights=weights)


def _bytes(shares: np.ndarray) -> np.ndarray:
    return (shares * 255).astype(np.uint8)


def _checked_noise(frames: list[Weighed]) -> NoiseModel:
    """Texture can pass for noise within one frame, but it cancels between aligned ones."""
    reference = frames[0].exposure
    if reference.frame.noise or len(frames) == 1:
        return reference.noise
    ratio = float(np.median([frame.noise_ratio for frame in frames[1:]]))
    return reference.noise.louder(float(np.clip(ratio / USUAL_RATIO, LEAST_RATIO, 1)) ** 0.5)
