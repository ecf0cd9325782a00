"""What every source of rows provides, and the one way in which a chunk of rows is measured."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Generic, NamedTuple, Protocol, TypeAlias, cast

import numpy as np

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.extras import PLAIN, Extras
from scaleup.regression.sources.levels import joined
from scaleup_kernels.block import Array, BadValueError, Block, Flags, Result, as_matrix, columns_of, slices, to_host
from scaleup_kernels.passes import LARGEST, Pass
from scaleup_kernels.sums import Sums

#: What a caller holds: a list, or the array, frame or series of any library.
Data: TypeAlias = Any

MOST_COLUMNS = 4096
_COPY_VALUES = 1 << 21
#: A preview costs some 20 µs and its share of the rows.
_PREVIEW_FROM_VALUES, _LARGEST_PREVIEW = 1 << 22, 1 / 100
_ROWS_FOR_EACH_PREVIEWED, _PREVIEW_ROWS_A_COLUMN = 400, 8


#: One pass over a block with rows, given a number of threads.
Measure = Callable[[Block, int], Result | None]
#: Makes a measure for the blocks, in order, from a row on, of so many in all.
Numbered = Callable[[int, int], Measure[Result]]


@dataclass(slots=True)
class Schema:
    features: int
    responses: int
    #: Each feature's relative rounding error as stored.
    precision: list[float]
    #: Whether y has one dimension, so that results have no axis for the responses.
    single: bool
    feature_names: Sequence[str] | None = None
    response_names: Sequence[str] | None = None
    #: Columns of a table that were not used, and why.
    left_out: dict[str, str] = field(default_factory=dict)
    extras: Extras = PLAIN

    def __post_init__(self) -> None:
        if not self.features and not self.extras.categories:
            raise InputError("X has no columns: give at least one feature")
        if (columns := self.features + self.responses) > MOST_COLUMNS:
            raise InputError(f"{columns:,} columns are more than the limit of {MOST_COLUMNS:,}; is X transposed?")

    @property
    def x_names(self) -> list[str]:
        return list(self.feature_names or (f"x{i}" for i in range(self.features)))

    @property
    def y_names(self) -> list[str]:
        unnamed = ["y"] if self.single else [f"y{i}" for i in range(self.responses)]
        return list(self.response_names or unnamed)

    @property
    def names(self) -> list[str]:
        return self.x_names + self.y_names


@dataclass(slots=True)
class Chunk:
    block: Block
    #: The number that messages give to its first row, and the file or partition that the number counts in.
    first_row: int = 0
    place: str = ""
    #: The chunks that it was joined from, if it was.
    pieces: Sequence["Chunk"] = ()
    #: If they were asked for: all of a file's columns, as Arrow arrays.
    cells: Sequence[Array] = ()


@dataclass(slots=True)
class Tally(Generic[Result]):
    #: None until a row is seen.
    value: Result | None = None
    dropped: int = 0

    def merged(self, later: "Tally[Result]") -> "Tally[Result]":
        value = self.value.merged(later.value) if self.value and later.value else self.value or later.value
        return Tally(value, self.dropped + later.dropped)


class Count(NamedTuple):
    rows: int

    @staticmethod
    def of(block: Block, _threads: int) -> "Count":
        return Count(len(block[0]))

    def merged(self, later: "Count") -> "Count":
        return Count(self.rows + later.rows)


class Preview(NamedTuple):
    sums: Sums
    #: Of all the rows.
    share: float


class Source(Protocol):
    schema: Schema
    #: Whether producing the rows costs far more than a precise pass over them.
    costly: bool
    #: Whether rows with a missing value are left out.
    drop: bool
    #: For work in this process.
    threads: int

    def reduce(self, measure: Measure[Result], on_host: bool = False) -> Tally[Result]:
        """Measure every chunk and merge the results in order. `on_host` asks for NumPy arrays."""

    def reduce_numbered(self, make: Numbered[Result]) -> Tally[Result]:
        """For a measure that has to know where its rows stand among all that are not dropped."""

    def preview(self) -> Preview | None:
        """The sums of the first rows, if there are so many more that those cost next to nothing."""


@dataclass(slots=True)
class LocalSource:
    """Chunks that this process produces, one after another."""

    schema: Schema
    chunks: Callable[[], Iterable[Chunk]]
    drop: bool
    threads: int
    costly: bool = False
    #: A GPU to send host chunks to.
    device: str | None = None
    #: The rows of a source that is in host memory, and so can be started twice for nothing.
    rows_at_hand: int = 0

    def preview(self) -> Preview | None:
        columns = self.schema.features + self.schema.responses
        if self.rows_at_hand * columns < _PREVIEW_FROM_VALUES or self.device or self.schema.responses > 1:
            return None
        if self.schema.extras.keys:
            return None
        rows = max(self.rows_at_hand // _ROWS_FOR_EACH_PREVIEWED, _PREVIEW_ROWS_A_COLUMN * columns)
        if rows > _LARGEST_PREVIEW * self.rows_at_hand:
            return None
        block = next(iter(self.chunks())).block
        rows = min(rows, len(block[0]))
        sums = Pass(is_weighted=self.schema.extras.is_weighted).attempt(block, 1, self.drop, rows)
        return Preview(sums, rows / self.rows_at_hand) if sums else None

    def reduce(self, measure: Measure[Result], on_host: bool = False) -> Tally[Result]:
        if self.device and not on_host:
            from scaleup_kernels.upload import Streamed

            measure = Streamed(measure, self.device, self.schema.features, self.schema.responses)
        total: Tally[Result] | None = None
        extras = self.schema.extras
        for chunk in _gathered(self.chunks(), extras) if extras.keys else self.chunks():
            part = tally(chunk, measure, self.schema, self.drop, self.threads, on_host)
            total = part if total is None else total.merged(part)
        return Tally() if total is None else total

    def reduce_numbered(self, make: Numbered[Result]) -> Tally[Result]:
        rows = self.rows_at_hand
        if self.drop or not rows:
            rows = (replace(self, device=None).reduce(Count.of).value or Count(0)).rows
        return self.reduce(make(0, rows))


def _gathered(chunks: Iterable[Chunk], extras: Extras) -> Iterator[Chunk]:
    def whole(pieces: list[Chunk]) -> Chunk:
        if len(pieces) == 1:
            return pieces[0]
        columns = list(zip(*(piece.block for piece in pieces), strict=True))
        first_key = len(columns) - len(extras.keys)
        return Chunk([*map(np.concatenate, columns[:first_key]), *map(joined, columns[first_key:])], pieces=pieces)

    waiting: list[Chunk] = []
    rows = 0
    for chunk in chunks:
        waiting.append(chunk)
        rows += len(chunk.block[0])
        if rows >= extras.fewest_rows:
            yield whole(waiting)
            waiting, rows = [], 0
    if waiting:
        yield whole(waiting)


def tally(
    chunk: Chunk, measure: Measure[Result], schema: Schema, drop: bool, threads: int, on_host: bool
) -> Tally[Result]:
    block = chunk.block
    if not len(block[0]):
        return Tally()
    if schema.extras.keys:
        block = schema.extras.encoded(block)
    if drop and isinstance(measure, Pass) and (sums := measure.attempt(block, threads, drop)):
        return Tally(cast(Result, sums), sums.skipped)
    try:
        if drop or (on_host and not isinstance(block[0], np.ndarray)):
            values = max(_COPY_VALUES, schema.extras.fewest_rows * sum(map(columns_of, block)))
            pieces = (_on_host(piece, measure, drop, threads) for _, piece in slices(block, values))
            return reduce(Tally.merged, pieces)
        return Tally(measure(block, threads))
    except BadValueError:
        faults = (_first_bad_value(piece, schema, drop) for piece in chunk.pieces or [chunk])
        raise InputError(next(filter(None, faults), "the data changed while it was being read")) from None


def _on_host(piece: Block, measure: Measure[Result], drop: bool, threads: int) -> Tally[Result]:
    block = [to_host(array) for array in piece]
    keep = _complete(block) if drop else np.ones(len(block[0]), bool)
    dropped = len(keep) - int(np.count_nonzero(keep))
    if dropped == len(keep):
        return Tally(None, dropped)
    return Tally(measure([array[keep] for array in block] if dropped else block, threads), dropped)


def _complete(block: Block) -> Flags:
    keep = np.ones(len(block[0]), bool)
    for array in block:
        if (missing := np.isnan(array)).any():
            keep &= ~as_matrix(missing).any(1)
    return keep


def _first_bad_value(chunk: Chunk, schema: Schema, drop: bool) -> str:
    """Where it is and what is wrong with it, if there is one. In a row of weight zero, nothing is wrong."""
    extras, weight_column = schema.extras, schema.features + schema.responses
    for start, piece in slices(extras.encoded(chunk.block), _COPY_VALUES):
        block = [as_matrix(to_host(array)) for array in piece]
        is_bad = np.hstack([~np.isfinite(array) for array in block])
        for weights in extras.parts(block).weights:
            is_bad[:, weight_column] |= (weights[:, 0] < 0) | (weights[:, 0].astype(np.float64) >= LARGEST)
            is_bad[weights[:, 0] == 0] = False
        if drop:
            is_bad[~_complete(block)] = False
        if is_bad.any():
            row, column = divmod(int(is_bad.argmax()), is_bad.shape[1])
            value = np.hstack([array[row] for array in block], dtype=np.float64)[column]
            name = text.listed([[*schema.names, *extras.names][column]])
            place = f" of {chunk.place}" if chunk.place else ""
            return f"column {name}, row {chunk.first_row + start + row}{place} {_fault_of(value)}"
    return ""


def _fault_of(value: float) -> str:
    if np.isnan(value):
        return "is missing (NaN): fill it in, or set missing to 'drop' to leave such rows out"
    if np.isinf(value):
        return "is infinite: correct it or remove the row"
    return f"is {value:g}, and a weight must be from 0 up to {LARGEST:.0e}: correct it"
