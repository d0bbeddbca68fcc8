"""Whether the units of a group go together, or may be taken as independent."""

import numpy as np
from numpy.typing import NDArray

_Numbers = NDArray[np.float64 | np.int64]

_LEVEL = 0.1
"""Above the usual 0.05, since it is worse to miss that units go together than to imagine it."""
_ROUNDING = 1e-12


def differ_by_group(values: _Numbers, unit: _Numbers, group: _Numbers, stratum: _Numbers) -> bool:
    """The F test of the units' means, between the groups of each stratum and within them.

    Each array has an entry for each case. A unit lies in one group, and a group in one stratum.
    """
    from scipy.special import fdtrc

    _, first, unit = np.unique(unit, return_index=True, return_inverse=True)
    means = np.bincount(unit, values) / np.bincount(unit)
    within, groups = _spread(means, group[first])
    total, strata = _spread(means, stratum[first])
    if not strata < groups < len(means) or total - within < _ROUNDING:
        return False
    freedom = groups - strata, len(means) - groups
    ratio = (total - within) / freedom[0] / (max(within, _ROUNDING) / freedom[1])
    return bool(fdtrc(*freedom, ratio) < _LEVEL)


def _spread(values: _Numbers, labels: _Numbers) -> tuple[float, int]:
    """The sum of squares about each label's mean, and the number of labels."""
    names, of = np.unique(labels, return_inverse=True)
    apart = values - (np.bincount(of, values) / np.bincount(of))[of]
    return float(apart @ apart), len(names)
