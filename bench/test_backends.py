"""Every CPU backend at a small, a medium and a memory-bound shape. The gate takes the `extra` ones only on request."""

import pytest

from scaleup.backends import catalog
from scaleup.records.problem import Problem

#: As (rows, features), and for the backends that take one feature.
SHAPES = {"small": ((1000, 8), (1000, 1)), "medium": ((50_000, 8), (200_000, 1)), "large": ((8_000_000, 1),) * 2}
#: The gate's default: what imports in no time, and at the large shape what streams the data.
QUICK = {"fused": SHAPES, "numpy-normal": SHAPES, "numpy-lstsq": ("small", "medium"), "covariance": ("small",)}


def cases():
    for backend in map(catalog.BUILT_IN.get, catalog.solving(["ols"], catalog.CPU)):
        for size, shapes in SHAPES.items():
            problem = Problem(*shapes[backend.max_features == 1])
            if backend.name != "gekko" or size == "small":  # it takes minutes on the others
                marks = () if size in QUICK.get(backend.name, ()) else pytest.mark.extra
                yield pytest.param(backend.name, problem, id=f"{backend.name}-{size}", marks=marks)


@pytest.mark.parametrize(("name", "problem"), list(cases()))
def test_backend(measure_backend, name, problem):
    measure_backend(name, problem)
