"""The passes on the CPU: numba kernels with explicit SIMD, run by a thread pool."""
