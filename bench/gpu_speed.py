"""`fused` on a GPU beside its fastest peer and the floor, with the data on the device: `python bench/gpu_speed.py`."""

import statistics
import traceback
from dataclasses import dataclass, replace
from functools import partial

import torch
from side_by_side import arrays_of, digits_for, heading, row

import scaleup
from scaleup.backends import catalog, registry
from scaleup.harness.measuring.runtimes import devices
from scaleup.harness.measuring.runtimes.gpu import GpuRuntime
from scaleup.harness.measuring.timing import timed
from scaleup.records.model import Cell
from scaleup.records.problem import Problem
from scaleup.tasks.ols import OLS
from scaleup.tasks.patterns import PATTERNS
from scaleup.text import seconds

MOST_ROWS, MOST_BYTES, SHARE_OF_MEMORY = 10**8, 6 * 10**9, 0.45
#: The data is this many copies of a sample. Making all of it would take minutes, and its answer is the sample's.
COPIES = 50
#: A peer that takes this many times as long as the best on the sample is not tried on all the rows.
OUT_OF_THE_RUNNING = 4
CALLS = 7


@dataclass(frozen=True)
class Found:
    seconds: float
    floor: float
    digits: float
    path: str
    peer: str
    peer_seconds: float


def installed_peers():
    peers = [backend for backend in catalog.GPU if backend.name.startswith(("torch", "cupy", "cuml"))]
    usable = [backend for backend in peers if not registry.describe(registry.refer(backend.name)).obstacle]
    return {backend.name: partial(call_peer, backend) for backend in usable if backend.model == "linear"}


def call_peer(backend, X, y):
    if backend.runs_on != "torch-cuda":
        import cupy

        X, y = cupy.from_dlpack(X), cupy.from_dlpack(y)
    coef, intercept = registry.timed_call(backend)(X, y)
    return coef.tolist(), float(intercept)


def median_times(calls, arrays, device, count):
    """In turns. One that fails is left out, with its traceback printed."""
    times = {name: [] for name in calls}
    for _ in range(count + 1):
        for name in list(times):
            try:
                device.synchronize()
                times[name].append(timed(partial(calls[name], *arrays))[0])
            except Exception:
                traceback.print_exc()
                del times[name]
    return {name: statistics.median(samples[1:]) for name, samples in times.items()}


def measure(problem, calls, device, floor_of):
    small = replace(problem, n=problem.n // COPIES)
    X, y = arrays_of(small)
    sample = [device.upload(array) for array in (X, y)]
    trial = median_times({name: call for name, call in calls.items() if name != "fused"}, sample, device, 2)
    names = ["fused", *(name for name in trial if trial[name] < OUT_OF_THE_RUNNING * min(trial.values()))]
    arrays = [torch.cat([array] * COPIES) for array in sample]
    fit = calls["fused"](*arrays)
    times = median_times({name: calls[name] for name in names}, arrays, device, CALLS)
    ours = times.pop("fused")
    peer = min(times, key=times.get)
    digits = digits_for(small, X, y)(fit.coef, fit.intercept)
    return Found(ours, floor_of(arrays, problem), digits, f"{fit.path} {fit.fallback}".strip(), peer, times[peer])


def main():
    device = devices.Torch(None)
    runtime, calls = GpuRuntime(1, device), {"fused": scaleup.fit} | installed_peers()

    def floor_of(arrays, problem):
        floors = runtime.floors(arrays, Cell("floor", **vars(problem), placement="device"), OLS.operations(problem))
        return max(floors.read, floors.arithmetic)

    print(torch.cuda.get_device_name(), f"with torch {torch.__version__}")
    heading("data", "rows x features", "fused", "digits", "path", "fastest peer", "over it", "of the floor")
    size, failures = min(MOST_BYTES, int(SHARE_OF_MEMORY * torch.cuda.mem_get_info()[0])), 0
    for pattern in PATTERNS:
        for features in (1, 8, 32, 128):
            problem = Problem(min(MOST_ROWS, size // (8 * (features + 1))), features, pattern=pattern)
            try:
                found = measure(problem, calls, device, floor_of)
            except Exception:
                traceback.print_exc()
                failures += 1
                continue
            finally:
                device.release()
            ours = seconds(found.seconds), f"{found.digits:.1f}", found.path
            ratios = (f"{ratio:.2f}x" for ratio in (found.peer_seconds / found.seconds, found.seconds / found.floor))
            row(pattern, f"{problem.n:,} x {features}", *ours, found.peer, *ratios)
    raise SystemExit(failures)


if __name__ == "__main__":
    main()
