"""The source for X and y as a caller holds them, wherever that is."""

from scaleup.errors import InputError
from scaleup.regression.sources.memory import memory_source, plain_source
from scaleup.regression.sources.source import Data, Source
from scaleup_kernels import forks
from scaleup_kernels.libraries import library_of


def source_of(X: Data, y: Data | None, drop: bool, threads: int, device: str | None = None) -> Source:
    """y is None for a table with no response."""
    if source := plain_source(X, y, drop, threads, device):
        return source
    if "dask" not in (library_of(X), library_of(y)):
        return memory_source(X, y, drop, threads, device)
    if device:
        raise InputError("device cannot be set for Dask collections: their workers compute on the CPU")
    with forks.postponed:
        from scaleup.regression.sources.partitions import DaskSource

    return DaskSource.of([X] if y is None else [X, y], drop)
