"""A delimited text file as a table of numbers."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial, reduce

import pyarrow as pa
import pyarrow.compute as pc

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.columns import precision_of
from scaleup.regression.sources.files.cells import Cells, read_cells, refuse_swallowed_rows, rows_where
from scaleup.regression.sources.files.dialect import Dialect
from scaleup.regression.sources.files.notation import MISSING, Kind, Notation, kind_of, strings
from scaleup.regression.sources.files.plaintext import PlainText
from scaleup.regression.sources.files.table import REMEDY
from scaleup.regression.sources.files.totals import TotalsWatch
from scaleup.regression.sources.frames import arrow_numbers
from scaleup.regression.sources.source import MOST_COLUMNS, Chunk
from scaleup_kernels.threads import mapped

#: A column is judged by its first values, wherever they start: by up to so many, and by no fewer if it has them.
_MOST_JUDGED, _FEWEST_JUDGED = 100, 8


@dataclass(frozen=True)
class _Rows:
    """A batch without its blank lines and comments."""

    cells: pa.Table
    #: The columns that are used, null where a cell is not a number.
    numbers: list[pa.ChunkedArray]
    lines: Sequence[int]


class DelimitedTable:
    costly = True

    def __init__(self, content: PlainText, dialect: Dialect, decimal: str | None) -> None:
        self.label, self.names = content.file.label, dialect.names
        if len(self.names) > 4 * MOST_COLUMNS:
            raise InputError(f"{self.label} has {len(self.names):,} columns, over the limit of {4 * MOST_COLUMNS:,}")
        self.precision = [precision_of("float64")] * len(self.names)
        self._content, self._dialect, self._decimal = content, dialect, decimal
        self._samples: dict[int, list[str]] = {}

    def objections(self, columns: Sequence[int]) -> dict[int, str]:
        return {index: kind for index, kind in self._kinds(columns).items() if kind in ("text", "empty")}

    def chunks(
        self, columns: Sequence[int], drop: bool, threads: int, keys: Sequence[int] = (), keeps_cells: bool = False
    ) -> Generator[Chunk]:
        kinds, key_kinds = self._kinds(columns), self._kinds(keys)
        if self._decimal:
            notation = Notation(self._decimal, is_known=True)
        else:
            notation = Notation.of((self._samples[index] for index in columns), self._dialect.separator)
        unused = [index for index in range(len(self.names)) if index not in kinds]
        without_numbers, totals, row = set(columns), TotalsWatch(), 1
        with closing(read_cells(self._content, self._dialect)) as batches:
            for rows in mapped(partial(self._parsed, kinds, notation), batches, threads):
                if not drop:
                    self._refuse_gaps(rows, kinds, notation, row)
                without_numbers -= {i for i, c in zip(columns, rows.numbers, strict=True) if c.null_count < len(c)}
                block = list(map(arrow_numbers, rows.numbers))
                totals.add(rows.cells.select(unused if columns else []), block)
                block += [self._labels(rows.cells[index], key_kinds[index]) for index in keys]
                yield Chunk(block, row, self.label, cells=rows.cells.columns if keeps_cells else ())
                row += len(rows.lines)
        totals.check(self.label)
        for index in sorted(without_numbers) if row > 1 else ():
            raise self._no_numbers(index, kinds[index])

    def _labels(self, cells: pa.ChunkedArray, kind: Kind) -> pa.ChunkedArray:
        """Keys stay text, so that 007 is not 7. Among words only an empty cell is missing: NA may be Namibia."""
        try:
            cells.validate(full=True)
        except pa.ArrowInvalid:
            raise InputError(f"{self.label} is not {self._content.encoding} throughout: save it as UTF-8") from None
        cells = pc.utf8_trim_whitespace(cells)
        is_missing = (
            pc.equal(pc.binary_length(cells), 0) if kind == "text" else pc.match_substring_regex(cells, MISSING)
        )
        return pc.if_else(is_missing, None, cells)

    def _kinds(self, columns: Sequence[int]) -> dict[int, Kind]:
        if wanting := [index for index in columns if index not in self._samples]:
            self._sample(wanting)
        return {index: kind_of(self._samples[index]) for index in columns}

    def _sample(self, columns: list[int]) -> None:
        self._samples |= {index: [] for index in columns}
        with closing(read_cells(self._content, self._dialect)) as batches:
            for cells in batches:
                for table in (cells.table[:_MOST_JUDGED], cells.table[_MOST_JUDGED:]):
                    for index in columns:
                        present = table[index].filter(pc.invert(pc.match_substring_regex(table[index], MISSING)))
                        self._samples[index] += strings(present[:_MOST_JUDGED])
                    columns = [i for i in columns if self.names[i] and len(self._samples[i]) < _FEWEST_JUDGED]
                    if not columns:
                        return

    def _parsed(self, kinds: dict[int, Kind], notation: Notation, cells: Cells) -> _Rows:
        table = cells.table
        numbers = [notation.read(table[index], kind) for index, kind in kinds.items()]
        complete = {index for index, column in zip(kinds, numbers, strict=True) if not column.null_count}
        refuse_swallowed_rows(cells, set(range(table.num_columns)) - complete, self._dialect, self.label)
        lines = range(cells.first_line, cells.first_line + len(table))
        skipped = []
        if not complete:
            skipped.append(reduce(pc.and_, (pc.or_kleene(c.is_null(), pc.ascii_is_space(c)) for c in table.columns)))
        if self._dialect.has_comments and 0 not in complete:
            skipped.append(pc.and_kleene(table[0].is_valid(), pc.match_substring_regex(table[0], r"^\s*#+(\s|$)")))
        if not skipped:
            return _Rows(table, numbers, lines)
        kept = pc.invert(reduce(pc.or_, skipped))
        kept_lines = (arrow_numbers(rows_where(kept)) + cells.first_line).tolist()
        return _Rows(table.filter(kept), [column.filter(kept) for column in numbers], kept_lines)

    def _refuse_gaps(self, rows: _Rows, kinds: dict[int, Kind], notation: Notation, first_row: int) -> None:
        gaps = [
            (rows_where(column.is_null())[0].as_py(), index)
            for index, column in zip(kinds, rows.numbers, strict=True)
            if column.null_count
        ]
        if not gaps:
            return
        row, index = min(gaps)
        if kinds[index] == "text" and not any(map(str.isdigit, "".join(self._samples[index]))):
            raise self._no_numbers(index, "text")
        (cell,) = strings(rows.cells[index][row : row + 1])
        what = f"holds {text.listed([cell])}, which is not a number" if cell else "is empty"
        if "." in cell or "," in cell:
            what += f" with the decimal mark '{notation.decimal}' (see --decimal)"
        where = f"column {text.listed([self.names[index]])}, row {first_row + row} (line {rows.lines[row]})"
        raise InputError(f"{self.label}: {where} {what}: correct it, or use --missing drop to leave such rows out")

    def _no_numbers(self, index: int, kind: Kind) -> InputError:
        what = "is empty" if kind == "empty" else f"holds text, such as {text.listed(self._samples[index][:1])}"
        return InputError(f"{self.label}: column {text.listed([self.names[index]])} {what}, and no number: {REMEDY}")
