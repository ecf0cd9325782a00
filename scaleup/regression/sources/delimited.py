"""A CSV or TSV file as a table. Blocks of whole lines go to polars; one that is not plain numbers is read as text."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.columns import polars_array, precision_of
from scaleup.regression.sources.dialect import sniff
from scaleup.regression.sources.source import MOST_COLUMNS, Chunk
from scaleup.regression.sources.textfile import TextFile
from scaleup_kernels.threads import ahead


class DelimitedTable:
    costly = True

    def __init__(self, path: Path, wanted: Sequence[str], decimal: str | None) -> None:
        self._path, self._file = path, TextFile(path)
        try:
            self._dialect = sniff(self._file.head, self._file.head_is_whole, wanted, decimal)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        self.names, self.objections = self._dialect.names, self._dialect.objections
        if len(self.names) > 4 * MOST_COLUMNS:
            raise InputError(f"{path} has {len(self.names):,} columns, more than the limit of {4 * MOST_COLUMNS:,}")
        self.precision = [precision_of("float64")] * len(self.names)

    def chunks(self, columns: Sequence[int], drop: bool) -> Iterator[Chunk]:
        line, row, block = self._dialect.lines_before + 1, 1, b""
        for block in ahead(self._file.blocks(self._dialect.lines_before)):
            frame, lines = self._plain(block, columns) or self._lenient(block, columns, drop, line, row)
            yield Chunk([polars_array(column) for column in frame.get_columns()], row, str(self._path))
            line, row = line + lines, row + len(frame)
        ending = block[-(1 << 16) :].decode(errors="replace").rstrip(f"{self._dialect.separator} \r\n")
        if label := self._dialect.total_label(ending.rpartition("\n")[2]):
            raise InputError(
                f"{self._path}: its last row is labelled {text.listed([label])}, so it is not data: remove it"
            )

    def _read(self, block: bytes, numeric: set[int]) -> pl.DataFrame:
        schema = {str(i): pl.Float64 if i in numeric else pl.String for i in range(len(self.names))}
        comma = self._dialect.decimal == "," and bool(numeric)
        return pl.read_csv(
            block,
            has_header=False,
            separator=self._dialect.separator,
            schema=schema,
            decimal_comma=comma,
            encoding="utf8-lossy",
        )

    def _plain(self, block: bytes, columns: Sequence[int]) -> tuple[pl.DataFrame, int] | None:
        """The columns and the number of lines, if every cell is a number that can be read in one way only."""
        if self._dialect.decimal == "," and b"." in block:
            return None
        try:
            frame = self._read(block, set(columns)).select([str(index) for index in columns])
        except pl.exceptions.PolarsError:
            return None
        return None if any(frame.null_count().row(0)) else (frame, len(frame))

    def _lenient(
        self, block: bytes, columns: Sequence[int], drop: bool, line: int, row: int
    ) -> tuple[pl.DataFrame, int]:
        # A first line of the full width keeps polars from judging the width by a blank or a short one.
        block = self._dialect.separator.join(map(str, range(len(self.names)))).encode() + b"\n" + block
        try:
            cells = self._read(block, set())[1:]
        except pl.exceptions.PolarsError:
            cells = self._read_loosely(block, line)
        lines = len(cells)
        cells = cells.select(pl.all().str.strip_chars().fill_null("")).with_row_index("line")
        cells = cells.filter(pl.any_horizontal(pl.exclude("line") != ""))
        numbers = cells.select(self._number(pl.col(str(index))) for index in columns)
        if not drop and any(numbers.null_count().row(0)):
            first = numbers.select(pl.any_horizontal(pl.all().is_null()).arg_max()).item()
            index = columns[numbers.row(first).index(None)]
            cell = cells[first, str(index)]
            what = f"holds {text.listed([cell])}, which is not a number" if cell else "is empty"
            what += f" with the decimal mark '{self._dialect.decimal}' (see --decimal)" * bool(set(cell) & set(".,"))
            where = f"column {text.listed([self.names[index]])}, row {row + first} (line {line + cells[first, 'line']})"
            raise InputError(f"{self._path}: {where} {what}: correct it, or use --missing drop to leave such rows out")
        return numbers, lines

    def _read_loosely(self, block: bytes, line: int) -> pl.DataFrame:
        """Python's reader takes stray quotes and trailing separators, and shows which line is too long."""
        width, rows = len(self.names), []
        reader = csv.reader(
            io.StringIO(block.decode(errors="replace"), newline=""), delimiter=self._dialect.separator, strict=True
        )
        try:
            for cells in reader:
                if "".join(cells[width:]).strip():
                    raise csv.Error(f"it has {len(cells)} fields and the header has {width}")
                rows.append(cells[:width] + [""] * (width - len(cells)))
        except csv.Error as error:
            raise InputError(
                f"{self._path}, line {line + len(rows) - 1}: {error}; check its quotes and separators"
            ) from None
        return pl.DataFrame(rows[1:], schema=dict.fromkeys(rows[0], pl.String), orient="row")

    def _number(self, cell: pl.Expr) -> pl.Expr:
        """Null unless the cell is a number with this file's decimal mark. Thousands marks come every three digits."""
        decimal = self._dialect.decimal
        other = ".,".replace(decimal, "")
        cell = cell.str.replace_all("\u2212", "-", literal=True)
        marks = rf"[{other * self._dialect.decimal_is_known}'\u2019\s]"
        grouped = cell.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({marks}\d{{3}})+([{decimal}]\d*)?$")
        digits = (
            pl.when(grouped).then(cell.str.replace_all(marks, "")).when(~cell.str.contains(f"[{other}]")).then(cell)
        )
        return digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
