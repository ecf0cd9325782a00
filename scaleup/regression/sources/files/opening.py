"""From a path to a table, whatever its format."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from scaleup.errors import InputError
from scaleup.regression.sources.files import aligned, stored, workbook
from scaleup.regression.sources.files.delimited import DelimitedTable
from scaleup.regression.sources.files.dialect import RUNS, sniff
from scaleup.regression.sources.files.plaintext import PlainText
from scaleup.regression.sources.files.stored import Stored
from scaleup.regression.sources.files.table import Table
from scaleup_kernels import forks


def open_table(path: str | os.PathLike[str], wanted: Sequence[str], decimal: str | None, sheet: str | None) -> Table:
    """The names that are `wanted` help to find a header."""
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark is {decimal!r}: choose '.' or ','")
    file = _stored(path)
    kind = stored.PARQUET if file.path.is_dir() else file.format()
    if sheet is not None and kind != stored.WORKBOOK:
        raise InputError(f"{file.label} is not a workbook, so it has no sheets: leave --sheet out")
    if kind in (stored.PARQUET, stored.ARROW_FILE, stored.ARROW_STREAM):
        with forks.postponed:
            from scaleup.regression.sources.files.columnar import ColumnarTable

        return ColumnarTable(file)
    if kind == stored.WORKBOOK:
        file, decimal = stored.tab_separated(workbook.rows(file, sheet, decimal), file.label), decimal or "."
    content = PlainText(file)
    dialect = sniff(content, wanted)
    if dialect.separator == RUNS:
        content = PlainText(stored.tab_separated(aligned.rows(content, dialect), file.label))
        dialect = sniff(content, wanted)
    return DelimitedTable(content, dialect, decimal)


def _stored(given: str | os.PathLike[str]) -> Stored:
    path = Path(given)
    if os.fspath(given) == "-":
        return stored.spooled(sys.stdin.buffer, "standard input")
    if not path.exists():
        raise InputError(f"{path} does not exist: check the path")
    if path.is_file() or path.is_dir():
        return Stored(path, str(path))
    if not path.is_fifo():
        raise InputError(f"{path} is a device: name a file, or give - for standard input")
    with path.open("rb") as pipe:
        return stored.spooled(pipe, str(path))
