"""An intercept for each level of a key, without a column for any.

The slopes are those of the data less its groups' means (Frisch and Waugh). The sums of that are the plain sums less
those of the means, all in double-double, so one pass is enough and a group may lie far from the others.
"""

from dataclasses import dataclass, replace

import numpy as np

from scaleup_kernels.block import Flags, Floats
from scaleup_kernels.cpu.keyed import KeyedSums
from scaleup_kernels.cpu.within import less_the_means
from scaleup_kernels.folding import PLANE, REMOVED
from scaleup_kernels.sums import Sums


@dataclass(frozen=True)
class Groups:
    #: As `KeyedSums.means` gives them, and which levels have rows.
    means: Floats
    is_used: Flags
    #: Over all rows: each column's mean, and its sum of squares about that. The ones are left out.
    overall_mean: Floats
    overall_squares: Floats

    def effects(self, slopes: Floats) -> Floats:
        """Each response's intercept for each level. NaN for one that has no rows."""
        return np.where(self.is_used, _intercepts(self.means[:, 0, 1:], slopes).T, np.nan)

    def mean_effect(self, slopes: Floats) -> Floats:
        return _intercepts(self.overall_mean, slopes)


def _intercepts(means: Floats, slopes: Floats) -> Floats:
    features = slopes.shape[1]
    return np.asarray(means[..., features:] - means[..., :features] @ slopes.T)


def within(sums: Sums, keyed: KeyedSums) -> tuple[Sums, Groups]:
    """The sums of the columns less their groups' means."""
    sums, means = sums.whole(), keyed.means()
    scales = sums.scales.copy()
    gram, scales[REMOVED] = less_the_means(sums, keyed, means)
    scales[PLANE] = 0
    mean, cross = sums.centred()
    demeaned = replace(sums, gram=gram, shift=np.zeros(len(sums.shift)), scales=scales, checksum=None)
    return demeaned, Groups(means, keyed.counts > 0, mean, cross.diagonal())
