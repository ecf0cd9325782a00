"""How well does advice foretell cells that are hidden from it? `python bench/forecasts.py RUN ...`."""

import math
import sys
from collections import defaultdict
from itertools import combinations

import numpy as np
from side_by_side import heading, row

import scaleup
from scaleup.report.advice import scenario_of
from scaleup.report.curves import panels_of
from scaleup.report.forecasts import line_of, surface_of


def miss(cells, hidden):
    """The factor by which the forecast is off, and whether its interval has the time."""
    knot, seconds = line_of(cells).at(hidden.n), math.log(hidden.seconds)
    return math.exp(abs(knot.seconds - seconds)), knot.low <= seconds <= knot.high


def misses_when_wider(panels):
    """The same for the largest cell at each count of features, from each smaller count alone."""
    by_backend = defaultdict(list)
    for panel, curves in panels.items():
        for curve in curves:
            if curve.is_linear and curve.quiet:
                by_backend[scenario_of(panel), curve.label].append((panel.features, curve))
    for curves in by_backend.values():
        for (features, seen), (_, wider) in combinations(sorted(curves, key=lambda pair: pair[0]), 2):
            hidden = wider.quiet[max(wider.quiet)]
            told = surface_of({features: seen}).at(hidden.n, hidden.features)
            yield math.exp(abs(math.log(told.seconds / hidden.seconds))), told.low <= hidden.seconds <= told.high


def main(folders):
    between, beyond, wider = [], [], []
    for folder in folders:
        panels = panels_of([scaleup.load(folder)])
        wider += misses_when_wider(panels)
        for curves in panels.values():
            for cells in (list(curve.quiet.values()) for curve in curves if curve.is_linear):
                between += [miss(cells[:i] + cells[i + 1 :], cells[i]) for i in range(1, len(cells) - 1)]
                seen = [cell for cell in cells if cell.n * 10 <= cells[-1].n]
                if len(seen) > 1 and seen[-1].n * 10 == cells[-1].n:
                    beyond.append(miss(seen, cells[-1]))
    heading("hidden", "cells", "allowed", "within that", "9 in 10 are within", "inside the interval")
    trials = ("one between two others", between, 1.25), ("the last decade", beyond, 1.5), ("more features", wider, 2)
    for name, found, allowed in trials:
        if not found:
            continue
        factors, inside = np.array(found).T
        share, most = np.mean(factors <= allowed), np.quantile(factors, 0.9)
        row(name, len(found), f"{allowed}x", f"{share:.0%}", f"{most:.2f}x", f"{inside.mean():.0%}")


if __name__ == "__main__":
    main(sys.argv[1:])
