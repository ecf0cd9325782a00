"""A text file: its encoding and its first lines."""

import io
import re
from collections.abc import Iterator
from itertools import islice

from scaleup.errors import InputError
from scaleup.regression.sources.files.stored import Stored, format_of
from scaleup_kernels import forks

#: The header must be within this many bytes and lines.
_HEAD_BYTES, _HEAD_LINES = 1 << 20, 2000
#: Text has only a few of these, as padding.
_CONTROLS = re.compile(r"[\x00-\x08]")
_WAY_OUT = "save it as CSV, Parquet, Feather or .xlsx"


class PlainText:
    def __init__(self, file: Stored) -> None:
        with forks.postponed:
            from bs4.dammit import UnicodeDammit

        self.file = file
        with file.unpacked() as (content, _):
            head = content.read(_HEAD_BYTES)
        if other := format_of(head):
            way_out = "unpack it" if other != file.format() else _WAY_OUT
            raise InputError(f"{file.label} holds {other} data, which cannot be read as it is: {way_out}")
        is_whole = len(head) < _HEAD_BYTES
        while not (is_whole or head[-4:].isascii()):  # end on a whole character
            head = head[:-4]
        decoded = UnicodeDammit(head, user_encodings=["utf-8", "windows-1252", "latin-1"])
        self.encoding = decoded.original_encoding or "utf-8"
        self.head = list(islice(io.StringIO(decoded.unicode_markup if head else "", newline=None), _HEAD_LINES))
        start = "".join(self.head[:20])
        if len(_CONTROLS.findall(start)) > 2 + len(start) / 50:
            raise InputError(f"{file.label} is not text, or is UTF-16 without a byte-order mark: {_WAY_OUT}")
        if not is_whole and len(self.head) == 1:
            raise InputError(f"{file.label}: its first line is longer than the limit of 1 MiB; is it a table?")
        if not is_whole:
            del self.head[-1:]

    def lines(self) -> Iterator[str]:
        with self.file.unpacked() as (content, _):
            yield from io.TextIOWrapper(content, self.encoding, errors="replace")
