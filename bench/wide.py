"""Time random shapes through every interface, beside the fastest peer: `python bench/wide.py [SEED] [CASES]`.

A ratio above 1 means that scaleup is faster. A peer is accurate if it has 10 correct digits.
"""

import sys
import tempfile
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import torch
from side_by_side import arrays_of, digits_for, heading, normal_equations, peers, process, race, row

import scaleup
from scaleup.backends import arrays
from scaleup.harness.measuring.timing import timed
from scaleup.records.problem import Problem
from scaleup.tasks.patterns import PATTERNS
from scaleup.text import seconds

INTERFACES = ["fit"] * 5 + ["estimator", "pandas", "polars", "csv", "parquet", "sweep", "cli"]
PEERS = "numpy-normal numpy-blocked numba-loop torch-normal covariance sklearnex numpy-lstsq torch-lstsq sklearn"
ACCURATE = 10
#: Values and multiply-adds in a case: in memory, and through a file.
MOST_WORK = {False: (2e8, 4e9), True: (4e6, 4e8)}


def peers_for(features, responses):
    """For several responses, the same methods with a matrix on the right. Each answers for the first response."""
    if responses == 1:
        return peers(PEERS, features)
    found = {"numpy-normal": normal_equations, "torch-normal": partial(normal_equations, xp=torch)}
    found["numpy-lstsq"] = lambda X, Y: (lambda coef, intercept: (coef[:, 0], intercept[0]))(*arrays.lstsq(X, Y))
    for name, call in peers("sklearnex sklearn", features).items():
        found[name] = lambda X, Y, call=call: [part[0] for part in call(X, Y)]
    return found


def draw(rng, interface):
    while True:
        n, features = int(10 ** rng.uniform(1, 8)), int(600 ** rng.random())
        responses = int(20 ** rng.random()) + 1 if rng.random() < 0.25 and interface not in ("sweep", "cli") else 1
        values, work = MOST_WORK[interface in ("csv", "cli")]
        if n > 2 * features + 2 and n * (features + responses) < values and n * features**2 < work:
            dtype = rng.choice(["float64", "float32"], p=[0.7, 0.3]).item()
            condition = 10 ** rng.uniform(1, 8 if dtype == "float64" else 4) if rng.random() < 0.3 else None
            pattern = "independent" if condition else rng.choice(PATTERNS).item()
            return Problem(n, features, dtype, condition=condition, pattern=pattern), responses


def contestants(interface, X, Y, calls, folder):
    """scaleup's call, and each peer's with what it needs to get from that interface to arrays."""
    names, matrix = [f"x{j}" for j in range(X.shape[1])], Y.reshape(len(Y), -1)
    targets = [f"y{k}" for k in range(matrix.shape[1])]
    if interface in ("fit", "estimator"):
        ours = scaleup.fit if interface == "fit" else scaleup.LinearRegression().fit
        if interface == "estimator":  # only an estimator can stand in for one
            calls = {name: call for name, call in calls.items() if name.startswith("sklearn")}
        return partial(ours, X, Y), {name: partial(call, X, Y) for name, call in calls.items()}
    if interface in ("pandas", "polars"):
        frame = (pd if interface == "pandas" else pl).DataFrame(dict(zip(names, X.T.copy(), strict=True)))
        return partial(scaleup.fit, frame, Y), {n: lambda c=c: c(frame.to_numpy(), Y) for n, c in calls.items()}
    path, kind = folder / ("table.parquet" if interface == "parquet" else "table.csv"), interface.replace("cli", "csv")
    getattr(pl.DataFrame(dict(zip(names + targets, [*X.T, *matrix.T], strict=True))), f"write_{kind}")(path)
    if interface == "cli":
        script = f"import pandas, statsmodels.api as sm; t = pandas.read_csv({str(path)!r}); "
        script += "print(sm.OLS(t.pop('y0'), sm.add_constant(t)).fit().summary())"
        ours = process(sys.executable, "-m", "scaleup", "fit", path, "--y", "y0")
        return ours, {"sklearn": process(sys.executable, "-c", script)}

    def read_and(call):
        table = getattr(pl, f"read_{kind}")(path)
        return call(table[names].to_numpy(), table[targets].to_numpy().reshape(Y.shape))

    return partial(scaleup.fit_file, path, targets), {name: partial(read_and, call) for name, call in calls.items()}


