"""Describe this machine and this code, without starting CUDA or importing any peer."""

import hashlib
import os
import platform
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import psutil

import scaleup_kernels
from scaleup import host
from scaleup.records.model import Machine

_PACKAGE = Path(__file__).parents[2]
_LIBRARIES = (
    "scaleup-bench numpy scipy numba statsmodels scikit-learn scikit-learn-intelex gekko torch triton cupy "
    "cupy-cuda12x cupy-cuda13x cuml cuml-cu12 cuml-cu13 dask distributed jax duckdb polars-ds"
)
_SWITCHES = (
    "OPENBLAS_CORETYPE OPENBLAS_L2_SIZE MKL_ENABLE_INSTRUCTIONS NUMBA_CPU_NAME NUMBA_CPU_FEATURES "
    "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE NVIDIA_TF32_OVERRIDE CUPY_TF32"
)


def this_machine() -> Machine:
    import numpy  # noqa: F401 - threadpoolctl sees only what is loaded
    from threadpoolctl import threadpool_info

    versions = {}
    for name in _LIBRARIES.split():
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    pools = [pool for pool in pools if "numpy" in pool["filepath"]] or pools[:1]
    card = gpu()
    return Machine(
        cpu=_cpu(),
        cores=host.cpu_count(),
        memory_gib=round(psutil.virtual_memory().total / 2**30),
        system=f"{platform.system()} {platform.machine()}",
        python=platform.python_version(),
        blas=[f"{pool['internal_api']} {pool['version']} {pool.get('architecture', '')}".strip() for pool in pools],
        libraries=versions,
        environment={name: os.environ[name] for name in _SWITCHES.split() if name in os.environ},
        gpu=f"{card[0]} ({card[2]})" if card else None,
        gpu_driver=card[1] if card else None,
        commit=commit_of(_PACKAGE / "__init__.py") if (_PACKAGE.parent / ".git").exists() else None,
    )


@cache
def gpu() -> tuple[str, ...] | None:
    """The name, driver and memory of the first visible NVIDIA card."""
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    if first in ("", "-1"):
        return None
    query = "nvidia-smi", "--query-gpu=name,driver_version,memory.total", "--format=csv,noheader"
    listing = _output(*query, f"--id={first}") or _output(*query)
    return tuple(listing.splitlines()[0].split(", ")) if listing else None


def commit_of(file: Path) -> str | None:
    """That of the repository which tracks the file."""
    git = "git", "-C", str(file.parent)
    if not _output(*git, "ls-files", "--", file.name):
        return None
    return _output(*git, "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*")


def code_digest() -> str:
    files = [file for root in (_PACKAGE, Path(scaleup_kernels.__file__).parent) for file in sorted(root.rglob("*.py"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def _cpu() -> str:
    with suppress(OSError):
        lines = Path("/proc/cpuinfo").read_text().partition("\n\n")[0].splitlines()
        fields = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
        if "model name" in fields:  # virtual machines give whole generations the same name
            return f"{fields['model name']} (family {fields.get('cpu family')}, model {fields.get('model')})"
    return _output("sysctl", "-n", "machdep.cpu.brand_string") or _listed_by_lscpu() or platform.machine()


def _listed_by_lscpu() -> str:
    """Linux has only part numbers for arm64 processors, and lscpu knows their names. A chip may have several kinds."""
    lines = (line.partition(":") for line in (_output("env", "LC_ALL=C", "lscpu") or "").splitlines())
    names = [value.strip() for key, _, value in lines if key.strip() in ("Vendor ID", "Model name")]
    return " ".join(dict.fromkeys(name for name in names if name != "-"))


def _output(*command: str) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=20).stdout.strip()
    return None
