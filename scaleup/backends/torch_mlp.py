"""A small neural network, to show what the general tool costs on a problem that has a formula."""

from collections.abc import Callable

import torch
from torch import nn

from scaleup_kernels.block import Array

_HIDDEN, _FEWEST_STEPS, _SCALING_ROWS = 16, 300, 65_536


def mlp(X: Array, y: Array, device: str = "cpu") -> Callable[[Array], Array]:
    """One hidden layer, trained by AdamW from fresh seeded weights, over every row at least once.

    Gradient descent diverges on unscaled data, so each batch is standardised. The rows are already in random order.
    """
    X, y = torch.as_tensor(X, device=device), torch.as_tensor(y, device=device)[:, None]
    (x_scale, x_mean), (y_scale, y_mean) = (torch.std_mean(data[:_SCALING_ROWS], 0) for data in (X, y))
    x_scale, y_scale = x_scale.where(x_scale > 0, 1), y_scale.where(y_scale > 0, 1)
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(X.shape[1], _HIDDEN), nn.Tanh(), nn.Linear(_HIDDEN, 1)).to(device)

    def forward(rows: Array) -> Array:
        return network(((rows - x_mean) / x_scale).float())

    batch = min(max(len(X) // _FEWEST_STEPS, 256), 8192 if device == "cpu" else 1 << 18)
    batches = -(-len(X) // batch)
    steps = max(batches, _FEWEST_STEPS)
    decay = min(3.0, 20 * X.shape[1] / len(X))  # against overfitting few rows
    optimiser = torch.optim.AdamW(network.parameters(), lr=0.02, weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    for step in range(steps):
        rows = slice(step % batches * batch, (step % batches + 1) * batch)
        errors = forward(X[rows]) - ((y[rows] - y_mean) / y_scale).float()
        optimiser.zero_grad()
        (errors.square().sum() / min(batch, len(X))).backward()
        optimiser.step()
        schedule.step()
    return lambda rows: (torch.detach(forward(torch.as_tensor(rows, device=device))) * y_scale + y_mean)[:, 0]
