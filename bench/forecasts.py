"""How well does advice foretell cells that are hidden from it? `python bench/forecasts.py RUN ...`."""

import math
import sys

import numpy as np
from side_by_side import heading, row

import scaleup
from scaleup.report.curves import panels_of
from scaleup.report.forecasts import line_of


def miss(cells, hidden):
    """The factor by which the forecast is off, and whether its interval has the time."""
    knot, seconds = line_of(cells).at(hidden.n), math.log(hidden.seconds)
    return math.exp(abs(knot.seconds - seconds)), knot.low <= seconds <= knot.high


def main(folders):
    between, beyond = [], []
    for folder in folders:
        for curves in panels_of([scaleup.load(folder)]).values():
            for cells in (list(curve.quiet.values()) for curve in curves if curve.is_linear):
                between += [miss(cells[:i] + cells[i + 1 :], cells[i]) for i in range(1, len(cells) - 1)]
                seen = [cell for cell in cells if cell.n * 10 <= cells[-1].n]
                if len(seen) > 1 and seen[-1].n * 10 == cells[-1].n:
                    beyond.append(miss(seen, cells[-1]))
    heading("hidden", "cells", "allowed", "within that", "9 in 10 are within", "inside the interval")
    for name, found, allowed in (("one between two others", between, 1.25), ("the last decade", beyond, 1.5)):
        if not found:
            continue
        factors, inside = np.array(found).T
        share, most = np.mean(factors <= allowed), np.quantile(factors, 0.9)
        row(name, len(found), f"{allowed}x", f"{share:.0%}", f"{most:.2f}x", f"{inside.mean():.0%}")


if __name__ == "__main__":
    main(sys.argv[1:])
