"""What every kind of file provides, and how its columns are called."""

import unicodedata
from collections.abc import Generator, Sequence
from typing import Protocol

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.source import Chunk

EMPTY, ROW_LABELS = "empty", "row labels"
REMEDY = "leave it out, or name it in --categorical"


class Table(Protocol):
    #: What messages call it.
    label: str
    names: list[str]
    #: Each column's relative rounding error.
    precision: list[float]
    #: Whether reading it costs far more than a precise pass over its rows.
    costly: bool

    def objections(self, columns: Sequence[int]) -> dict[int, str]:
        """Why those of the columns that are no features by default are not."""

    def chunks(
        self, columns: Sequence[int], drop: bool, threads: int, keys: Sequence[int] = (), keeps_cells: bool = False
    ) -> Generator[Chunk]:
        """A block has the numbers of the `columns`, and then the labels of the `keys`."""


def plain(name: str) -> str:
    """A name without the differences that people do not mean: case, spaces, underscores, a comment mark before it."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", "").split()).lstrip("#%/")


def spelled(name: str, names: Sequence[str]) -> str | None:
    """The one of `names` that `name` means: itself, or the only one that differs from it in no way that matters."""
    matches = [other for other in names if other == name] or [other for other in names if plain(other) == plain(name)]
    if len(matches) > 1:
        raise InputError(f"{text.listed([name])} could be any of the columns {text.listed(matches)}: rename one")
    return matches[0] if matches else None
