"""The rows of a spreadsheet's sheet. From there on it is read as text is, titles, totals and all."""

from collections.abc import Iterator
from functools import partial

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.files.stored import Stored
from scaleup.regression.sources.files.table import spelled
from scaleup_kernels import forks
from scaleup_kernels.threads import interruptibly


def rows(file: Stored, sheet: str | None, decimal: str | None) -> Iterator[list[object]]:
    """`decimal` is the mark of numbers that were typed as text. The others are given the same."""
    try:
        with forks.postponed:
            from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
    except ImportError:
        raise InputError(f"{file.label} is a workbook: `pip install python-calamine`, or save it as CSV") from None
    try:
        with file.path.open("rb") as content:
            book = CalamineWorkbook.from_filelike(content)
        names = [entry.name for entry in book.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]
        if sheet is not None:
            if not (found := spelled(sheet, book.sheet_names)):
                raise InputError(
                    f"there is no sheet {text.listed([sheet])}: choose from {text.listed(book.sheet_names)}"
                )
            names = [found]
        tables = (interruptibly(partial(book.get_sheet_by_name, name, load_merged_cells=False)) for name in names)
        filled = (table for table in tables if table.height)
        chosen = next(filled, None)
        if next(filled, None):
            raise InputError(f"{file.label} has the sheets {text.listed(names)}: choose one with --sheet")
    except CalamineError as error:
        raise InputError(
            f"{file.label} is not a workbook that can be read ({error}): save it again, or as CSV"
        ) from None
    for row in chosen.iter_rows() if chosen else ():
        yield [_written(cell, decimal or ".") if isinstance(cell, float) else cell for cell in row]


def _written(number: float, decimal: str) -> str:
    return repr(number).removesuffix(".0").replace(".", decimal)
