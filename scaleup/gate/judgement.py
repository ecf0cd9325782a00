"""The verdict on each case."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from scipy import special

from scaleup import text
from scaleup.errors import InputError
from scaleup.gate.cases import Case, Suite
from scaleup.records.model import TELLING_READ_SECONDS

Verdict = Literal["faster", "same", "slower", "ambiguous", "new", "vanished", "wrong", "less accurate", "more memory"]
FAILING = ("slower", "vanished", "wrong", "less accurate", "more memory")

#: The default thresholds: for alternating pairs, and for two single runs.
PAIRED_THRESHOLD, UNPAIRED_THRESHOLD = 0.05, 0.10
#: This many times slower in every one of so many pairs needs no statistics.
_PLAINLY_SLOWER, _PLAIN_FROM_PAIRS = 1.5, 5
#: An undecided case cannot be let through if it looks this many thresholds slower, or between single runs this slow.
_SUSPECT_THRESHOLDS, _SUSPECT_RATIO = 2, 2.0
#: With fewer alternating pairs than this, the noise between processes cannot be told from the pairs themselves.
FEWEST_PAIRS = 4
#: The one-sided chance of calling an unchanged case slower, before its confirmation; and of calling it the same.
_FALSE_ALARM, _FALSE_CALM = 0.001, 0.05
#: The spread of a log ratio between two processes, where it has to be assumed; and the least that is believed.
_ASSUMED_NOISE, _LEAST_NOISE = 0.08, 0.05
#: How much slower a neighbour that no counter shows can make a cell.
_DEEPEST_SPELL = 1.95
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
    #: The smallest slowdown, as a fraction, that was ruled out, or else that would have been called one.
    resolution: float | None = None
    #: The ratio from which it must not pass as undecided.
    suspect_from: float = _SUSPECT_RATIO

    @property
    def is_open(self) -> bool:
        """A slowdown was neither shown nor ruled out."""
        return self.verdict == "ambiguous"

    @property
    def is_suspect(self) -> bool:
        return self.is_open and (self.ratio or 0) > self.suspect_from


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold < math.inf:
        raise InputError(f"the threshold is {threshold}: give a fraction, such as 0.1")


def compare(base: Suite, new: Suite, threshold: float | None = None) -> list[Finding]:
    """Raises `InputError` where nothing can be concluded."""
    check_threshold(threshold)
    if not any(case.rounds for case in base.cases.values()):
        raise InputError("the base measured nothing, so there is nothing to compare with: run it again")
    if new.cases and base.hardware != new.hardware:
        keys = [key for key in {**base.hardware, **new.hardware} if base.hardware.get(key) != new.hardware.get(key)]
        what = "; ".join(f"{key} {base.hardware.get(key)} against {new.hardware.get(key)}" for key in keys)
        raise InputError(f"the runs are from different machines ({what}): compare ratios with --reference BACKEND")
    if base.patterns and new.patterns and not base.patterns & new.patterns:
        was, now = (",".join(sorted(suite.patterns)) for suite in (base, new))
        raise InputError(f"the base has the data pattern {was}, and the new run {now}: run it with --pattern {was}")
    both = [(case, new.cases[name]) for name, case in base.cases.items() if name in new.cases]
    changes = [math.log(b.typical / a.typical) for a, b in both if a.rounds and b.rounds and not (a.doubt or b.doubt)]
    margin = _unpaired_margin(changes)
    findings = [
        _judge(name, base.cases.get(name), new.cases.get(name), threshold, margin) for name in base.cases | new.cases
    ]
    judged = [finding for finding in findings if finding]
    curves = defaultdict(list)
    for finding in judged:
        if finding.resolution is not None and (case := new.cases[finding.name]).curve:
            curves[case.curve].append((case.rows, finding))
    lone = {name for points in curves.values() for name in _lone_changes(points)}
    doubted = "the sizes beside it have not moved"
    return [replace(one, verdict="ambiguous", detail=doubted) if one.name in lone else one for one in judged]


def _lone_changes(points: list[tuple[int, Finding]]) -> Iterator[str]:
    """A sweep measures a size within seconds, and a shared machine has spells that long. Code also moves the next."""
    findings = [finding for _, finding in sorted(points, key=lambda point: point[0])]
    changes = [math.log(finding.ratio or 1) for finding in findings]
    for index, (finding, change) in enumerate(zip(findings, changes, strict=True)):
        beside = changes[max(0, index - 1) : index] + changes[index + 1 : index + 2]
        is_moderate = finding.verdict in ("slower", "faster") and abs(change) < math.log(_DEEPEST_SPELL)
        if is_moderate and beside and all(other / change < 0.5 for other in beside):
            yield finding.name


def failed(findings: list[Finding]) -> bool:
    return any(finding.verdict in FAILING for finding in findings)


def _judge(name: str, base: Case | None, new: Case | None, threshold: float | None, margin: float) -> Finding | None:
    before = base.typical if base and base.rounds else None
    after = new.typical if new and new.rounds else None
    never_ran = base is not None and base.failure and before is None and after is None
    if new and new.is_wrong and not never_ran:
        return Finding(name, "wrong", before, detail=new.failure)
    if base is None or before is None:
        return Finding(name, "new", new_seconds=after) if after else None
    if new is None:
        return Finding(name, "vanished", before, detail="it was not measured")
    if after is not None and (loss := _loss(base, new)):
        return Finding(name, loss[0], before, after, detail=loss[1])
    if after is None and not (new.time_limit or new.doubt):
        return Finding(name, "vanished", before, detail=new.failure)
    least = after or new.time_limit
    if doubt := new.doubt or base.doubt:
        return Finding(name, "ambiguous", before, after, least and least / before, doubt)

    is_paired = len(base.rounds) == len(new.rounds) >= FEWEST_PAIRS
    choices = new.threshold, base.threshold, threshold, PAIRED_THRESHOLD if is_paired else UNPAIRED_THRESHOLD
    fraction = next(value for value in choices if value is not None)
    threshold = math.log1p(fraction)
    if after is None:
        assert least
        is_clear = math.log(least / before) > max(margin, threshold)
        return Finding(name, "slower" if is_clear else "ambiguous", before, None, least / before, new.failure)
    if is_paired:
        changes = [math.log(min(b) / min(a)) for a, b in zip(base.rounds, new.rounds, strict=True)]
        verdict, change, resolution = paired_verdict(changes, threshold)
        suspect_from = 1 + _SUSPECT_THRESHOLDS * fraction
        return Finding(
            name,
            verdict,
            before,
            after,
            math.exp(change),
            f"{len(changes)} pairs",
            math.expm1(resolution),
            suspect_from,
        )
    verdict, resolution = _unpaired_verdict(base, new, threshold, margin)
    return Finding(name, verdict, before, after, after / before, resolution=math.expm1(resolution))


def _loss(base: Case, new: Case) -> tuple[Verdict, str] | None:
    """Of accuracy or of memory, which a busy machine does not excuse."""
    if base.digits is not None and new.digits is not None and new.digits < base.digits - _LOST_DIGITS:
        return "less accurate", f"{base.digits:.1f} to {new.digits:.1f} digits"
    was, now = base.memory, new.memory
    if was is not None and now is not None and now > max(_MORE_MEMORY * was, was + _MEMORY_NOISE):
        return "more memory", f"{text.size(was)} to {text.size(now)}"
    return None


def _unpaired_verdict(base: Case, new: Case, threshold: float, margin: float) -> tuple[Verdict, float]:
    """With the smallest change that would have counted."""
    change = math.log(new.typical / base.typical)
    # Widely spread samples may not have shown their true minimum.
    doubt = margin + _looseness(base) + _looseness(new)
    if base.read_seconds and new.read_seconds and base.read_seconds > TELLING_READ_SECONDS:
        drift = math.log(new.read_seconds / base.read_seconds)
        if drift * change > 0:  # the machine itself has moved the same way
            doubt += abs(drift)
    resolution = max(threshold, doubt)
    if base.interval and new.interval:
        resolution = max(resolution, change + math.log(base.interval[1] / new.interval[0]))
    if abs(change) <= threshold:
        return "same", resolution
    if abs(change) <= doubt or _overlap(base, new):
        return "ambiguous", resolution
    return "slower" if change > 0 else "faster", resolution


def _overlap(base: Case, new: Case) -> bool:
    if not (base.interval and new.interval):
        return False
    lows, highs = zip(base.interval, new.interval, strict=True)
    return bool(max(lows) <= min(highs))


def paired_verdict(changes: list[float], threshold: float) -> tuple[Verdict, float, float]:
    """From the log ratios of alternating processes: the verdict, the change, and the smallest that would have counted.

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
    resolution = max(threshold, alarm)
    if count >= _PLAIN_FROM_PAIRS and ordered[0] >= (plain := max(threshold, math.log(_PLAINLY_SLOWER) - 1e-9)):
        return "slower", change, min(resolution, plain)
    if abs(change) > resolution and confirmation > threshold:
        return "slower" if change > 0 else "faster", change, resolution
    if change + calm < threshold * 1.5 and change < threshold:
        return "same", change, max(threshold, change + calm)
    return "ambiguous", change, resolution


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
