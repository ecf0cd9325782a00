"""What the tasks add to a table, so that the plain fit is a wrong answer to each of them at every size.

Each is in units of the block's own spreads, so it suits any pattern and a user's table alike.
"""

import numpy as np

from scaleup.tasks.data import Draw
from scaleup_kernels.block import Floats, HostArray

#: It has no factor in common with any number of groups.
_LARGE_PRIME = 2_147_483_647
_GOLDEN_ANGLE = 2.399963


def standardised(column: HostArray) -> Floats:
    centred = column - column.mean(dtype=np.float64)
    return np.asarray(centred / (spread(centred) or 1))


def spread(column: HostArray) -> float:
    return float(column.std(dtype=np.float64))


def own_part(X: HostArray) -> Floats:
    """What the first feature does not share with the second, standardised. Its slope is told from that."""
    first = standardised(X[:, 0])
    if X.shape[1] == 1:
        return first
    second = standardised(X[:, 1])
    return standardised(first - np.mean(first * second) * second)


def group_codes(draw: Draw) -> HostArray:
    """Half the rows go to the groups in turn, so that none is small. The others favour the first groups."""
    groups, rows = draw.groups, np.arange(draw.start, draw.start + draw.count)
    in_turn = rows // 2 % groups * (_LARGE_PRIME % groups) % groups
    uneven = (groups * draw.rng.random(draw.count) ** 2).astype(np.int64)
    return draw.rng.permutation(np.where(rows % 2 == 0, in_turn, uneven))


def group_effects(codes: HostArray) -> Floats:
    """From -1 to 1, and far apart for the first few groups."""
    return np.asarray(np.cos(codes * _GOLDEN_ANGLE))
