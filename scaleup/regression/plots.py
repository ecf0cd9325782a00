"""Pictures of a fit and of correlations."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d import Axes3D

from scaleup.drawing import Style, new_figure, save
from scaleup.regression.design import OverPieces, counted_rows
from scaleup.regression.model import Model
from scaleup.regression.sources.extras import Parts
from scaleup.regression.sources.source import Source
from scaleup.text import plot_label
from scaleup_kernels.block import Floats, as_matrix

_MOST_POINTS, _MOST_PANELS = 5000, 12
_POINTS, _FIT, _FREE = "#0072B2", "#D55E00", "#555555"


@dataclass(frozen=True)
class _Sample:
    pieces: list[Floats]

    def merged(self, later: "_Sample") -> "_Sample":
        return _Sample(self.pieces + later.pieces)


@dataclass(frozen=True)
class _Sampler:
    share: float

    def __call__(self, parts: Parts, _threads: int) -> _Sample:
        block = counted_rows(parts).values
        rows = len(block[0])
        chosen = np.random.default_rng(rows).choice(rows, min(rows, int(np.ceil(rows * self.share))), replace=False)
        return _Sample([np.hstack([as_matrix(array[np.sort(chosen)]) for array in block], dtype=np.float64)])


def plot_fit(model: Model, source: Source, path: str | Path | None) -> Figure:
    sample = source.reduce(OverPieces(model.design, _Sampler(_MOST_POINTS / model.n)), on_host=True).value
    assert sample is not None
    features, responses = model.schema.features, model.schema.responses
    X, Y = np.hsplit(np.vstack(sample.pieces), [features])
    panels = min(responses, _MOST_PANELS)
    across = min(panels, 3)
    down = -(-panels // across)
    figure = new_figure(6.4 if panels == 1 else 4.8 * across, 4.8 * down)
    draw = {1: _line, 2: _plane}.get(features, _residuals)
    for response in range(panels):
        axes = figure.add_subplot(down, across, response + 1, projection="3d" if features == 2 else None)
        draw(axes, model, response, X, Y[:, response])
    shown = f"a random sample of {len(X):,} of the {model.n:,} rows" if len(X) < model.n else f"{model.n:,} rows"
    cut = f"; the first {panels} of {responses} responses" if panels < responses else ""
    within = ", less their groups' means" if model.design.groups else ""
    figure.suptitle(f"Least squares: {shown}{within}{cut}")
    return save(figure, path)


def _scatter(axes: Axes, *coordinates: Floats) -> None:
    size, alpha = (22, 0.85) if len(coordinates[0]) < 300 else (5, 0.35)
    style: Style = {"s": size, "alpha": alpha, "color": _POINTS, "linewidths": 0}
    if len(coordinates) == 3:
        style["depthshade"] = False
    axes.scatter(*coordinates, **style)


def _line(axes: Axes, model: Model, response: int, X: Floats, y: Floats) -> None:
    _scatter(axes, X[:, 0], y)
    ends = np.array([X.min(), X.max()])
    lines = [("", model.scaled, _FIT, "-")]
    if model.held[response]:
        lines = [("bounded: ", model.scaled, _FIT, "-"), ("free: ", model.unbounded, _FREE, "--")]
    for label, table, colour, dashes in lines:
        intercept, slope = model.unscaled(table)[response]
        formula = f"{slope:.5g} x {'-' if intercept < 0 else '+'} {abs(intercept):.5g}"
        axes.plot(ends, intercept + slope * ends, dashes, color=colour, label=label + formula)
    axes.set(xlabel=plot_label(model.schema.x_names[0]), ylabel=plot_label(model.schema.y_names[response]))
    axes.legend(loc="upper left" if slope > 0 else "upper right")


def _plane(axes: Axes3D, model: Model, response: int, X: Floats, y: Floats) -> None:
    _scatter(axes, *X.T, y)
    intercept, *slopes = model.unscaled(model.scaled)[response]
    first, second = np.meshgrid(*(np.linspace(column.min(), column.max(), 9) for column in X.T))
    axes.plot_surface(first, second, intercept + slopes[0] * first + slopes[1] * second, color=_FIT, alpha=0.3)
    x_label, y_label, z_label = map(plot_label, [*model.schema.x_names, model.schema.y_names[response]])
    axes.set(xlabel=x_label, ylabel=y_label, zlabel=z_label)
    axes.set_box_aspect(None, zoom=0.88)


def _residuals(axes: Axes, model: Model, response: int, X: Floats, y: Floats) -> None:
    intercept, *slopes = model.unscaled(model.scaled)[response]
    fitted = X @ np.array(slopes) + intercept
    _scatter(axes, fitted, y - fitted)
    axes.axhline(0, color=_FIT)
    axes.set(xlabel=f"fitted {plot_label(model.schema.y_names[response])}", ylabel="residual")


def plot_correlation(names: Sequence[str], matrix: Floats, path: str | Path | None) -> Figure:
    side = min(12.0, 3.5 + 0.45 * len(names))
    figure = new_figure(side + 1, side)
    axes = figure.add_subplot()
    figure.colorbar(axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto"), label="Pearson correlation")
    ticks = range(0, len(names), -(-len(names) // 40))
    labels = [plot_label(names[tick], 24) for tick in ticks]
    axes.set_xticks(ticks, labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(ticks, labels)
    axes.grid(False)
    if len(names) <= 16:
        for (row, column), value in np.ndenumerate(matrix):
            label = "-" if np.isnan(value) else f"{value:.2f}"
            axes.text(column, row, label, ha="center", va="center", color="white" if abs(value) > 0.6 else "black")
    return save(figure, path)
