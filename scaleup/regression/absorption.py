"""An intercept for each level of a key, without a column for any.

The slopes are those of the data less its groups' means (Frisch and Waugh). The sums of that are the plain sums less
those of the means, all in double-double, so one pass is enough and a group may lie far from the others.
"""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from scaleup_kernels import doubledouble
from scaleup_kernels.block import Flags, Floats
from scaleup_kernels.cpu.keyed import KeyedSums
from scaleup_kernels.doubledouble import Pair
from scaleup_kernels.folding import PLANE, REMOVED
from scaleup_kernels.passes import summed
from scaleup_kernels.sums import Sums

_VALUES_AT_A_TIME = 1 << 16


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
    sums, size = sums.whole(), sums.size
    means, is_used = keyed.means(), keyed.counts > 0
    step = max(1024, _VALUES_AT_A_TIME // size)
    spans = (slice(start, start + step) for start in range(0, len(means), step))
    pieces = (_of_the_means(means[span], keyed.pairs[span, :, 0], sums.shift[1:size]) for span in spans)
    taken = reduce(doubledouble.add, pieces)

    gram, scales = np.zeros(sums.gram.shape), sums.scales.copy()
    gram[:, 0, 0] = sums.gram[:, 0, 0]
    high_half, low_half = sums.gram[:, 1:size, 1:size]
    gram[:, 1:size, 1:size] = doubledouble.add((high_half, low_half), (-taken[0], -taken[1]))
    scales[REMOVED, :size], scales[PLANE] = np.einsum("g,gj,gj->j", keyed.pairs[:, 0, 0], means[:, 0], means[:, 0]), 0
    mean, cross = sums.centred()
    demeaned = replace(sums, gram=gram, shift=np.zeros(len(sums.shift)), scales=scales, checksum=None)
    return demeaned, Groups(means, is_used, mean, cross.diagonal())


def _of_the_means(means: Floats, weights: Floats, shift: Floats) -> Pair[Floats]:
    """The sums of products that these groups' rows would have if each lay at its group's mean."""
    is_used = weights[:, 0] > 0
    means, (weight, weight_low) = means[is_used], weights[is_used].T
    if not len(means):
        return np.zeros((len(shift), len(shift))), np.zeros((len(shift), len(shift)))
    high, low = doubledouble.two_sum(np.ascontiguousarray(means[:, 0, 1:]), -shift)
    large = summed([high, weight], 1, precise=True, is_weighted=True).unshifted().gram
    small = high.T @ ((low + means[:, 1, 1:]) * weight[:, None] + high * (weight_low[:, None] / 2))
    values = slice(1, len(shift) + 1)
    return doubledouble.add(
        (large[0, values, values], large[1, values, values]), (small + small.T, np.zeros_like(small))
    )
