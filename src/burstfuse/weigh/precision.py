"""What a sample from another exposure is worth beside one of the reference's."""

import numpy as np

# Of standing in for a pixel nearby, as a share of the texture. On simulated brackets a third of it dims small lights,
# and three times it costs the rest 0.15 dB.
SAMPLING_ERROR = 0.1


def relative_weight(variance: np.ndarray, own_variance: np.ndarray, texture: np.ndarray) -> np.ndarray:
    """The inverse of the noise variance, evened out in texture, where position matters more than precision.

    The variances are (rows, columns, 3), of the reference and of the frame. `texture` is (rows, columns): the
    scene's own local variance in green, over the frame's noise variance.
    """
    sampling = (SAMPLING_ERROR * texture)[..., None] * own_variance
    return (variance + sampling) / (own_variance + sampling)
