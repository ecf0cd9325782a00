"""The backends that scaleup ships. Nothing here imports their libraries."""

from dataclasses import replace

from scaleup.backends.protocol import Backend, Fit
from scaleup_kernels.block import Array

_IN_DOUBLE = "computes float32 input in float64"
#: What a first call may take to compile.
_COMPILING, _COMPILING_FOR_A_GPU = 30, 60


def _calls(module: str, tasks: str = "", **named: str) -> dict[str, str]:
    """By task. Each of `tasks` has a function of its own name."""
    functions = named | {task: task for task in tasks.split()}
    return {task: f"scaleup.backends.{module}:{function}" for task, function in functions.items()}


def _shipped(
    name: str, calls: str | dict[str, str], note: str = "", *, max_features: int | None = None, warmup: float = 0
) -> Backend:
    """One call is for least squares."""
    fit = {"ols": f"scaleup.backends.{calls}"} if isinstance(calls, str) else calls
    return Backend(name, fit, note=note, max_features=max_features, warmup_seconds=warmup)


def _taking(inputs: str, backend: Backend, calls: Fit | None = None) -> Backend:
    return replace(backend, inputs={**backend.inputs, **dict.fromkeys(inputs.split(), calls or backend.fit)})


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


def _dask(name: str, call: str | dict[str, str]) -> Backend:
    return replace(_needing("dask", ["dask", "distributed"], _shipped(name, call, warmup=_COMPILING)), runs_on="dask")


_OTHER_TASKS = "weighted ridge robust grouped absorbed"
_FUSED = _shipped(
    "fused", _calls("fused", _OTHER_TASKS, ols="fused"), "sums float32 input in float64", warmup=_COMPILING
)
_FUSED_OF_FILES = _calls("fused", **{task: f"{task}_of_file" for task in ("ols", *_OTHER_TASKS.split())})
_NUMPY = _calls("arrays", ols="normal") | _calls("numpy_", _OTHER_TASKS)
_POLARS_DS = _calls("polars_ds_", "weighted robust grouped absorbed", ols="polars_ds", ridge="polars_ds")
_POLARS_DS_OF_FRAMES = _POLARS_DS | _calls("polars_ds_", ols="of_frames", ridge="of_frames")
_DUCKDB = _calls("duckdb_", "weighted robust grouped absorbed", ols="sums", ridge="sums")
_TORCH = [
    _torch(_shipped("torch-lstsq", "torch_:lstsq")),
    _torch(_shipped("torch-normal", _calls("torch_", "weighted ridge", ols="normal"))),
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
    _taking("parquet", _taking("pandas polars", _FUSED), _FUSED_OF_FILES),
    _shipped("numpy-lstsq", "arrays:lstsq", _IN_DOUBLE),
    _shipped("numpy-normal", _NUMPY),
    _shipped("numpy-blocked", "blocked:blocked"),
    _shipped(
        "numba-loop",
        _calls("numba_", "grouped absorbed", ols="loop"),
        "sums float32 input in float64",
        warmup=_COMPILING,
    ),
    _shipped("covariance", "arrays:covariance", max_features=1),
    _shipped("numpy-polyfit", "arrays:polyfit", _IN_DOUBLE, max_features=1),
    _shipped("scipy-linregress", "scipy_:linregress", max_features=1),
    _peer("statsmodels", _shipped("statsmodels", _calls("statsmodels_", "ols weighted robust"))),
    _peer("sklearn", _shipped("sklearn", _calls("sklearn_", "ridge", ols="sklearn", weighted="sklearn"))),
    _peer("sklearnex", _shipped("sklearnex", _calls("sklearnex_", "ridge", ols="sklearnex"), "x86 only")),
    _peer("gekko", _shipped("gekko", "gekko_:gekko", "a general optimiser, run locally")),
    _JAX,
    _taking("polars parquet", _peer("polars_ds", _shipped("polars-ds", _POLARS_DS)), _POLARS_DS_OF_FRAMES),
    _taking("pandas polars parquet", _peer("duckdb", _shipped("duckdb", _DUCKDB))),
    *(
        _taking(
            "pandas", _peer(name, _shipped(name, _calls(f"{name}_", "weighted robust absorbed"), warmup=_COMPILING))
        )
        for name in ("pyfixest", "fereg")
    ),
    *_TORCH,
]
GPU = [
    _torch_on_gpu(replace(_FUSED, fit=_calls("fused", "weighted ridge", ols="fused"))),
    *map(_cupy, ("lstsq", "normal", "tsqr")),
    *map(_torch_on_gpu, _TORCH),
    _JAX_ON_GPU,
    replace(_CUML, runs_on="rmm", requires=["cuml"], install="see docs.rapids.ai/install"),
]
DASK = [_dask("fused-dask", _calls("fused", "weighted ridge robust", ols="fused")), _dask("dask-lstsq", "dask_:lstsq")]
BUILT_IN = {backend.name: backend for backend in (*CPU, *GPU, *DASK)}


def solving(tasks: list[str], backends: list[Backend]) -> list[str]:
    """The names of those that solve any of the tasks."""
    return [backend.name for backend in backends if isinstance(backend.fit, dict) and backend.fit.keys() & tasks]
