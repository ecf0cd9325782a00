"""Figures that need no pyplot, leave matplotlib's global state alone, and still show in a notebook."""

import io
import warnings
from pathlib import Path
from typing import Any, TypeAlias

from matplotlib import rc_context
from matplotlib.figure import Figure

from scaleup.errors import InputError

#: Keyword arguments for one of matplotlib's marks.
Style: TypeAlias = dict[str, Any]


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        return rendered(self, "png", 110)


def new_figure(width: float, height: float, layout: bool = True) -> Figure:
    return _NotebookFigure(figsize=(width, height), layout="constrained" if layout else None)


def rendered(figure: Figure, kind: str, dpi: int = 150) -> bytes:
    out = io.BytesIO()
    with warnings.catch_warnings(), rc_context({"svg.hashsalt": "scaleup"}):  # or its names are random
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script that the font lacks
        figure.savefig(out, format=kind, dpi=dpi, metadata={"Date": None} if kind == "svg" else None)
    return out.getvalue()


def save(figure: Figure, path: str | Path | None) -> Figure:
    if path is not None:
        kind = Path(path).suffix.removeprefix(".").lower()
        if kind not in figure.canvas.get_supported_filetypes():
            raise InputError(f"cannot tell the picture format of {path}: end its name in .png, .svg or .pdf")
        Path(path).write_bytes(rendered(figure, kind))
    return figure
