"""torch's linear algebra, on the CPU or a GPU. `as_tensor` moves host data, and costs nothing otherwise."""

import torch

from scaleup.backends.arrays import Answer, solve_normal
from scaleup_kernels.block import Array


def lstsq(X: Array, y: Array, device: str = "cpu") -> Answer:
    """By QR. The CPU's default driver has a cut-off that discards real columns on tall float32 data."""
    X, y = torch.as_tensor(X, device=device), torch.as_tensor(y, device=device)
    design = torch.cat([X.T, X.new_ones(1, len(X))]).T
    solution = torch.linalg.lstsq(design, y[:, None], driver="gels").solution[:, 0]
    return solution[:-1], solution[-1]


def normal(X: Array, y: Array, device: str = "cpu") -> Answer:
    """The normal equations, with no copy of X. One feature goes as a vector, whose dot product is faster."""
    X, y = torch.as_tensor(X, device=device), torch.as_tensor(y, device=device)
    x = X.squeeze(1)
    return solve_normal(x.t() @ x, y @ x, X.sum(0), y.sum(), len(X), torch)


def weighted(X: Array, y: Array, weights: Array, device: str = "cpu") -> Answer:
    X, y, weights = (torch.as_tensor(array, device=device) for array in (X, y, weights))
    scaled = X.T * weights
    return solve_normal(scaled @ X, scaled @ y, weights @ X, weights @ y, weights.sum(), torch)


def ridge(X: Array, y: Array, penalty: float, device: str = "cpu") -> Answer:
    X, y = torch.as_tensor(X, device=device), torch.as_tensor(y, device=device)
    xx = X.T @ X + penalty * torch.eye(X.shape[1], dtype=X.dtype, device=device)
    return solve_normal(xx, y @ X, X.sum(0), y.sum(), len(X), torch)
