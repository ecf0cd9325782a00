"""A backend at one cell: its data in place, its first call made, and ready to be visited."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from scaleup import text
from scaleup.backends.protocol import Backend, Stored
from scaleup.harness.measuring import inputs, peak, probe
from scaleup.harness.measuring.runtimes import Runtime
from scaleup.harness.measuring.timing import sample, timed
from scaleup.harness.measuring.worker import announce
from scaleup.harness.messages import Failure, Findings, Probe, Step
from scaleup.lazy import lazy
from scaleup.records.model import Cell
from scaleup.tasks.data import Data, Rows
from scaleup.tasks.judge import Judge
from scaleup.tasks.protocol import Task
from scaleup_kernels.block import Floats

#: What a first call may take beyond the later ones, to compile and to load, without its counting in the cell's peak.
_START_UP_BYTES = 256 << 20
#: Decoding that takes less than this fits within the time that a fit is allowed.
_QUICK_DECODING = 0.01

#: A finished answer, and the details that came with it.
Reply = tuple[object, Mapping[object, object]]


def whole_call(
    backend: Backend, fit: Callable[..., object], task: Task, wait: Callable[[], object], arguments: Sequence[object]
) -> Reply:
    """What the clock sees: the device has finished, and the answer is in host memory."""
    answer = fit(*arguments)
    if backend.synchronize:
        backend.synchronize()
    wait()
    if isinstance(answer, (tuple, list)) and len(answer) > 1 and isinstance(answer[-1], dict):
        return task.finish(answer[:-1] if len(answer) > 2 else answer[0]), answer[-1]
    return task.finish(answer), {}


class Seat:
    def __init__(
        self,
        backend: Backend,
        fit: Callable[..., object],
        runtime: Runtime,
        task: Task,
        cell: Cell,
        data: Data,
        borrowed: Rows | None,
        time_limit: float,
        in_a_file: Sequence[Stored] | None = None,
    ) -> None:
        self._backend, self._fit, self._runtime, self._task = backend, fit, runtime, task
        self._cell, self._data, self._borrowed = cell, data, borrowed
        # Far more than making or checking the data can take, and still an end to a `prepare` that hangs.
        chores = 60 + time_limit + cell.data_bytes * (1 + cell.features / 20) / 2e7
        self._untimed = Step(chores, f"the untimed work around the fit took over {text.seconds(chores)}")
        self._fitting = Step(time_limit, f"a fit passed the time limit of {text.seconds(time_limit)}")
        self._first_fit = replace(self._fitting, seconds=time_limit + backend.warmup_seconds)
        self._answers: dict[bytes, Floats] = {}
        self._reported = 0
        self._details: dict[str, str] = {}
        self._decodes_slowly = True
        #: What the last visit took and freed again. The first visit follows the first call at once.
        self._temporary_bytes = 0

        announce(self._untimed)
        from_the_start = peak.OwnPeak()
        self._in_a_file = in_a_file
        self._arrays = [] if in_a_file else runtime.place(replace(data, held=borrowed), cell.placement)
        self._fingerprint = self._state_of_the_input()
        self._call = self._prepared()
        self._placed_bytes = from_the_start.bytes()

    def call_first(self, expected_bytes: int = 0) -> None:
        peak.warm(expected_bytes, self._runtime.threads)
        during = peak.OwnPeak()
        announce(self._first_fit)
        with self._runtime.watching() as self._gpu_peak:
            self._first_seconds, reply = timed(self._call)
        self._keep(self._first_seconds, reply, self._first_fit)
        del reply
        self._start_up_bytes = self._placed_bytes + during.bytes()
        peak.trim()

    def visit(self, calls: int | None) -> Findings:
        announce(self._untimed)
        calls = calls if self._runtime.batches else 1
        peak.warm(self._temporary_bytes, self._runtime.threads)
        later = peak.OwnPeak()
        samples = sample(self._call, calls, self._before, partial(self._keep, step=self._fitting))
        announce(self._untimed)
        steady = self._placed_bytes + later.bytes()
        self._temporary_bytes = later.freed_bytes()
        highest = max(steady, self._start_up_bytes)
        answers = list(self._answers.values())[self._reported :]
        self._reported += len(answers)
        ram = highest if highest > steady + _START_UP_BYTES else steady
        return Findings(
            samples,
            self._first_seconds,
            answers,
            peak_ram_bytes=ram if later.is_known else None,
            highest_bytes=highest if later.is_known else None,
            peak_gpu_bytes=self._gpu_peak(),
            floors=self._runtime.floors(self._arrays, self._cell, self._task.operations(self._data.problem)),
            details=self._runtime.details(self._arrays) | self._details,
        )

    def probe(self, usual_seconds: float) -> Probe:
        assert self._borrowed
        self.check_input()

        def prepare() -> Callable[[], tuple[float, Floats]]:
            announce(self._untimed)
            return partial(self._once, self._prepared())

        block = replace(self._data, held=self._borrowed).block(0)
        del self._call  # what was prepared is not held twice
        found = probe.probe(block, prepare, next(reversed(self._answers.values())), usual_seconds)
        announce(self._untimed)
        self._call = self._prepared()
        self._once(self._call)
        return found

    @lazy
    def judge(self) -> Judge:
        announce(self._untimed)
        return Judge(self._task, self._runtime.where_placed(self._data, self._arrays))

    def check_input(self) -> None:
        announce(self._untimed)
        if self._state_of_the_input() != self._fingerprint:
            raise Failure("error", "the backend changed its input")

    def _state_of_the_input(self) -> object:
        if self._in_a_file:
            return Path(self._in_a_file[0].path).stat().st_mtime_ns
        return self._runtime.fingerprint(self._arrays)

    def _prepared(self) -> Callable[[], Reply]:
        arguments = self._task.arguments(
            self._in_a_file or inputs.held(self._arrays, self._cell.input), self._data.problem
        )
        if self._backend.prepare:
            arguments = self._backend.prepare(*arguments)
        return partial(whole_call, self._backend, self._fit, self._task, self._runtime.synchronize, tuple(arguments))

    def _once(self, call: Callable[[], Reply]) -> tuple[float, Floats]:
        announce(replace(self._first_fit))
        seconds, (answer, _) = timed(call)
        return seconds, self._task.decode(answer, self._data)

    def _before(self) -> None:
        self._runtime.cool()
        announce(self._fitting)

    def _keep(self, seconds: float, reply: Reply, step: Step) -> None:
        if seconds > step.seconds:
            raise Failure("timeout", step.overrun)
        answer, details = reply
        if self._decodes_slowly:
            announce(self._untimed)
        decoding, numbers = timed(partial(self._task.decode, answer, self._data))
        self._decodes_slowly = decoding > _QUICK_DECODING
        self._answers[numbers.tobytes()] = numbers
        self._details |= {text.printable(str(key), 40): text.printable(str(value)) for key, value in details.items()}
