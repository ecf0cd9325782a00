"""What a pass on a GPU brings home."""

from typing import NamedTuple

from scaleup_kernels.block import Floats


class Totals(NamedTuple):
    #: Shape (2, size, size). Only the lower triangle counts.
    gram: Floats
    #: The rows, without those of weight zero.
    rows: int
    #: For each column. From a fast pass: the sum of the squares of its mass in each dithered run, or zero if it had no
    #: dithers. From a precise pass: its largest shifted magnitude.
    by_column: Floats
    #: The error of a run's sums, relative to their size.
    error: float
