"""Pictures of a fit and of correlations."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from scaleup.drawing import new_figure, save
from scaleup.regression.result import Fit
from scaleup.text import plot_label
from scaleup_kernels.block import Block, Floats, as_matrix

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

    def __call__(self, block: Block, _threads: int) -> _Sample:
        rows = len(block[0])
        chosen = np.random.default_rng(rows).choice(rows, min(rows, int(np.ceil(rows * self.share))), replace=False)
        return _Sample([np.hstack([as_matrix(array[np.sort(chosen)]) for array in block], dtype=np.float64)])


def plot_fit(fit: Fit, path: str | Path | None) -> Figure:
    _ = fit.residual_statistics  # refuses data that is no longer what was fitted
    sample = fit.source().reduce(_Sampler(_MOST_POINTS / fit.n), on_host=True).value
    assert sample is not None
    features = fit.schema.features
    X, Y = np.hsplit(np.vstack(sample.pieces), [features])
    panels = min(fit.schema.responses, _MOST_PANELS)
    across = min(panels, 3)
    down = -(-panels // across)
    figure = new_figure(6.4 if panels == 1 else 4.8 * across, 4.8 * down)
    style = {"s": 22 if len(X) < 300 else 5, "alpha": 0.85 if len(X) < 300 else 0.35, "color": _POINTS, "linewidths": 0}
    draw = {1: _line, 2: _plane}.get(features, _residuals)
    for response in range(panels):
        axes = figure.add_subplot(down, across, response + 1, projection="3d" if features == 2 else None)
        draw(axes, fit, response, X, Y[:, response], style)
    shown = f"a random sample of {len(X):,} of the {fit.n:,} rows" if len(X) < fit.n else f"{fit.n:,} rows"
    cut = f"; the first {panels} of {fit.schema.responses} responses" if panels < fit.schema.responses else ""
    figure.suptitle(f"Least squares: {shown}{cut}")
    return save(figure, path)


def _line(axes: Any, fit: Fit, response: int, X: Floats, y: Floats, style: dict[str, Any]) -> None:
    axes.scatter(X[:, 0], y, **style)
    ends, bounded = np.array([X.min(), X.max()]), bool(fit.held[response])
    lines = [("bounded: " * bounded, fit.scaled, _FIT, "-")] + [("free: ", fit.unbounded, _FREE, "--")] * bounded
    for label, table, colour, dashes in lines:
        intercept, slope = fit.unscaled(table)[response]
        formula = f"{slope:.5g} x {'-' if intercept < 0 else '+'} {abs(intercept):.5g}"
        axes.plot(ends, intercept + slope * ends, dashes, color=colour, label=label + formula)
    axes.set(xlabel=plot_label(fit.features[0]), ylabel=plot_label(fit.responses[response]))
    axes.legend(loc="upper left" if slope > 0 else "upper right")


def _plane(axes: Any, fit: Fit, response: int, X: Floats, y: Floats, style: dict[str, Any]) -> None:
    axes.scatter(*X.T, y, depthshade=False, **style)
    intercept, *slopes = fit.unscaled(fit.scaled)[response]
    first, second = np.meshgrid(*(np.linspace(column.min(), column.max(), 9) for column in X.T))
    axes.plot_surface(first, second, intercept + slopes[0] * first + slopes[1] * second, color=_FIT, alpha=0.3)
    labels = [plot_label(name) for name in (*fit.features, fit.responses[response])]
    axes.set(xlabel=labels[0], ylabel=labels[1], zlabel=labels[2])
    axes.set_box_aspect(None, zoom=0.88)


def _residuals(axes: Any, fit: Fit, response: int, X: Floats, y: Floats, style: dict[str, Any]) -> None:
    fitted = as_matrix(fit.predict(X))[:, response]
    axes.scatter(fitted, y - fitted, **style)
    axes.axhline(0, color=_FIT)
    axes.set(xlabel=f"fitted {plot_label(fit.responses[response])}", ylabel="residual")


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
    for (row, column), value in np.ndenumerate(matrix) if len(names) <= 16 else ():
        label, colour = "-" if np.isnan(value) else f"{value:.2f}", "white" if abs(value) > 0.6 else "black"
        axes.text(column, row, label, ha="center", va="center", color=colour)
    return save(figure, path)
