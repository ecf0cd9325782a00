"""Which cells to measure next. Those of one problem go together, so that they can take turns."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from scaleup.harness.planning.visits import effort
from scaleup.records.model import Cell
from scaleup.records.problem import Problem

#: The coarse pass multiplies the rows by up to this at a step.
_STRIDE = 100
#: It gives a step at most this share of the time that is left, divided among the panels.
_SHARE_OF_A_STEP = 0.5
#: Rough costs in seconds: a visit at the least; and a byte of data, to make and solve exactly, and to hand to a worker.
_VISIT_SECONDS, _MAKING_SECONDS, _PLACING_SECONDS = 0.03, 3e-9, 3e-10

Pending = dict[Problem, list[Cell]]
#: The seconds that measuring a cell is expected to take.
Cost = Callable[[Cell], float]


def by_problem(cells: Iterable[Cell]) -> Pending:
    """From the least data to the most, a thread count at a time, since a worker is started for one."""
    pending: Pending = defaultdict(list)
    for cell in sorted(cells, key=lambda cell: (cell.threads, cell.data_bytes, cell.position)):
        pending[cell.problem].append(cell)
    return dict(pending)


def cost_of(cell: Cell, curve: Sequence[Cell]) -> float:
    """From the nearest timing of its curve. A time is taken to be overhead up to 1e4 rows, and then to grow with n."""
    timed = [other for other in curve if other.seconds]
    seconds = cell.predicted_seconds or 0.0
    if timed:
        nearest = min(timed, key=lambda other: _distance(other.n, cell.n))
        growth = max(cell.n, 10_000) / max(nearest.n, 10_000)
        is_overhead = nearest.n < cell.n and (nearest.seconds or 0) > 1e-6 * nearest.data_bytes
        seconds = max(seconds, (nearest.seconds or 0) * (math.sqrt(growth) if is_overhead else growth))
    visits = effort(seconds, is_contender=False).visits
    return seconds + visits * max(seconds, _VISIT_SECONDS) + cell.data_bytes * _PLACING_SECONDS


def within_budget(pending: Pending, begun: Iterable[Problem], cost: Cost, seconds: float) -> list[Cell]:
    """Every panel is first crossed in long strides. Its widest gaps are then filled, with the cells that fit."""
    sizes = defaultdict(list)
    for problem in begun:
        sizes[problem.panel].append(problem.n)
    panels = {problem.panel for problem in pending}
    if untouched := [problem for problem in pending if not sizes[problem.panel]]:
        return pending[min(untouched, key=lambda problem: problem.n)]

    def reach(problem: Problem) -> int:
        return max(sizes[problem.panel])

    def gap(problem: Problem) -> float:
        return min(_distance(n, problem.n) for n in sizes[problem.panel])

    near = [problem for problem in pending if problem.n <= _STRIDE * reach(problem)]
    strides = [problem for problem in near if problem.n > reach(problem)]
    for problem in sorted(strides, key=lambda problem: (reach(problem), -problem.n)):
        if cells := _affordable(pending[problem], cost, seconds * _SHARE_OF_A_STEP / len(panels)):
            return cells
    for problem in sorted(near or pending, key=lambda problem: (-round(gap(problem)), problem.n)):
        if cells := _affordable(pending[problem], cost, seconds * _SHARE_OF_A_STEP):
            return cells
    cheapest = min((cell for cells in pending.values() for cell in cells), key=lambda cell: _making(cell) + cost(cell))
    return _affordable(pending[cheapest.problem], cost, seconds) or [cheapest]


def _affordable(cells: Sequence[Cell], cost: Cost, seconds: float) -> list[Cell]:
    """The cheapest of a problem's cells, as many as fit."""
    costs = {cell.key: cost(cell) for cell in cells}
    seconds -= _making(cells[0])
    chosen = []
    for key in sorted(costs, key=costs.__getitem__):
        seconds -= costs[key]
        if seconds > 0:
            chosen.append(key)
    return [cell for cell in cells if cell.key in chosen]


def _making(cell: Cell) -> float:
    return cell.data_bytes * _MAKING_SECONDS


def _distance(n: int, other: int) -> float:
    return abs(math.log(n / other))
