"""What a kernel is compiled to do, beside summing."""

from typing import NamedTuple


class Variant(NamedTuple):
    #: Products are exact, and nothing is dithered.
    is_precise: bool = False
    #: The last column enters as its residual from the frame's plane.
    has_plane: bool = False
    #: Rows that have a NaN count for nothing.
    skips_missing: bool = False
    #: The block's last array holds each row's weight.
    is_weighted: bool = False
    #: A row's weight is the square of the frame's plane times its shifted values.
    weighs_by_plane: bool = False


FAST, PRECISE = Variant(), Variant(is_precise=True)
