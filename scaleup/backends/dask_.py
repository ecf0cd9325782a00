"""Dask."""

import dask.array as da

from scaleup.backends.arrays import Answer


def lstsq(X: da.Array, y: da.Array) -> Answer:
    """By tall-and-skinny QR."""
    design = da.concatenate([X, da.ones_like(X[:, :1])], axis=1).rechunk({1: -1})
    solution = da.linalg.lstsq(design, y)[0].compute()
    return solution[:-1], solution[-1]
