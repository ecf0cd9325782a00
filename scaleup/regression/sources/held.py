"""The source for X and y as a caller holds them, wherever that is."""

from scaleup.errors import InputError
from scaleup.regression.sources.conversion import paired
from scaleup.regression.sources.extras import Roles
from scaleup.regression.sources.frames import NotNumericError
from scaleup.regression.sources.memory import cast_source, memory_source, plain_source, schema_of
from scaleup.regression.sources.roles import cast_of
from scaleup.regression.sources.source import Data, Source
from scaleup_kernels import forks
from scaleup_kernels.libraries import library_of


def source_of(
    X: Data, y: Data | None, drop: bool, threads: int, device: str | None = None, roles: Roles[Data] | None = None
) -> Source:
    """y is None for a table with no response."""
    if roles is None and (source := plain_source(X, y, drop, threads, device)):
        return source
    if "dask" in (library_of(X), library_of(y)):
        if device:
            raise InputError("device cannot be set for Dask collections: their workers compute on the CPU")
        with forks.postponed:
            from scaleup.regression.sources.partitions import DaskSource

        return DaskSource.of(cast_of(X, y, roles or Roles()), drop)
    if roles is None:
        try:
            sides = paired(X, y)
            return memory_source(
                [X, y], sides, schema_of(sides[0], None if y is None else sides[1]), drop, threads, device
            )
        except NotNumericError:
            if y is None:
                raise
    return cast_source(cast_of(X, y, roles or Roles()), drop, threads, device)
