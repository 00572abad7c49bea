"""The ways of simulating a burst, by name."""

from collections.abc import Callable

import numpy as np

from burstfuse.training import handheld
from burstfuse.training.camera import Example

PROTOCOLS: dict[str, Callable[[list[np.ndarray], int, np.random.Generator], Example]] = {
    "handheld": handheld.simulate,
}
