"""Write a file's rows again, each with its fitted value and residual, a batch at a time."""

import os
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from scaleup.errors import InputError
from scaleup.regression import prediction
from scaleup.regression.design import Design
from scaleup.regression.groups import GroupFits
from scaleup.regression.result import Fit
from scaleup.regression.sources.columns import Columns
from scaleup.regression.sources.files.selection import Selection
from scaleup.regression.sources.source import Chunk
from scaleup_kernels.block import Floats, HostArray

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
#: A spreadsheet runs a cell that starts like a formula, unless it is a number.
_FORMULA, _NUMBER = r"^\s*[-+=@]|^[\t\r]", r"^\s*[-+]?[\d.,' ]*(\d[eE][-+]?\d+)?\s*$"


def check_target(target: str | os.PathLike[str], source: str | os.PathLike[str]) -> None:
    path = Path(target)
    if path.suffix.lower() not in (*_SEPARATORS, ".parquet"):
        raise InputError(f"the predictions cannot go to {path}: end its name with .csv, .tsv or .parquet")
    if not path.parent.is_dir():
        raise InputError(f"the predictions cannot go to {path}: its folder does not exist")
    is_same = path.exists() and Path(source).exists() and path.samefile(source)
    if is_same or Path(source).resolve() in path.resolve().parents:
        raise InputError(f"the predictions would go over or into the data, {source}: choose another file")


def write_predictions(target: str | os.PathLike[str], selection: Selection, result: Fit | GroupFits) -> None:
    """The file appears whole or not at all."""
    path, suffix = Path(target), Path(target).suffix.lower()
    unfinished = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    tables = _tables(selection, result)
    try:
        if suffix in _SEPARATORS:
            tables = map(_for_a_spreadsheet, tables)
        first = next(tables)
        if suffix in _SEPARATORS:
            writer = csv.CSVWriter(
                unfinished, first.schema, write_options=csv.WriteOptions(delimiter=_SEPARATORS[suffix])
            )
        else:
            writer = pq.ParquetWriter(unfinished, first.schema)
        with writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table.cast(first.schema))
        unfinished.replace(path)
    except pa.ArrowException as error:
        raise InputError(f"the predictions cannot be written to {path} ({error}): try a .parquet file") from None
    finally:
        unfinished.unlink(missing_ok=True)


def _tables(selection: Selection, result: Fit | GroupFits) -> Iterator[pa.Table]:
    schema, names = selection.schema, list(selection.table.names)
    for response in schema.y_names:
        for kind in ("fitted", "residual"):
            name = kind if schema.responses == 1 else f"{kind}_{response}"
            while name in names:
                name += "_"
            names.append(name)
    for chunk in selection.chunks(keeps_cells=True):
        if len(chunk.block[0]):
            fitted = _fitted(chunk, selection, result)
            observed = chunk.block[schema.features : schema.features + schema.responses]
            added = [values for own, y in zip(fitted.T, observed, strict=True) for values in (own, y - own)]
            yield pa.table([*chunk.cells, *(pa.array(values, mask=np.isnan(values)) for values in added)], names)


def _fitted(chunk: Chunk, selection: Selection, result: Fit | GroupFits) -> Floats:
    """NaN for a row that lacks a feature or a key, or whose level or group has no coefficient."""
    schema = selection.schema
    design = result.design if isinstance(result, GroupFits) else result.model.design
    parts = schema.extras.parts(schema.extras.encoded(chunk.block))
    features = parts.values[: schema.features]
    given = Columns(len(chunk.block[0]), schema.precision, None, False, lambda a, b: [x[a:b] for x in features])
    given = _with_known_levels(given, parts.codes, design)
    if isinstance(result, GroupFits):
        return prediction.fitted_by_group(given, result.coefficients(), parts.codes[-1])
    absorbed = schema.extras.index("absorb")
    return prediction.fitted(result.model, given, None if absorbed is None else parts.codes[absorbed])


def _with_known_levels(given: Columns, codes: Sequence[HostArray], design: Design) -> Columns:
    pairs = zip(codes, design.categories, strict=False)
    known = [np.where(np.isin(own, category.used), own, np.nan) for own, category in pairs]
    return prediction.dense_columns(given, known, design) if known else given


def _for_a_spreadsheet(table: pa.Table) -> pa.Table:
    names = _as_text(pa.chunked_array([table.column_names])).to_pylist()
    return pa.table([_as_text(column) for column in table.columns], names)


def _as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if cells.type not in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary()):
        return cells
    cells = cells.cast(pa.string())
    is_formula = pc.and_not(pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _NUMBER))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
