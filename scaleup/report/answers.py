"""What a panel's cells say, in plain words."""

from collections.abc import Sequence
from itertools import groupby

from scaleup import text
from scaleup.report.curves import Curve, Panels, clearly_faster, fastest
from scaleup.report.ranking import ratio

_OWN = ("fused", "fused-gpu", "fused-dask")


def answers(curves: Sequence[Curve]) -> list[tuple[str, str]]:
    """Pairs of a question and its answer."""
    linear = [curve for curve in curves if curve.is_linear and curve.times]
    libraries = [curve for curve in linear if curve.info.name not in _OWN]
    found = [("Fastest correct backend", _winners(linear) or "No backend gave a correct answer.")]
    if libraries and len(libraries) < len(linear):
        found.append(("Among the libraries alone", _winners(libraries)))
    if margin := _margin(linear):
        found.append(("At the largest size", margin))
    cpu = [curve for curve in linear if not curve.info.on_gpu]
    for placement, question in (("device", "data already on it"), ("host", "transfer included")):
        gpu = [curve for curve in linear if curve.info.on_gpu and curve.placement == placement]
        if cpu and gpu:
            found.append((f"The GPU, {question}", _crossover(gpu, cpu)))
    found += [("The network", _network(curve, linear)) for curve in curves if not curve.is_linear and curve.last]
    return found


def breaking_points(panels: Panels) -> list[tuple[str, str]]:
    """For a sweep over condition numbers: the first at which each backend's answer is wrong."""
    first: dict[str, dict[str, float | None]] = {}
    for panel, curves in panels.items():
        for curve in curves:
            judged = [cell for cell in curve.cells if cell.digits is not None]
            if panel.condition and judged and first.setdefault(panel.dtype, {}).get(curve.label) is None:
                first[panel.dtype][curve.label] = panel.condition if any(c.status == "wrong" for c in judged) else None
    found = []
    for dtype, limits in first.items():
        ordered = sorted(limits, key=lambda label: -(limits[label] or float("inf")))
        phrases = [
            f"{_and(list(labels))}: "
            + (f"wrong from {limit:.0e}".replace("e+0", "e").replace("+", "") if limit else "never wrong")
            for limit, labels in groupby(ordered, limits.get)
        ]
        found.append((f"Condition number, {dtype}", "; ".join(phrases) + "."))
    return found


def _and(labels: list[str]) -> str:
    return labels[0] if len(labels) == 1 else f"{', '.join(labels[:-1])} and {labels[-1]}"


def _winners(curves: Sequence[Curve]) -> str:
    sizes = sorted({n for curve in curves for n in curve.times})
    phrases = []
    for labels, group in groupby(sizes, lambda n: sorted(curve.label for curve in fastest(curves, n))):
        span = list(group)
        where = f"at {text.rows(span[0])}" if len(span) == 1 else f"from {text.rows(span[0])} to {text.rows(span[-1])}"
        phrases.append(f"{_and(labels)}{' tie' * (len(labels) > 1)} {where} rows")
    return "; ".join(phrases) + "." if phrases else ""


def _margin(curves: Sequence[Curve]) -> str:
    if not curves:
        return ""
    n = max(max(curve.times) for curve in curves)
    best, *others = sorted((curve for curve in curves if n in curve.times), key=lambda curve: curve.times[n])
    cell, seconds = best.correct[n], best.times[n]
    sentence = f"{best.label} fits {text.rows(n)} rows in {text.seconds(seconds)}, to {cell.digits or 0:.1f} digits"
    if cell.floor_seconds:
        sentence += f". Reading the data once takes {text.seconds(cell.floor_seconds)}"
    if others and clearly_faster(cell, others[0].correct[n]):
        sentence += f". The next, {others[0].label}, takes {ratio(others[0].times[n] / seconds)} as long"
    return sentence + "."


def _crossover(gpu: Sequence[Curve], cpu: Sequence[Curve]) -> str:
    pairs = {
        n: (on_gpu[0].correct[n], on_cpu[0].correct[n])
        for n in sorted({n for curve in gpu for n in curve.times})
        if (on_gpu := fastest(gpu, n)) and (on_cpu := fastest(cpu, n))
    }
    if not pairs:
        return "No size was fitted by both the GPU and the CPU."
    last = max(pairs)
    gain = (pairs[last][1].seconds or 0) / (pairs[last][0].seconds or 1)
    behind = [n for n, pair in pairs.items() if not clearly_faster(*pair)]
    if last not in behind:
        start = min(n for n in pairs if n > max(behind, default=0))
        return f"It overtakes the CPU from {text.rows(start)} rows, and is {ratio(gain)} as fast at {text.rows(last)}."
    state = f"takes {ratio(1 / gain)} as long" if clearly_faster(*pairs[last][::-1]) else "ties with it"
    return f"It does not overtake the CPU: at {text.rows(last)} rows it {state}."


def _network(curve: Curve, linear: Sequence[Curve]) -> str:
    cell = curve.last
    assert cell and cell.seconds
    sentence = f"{curve.label} takes {text.seconds(cell.seconds)} on {text.rows(cell.n)} rows"
    if best := fastest(linear, cell.n):
        sentence += f", {ratio(cell.seconds / best[0].times[cell.n])} the time of {best[0].label}"
    return f"{sentence}. Its held-out error is {cell.error_ratio or 0:.3f} times the exact line's."
