"""A problem's data as a user holds it, in frames or in a Parquet file; and the timed way from there to arrays."""

import os
from collections.abc import Callable, Sequence
from importlib import import_module

from scaleup import text
from scaleup.backends.protocol import Held, Stored
from scaleup.harness.messages import Failure
from scaleup.tasks.data import Data, Rows
from scaleup_kernels.block import Array, as_matrix
from scaleup_kernels.libraries import library_of

#: A row group of about a million rows is Arrow's default. Wide data gets fewer, to keep the memory small.
_ROWS_A_GROUP, _VALUES_A_GROUP = 1 << 20, 1 << 23
_LIBRARIES = {"pandas": ["pandas"], "polars": ["polars"], "parquet": ["polars", "pyarrow.parquet"]}


def load_libraries(inputs: Sequence[str]) -> None:
    """Before any cell, so that their memory is none's."""
    for name in inputs:
        for library in _LIBRARIES.get(name, ()):
            import_module(library)


def column_names(arrays: Rows) -> list[list[str]]:
    """x0, x1 and so on for the first array, then y, and then a letter with a number for each later column."""
    letters = [f"{'xy'[index]}" if index < 2 else f"z{index - 2}_" for index in range(len(arrays))]
    return [
        [letter.rstrip("_")] if array.ndim == 1 else [f"{letter}{j}" for j in range(array.shape[1])]
        for letter, array in zip(letters, arrays, strict=True)
    ]


def held(arrays: Sequence[Array], form: str) -> Sequence[Array]:
    """As frames and series over the same memory, or as they are."""
    if form not in ("pandas", "polars"):
        return arrays
    library, pairs = import_module(form), zip(arrays, column_names(tuple(arrays)), strict=True)
    if form == "pandas":
        return [
            library.Series(array, name=names[0], copy=False)
            if array.ndim == 1
            else library.DataFrame(array, columns=names, copy=False)
            for array, names in pairs
        ]
    return [
        library.Series(names[0], array)
        if array.ndim == 1
        else library.DataFrame(dict(zip(names, array.T, strict=True)))
        for array, names in pairs
    ]


def stored(descriptor: int, data: Data) -> list[Stored]:
    pairs = zip(column_names(data.specimen), data.specimen, strict=True)
    return [Stored(f"/dev/fd/{descriptor}", names, array.ndim) for names, array in pairs]


def write_parquet(descriptor: int, data: Data) -> None:
    """A row group at a time."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    os.ftruncate(descriptor, 0)
    disk = os.fstatvfs(descriptor)
    if (free := disk.f_bavail * disk.f_frsize) < 1.1 * data.nbytes:
        raise Failure("error", f"its {text.size(data.nbytes)} do not fit in the {text.size(free)} of free disk")
    names = [name for own in column_names(data.specimen) for name in own]
    step = data.block_rows * max(1, min(_ROWS_A_GROUP, _VALUES_A_GROUP // len(names)) // data.block_rows)

    def table(arrays: Rows) -> pa.Table:
        return pa.table([column for array in arrays for column in as_matrix(array).T], names)

    with open(descriptor, "wb", closefd=False) as file:
        file.seek(0)
        with pq.ParquetWriter(file, table(data.specimen).schema) as writer:
            for first in range(0, data.problem.n, step):
                writer.write_table(table(data.part(first, min(step, data.problem.n - first))), step)
    os.fsync(descriptor)  # or the writing would go on under the first timings


def through_arrays(fit: Callable[..., object]) -> Callable[..., object]:
    return lambda *arguments: fit(*map(_as_array, arguments))


def _as_array(argument: Held) -> object:
    """A polars frame's columns lie apart as a rule, so it is copied even though these happen to be neighbours."""
    if isinstance(argument, Stored):
        import polars as pl

        frame = pl.read_parquet(argument.path, columns=argument.columns)
        return (frame.to_series() if argument.ndim == 1 else frame).to_numpy()
    match library_of(argument):
        case "pandas":
            return argument.to_numpy()
        case "polars":
            return argument.to_numpy(writable=hasattr(argument, "columns") and argument.width > 1)
    return argument
