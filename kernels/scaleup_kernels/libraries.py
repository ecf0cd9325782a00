"""Which library an array or a frame is from, told without importing any."""

from functools import lru_cache
from typing import Literal, get_args

Library = Literal["dask", "pandas", "polars", "pyarrow", "torch", "cupy", "scipy", "numpy"]


def library_of(data: object) -> Library:
    """The one that defines the data's class or a base of it. Whatever else is for NumPy to read."""
    return _library(data.__class__)  # type: ignore[arg-type]  # a proxy, such as formulaic's, gives what it wraps


@lru_cache
def _library(own: type) -> Library:
    packages = {kind.__module__.partition(".")[0] for kind in own.__mro__}
    known: tuple[Library, ...] = get_args(Library)
    return next((library for library in known if library in packages), "numpy")
