"""polars-ds, whose solvers are written in Rust."""

from polars_ds.linear_models import LR

from scaleup.backends.arrays import Answer
from scaleup_kernels.block import HostArray


def polars_ds(X: HostArray, y: HostArray) -> Answer:
    """On arrays, its estimator is faster than building a frame for its expressions.

    Its Cholesky solver, which it spells this way, is as fast as its default and keeps three more digits.
    """
    model = LR(has_bias=True, solver="choleskey").fit(X, y)
    return model.coeffs(), model.bias()
