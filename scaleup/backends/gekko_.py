"""GEKKO, which writes the problem to files and runs a nonlinear solver on them."""

from gekko import GEKKO

from scaleup.backends.arrays import Answer
from scaleup_kernels.block import HostArray

_REGRESSION = 2


def gekko(X: HostArray, y: HostArray) -> Answer:
    """Without `remote=False` it would upload the data to a public server."""
    model = GEKKO(remote=False)
    try:
        *slopes, intercept = unknowns = [model.FV() for _ in range(X.shape[1] + 1)]
        for unknown in unknowns:
            unknown.STATUS = 1
        line = sum(slope * model.Param(column.tolist()) for slope, column in zip(slopes, X.T, strict=True))
        model.Minimize((line + intercept - model.Param(y.tolist())) ** 2)
        model.options.IMODE = _REGRESSION
        model.solve(disp=False)
        return [slope.value[0] for slope in slopes], intercept.value[0]
    finally:
        model.cleanup()
