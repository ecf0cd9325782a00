"""Made-up runs, for testing what reads them."""

from scaleup.records import store
from scaleup.records.model import BackendInfo, Call, Cell, Machine, Request, Run, Settings, TaskInfo

SIZES = [10**power for power in range(3, 8)]
HOSTILE = '=1+1 <img src=x onerror="document.title=1"> $\\bad{$ [bold]\x1b[2J'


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


def showcase(folder):
    """With a tie, a backend that stopped, a wrong one with a hostile name, a GPU and a network."""
    cells = [timed("fused", n, 2e-5 + n * 1e-9) for n in SIZES]
    cells += [timed("small", n, n * 1e-8) for n in SIZES[:-1]] + [
        Cell("small", 10**7, 1, "float64", status="oom", reason="too big")
    ]
    cells += [timed("twin", n, n * 1.02e-8) for n in SIZES[:-1]]
    cells += [timed(HOSTILE, n, 1e-9, status="wrong", digits=1.0, reason=HOSTILE) for n in SIZES]
    cells += [timed("gpu", n, 3e-4 + n * 1e-11, placement="device") for n in SIZES]
    cells += [timed("gpu", n, 3e-4 + n * 3e-9, transfer_seconds=n * 1e-9) for n in SIZES]
    cells += [timed("net", n, 1.002, digits=None, error_ratio=1.02) for n in SIZES]
    return stored(
        folder,
        cells,
        backends=[
            BackendInfo("gpu", runs_on="cupy"),
            BackendInfo(
                "net", "network", calls={"arrays": {"*": Call(source=HOSTILE, name="", options="", has_details=False)}}
            ),
        ],
    )
