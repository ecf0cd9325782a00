"""The entry points of a fit: from data in memory, or from a file."""

import os
import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Literal

from scaleup import host, text
from scaleup.errors import InputError, RankWarning
from scaleup.regression.bounds import Bounds, limits
from scaleup.regression.model import model_of
from scaleup.regression.result import Fit
from scaleup.regression.solve import solve
from scaleup.regression.sources.held import source_of
from scaleup.regression.sources.source import Data, Source
from scaleup_kernels import forks

Missing = Literal["raise", "drop"]


def fit(
    X: Data,
    y: Data,
    intercept: bool = True,
    bounds: Bounds | None = None,
    missing: Missing = "raise",
    *,
    device: str | None = None,
    threads: int | None = None,
) -> Fit:
    """Least squares of y on X, in one pass and without a copy.

    X and y are arrays, lists, pandas or polars frames, memory maps, CuPy arrays, torch tensors or Dask collections.
    `bounds` maps "intercept", a feature's name or its position to (lower, upper). `missing="drop"` leaves out the rows
    that have a NaN. `device="cuda"` streams host data through the GPU. Bad data raises `ValueError`.
    """
    if y is None:
        raise InputError("y is None: give the response to fit")
    gpu = None if device is None else _gpu(device)
    source = source_of(X, y, drops(missing), thread_count(threads), gpu)
    return fit_source(source, intercept, bounds)


def fit_file(
    path: str | os.PathLike[str],
    y: str | Sequence[str],
    x: Sequence[str] | None = None,
    intercept: bool = True,
    bounds: Bounds | None = None,
    missing: Missing = "raise",
    *,
    decimal: str | None = None,
    sheet: str | None = None,
    threads: int | None = None,
) -> Fit:
    """`fit` on the columns of a file or of a folder of files, read in batches. "-" is standard input.

    Without `x`, the features are the other numeric columns. `decimal` is "." or ",", for a file that leaves it open.
    `sheet` chooses among a workbook's sheets.
    """
    with forks.postponed:
        from scaleup.regression.sources.files.selection import file_source
        from scaleup.regression.sources.files.table import spelled

    source = file_source(path, y, x, drops(missing), thread_count(threads), decimal, sheet)
    if bounds:
        names = ["intercept", *source.schema.names] if intercept else source.schema.names
        bounds = {spelled(key, names) or key if isinstance(key, str) else key: pair for key, pair in bounds.items()}
    return fit_source(source, intercept, bounds)


def fit_source(source: Source, intercept: bool, bounds: Bounds | None, underdetermined: bool = False) -> Fit:
    schema, intercept = source.schema, bool(intercept)
    box = None if bounds is None else limits(bounds, schema.x_names, intercept)
    model = model_of(schema, solve(source, intercept, underdetermined), intercept, box)
    if model.undetermined:
        names = text.listed(model.undetermined_features)
        message = f"linearly dependent or constant columns (rank {model.rank}): {names}. The minimum-norm fit is given"
        warnings.warn(message, RankWarning, stacklevel=3)
    return Fit(model, source)


def drops(missing: str) -> bool:
    if missing not in ("raise", "drop"):
        raise InputError(f"missing is {missing!r}: choose 'raise' or 'drop'")
    return missing == "drop"


def thread_count(threads: int | None) -> int:
    if threads is None:
        return host.default_threads()
    if not isinstance(threads, Integral) or threads < 1:
        raise InputError(f"threads is {threads!r}: give a whole number from 1")
    return int(threads)


def _gpu(device: object) -> str | None:
    if str(device) == "cpu":
        return None
    if str(device).partition(":")[0] != "cuda":
        raise InputError(f"device is {device!r}: choose 'cpu', 'cuda' or 'cuda:N'")
    try:
        import torch
    except ImportError:
        raise InputError("device='cuda' needs torch: install the 'torch' extra, or leave device unset") from None
    if not torch.cuda.is_available():
        raise InputError("device='cuda', but torch finds no GPU: leave device unset to fit on the CPU")
    return str(device)
