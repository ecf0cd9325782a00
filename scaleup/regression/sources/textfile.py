"""A text file in any of the encodings that spreadsheets write, as its first lines and as blocks of UTF-8."""

import io
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import charset_normalizer

from scaleup.errors import InputError
from scaleup.regression.sources.progress import Progress

#: The header and the first rows must be within this many bytes, and no later line may be longer.
_HEAD_BYTES = 1 << 20
_HEAD_LINES = 2100
_BLOCK_BYTES = 1 << 24
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


class TextFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if longer := len(head) == _HEAD_BYTES:  # end on a line, and on a whole character in any of the encodings
            end = max(head.rfind(b"\n"), head.rfind(b"\r"))
            if end < 0:
                raise InputError(f"{path}: its first line is longer than the limit of 1 MiB; is it a table?")
            head = head[: end + (-end % 4 if b"\0" in head else 0)]
        readings = charset_normalizer.from_bytes(head, steps=1, cp_isolation=_ENCODINGS, threshold=1.0)
        guess = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
        if guess is None or "\0" in str(guess):
            raise InputError(f"{path} is not text: save it as CSV, TSV or Parquet")
        self._encoding = "utf_8_sig" if guess.encoding == "utf_8" else guess.encoding
        self._needs_no_decoding = guess.encoding == "utf_8" and b"\n" in head
        self.head = list(islice(io.TextIOWrapper(io.BytesIO(head), self._encoding), _HEAD_LINES))
        self.head_is_whole = not longer and len(self.head) < _HEAD_LINES

    def blocks(self, skip: int) -> Iterator[bytes]:
        """From after `skip` lines on. Each block ends with a line, and outside any quoted field."""
        with self._path.open("rb") as raw, Progress(self._path.stat().st_size) as progress:
            file = raw if self._needs_no_decoding else io.TextIOWrapper(raw, self._encoding, errors="replace")
            for _ in range(skip):
                file.readline()
            done = 0
            while True:
                # Reading up to a line's end, if one is in sight, saves a copy to join its rest on.
                size = _BLOCK_BYTES + os.pread(raw.fileno(), 1 << 16, raw.tell() + _BLOCK_BYTES).find(b"\n") + 1
                if not (body := _utf8(file.read(size))):
                    return
                tail = b"" if body.endswith(b"\n") else _utf8(file.readline(_HEAD_BYTES))
                quotes = (body.count(b'"') if b'"' in body else 0) + tail.count(b'"')
                while quotes % 2 and len(tail) < _HEAD_BYTES and (more := _utf8(file.readline(_HEAD_BYTES))):
                    tail, quotes = tail + more, quotes + more.count(b'"')
                if len(tail) >= _HEAD_BYTES:
                    raise InputError(f"{self._path} has an unclosed quote, or a line over the limit of 1 MiB")
                yield body + tail
                progress.advance(raw.tell() - done)
                done = raw.tell()


def _utf8(data: bytes | str) -> bytes:
    return data if isinstance(data, bytes) else data.encode()
