"""A delimited file's cells as text, in batches. Arrow splits the file; a row of another width is ours to judge."""

import csv
import re
import threading
import weakref
from collections import deque
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.files.dialect import COMMENT_LINE, RUNS, Dialect
from scaleup.regression.sources.files.notation import is_number, strings
from scaleup.regression.sources.files.plaintext import PlainText
from scaleup.regression.sources.progress import Progress
from scaleup_kernels import forks

#: Arrow keeps up to 32 blocks in hand, and no line may be longer than one. A wide table gets up to four times this.
_BLOCK_BYTES = 1 << 20
#: Blocks of a wide table are gathered until they have enough rows to be worth a pass, or take too much memory.
_FEWEST_ROWS, _MOST_BLOCKS = 65_536, 16
#: A sample needs only one block, and other threads should start early. So batches begin at one, and grow by this.
_GROWTH = 1.5
_RELEASE_SECONDS = 0.5


@dataclass(frozen=True)
class Cells:
    #: A column of strings for each field, null where a cell is empty. Blank lines are rows too.
    table: pa.Table
    first_line: int


class _Feed:
    """All that Arrow holds of Python's: the bytes to read, and where the rows of another width go."""

    closed = False

    def __init__(self, stream: IO[bytes], uneven: deque[arrow_csv.InvalidRow]) -> None:
        self.read = stream.read
        self._uneven = uneven

    def set_aside(self, row: arrow_csv.InvalidRow) -> str:
        self._uneven.append(row)
        return "skip"

    def close(self) -> None:
        """The stream is its opener's to close."""


def read_cells(content: PlainText, dialect: Dialect) -> Generator[Cells]:
    uneven: deque[arrow_csv.InvalidRow] = deque()
    label, line = content.file.label, dialect.lines_before + 1
    with (
        content.file.unpacked() as (stream, file),
        closing(_tables(stream, content.encoding, dialect, uneven)) as tables,
        Progress(content.file.path.stat().st_size) as progress,
    ):
        try:
            for table in tables:
                missed: list[arrow_csv.InvalidRow] = []
                while uneven and uneven[0].number <= line + len(table) + len(missed):
                    missed.append(uneven.popleft())
                if missed:
                    rows = {row.number - line: _evened(row, dialect, label) for row in missed}
                    table = _inserted(table, rows)
                yield Cells(table, line)
                line += len(table)
                progress.reach(file.tell())
        except UnicodeError as error:
            raise InputError(
                f"{label} is not {content.encoding} throughout ({error.args[-1]}): save it as UTF-8"
            ) from None
        except pa.ArrowInvalid as error:
            cause = f"an unclosed quote or a line over the limit of 1 MiB ({text.printable(str(error), 100)})"
            raise InputError(f"{label} has, from line {line} on, {cause}") from None


def rows_where(is_so: pa.ChunkedArray) -> pa.Array:
    return pc.indices_nonzero(is_so.combine_chunks())  # given no chunks, Arrow 18 ends the process


def refuse_swallowed_rows(cells: Cells, columns: Iterable[int], dialect: Dialect, label: str) -> None:
    """A quote that is not closed takes the rows after it into its cell, and Arrow does not object."""
    separators = len(dialect.names) - 1
    for column in map(cells.table.column, columns):
        if not any((np.frombuffer(chunk.buffers()[2], np.uint8) < ord(" ")).any() for chunk in column.chunks):
            continue
        spanning = pc.match_substring_regex(column, r"[\r\n]")
        for row, cell in zip(rows_where(spanning).to_pylist(), strings(column.filter(spanning)), strict=True):
            breaks = len(re.findall(r"[\r\n]+", cell)) or 1
            if cell.count(dialect.separator) == separators * breaks:
                pieces = re.split(rf"[\r\n{dialect.separator}]", cell)
                if sum(map(is_number, pieces)) >= 2 * breaks:
                    raise InputError(
                        f"{label}, line {cells.first_line + row}: a quote is not closed; remove or double it"
                    )


def _tables(
    stream: IO[bytes], encoding: str, dialect: Dialect, uneven: deque[arrow_csv.InvalidRow]
) -> Generator[pa.Table]:
    feed, released = _Feed(stream, uneven), threading.Event()
    weakref.finalize(feed, released.set)
    reader = None
    try:
        with forks.postponed:  # Arrow sets up its thread pools here, under locks of its own
            reader = arrow_csv.open_csv(feed, *_options(encoding, dialect, feed))
        batches, most_blocks = [], 1.0
        for batch in reader:
            batches.append(batch)
            if sum(map(len, batches)) >= _FEWEST_ROWS or len(batches) >= most_blocks:
                yield pa.Table.from_batches(batches)
                batches, most_blocks = [], min(_MOST_BLOCKS, most_blocks * _GROWTH)
        yield pa.Table.from_batches(batches, reader.schema)
    finally:
        # Arrow's threads read ahead and clean up in their own time. One that is at it when Python exits hangs the exit.
        del reader, feed
        released.wait(_RELEASE_SECONDS)


def _options(
    encoding: str, dialect: Dialect, feed: _Feed
) -> tuple[arrow_csv.ReadOptions, arrow_csv.ParseOptions, arrow_csv.ConvertOptions]:
    fields = [str(position) for position in range(len(dialect.names))]
    reading = arrow_csv.ReadOptions(
        column_names=fields,
        skip_rows=dialect.lines_before,
        encoding=encoding,
        block_size=_BLOCK_BYTES * min(1 + len(fields) // 128, 4),
        use_threads=False,  # or it would not know the uneven rows' numbers
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=dialect.separator,
        quote_char=dialect.quote,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=feed.set_aside,
    )
    as_text = arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(fields, pa.string()), check_utf8=False, null_values=[""], strings_can_be_null=True
    )
    return reading, parsing, as_text


def _evened(row: arrow_csv.InvalidRow, dialect: Dialect, label: str) -> list[str | None]:
    """Writers leave out a row's last empty cells, or add some. Between spaces, nobody can tell which is left out."""
    width = len(dialect.names)
    if not row.text.strip() or COMMENT_LINE.match(row.text + " "):
        return [None] * width
    try:
        cells = dialect.split(row.text)
        if dialect.separator == " ":
            cells = replace(dialect, separator=RUNS).split(row.text)
        if "".join(cells[width:]).strip() or (dialect.separator == " " and len(cells) < width):
            raise csv.Error(f"it has {len(cells)} fields and the header has {width}")
    except csv.Error as error:
        raise InputError(f"{label}, line {row.number}: {error}; check its quotes and separators") from None
    return [cell or None for cell in (cells + [""] * width)[:width]]


def _inserted(table: pa.Table, rows: dict[int, list[str | None]]) -> pa.Table:
    """The table with more rows, each at its given position."""
    columns = [pa.array(column, pa.string()) for column in zip(*rows.values(), strict=True)]
    joined = pa.concat_tables([table, pa.table(columns, schema=table.schema)])
    positions = np.array(list(rows)) - np.arange(len(rows))
    return joined.take(np.insert(np.arange(len(table)), positions, np.arange(len(table), len(joined))))