def through_a_sweep(problem, folder):
    axes = {"dtype": problem.dtype, "condition": problem.condition, "out": folder, "progress": False}
    axes["pattern"] = None if problem.condition else problem.pattern
    run = scaleup.sweep(["fused", *PEERS.split()[:6]], [problem.n], [problem.features], **axes)
    cells = [cell for cell in run.cells if cell.seconds]
    return {cell.backend: cell.seconds for cell in cells}, {cell.backend: cell.digits for cell in cells}


def measure(interface, problem, responses, order, folder):
    """The times and the digits, by name."""
    if interface == "sweep":
        return through_a_sweep(problem, folder)
    X, y = arrays_of(problem)
    digits_of = digits_for(problem, X, y)
    X = np.asarray(X, order=order)
    Y = y if responses == 1 else np.column_stack([y, *(y + np.roll(y, k) for k in range(1, responses))])
    fit, calls, trial = scaleup.fit(X, y), peers_for(problem.features, responses), {}
    digits = {"fused": digits_of(fit.coef, fit.intercept)}
    for name, call in calls.items():
        if name.endswith(("lstsq", "sklearn")) and X.size > 3e7 and interface != "estimator":
            continue  # tens of times slower than the others at this size
        with suppress(np.linalg.LinAlgError, RuntimeError):
            if name == "numba-loop":
                call(X, Y)  # it compiles
            trial[name], (coef, intercept) = timed(partial(call, X, Y))
            digits[name] = digits_of(coef, intercept)
    ours, theirs = contestants(interface, X, Y, {name: calls[name] for name in trial}, folder)
    slowest = max(0.02, 4 * min(trial[name] for name in theirs))
    theirs = {name: call for name, call in theirs.items() if trial[name] < slowest or digits[name] >= ACCURATE}
    ours()
    return race({"fused": ours} | theirs, 2, settle=0.12 if X.size > 1e4 else 0), digits


def main(seed=0, count=60):
    rng, results = np.random.default_rng(seed), []
    heading("interface", "case", "scaleup", "digits", "fastest peer", "ratio", "fastest accurate peer", "ratio")
    for index in range(count):
        interface, order = INTERFACES[index % len(INTERFACES)], rng.choice(["C", "F"]).item()
        problem, responses = draw(rng, interface)
        with tempfile.TemporaryDirectory() as folder:
            times, digits = measure(interface, problem, responses, order, Path(folder))
        ours, entries, ratios = times.pop("fused"), [], []
        for names in (times, [name for name in times if digits[name] >= ACCURATE]):
            best = min(names, key=times.get, default=None)
            ratios.append(times[best] / ours if best else np.inf)
            entries += [f"{best} ({digits[best]:.1f})", f"{ratios[-1]:.2f}"] if best else ["none", ""]
        case = f"{problem.n:,} x {problem.features} x {responses} {problem.dtype} {order}"
        case += f", condition {problem.condition:.0e}" if problem.condition else f", {problem.pattern}"
        row(*(line := (interface, case, seconds(ours), f"{digits['fused']:.1f}", *entries)))
        if problem.n >= 10_000:
            results.append((ratios, line))
    for which, title in enumerate(("the fastest peer", "an accurate peer")):
        print(f"\nThe worst on 10,000 rows or more, against {title}:")
        for _, line in sorted(results, key=lambda result: result[0][which])[:5]:
            row(*line)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*map(int, sys.argv[1:]))
