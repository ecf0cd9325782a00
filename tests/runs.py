"""Made-up runs, for testing what reads them."""

from scaleup.records import store
from scaleup.records.model import BackendInfo, Cell, Machine, Run, Settings


def timed(backend, n, seconds, **more):
    fields = {"features": 1, "dtype": "float64", "digits": 15.0, "peak_ram_bytes": 16 * n, "floor_seconds": n * 1e-10}
    samples = [seconds * factor for factor in (0.99, 1, 1.01)]
    return Cell(backend, n, **fields | {"seconds": seconds, "samples": samples} | more)


def stored(folder, cells, cpu="a CPU", backends=()):
    infos = {cell.backend: BackendInfo(cell.backend) for cell in cells} | {info.name: info for info in backends}
    settings = Settings(sorted({cell.n for cell in cells}), [1], ["float64"], [1], [None], 5.0, 1 << 30)
    machine = Machine(cpu, 2, 8, "Linux", "3.11", [], {}, {})
    with store.writing(Run(folder, settings, machine, list(infos.values()), "code", "2027-01-01")) as writer:
        for cell in cells:
            writer.append(cell)
        writer.save_header(finished=True)
    return writer.run
