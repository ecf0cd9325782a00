"""The files of a data set in a folder, and the columns that are kept in its subfolders' names."""

import re
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset as ds

from scaleup.errors import InputError
from scaleup.regression.sources.files.stored import ARROW_FILE, ARROW_STREAM, PARQUET, Stored

#: These leave replaced and unfinished files in place, and only a log says which are the table.
_LOGS = {
    "_delta_log": "a Delta table",
    "metadata/*.metadata.json": "an Iceberg table",
    ".hoodie": "a Hudi table",
    "snapshot/snapshot-*": "a Paimon table",
    "_spark_metadata": "the output of a Spark stream",
    "ducklake-*.parquet": "a DuckLake table",
}


def parts_of(folder: Path) -> list[tuple[Stored, dict[str, str | None]]]:
    """Each file with its partition's values, in the order of their names. Numbers in names count as numbers."""
    listing = ds.dataset(folder, schema=pa.schema([]), format="parquet").files
    files = [Stored(Path(name), name) for name in sorted(listing, key=_naturally)]
    _refuse_logs(folder, files)
    parts = [file for file in files if file.format() in (PARQUET, ARROW_FILE, ARROW_STREAM)]
    if not parts:
        raise InputError(f"{folder} holds no Parquet or Feather file: name one file, or a folder of those")
    inside = [part.path.relative_to(folder) for part in parts]
    names = {name.partition("=")[0] for path in inside for name in path.parts[:-1] if "=" in name}
    partitioning = ds.HivePartitioning(pa.schema((unquote(name), pa.string()) for name in sorted(names)))
    keys = [ds.get_partition_keys(partitioning.parse(path.as_posix())) for path in inside]
    return list(zip(parts, keys, strict=True))


def _naturally(name: str) -> list[str | int]:
    return [int(piece) if position % 2 else piece for position, piece in enumerate(re.split("([0-9]+)", name))]


def _refuse_logs(folder: Path, files: list[Stored]) -> None:
    folders = {parent for file in files for parent in file.path.absolute().parents}
    for parent in sorted(folders):
        for log, what in _LOGS.items():
            if any(parent.glob(log)) and not (log.endswith(".parquet") and parent in folder.absolute().parents):
                raise InputError(
                    f"{parent} is {what}, whose files may hold replaced rows: export its current rows as Parquet"
                )
    if (folder / "_temporary").is_dir():
        raise InputError(f"{folder} has a _temporary folder, so its writer did not finish: write it again")
