"""JAX: the normal equations as one compiled function, on the CPU or a GPU."""

import os

import jax
import jax.numpy as jnp
import numpy as np

from scaleup.backends.arrays import Answer, solve_normal
from scaleup_kernels.block import Array

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or it takes three quarters of a GPU at once
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_default_matmul_precision", "highest")  # or a GPU rounds float32 to TF32


def normal(X: Array, y: Array, device: str = "cpu") -> Answer:
    """Fetching the answer waits for it."""
    X, y = jax.device_put((X, y), jax.devices(device)[0])
    coef, intercept = jax.device_get(solved(X, y))
    return coef, intercept


@jax.jit  # type: ignore[untyped-decorator]
def solved(X: Array, y: Array) -> Answer:
    return solve_normal(X.T @ X, y @ X, X.sum(0), y.sum(), len(X), jnp)


def adopted(array: Array) -> Array:
    """Data that another library holds on the GPU, without a copy. Host data stays, to be sent in the timed call."""
    return array if isinstance(array, np.ndarray) else jnp.from_dlpack(array)
