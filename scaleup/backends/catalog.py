"""The backends that scaleup ships. Nothing here imports their libraries."""

from dataclasses import replace

from scaleup.backends.protocol import Backend
from scaleup_kernels.block import Array

_IN_DOUBLE = "computes float32 input in float64"
#: What a first call may take to compile.
_COMPILING, _COMPILING_FOR_A_GPU = 30, 60


def _shipped(name: str, call: str, note: str = "", *, max_features: int | None = None, warmup: float = 0) -> Backend:
    fit = f"scaleup.backends.{call}"
    return Backend(name, fit, tasks=["ols"], note=note, max_features=max_features, warmup_seconds=warmup)


def _needing(extra: str, modules: list[str], backend: Backend) -> Backend:
    return replace(backend, requires=modules, install=f"pip install '.[{extra}]' in scaleup's checkout")


def _peer(module: str, backend: Backend) -> Backend:
    return _needing("peers", [module], backend)


def _torch(backend: Backend) -> Backend:
    return _needing("torch", ["torch"], backend)


def _torch_on_gpu(backend: Backend) -> Backend:
    return replace(
        _torch(backend),
        name=f"{backend.name}-gpu",
        runs_on="torch-cuda",
        options={"device": "cuda"},
        warmup_seconds=_COMPILING_FOR_A_GPU,
    )


def _cupy(method: str) -> Backend:
    backend = _shipped(f"cupy-{method}", f"cupy_:{method}", warmup=_COMPILING_FOR_A_GPU)
    install = "pip install '.[cuda12]' or '.[cuda13]' in scaleup's checkout, to match the driver"
    return replace(backend, runs_on="cupy", requires=["cupy"], install=install)


def _handed_to_jax(*arrays: Array) -> list[Array]:
    from scaleup.backends.jax_ import adopted

    return [adopted(array) for array in arrays]


def _dask(name: str, call: str) -> Backend:
    return replace(_needing("dask", ["dask", "distributed"], _shipped(name, call, warmup=_COMPILING)), runs_on="dask")


_FUSED = _shipped("fused", "fused:fused", "sums float32 input in float64", warmup=_COMPILING)
_TORCH = [
    _torch(_shipped("torch-lstsq", "torch_:lstsq")),
    _torch(_shipped("torch-normal", "torch_:normal")),
    replace(_torch(_shipped("torch-mlp", "torch_mlp:mlp", "trains in float32", warmup=_COMPILING)), model="network"),
]
_JAX = _peer("jax", _shipped("jax-normal", "jax_:normal", warmup=_COMPILING))
_JAX_ON_GPU = replace(
    _torch_on_gpu(_JAX),
    prepare=_handed_to_jax,
    requires=["jax", "jax_plugins", "torch"],
    install="pip install 'jax[cuda12]' or 'jax[cuda13]', to match the driver, and torch",
    note="torch places its data, and the GPU memory that JAX adds is neither counted nor limited",
)
_CUML = _shipped("cuml", "cuml_:cuml", warmup=_COMPILING)

CPU = [
    _FUSED,
    _shipped("numpy-lstsq", "arrays:lstsq", _IN_DOUBLE),
    _shipped("numpy-normal", "arrays:normal"),
    _shipped("numpy-blocked", "blocked:blocked"),
    _shipped("numba-loop", "numba_:loop", "sums float32 input in float64", warmup=_COMPILING),
    _shipped("covariance", "arrays:covariance", max_features=1),
    _shipped("numpy-polyfit", "arrays:polyfit", _IN_DOUBLE, max_features=1),
    _shipped("scipy-linregress", "scipy_:linregress", max_features=1),
    _peer("statsmodels", _shipped("statsmodels", "statsmodels_:ols")),
    _peer("sklearn", _shipped("sklearn", "sklearn_:sklearn")),
    _peer("sklearnex", _shipped("sklearnex", "sklearnex_:sklearnex", "x86 only")),
    _peer("gekko", _shipped("gekko", "gekko_:gekko", "a general optimiser, run locally")),
    _JAX,
    _peer("polars_ds", _shipped("polars-ds", "polars_ds_:polars_ds")),
    _peer("duckdb", _shipped("duckdb", "duckdb_:sums")),
    *_TORCH,
]
GPU = [
    _torch_on_gpu(_FUSED),
    *map(_cupy, ("lstsq", "normal", "tsqr")),
    *map(_torch_on_gpu, _TORCH),
    _JAX_ON_GPU,
    replace(_CUML, runs_on="rmm", requires=["cuml"], install="see docs.rapids.ai/install"),
]
DASK = [_dask("fused-dask", "fused:fused"), _dask("dask-lstsq", "dask_:lstsq")]
BUILT_IN = {backend.name: backend for backend in (*CPU, *GPU, *DASK)}
