"""The backends that scaleup ships. Nothing here imports their libraries."""

from typing import Any

from scaleup.backends.protocol import Backend


def _backend(name: str, call: str, extra: str = "", **traits: Any) -> Backend:
    """The library that a backend needs is the one that its extra is named for, unless `requires` says otherwise."""
    if extra:
        traits = {"requires": [extra], "install": f"pip install '.[{extra}]' in scaleup's checkout"} | traits
    return Backend(name, f"scaleup.backends.{call}", **traits)


_COMPILES: dict[str, Any] = {"warmup_seconds": 30}
_TORCH_GPU: dict[str, Any] = {"runs_on": "torch-cuda", "options": {"device": "cuda"}, "warmup_seconds": 60}
_CUPY: dict[str, Any] = {"runs_on": "cupy", "requires": ["cupy"], "warmup_seconds": 60}
_CUPY["install"] = "pip install '.[cuda12]' or '.[cuda13]' in scaleup's checkout, to match the driver"
_DASK: dict[str, Any] = {"runs_on": "dask", "requires": ["dask", "distributed"]} | _COMPILES
_IN_DOUBLE = "computes float32 input in float64"

CPU = [
    _backend("fused", "fused:fused", note="sums float32 input in float64", **_COMPILES),
    _backend("numpy-lstsq", "arrays:lstsq", note=_IN_DOUBLE),
    _backend("numpy-normal", "arrays:normal"),
    _backend("covariance", "arrays:covariance", max_features=1),
    _backend("numpy-polyfit", "arrays:polyfit", max_features=1, note=_IN_DOUBLE),
    _backend("scipy-linregress", "scipy_:linregress", max_features=1),
    _backend("statsmodels", "statsmodels_:ols", "peers", requires=["statsmodels"]),
    _backend("sklearn", "sklearn_:sklearn", "peers", requires=["sklearn"]),
    _backend("sklearnex", "sklearnex_:sklearnex", "peers", requires=["sklearnex"], note="x86 only"),
    _backend("gekko", "gekko_:gekko", "peers", requires=["gekko"], note="a general optimiser, run locally"),
    _backend("torch-lstsq", "torch_:lstsq", "torch"),
    _backend("torch-normal", "torch_:normal", "torch"),
    _backend("torch-mlp", "torch_mlp:mlp", "torch", model="network", note="trains in float32", **_COMPILES),
]
GPU = [
    _backend("fused-gpu", "fused:fused", "torch", **_TORCH_GPU),
    _backend("cupy-lstsq", "cupy_:lstsq", **_CUPY),
    _backend("cupy-normal", "cupy_:normal", **_CUPY),
    _backend("cupy-tsqr", "cupy_:tsqr", **_CUPY),
    _backend("torch-lstsq-gpu", "torch_:lstsq", "torch", **_TORCH_GPU),
    _backend("torch-normal-gpu", "torch_:normal", "torch", **_TORCH_GPU),
    _backend("torch-mlp-gpu", "torch_mlp:mlp", "torch", model="network", note="trains in float32", **_TORCH_GPU),
    _backend("cuml", "cuml_:cuml", runs_on="rmm", requires=["cuml"], install="see docs.rapids.ai/install", **_COMPILES),
]
DASK = [
    _backend("fused-dask", "fused:fused", "dask", **_DASK),
    _backend("dask-lstsq", "dask_:lstsq", "dask", **_DASK),
]
BUILT_IN = {backend.name: backend for backend in (*CPU, *GPU, *DASK)}
