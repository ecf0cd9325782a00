"""How many pairs each case gets. Time goes where the doubt is."""

from collections.abc import Sequence

from scaleup.gate.judgement import Finding

#: The number of pairs after each round.
ROUNDS = (5, 8, 12, 18, 26, 36, 48, 64)
#: After this, or this many times the first round's time, only a suspect that has had one round is measured again.
_PATIENCE_SECONDS, _PATIENCE_ROUNDS = 110.0, 2.5


def open_cases(findings: Sequence[Finding], pairs: int) -> list[str]:
    return [finding.name for finding in findings if finding.is_open or _needs_confirming(finding, pairs)]


def _needs_confirming(finding: Finding, pairs: int) -> bool:
    """A case that looks slower in the first round has to in the next, and a narrow margin has to last two more."""
    is_narrow = (finding.ratio or 0) < finding.suspect_from
    return finding.verdict == "slower" and pairs < ROUNDS[3 if is_narrow else 1]


def goes_on(pairs: int, seconds: float, first_round_seconds: float) -> bool:
    return pairs < ROUNDS[1] or seconds < max(_PATIENCE_SECONDS, _PATIENCE_ROUNDS * first_round_seconds)
