"""A user's table as the data of a sweep: read once, shuffled, and kept in a nameless temporary file."""

import hashlib
import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np

from scaleup import text
from scaleup.errors import InputError
from scaleup.harness.options import Options
from scaleup.records.model import Settings, TableInfo
from scaleup.regression.fitting import drops
from scaleup.regression.sources.files.selection import file_source
from scaleup.tasks.data import HELD_OUT_ROWS, StoredTable
from scaleup_kernels.block import Block, Floats
from scaleup_kernels.passes import largest_magnitudes

_GATHER_VALUES = 1 << 21


@dataclass(frozen=True)
class _Written:
    rows: int

    def merged(self, later: "_Written") -> "_Written":
        return _Written(self.rows + later.rows)


@contextmanager
def stored_table(options: Options, settings: Settings) -> Iterator[tuple[StoredTable, Settings]]:
    """The table, and the settings with its features and with no size beyond its rows."""
    path = Path(options["data"] or "")
    x = options.get("x")
    columns = None if x is None else text.names(x)
    drop = drops(options.get("missing") or "raise")
    source = file_source(path, str(options["y"]), columns, drop, 1, options.get("decimal"), options.get("sheet"))
    features, digest = source.schema.features, hashlib.sha256()
    with tempfile.TemporaryFile() as shuffled:
        with tempfile.TemporaryFile() as in_order:

            def write(block: Block, _threads: int) -> _Written:
                largest_magnitudes(block)  # refuses what is not finite
                values = np.column_stack(block).astype(np.float64, order="C")
                digest.update(values.data)
                in_order.write(values.data)
                return _Written(len(values))

            rows = (source.reduce(write).value or _Written(0)).rows
            if rows <= features:
                raise InputError(f"too few rows: {path} has {rows:,}, for {features + 1} coefficients")
            in_order.flush()
            sizes = sorted({min(size, rows) for size in settings.sizes})
            kept = min(rows, sizes[-1] + HELD_OUT_ROWS)
            _shuffle(np.memmap(in_order, np.float64, "r", shape=(rows, features + 1)), kept, shuffled)
        data = TableInfo(file=path.name, columns=list(source.schema.names), rows=rows, digest=digest.hexdigest()[:16])
        yield StoredTable(shuffled.fileno(), kept), replace(settings, sizes=sizes, features=[features], data=data)


def _shuffle(table: Floats, count: int, out: IO[bytes]) -> None:
    """Rows a golden-ratio stride apart: every prefix is spread evenly over the table, and no index has to be stored."""
    rows, step = len(table), _GATHER_VALUES // table.shape[1]
    stride = next(stride for stride in range(int(rows * 0.618034), 2 * rows) if math.gcd(stride, rows) == 1)
    for start in range(0, count, step):
        out.write(table[(start * stride % rows + np.arange(min(step, count - start)) * stride) % rows].data)
    out.flush()
