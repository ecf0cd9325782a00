"""A file that can be read more than once, and what format its first bytes show."""

import bz2
import csv
import gzip
import lzma
import os
import re
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import pyarrow as pa

from scaleup import text
from scaleup.errors import InputError

PARQUET, ARROW_FILE, ARROW_STREAM, WORKBOOK = "Parquet", "Feather", "Arrow IPC", "Excel"
_SIGNATURES = {
    PARQUET: rb"PAR1[\x00-\x1f]",
    ARROW_FILE: rb"ARROW1\0",
    ARROW_STREAM: rb"\xff\xff\xff\xff",
    WORKBOOK: rb"\xd0\xcf\x11\xe0",
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh\d",
    "xz": rb"\xfd7zXZ",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "zip": rb"PK\x03\x04",
    # The rest are known only so that a message can name them.
    "Feather version 1": rb"FEA1\0",
    "tar": rb".{257}ustar",
    "7-Zip": rb"7z\xbc\xaf",
    "SQLite": rb"SQLite format",
    "DuckDB": rb".{8}DUCK[^\w\s,;|]",
    "HDF5": rb"\x89HDF",
    "NumPy": rb"\x93NUMPY",
    "pickle": rb"\x80[\x02-\x05]",
    "ORC": rb"ORC[\x00-\x08\x0a\x11]",
    "Avro": rb"Obj\x01",
    "MATLAB": rb"MATLAB \d\.\d MAT",
    "R data": rb"RD[AX]\d\n|X\n\0",
    "Stata": rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0",
    "SPSS": rb"\$FL[23]",
    "SAS": rb"\0{12}\xc2\xea|HEADER RECORD\*",
    "PDF": rb"%PDF",
    "JSON": rb'\s*(\{\s*"|\[\s*[\[{])',
    "HTML or XML": rb"\s*<(\?xml|!(?i:doctype)|html|table)",
}
_SIGNATURE_BYTES = 512
#: In a zip archive: a part that only a workbook has, and what is no table.
_WORKBOOK_PART, _ZIP_CLUTTER = re.compile(r"xl/workbook\.\w+|content\.xml"), re.compile(r"__MACOSX/.*|.*(/|\.DS_Store)")


@dataclass(frozen=True)
class Stored:
    path: Path
    #: What messages call it.
    label: str

    def format(self) -> str | None:
        """None for text."""
        with self.path.open("rb") as file:
            found = format_of(file.read(_SIGNATURE_BYTES))
        if found == "zip":
            with self.naming_damage(found), zipfile.ZipFile(self.path) as archive:
                return WORKBOOK if any(map(_WORKBOOK_PART.fullmatch, archive.namelist())) else found
        return PARQUET if found is None and self.path.suffix.lower() in (".parquet", ".parq", ".pq") else found

    @contextmanager
    def unpacked(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """Its bytes with any compression undone; and the file itself, whose position shows the progress."""
        packing = self.format()
        with self.path.open("rb") as file:
            if packing not in _UNPACKERS:
                yield file, file
                return
            with self.naming_damage(packing), _UNPACKERS[packing](file) as content:
                yield content, file

    @contextmanager
    def naming_damage(self, format_name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException) as error:
            cause = text.printable(str(error), 120)
            raise InputError(
                f"{self.label} is cut short or is damaged {format_name} ({cause}): write it again"
            ) from None


def format_of(start: bytes) -> str | None:
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, start, re.DOTALL)), None)


def spooled(stream: IO[bytes], label: str) -> Stored:
    stored = _temporary(label)
    with stored.path.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return stored


def tab_separated(rows: Iterable[Sequence[object]], label: str) -> Stored:
    stored = _temporary(label)
    with stored.path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t").writerows(rows)
    return stored


def _temporary(label: str) -> Stored:
    """Its file lasts as long as it does: a fit may read it again much later."""
    descriptor, name = tempfile.mkstemp(prefix="scaleup-")
    os.close(descriptor)
    stored = Stored(Path(name), label)
    weakref.finalize(stored, _remove, stored.path, os.getpid())
    return stored


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # not a forked child
        path.unlink(missing_ok=True)


def _only_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not _ZIP_CLUTTER.fullmatch(name)]
    if len(names) != 1:
        raise InputError(f"the zip archive holds {len(names)} files ({text.listed(names)}): unpack it, and name one")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # a password, or a method that Python lacks
        raise InputError(f"the zip archive cannot be opened ({text.printable(str(error))}): unpack it") from None


_UNPACKERS: dict[str, Callable[[IO[bytes]], IO[bytes]]] = {
    "gzip": gzip.open,  # type: ignore[dict-item]
    "bzip2": bz2.open,
    "xz": lzma.open,
    "zstd": partial(pa.input_stream, compression="zstd"),
    "zip": _only_member,
}
