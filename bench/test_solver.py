"""The solver's other kernels."""

import pytest

from scaleup.records.problem import Problem

CASES = {
    "float32": (Problem(200_000, 8, "float32"), "narrow"),
    "wide": (Problem(10_000, 64), "tiled"),
    "precise": (Problem(50_000, 8, condition=1e7), "precise"),
}


@pytest.mark.parametrize(("problem", "path"), CASES.values(), ids=CASES)
def test_fused(measure_backend, check, problem, path):
    details = measure_backend("fused", problem, fewest_digits=12)
    check(details["path"] == path, f"the {details['path']} kernel ran, not the {path} one")


@pytest.mark.parametrize(
    "problem", [Problem(600_000, 8, pattern=name) for name in ("typical", "exact")], ids=["typical", "exact"]
)
def test_fused_on_a_pattern(measure_backend, check, problem):
    details = measure_backend("fused", problem, fewest_digits=12)
    check(details["path"] == "narrow", f"the {details['path']} kernel ran, not the narrow one")
