"""The tasks beside least squares, and the ways in which the data can be held."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest
from oracles import exact_weighted_fit

import scaleup
from scaleup.backends import catalog, registry
from scaleup.harness.measuring import inputs
from scaleup.records.problem import INPUTS, Problem
from scaleup.tasks.catalog import BUILT_IN as TASKS
from scaleup.tasks.data import Data
from scaleup.tasks.judge import Judge
from scaleup.tasks.patterns import PATTERNS
from scaleup.tasks.ridge import penalty_of

OTHERS = list(TASKS)[1:]


def score(task, data, answer):
    return Judge(task, data).score([task.decode(task.finish(answer), data)], "linear")


def by_mpmath(name, data):
    X, y, *more = (array.astype(float) for array in data.whole())
    design = np.c_[X, np.ones(len(y))]
    if name == "absorbed":
        return exact_weighted_fit(np.c_[X, more[0][:, None] == np.unique(more[0])], y)[: X.shape[1]]
    if name == "grouped":
        solutions = np.array([exact_weighted_fit(design[more[0] == g], y[more[0] == g]) for g in np.unique(more[0])])
        return solutions[:, :-1], solutions[:, -1]
    penalties = [penalty_of(data.problem)] * X.shape[1] + [0] if name == "ridge" else None
    solution = exact_weighted_fit(design, y, *more or [None], penalties)
    if name != "robust":
        return solution[:-1], solution[-1]
    with mpmath.workdps(60):
        A = mpmath.matrix(design.tolist())
        projection = (A.T * A) ** -1 * A.T
        residuals = mpmath.matrix(y.tolist()) - A * (projection * mpmath.matrix(y.tolist()))
        n, k = design.shape
        variances = [sum((projection[j, i] * residuals[i]) ** 2 for i in range(n)) * n / (n - k) for j in range(k - 1)]
        return solution[:-1], solution[-1], [float(mpmath.sqrt(variance)) for variance in variances]


@pytest.mark.parametrize("name", OTHERS)
@pytest.mark.parametrize(
    ("pattern", "condition", "dtype"),
    [("typical", None, "float64"), ("noise", None, "float32"), ("independent", 1e6, "float64")],
)
def test_the_exact_answers_against_mpmath(monkeypatch, name, pattern, condition, dtype):
    monkeypatch.setattr("scaleup.tasks.data._BLOCK_VALUES", 500)
    task = TASKS[name]
    data = Data(Problem(401, 4, dtype, 1, condition, name, pattern, groups=3), task.rows)
    assert score(task, data, by_mpmath(name, data)).digits > (15.5 if name != "robust" else 10 if condition else 13)


@pytest.mark.parametrize("name", OTHERS)
@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(("n", "features"), [(100, 1), (1000, 2), (3000, 32), (300_000, 8)])
def test_the_plain_answer_is_wrong_even_by_float32s_standard(name, pattern, n, features):
    task = TASKS[name]
    data = Data(Problem(n, features, task=name, pattern=pattern), task.rows)
    fit, groups = scaleup.fit(*data.whole()[:2]), max(2, n // 500)
    plain = {
        "robust": (fit.coef, fit.intercept, fit.stderr),
        "grouped": (np.tile(fit.coef, (groups, 1)), np.full(groups, fit.intercept)),
        "absorbed": fit.coef,
    }
    assert score(task, data, plain.get(name, (fit.coef, fit.intercept))).digits < 2


def test_groups_are_uneven_and_in_no_order():
    codes = Data(Problem(50_000, 2, task="grouped"), TASKS["grouped"].rows).whole()[2]
    sizes = np.bincount(codes)
    assert len(sizes) == 100 and 250 <= sizes.min() < sizes.max() / 5
    assert 0.4 < np.mean(np.diff(codes) > 0) < 0.6


def shipped_calls():
    for backend in catalog.CPU:
        for form, functions in registry.functions_of(backend).items():
            yield from ((backend.name, form, task) for task in functions if backend.model == "linear")


@pytest.mark.parametrize(("name", "form", "task_name"), list(shipped_calls()))
def test_every_call_is_right_as_the_script_that_reports_show(tmp_path, name, form, task_name):
    info, task = registry.describe(registry.refer(name)), TASKS[task_name]
    if info.obstacle:
        pytest.skip(info.obstacle)
    problem = Problem(
        1200, info.max_features or 3, task=task_name, pattern="typical", input=form.replace("arrays", "c")
    )
    data, call = Data(problem, task.rows), info.call_for(problem)
    script = tmp_path / "script.py"
    script.write_text(call["source"])
    names = {"__name__": "script"}
    exec(compile(call["source"], script, "exec"), names)
    with (tmp_path / "data").open("w+b") as file:
        held = inputs.held(data.whole(), form)
        if form == "parquet":
            inputs.write_parquet(file.fileno(), data)
            held = inputs.stored(file.fileno(), data)
        answer = names[call["name"]](*task.arguments(held, problem))
    assert "scaleup.backends" not in call["source"]
    found = score(task, data, answer[:-1] if call["has_details"] else answer)
    assert not found.fault and (name != "fused" or found.digits >= 12)


def test_a_sweep_of_tasks_gives_a_backend_only_those_that_it_solves(sweep):
    def plain(X, y, _):
        solution = np.linalg.lstsq(np.c_[X, np.ones(len(y))], y)[0]
        return solution[:-1], solution[-1]

    run = sweep(["numpy-normal", "numba-loop", plain], [2000], task="ridge,grouped", groups=7)
    assert {(cell.backend, cell.task, cell.groups): cell.status for cell in run.cells} == {
        ("numpy-normal", "ridge", None): "ok",
        ("numpy-normal", "grouped", 7): "ok",
        ("numba-loop", "grouped", 7): "ok",
        ("plain", "ridge", None): "wrong",
        ("plain", "grouped", 7): "error",
    }
    assert run.finished
    with pytest.raises(ValueError, match="no task has groups"):
        sweep("fused", groups=7)


def test_every_input_is_converted_unless_the_backend_takes_it(sweep):
    def fit(X, y):
        solution = np.linalg.lstsq(np.c_[X, np.ones(len(y))], y)[0]
        return (
            solution[:-1],
            solution[-1],
            {"given": type(X).__module__.split(".")[0], "order": np.isfortran(np.asarray(X))},
        )

    native = scaleup.Backend("native", fit, inputs={"pandas": fit})
    prepared = replace(native, name="prepared", inputs={}, prepare=lambda X, y: (X, y))
    cells = {
        (cell.backend, cell.input): cell for cell in sweep([native, prepared], [500], features=3, input=INPUTS).cells
    }
    assert [cells["native", form].details["given"] for form in INPUTS] == ["numpy", "numpy", "pandas", "numpy", "numpy"]
    assert [cells["native", form].details["order"] for form in INPUTS[:2]] == ["False", "True"]
    assert {cells["native", form].status for form in INPUTS} == {"ok"}
    assert [cells["prepared", form].status for form in INPUTS] == ["ok", "ok", "skipped", "skipped", "skipped"]


def test_from_parquet_only_streaming_backends_pass_the_ram_limit(sweep, tmp_path):
    run = sweep("fused,numpy-normal", [2e7], input="parquet", ram_limit="300MB", time_limit=60)
    streaming, whole = run.cells
    assert (streaming.status, whole.cause) == ("ok", "memory") and streaming.digits >= 12
    assert sum(file.stat().st_size for file in (tmp_path / "run").iterdir()) < 1e7
