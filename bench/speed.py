"""`fused` beside its fastest rivals, on 400 MB: `python bench/speed.py [avx2] [SECTION ...]`.

`avx2` holds `fused`, and every peer that has a switch for it, to AVX2.
"""

import os
import subprocess
import sys
import warnings

import numpy as np
from side_by_side import against, arrays_of, digits_for, heading, row

import scaleup
from scaleup.records.problem import Problem
from scaleup.tasks.patterns import PATTERNS
from scaleup.text import seconds

BYTES = 400_000_000
LIBRARIES, HAND_WRITTEN = "sklearnex numpy-normal torch-normal jax-normal", "numpy-blocked numba-loop"
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def measure(name, X, y):
    """A row with each ratio in C order and in Fortran order."""
    fit = scaleup.fit(X, y)
    digits = digits_for(Problem(*X.shape, X.dtype.name), X, y)(fit.coef, fit.intercept)
    columns = []
    for order in "CF" if X.shape[1] > 1 else "C":
        times = against(LIBRARIES, np.asarray(X, order=order), y, always=HAND_WRITTEN)
        ours = times["fused"]
        rivals = (min(times.get(peer, np.inf) for peer in names.split()) for names in (LIBRARIES, HAND_WRITTEN))
        columns.append([seconds(ours), *(f"{theirs / ours:.1f}x" for theirs in rivals), f"{ours / times['read']:.2f}x"])
    row(name, X.shape[1], f"{digits:.1f}", *map(", ".join, zip(*columns, strict=True)))


def generated(features, pattern="typical", dtype="float64"):
    n = BYTES // ((features + 1) * np.dtype(dtype).itemsize)
    return arrays_of(Problem(n, features, dtype, pattern=pattern))


def widths():
    for features in (1, 2, 4, 8, 12, 20, 32, 64, 128):
        measure("typical", *generated(features))


def patterns():
    for pattern in PATTERNS[1:]:
        for features in (8, 32):
            measure(pattern, *generated(features, pattern))


def float32():
    for features in (1, 8, 32):
        measure("typical, float32", *generated(features, dtype="float32"))


def tables():
    """Public tables that statsmodels and scikit-learn ship, resampled."""
    from sklearn import datasets
    from statsmodels.api import datasets as shipped

    cancer = datasets.load_breast_cancer().data
    found = {
        "diabetes": datasets.load_diabetes(return_X_y=True, scaled=False),
        "breast cancer": (cancer[:, 1:], cancer[:, 0]),
    }
    for name in ("randhie", "longley", "star98"):
        table = getattr(shipped, name).load_pandas()
        found[name] = table.exog.to_numpy(float), table.endog.to_numpy(float).reshape(len(table.exog), -1)[:, 0]
    for name, (X, y) in found.items():
        rows = np.random.default_rng(0).integers(len(y), size=BYTES // (8 * (X.shape[1] + 1)))
        measure(name, np.ascontiguousarray(X[rows]), y[rows])


if __name__ == "__main__":
    if sys.argv[1:2] == ["avx2"]:
        sys.exit(subprocess.run([sys.executable, __file__, *sys.argv[2:]], env=os.environ | AVX2).returncode)
    warnings.simplefilter("ignore")
    sections = {section.__name__: section for section in (widths, patterns, float32, tables)}
    heading("data", "features", "digits", "fused", "over the library", "over the hand-written", "of one read")
    for name in sys.argv[1:] or sections:
        sections[name]()
