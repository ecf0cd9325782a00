"""What a block may hold after X and y: the rows' weights, and then their keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Generic, Literal, NamedTuple, TypeAlias, TypeVar

from scaleup.regression.sources.levels import LevelFinder, Levels
from scaleup_kernels.block import Block, HostArray

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T", covariant=True)
Use: TypeAlias = Literal["category", "absorb", "cluster", "by"]

#: Each level of a category is a column of the matrix of sums.
MOST_LEVELS, MOST_GROUPS = 2000, 50_000_000
#: A pass over fewer rows for each key would spend its time on the keys' records.
_ROWS_A_KEY = 8


@dataclass(frozen=True)
class Roles(Generic[T]):
    """As the caller gives them: by name, or as columns."""

    weights: T | None = None
    categorical: Sequence[str | int] = ()
    absorb: T | None = None
    cluster: T | None = None
    by: T | None = None

    def given_keys(self) -> list[tuple[Use, T]]:
        given: list[tuple[Use, T | None]] = [("absorb", self.absorb), ("cluster", self.cluster), ("by", self.by)]
        return [(use, key) for use, key in given if key is not None]


@dataclass(frozen=True)
class Key:
    use: Use
    name: str
    levels: Levels
    #: For a category, how many numeric features stand before it.
    place: int = 0


def finder_for(use: Use, name: str, order: "pa.Array | None" = None) -> LevelFinder:
    if use == "category":
        return LevelFinder(name, MOST_LEVELS, "absorb it instead", order)
    return LevelFinder(name, MOST_GROUPS, "use coarser groups", order)


class Parts(NamedTuple):
    values: Block
    #: One array or none.
    weights: Block
    #: For each key, the rows' codes.
    codes: Sequence[HostArray]


@dataclass(frozen=True)
class Extras:
    #: The name of the weights, if there are any.
    weights: str | None = None
    #: The categories come first.
    keys: tuple[Key, ...] = ()

    @property
    def is_weighted(self) -> bool:
        return self.weights is not None

    @cached_property
    def names(self) -> list[str]:
        return [*([] if self.weights is None else [self.weights]), *(key.name for key in self.keys)]

    @property
    def categories(self) -> list[Key]:
        return [key for key in self.keys if key.use == "category"]

    @property
    def fewest_rows(self) -> int:
        return _ROWS_A_KEY * max((len(key.levels) for key in self.keys), default=0)

    def index(self, use: Use) -> int | None:
        return next((index for index, key in enumerate(self.keys) if key.use == use), None)

    def encoded(self, block: Block) -> Block:
        """With codes in the place of labels."""
        first = len(block) - len(self.keys)
        return [
            *block[:first],
            *(key.levels.codes(labels) for key, labels in zip(self.keys, block[first:], strict=True)),
        ]

    def parts(self, block: Block) -> Parts:
        first_key = len(block) - len(self.keys)
        end = first_key - self.is_weighted
        return Parts(block[:end], block[end:first_key], block[first_key:])


PLAIN = Extras()
