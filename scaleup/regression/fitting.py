"""The entry points of a fit: from data in memory, or from a file."""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Literal

from scaleup import host, text
from scaleup.errors import InputError, RankWarning
from scaleup.regression.bounds import Bounds
from scaleup.regression.groups import GroupFits
from scaleup.regression.modelling import modelled
from scaleup.regression.request import Errors, Request
from scaleup.regression.result import Fit
from scaleup.regression.ridge import penalties_of
from scaleup.regression.sources.extras import Roles
from scaleup.regression.sources.held import source_of
from scaleup.regression.sources.source import Data, Source
from scaleup_kernels import forks

Missing = Literal["raise", "drop"]


Path = str | os.PathLike[str]
Ridge = float | Iterable[float] | None
_PLAINEST = Request()


def fit(
    X: Data,
    y: Data,
    intercept: bool = True,
    bounds: Bounds | None = None,
    missing: Missing = "raise",
    *,
    weights: Data = None,
    ridge: Ridge = None,
    errors: Errors = "classical",
    cluster: Data = None,
    categorical: Sequence[str | int] | None = None,
    absorb: Data = None,
    device: str | None = None,
    threads: int | None = None,
) -> Fit:
    """Least squares of y on X, in one pass and without a copy.

    X and y are arrays, lists, pandas or polars frames, memory maps, CuPy arrays, torch tensors or Dask collections.
    `bounds` maps "intercept", a feature's name or its position to (lower, upper). `missing="drop"` leaves out the rows
    that have a NaN. `device="cuda"` streams host data through the GPU. Bad data raises `ValueError`.

    `weights`, `cluster` and `absorb` are each a column, or the name of one in X. `ridge` is a penalty, or a list to
    choose from by cross-validation. `categorical` names columns of X, beside those of a categorical dtype.
    """
    if y is None:
        raise InputError("y is None: give the response to fit")
    roles, request = None, _PLAINEST
    if not (weights is cluster is categorical is absorb is None):
        roles = Roles(weights, () if categorical is None else categorical, absorb, cluster)
    if roles or not (ridge is bounds is None and intercept is True and errors == "classical"):
        request = Request(bool(intercept), bounds, penalties_of(ridge), errors)
        request.check(roles or Roles())
    gpu = None if device is None else _gpu(device)
    return fit_source(source_of(X, y, drops(missing), thread_count(threads), gpu, roles), request)


def fit_groups(
    X: Data,
    y: Data,
    groups: Data,
    intercept: bool = True,
    missing: Missing = "raise",
    *,
    weights: Data = None,
    ridge: Ridge = None,
    categorical: Sequence[str | int] | None = None,
    threads: int | None = None,
) -> GroupFits:
    """A separate `fit` for each distinct value of `groups`, which is a column or the name of one in X.

    A group with fewer rows than coefficients gets NaNs and a reason.
    """
    if y is None or groups is None:
        raise InputError("y or groups is None: give both")
    roles = Roles(weights, () if categorical is None else categorical, by=groups)
    request = Request(bool(intercept), None, penalties_of(ridge))
    request.check(roles)
    return GroupFits(source_of(X, y, drops(missing), thread_count(threads), None, roles), request)


def fit_file(
    path: Path,
    y: str | Sequence[str],
    x: Sequence[str] | None = None,
    intercept: bool = True,
    bounds: Bounds | None = None,
    missing: Missing = "raise",
    *,
    weights: str | None = None,
    ridge: Ridge = None,
    errors: Errors = "classical",
    cluster: str | None = None,
    categorical: Sequence[str] | None = None,
    absorb: str | None = None,
    by: str | None = None,
    predictions: Path | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    threads: int | None = None,
) -> Fit | GroupFits:
    """`fit` on the columns of a file or of a folder of files, read in batches. "-" is standard input.

    Without `x`, the features are the other numeric columns and the categories. With `by`, it is `fit_groups`.
    `predictions` is a file to write, with each row and its fitted value and residual. `decimal` is "." or ",", for a
    file that leaves it open. `sheet` chooses among a workbook's sheets.
    """
    with forks.postponed:
        from scaleup.regression import export
        from scaleup.regression.sources.files.selection import select
        from scaleup.regression.sources.files.table import spelled

    roles = Roles(weights, [categorical] if isinstance(categorical, str) else categorical or (), absorb, cluster, by)
    request = Request(bool(intercept), bounds, penalties_of(ridge), errors)
    request.check(roles)
    if predictions is not None:
        export.check_target(predictions, path)
    selection = select(path, y, x, drops(missing), thread_count(threads), decimal, sheet, roles)
    source = selection.source()
    if bounds:
        names = ["intercept", *source.schema.names] if intercept else source.schema.names
        bounds = {spelled(key, names) or key if isinstance(key, str) else key: pair for key, pair in bounds.items()}
        request = replace(request, bounds=bounds)
    result = fit_source(source, request) if by is None else GroupFits(source, request)
    if predictions is not None:
        export.write_predictions(predictions, selection, result)
    return result


def fit_source(source: Source, request: Request = _PLAINEST) -> Fit:
    model = modelled(source, request)
    if model.undetermined:
        names = text.listed(model.undetermined_features)
        what = "linearly dependent or constant columns" + (" within the groups" if model.design.groups else "")
        message = f"{what} (rank {model.parameters}): {names}. The minimum-norm fit is given"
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
