"""SciPy."""

from scipy import stats

from scaleup.backends.arrays import Answer
from scaleup_kernels.block import HostArray


def linregress(X: HostArray, y: HostArray) -> Answer:
    result = stats.linregress(X[:, 0], y)
    return [result.slope], result.intercept
