"""Made-up runs, for testing what reads them."""

from scaleup.records import store
from scaleup.records.model import BackendInfo, Cell, Machine, Request, Run, Settings, TaskInfo


def timed(backend, n, seconds, **more):
    fields = {"features": 1, "digits": 15.0, "peak_ram_bytes": 16 * n, "data_bytes": 16 * n}
    floors = dict.fromkeys(("floor_seconds", "read_seconds"), n * 1e-10)
    samples = [seconds * factor for factor in (0.99, 1, 1.01)]
    times = {"seconds": seconds, "samples": samples, "low": seconds * 0.97, "high": seconds * 1.03}
    return Cell(backend, n, **fields | floors | times | more)


def settings(sizes=(100,)):
    axes = {"features": [1], "dtypes": ["float64"], "threads": [1], "conditions": [None]}
    axes |= {"tasks": ["ols"], "patterns": ["independent"], "inputs": ["c"]}
    return Settings(sizes=list(sizes), **axes, time_limit=5.0, ram_limit=1 << 30)


def stored(folder, cells, cpu="a CPU", backends=(), asked_sizes=()):
    """With `asked_sizes`, every backend was asked for at those, and what `cells` lacks was left out."""
    infos = {cell.backend: BackendInfo(cell.backend) for cell in cells} | {info.name: info for info in backends}
    machine = Machine(cpu, 2, 8, "Linux", "3.11", [], {}, {})
    request = Request(**settings(asked_sizes).values, backends=list(infos))
    sizes = sorted({cell.n for cell in cells})
    run = Run(
        folder, settings(sizes), machine, list(infos.values()), [TaskInfo("ols")], [request], "code", "2027-01-01"
    )
    with store.writing(run) as writer:
        for cell in cells:
            writer.append(cell)
        writer.finish()
    return store.read(folder)
