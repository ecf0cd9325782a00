"""The verdict on each case. Noise only ever adds time, so a process is represented by its fastest sample."""

import math
import statistics
from dataclasses import dataclass
from typing import Literal

from scipy import special

from scaleup import text
from scaleup.errors import InputError
from scaleup.gate.cases import Case, Suite

Verdict = Literal["faster", "same", "slower", "ambiguous", "new", "vanished", "wrong", "less accurate", "more memory"]
FAILING = ("slower", "vanished", "wrong", "less accurate", "more memory")

DEFAULT_THRESHOLD = 0.10
#: With fewer alternating pairs than this, the noise between processes cannot be told from the pairs themselves.
FEWEST_PAIRS = 4
#: The one-sided chance of calling an unchanged case slower, before its confirmation; and of calling it the same.
_FALSE_ALARM, _FALSE_CALM = 0.001, 0.05
#: The spread of a log ratio between two processes, where it has to be assumed; and the least that is believed.
_ASSUMED_NOISE, _LEAST_NOISE = 0.08, 0.05
_LOST_DIGITS = 1.0
#: Memory is clearly more when it has grown by both this factor and these bytes.
_MORE_MEMORY, _MEMORY_NOISE = 1.25, 32 << 20


@dataclass(frozen=True)
class Finding:
    name: str
    verdict: Verdict
    base_seconds: float | None = None
    new_seconds: float | None = None
    ratio: float | None = None
    detail: str = ""


def compare(base: Suite, new: Suite, threshold: float = DEFAULT_THRESHOLD) -> list[Finding]:
    """Raises `InputError` where nothing can be concluded."""
    if not 0 <= threshold < math.inf:
        raise InputError(f"the threshold is {threshold}: give a fraction, such as 0.1")
    if not any(case.rounds for case in base.cases.values()):
        raise InputError("the base measured nothing, so there is nothing to compare with: run it again")
    if new.cases and base.hardware != new.hardware:
        keys = [key for key in {**base.hardware, **new.hardware} if base.hardware.get(key) != new.hardware.get(key)]
        what = "; ".join(f"{key} {base.hardware.get(key)} against {new.hardware.get(key)}" for key in keys)
        raise InputError(f"the runs are from different machines ({what}): compare ratios with --reference BACKEND")
    both = [(case, new.cases[name]) for name, case in base.cases.items() if name in new.cases]
    changes = [math.log(_typical(b) / _typical(a)) for a, b in both if a.rounds and b.rounds]
    margin = _unpaired_margin(changes)
    findings = [
        _judge(name, base.cases.get(name), new.cases.get(name), threshold, margin) for name in base.cases | new.cases
    ]
    return [finding for finding in findings if finding]


def failed(findings: list[Finding]) -> bool:
    return any(finding.verdict in FAILING for finding in findings)


def _typical(case: Case) -> float:
    return statistics.median(map(min, case.rounds))


def _judge(name: str, base: Case | None, new: Case | None, threshold: float, margin: float) -> Finding | None:
    if new and new.failure and new.rounds:
        return Finding(name, "wrong", detail=new.failure)
    if not (base and base.rounds):
        if new and new.failure.startswith("wrong") and not (base and base.failure):
            return Finding(name, "wrong", detail=new.failure)
        return Finding(name, "new", new_seconds=_typical(new)) if new and new.rounds else None
    before = _typical(base)
    if not new:
        return Finding(name, "vanished", before, detail="it was not measured")
    threshold = next(value for value in (new.threshold, base.threshold, threshold) if value is not None)
    if new.time_limit:
        clear = math.log(new.time_limit / before) > max(margin, math.log1p(threshold))
        return Finding(name, "slower" if clear else "ambiguous", before, detail=new.failure)
    if not new.rounds:
        return Finding(name, "wrong" if new.failure.startswith("wrong") else "vanished", before, detail=new.failure)
    after = _typical(new)
    if base.digits is not None and new.digits is not None and new.digits < base.digits - _LOST_DIGITS:
        return Finding(name, "less accurate", before, after, detail=f"{base.digits:.1f} to {new.digits:.1f} digits")
    was, now = base.memory, new.memory
    if was is not None and now is not None and now > max(_MORE_MEMORY * was, was + _MEMORY_NOISE):
        return Finding(name, "more memory", before, after, detail=f"{text.size(was)} to {text.size(now)}")
    if len(base.rounds) == len(new.rounds) >= FEWEST_PAIRS:
        changes = [math.log(min(b) / min(a)) for a, b in zip(base.rounds, new.rounds, strict=True)]
        verdict, change = paired_verdict(changes, math.log1p(threshold))
        return Finding(name, verdict, before, after, math.exp(change), f"{len(changes)} pairs")
    change = math.log(after / before)
    if abs(change) <= math.log1p(threshold):
        return Finding(name, "same", before, after, after / before)
    # Widely spread samples may not have shown their true minimum.
    doubt = margin + sum(_looseness(case) for case in (base, new))
    verdict = "ambiguous" if abs(change) <= doubt else "slower" if change > 0 else "faster"
    return Finding(name, verdict, before, after, after / before)


def paired_verdict(changes: list[float], threshold: float) -> tuple[Verdict, float]:
    """From the log ratios of alternating processes: the verdict, and the estimated change.

    A change has to be significant and over the threshold; and the later half of the pairs, a further round that had no
    part in raising the suspicion, has to show it as well. The mean and its error are trimmed (Yuen's test), because a
    noisy neighbour now and then spoils a whole process.
    """
    count, cut = len(changes), len(changes) // 5
    ordered = sorted(changes)
    kept = ordered[cut : count - cut]
    change = statistics.fmean(kept)
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    error = math.sqrt(statistics.variance(winsorised) * (count - 1) / (len(kept) * (len(kept) - 1)))
    alarm, calm = (float(special.stdtrit(len(kept) - 1, 1 - chance)) * error for chance in (_FALSE_ALARM, _FALSE_CALM))
    confirmation = math.copysign(1, change) * statistics.median(changes[count // 2 :])
    if abs(change) > max(threshold, alarm) and confirmation > threshold:
        return "slower" if change > 0 else "faster", change
    return "same" if change + calm < threshold * 1.5 and change < threshold else "ambiguous", change


def _unpaired_margin(changes: list[float]) -> float:
    """How far apart two single processes may be by chance, in any of this many cases. Its tails are heavy."""
    noise = _ASSUMED_NOISE
    if len(changes) >= 6:
        centre = statistics.median(changes)
        spread = 1.4826 * statistics.median(abs(change - centre) for change in changes)
        noise = min(max(_LEAST_NOISE, spread), 2 * _ASSUMED_NOISE)
    return noise * float(special.stdtrit(5, 1 - 0.05 / max(1, len(changes))))


def _looseness(case: Case) -> float:
    samples = [seconds for one in case.rounds for seconds in one]
    return math.log(statistics.median(samples) / min(samples)) / math.sqrt(len(samples))
