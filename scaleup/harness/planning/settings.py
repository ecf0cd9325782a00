"""A sweep's options as checked settings."""

from scaleup import host
from scaleup.harness.options import Options
from scaleup.harness.planning.quantities import byte_count, choices, duration, numbers, whole_numbers
from scaleup.records.model import Settings
from scaleup.records.problem import INPUTS
from scaleup.tasks.patterns import PATTERNS

_MOST_ROWS, _MOST_FEATURES, _WORST_CONDITION = 10**18, 4095, 1e12
_MOST_GROUPS = 10**8


def settings_of(options: Options, default_ram_limit: int) -> Settings:
    """The tasks are left empty: their names are known only once a worker has loaded them."""
    threads = options.get("threads", host.default_threads())
    scheduler = options.get("scheduler")
    return Settings(
        sizes=whole_numbers(options["sizes"], "sizes", _MOST_ROWS),
        features=whole_numbers(options["features"], "features", _MOST_FEATURES),
        dtypes=choices(options["dtype"], "dtype", ("float64", "float32")),
        threads=whole_numbers(threads, "threads", host.cpu_count()),
        conditions=_conditions(options),
        tasks=[],
        patterns=_patterns(options),
        inputs=choices(options.get("input", INPUTS[0]), "input", INPUTS),
        groups=[*whole_numbers(options["groups"], "groups", _MOST_GROUPS)] if "groups" in options else [None],
        time_limit=duration(options["time_limit"], "time_limit"),
        ram_limit=byte_count(options.get("ram_limit"), "ram_limit") or default_ram_limit,
        gpu_limit=byte_count(options.get("gpu_limit"), "gpu_limit"),
        scheduler=None if scheduler is None else str(scheduler),
    )


def _conditions(options: Options) -> list[float | None]:
    if "condition" not in options:
        return [None]
    return [*numbers(options["condition"], "condition", _WORST_CONDITION)]


def _patterns(options: Options) -> list[str | None]:
    if "data" in options:
        return [None]
    if "condition" in options:
        return ["independent"]
    return [*choices(options.get("pattern", PATTERNS[0]), "pattern", PATTERNS)]
