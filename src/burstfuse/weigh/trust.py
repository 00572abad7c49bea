"""How far each part of a frame is trusted, as the trust network judges it. `networks.trust` defines that."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from burstfuse.core.graph import Session
from burstfuse.files import weights
from burstfuse.weigh.evidence import Evidence, Overall

FULL_TRUST = 0.8  # from here up the merge gains nothing from a lower weight, and the network's wavering only adds noise
LEAST_TRUST = 0.01  # below this, samples are left out


class Trust(NamedTuple):
    """The maps are per block, in the frame's own geometry."""

    agreement: np.ndarray  # (rows, columns) from 0 to 1: whether it shows what the reference shows
    doubt: np.ndarray  # likewise: how plainly it shows something else, where the reference saw the place at all
    weights: np.ndarray  # (rows, columns, 3 or 1): trust, times the precision
    overall: Overall


def judge(evidence: Evidence) -> Trust:
    rows, columns = evidence.inside.shape
    logits = _network().run([evidence.features])
    chances: np.ndarray = 1 / (1 + cv2.exp(-logits.clip(-30, 30)))
    if evidence.every > 1:
        chances = cv2.resize(chances, None, fx=evidence.every, fy=evidence.every)
    helpful, same = cv2.split(chances[:rows, :columns])
    agreement = same * evidence.bound
    trust = helpful * agreement
    trust = np.minimum(trust / FULL_TRUST, 1) * (trust > LEAST_TRUST)
    agreement *= evidence.inside
    return Trust(agreement, evidence.inside - agreement, trust[..., None] * evidence.precision, evidence.overall)


@cache
def _network() -> Session:
    graph = weights.read(weights.SHIPPED / "trust.safetensors").graph
    assert graph
    return Session(graph, ["features"])
