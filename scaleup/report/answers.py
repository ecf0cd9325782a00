"""What a panel's cells say, in plain words."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from scaleup import text
from scaleup.records.model import Cell
from scaleup.report.curves import Curve, Panels, fastest
from scaleup.report.ranking import ratio

_OWN = ("fused", "fused-gpu", "fused-dask")


def answers(curves: Sequence[Curve]) -> list[tuple[str, str]]:
    """Pairs of a question and its answer."""
    linear = [curve for curve in curves if curve.is_linear and any(c.seconds or c.disturbed for c in curve.cells)]
    libraries = [curve for curve in linear if curve.info.name not in _OWN]
    found = [("Fastest correct backend", _winners(linear) or "No backend gave a correct answer.")]
    if libraries and len(libraries) < len(linear):
        found.append(("Leaving fused aside", _winners(libraries)))
    if margin := _margin(linear):
        found.append(("At the largest size", margin))
    cpu = [curve for curve in linear if not curve.info.on_gpu]
    for placement, question in (("device", "data already on it"), ("host", "transfer included")):
        gpu = [curve for curve in linear if curve.info.on_gpu and curve.placement == placement]
        if cpu and gpu:
            found.append((f"The GPU, {question}", _crossover(gpu, cpu)))
    for network in _best_networks(curves):
        own_run = [curve for curve in linear if curve.run_index == network.run_index]
        found.append(("The network", _network(network, own_run)))
    return found


def breaking_points(panels: Panels) -> list[tuple[str, str]]:
    """For a sweep over condition numbers: where each backend's answers were right, as far as they were measured."""
    verdicts: dict[str, dict[str, dict[float, bool]]] = defaultdict(lambda: defaultdict(dict))
    for panel, curves in panels.items():
        for curve in curves:
            judged = [cell.status == "ok" for cell in curve.cells if cell.digits is not None]
            if panel.condition and judged:
                own = verdicts[panel.dtype][curve.label]
                own[panel.condition] = own.get(panel.condition, True) and all(judged)
    found = []
    for dtype, by_label in verdicts.items():
        reaches = {label: _reach(is_right) for label, is_right in by_label.items()}
        ordered = sorted(reaches, key=reaches.__getitem__, reverse=True)
        phrases = [f"{_and(list(labels))}: {reach[1]}" for reach, labels in groupby(ordered, reaches.__getitem__)]
        found.append((f"Condition number, {dtype}", "; ".join(phrases) + "."))
    return found


def _reach(is_right: dict[float, bool]) -> tuple[float, str]:
    """A number to sort by, and the words."""
    if wrong := [condition for condition, right in is_right.items() if not right]:
        return min(wrong), f"wrong from {_short(min(wrong))}"
    return max(is_right) * 1.001, f"right up to {_short(max(is_right))}, the highest measured"


def _short(condition: float) -> str:
    return f"{condition:.0e}".replace("e+0", "e").replace("+", "")


def _and(labels: list[str]) -> str:
    return labels[0] if len(labels) == 1 else f"{', '.join(labels[:-1])} and {labels[-1]}"


def _winners(curves: Sequence[Curve]) -> str:
    sizes = sorted({n for curve in curves for n in curve.times})
    phrases = []
    for (winners, disturbed), group in groupby(sizes, lambda n: _standing(curves, n)):
        span = [text.rows(n) for n in group]
        where = f"at {span[0]} rows" if len(span) == 1 else f"from {span[0]} to {span[-1]} rows"
        if not winners:
            phrases.append(f"undecided {where}, where the machine was busy")
            continue
        who = f"{_and(winners)} tie" if len(winners) > 1 else winners[0]
        phrases.append(f"{who} {where}{_reservation(disturbed)}")
    return "; ".join(phrases) + "." if phrases else ""


def _standing(curves: Sequence[Curve], n: int) -> tuple[list[str], list[str]]:
    """The labels of the winners, and of the disturbed, any of which might have won."""
    winners = sorted(curve.label for curve in fastest(curves, n))
    disturbed = sorted(curve.label for curve in curves if curve.is_disturbed_at(n))
    return winners, disturbed if winners else []


def _reservation(disturbed: list[str]) -> str:
    if not disturbed:
        return ""
    return f", leaving aside {_and(disturbed)} (disturbed)"


def _margin(curves: Sequence[Curve]) -> str:
    n = max((n for curve in curves for n in curve.times), default=0)
    if not n or any(curve.is_disturbed_at(n) for curve in curves):
        return ""
    best, *others = sorted((curve for curve in curves if n in curve.times), key=lambda curve: curve.times[n])
    cell, seconds = best.correct[n], best.times[n]
    sentence = f"{best.label} takes {text.seconds(seconds)} on {text.rows(n)} rows"
    if cell.digits is not None:
        sentence += f", to {cell.digits:.1f} digits"
    if cell.read_seconds:
        sentence += f". Reading the data once takes {text.seconds(cell.read_seconds)}"
    if cell.floor_seconds and cell.floor_seconds > (cell.read_seconds or 0):
        sentence += f". The arithmetic alone takes {text.seconds(cell.floor_seconds)}"
    if others and cell.clearly_beats(others[0].correct[n]):
        sentence += f". The next, {others[0].label}, takes {ratio(others[0].times[n] / seconds)} as long"
    return sentence + "."


def _crossover(gpu: Sequence[Curve], cpu: Sequence[Curve]) -> str:
    sizes = sorted({n for curve in gpu for n in curve.times})
    quiet_sizes = [n for n in sizes if not any(curve.is_disturbed_at(n) for curve in (*gpu, *cpu))]
    pairs = {
        n: (on_gpu[0].correct[n], on_cpu[0].correct[n])
        for n in quiet_sizes
        if (on_gpu := fastest(gpu, n)) and (on_cpu := fastest(cpu, n))
    }
    if not pairs:
        return "No size was timed undisturbed on both the GPU and the CPU."
    last = max(pairs)
    gpu_cell, cpu_cell = pairs[last]
    gain = (cpu_cell.seconds or 0) / (gpu_cell.seconds or 1)
    behind = [n for n, pair in pairs.items() if not Cell.clearly_beats(*pair)]
    if last not in behind:
        start = min(n for n in pairs if n > max(behind, default=0))
        return f"It overtakes the CPU from {text.rows(start)} rows, and is {ratio(gain)} as fast at {text.rows(last)}."
    state = f"takes {ratio(1 / gain)} as long" if cpu_cell.clearly_beats(gpu_cell) else "ties with it"
    return f"It does not overtake the CPU: at {text.rows(last)} rows it {state}."


def _best_networks(curves: Sequence[Curve]) -> list[Curve]:
    """Of one network's runs, that which got furthest, and in the least time."""
    by_network = defaultdict(list)
    for curve in curves:
        if not curve.is_linear and curve.quiet:
            by_network[curve.info.name, curve.placement].append(curve)
    furthest = {key: max(max(curve.quiet) for curve in runs) for key, runs in by_network.items()}
    return [fastest(runs, furthest[key])[0] for key, runs in by_network.items()]


def _network(curve: Curve, linear: Sequence[Curve]) -> str:
    cell = curve.quiet[max(curve.quiet)]
    assert cell.seconds
    sentence = f"{curve.label} takes {text.seconds(cell.seconds)} on {text.rows(cell.n)} rows"
    if best := fastest(linear, cell.n):
        sentence += f", {ratio(cell.seconds / best[0].times[cell.n])} the time of {best[0].label}"
    return f"{sentence}. Its held-out error is {cell.error_ratio or 0:.3f} times the exact line's."
