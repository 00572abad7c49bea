"""What was corrected, as far as it was strong enough to see."""

from collections.abc import Sequence

import numpy as np

from burstfuse.guides.exposure import Exposure

LEAST_OFFSET = 0.05  # read sigmas: the faintest stripes measured on cameras
LEAST_GAIN = 0.02  # about the least step in brightness that an eye notices


def findings(exposures: Sequence[Exposure]) -> dict[str, float]:
    """The reference comes first. See `Summary.refined` for the keys."""
    first, all_terms = exposures[0], [exposure.terms for exposure in exposures]
    terms, read = first.terms, float(first.sensor_noise.read[1]) ** 0.5
    sigma = read * first.frame.levels.span
    offsets = {
        "black_error": max(abs(own.row_offsets.mean(0)).max() for own in all_terms) / sigma,
        "row_stripes": terms.row_offsets[:, 1].std() / sigma,
        "column_stripes": terms.column_offsets.std() / sigma,
        "fixed_pattern": first.pattern_variance**0.5 / read,
    }
    gains = {
        "uneven_lines": max(np.ptp(1 / terms.row_gains), np.ptp(1 / terms.column_gains)),
        "uneven_light": max(np.log(own.row_gains / terms.row_gains).std() for own in all_terms),
    }
    kinds = (offsets, LEAST_OFFSET), (gains, LEAST_GAIN)
    return {name: round(float(size), 3) for found, least in kinds for name, size in found.items() if size >= least}
