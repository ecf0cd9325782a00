"""How many pairs each case gets. Time goes where the doubt is."""

from collections.abc import Sequence

from scaleup.gate.judgement import Finding

#: The number of pairs after each round.
ROUNDS = (5, 8, 12, 18, 26, 36, 48, 64)
#: The pairs for which a case has to look slower, and those if it does so by a narrow margin.
_CONFIRMING_PAIRS, _NARROWLY_CONFIRMING_PAIRS = 8, 18
#: After this, or this many times the first round's time, no pair starts beyond the confirming ones.
_PATIENCE_SECONDS, _PATIENCE_ROUNDS = 110.0, 2.5


def open_cases(findings: Sequence[Finding], pairs: int) -> list[str]:
    return [finding.name for finding in findings if finding.is_open or _needs_confirming(finding, pairs)]


def _needs_confirming(finding: Finding, pairs: int) -> bool:
    is_narrow = (finding.ratio or 0) < finding.suspect_from
    return finding.verdict == "slower" and pairs < (_NARROWLY_CONFIRMING_PAIRS if is_narrow else _CONFIRMING_PAIRS)


def goes_on(pairs: int, seconds: float, first_round_seconds: float) -> bool:
    return pairs < _CONFIRMING_PAIRS or seconds < max(_PATIENCE_SECONDS, _PATIENCE_ROUNDS * first_round_seconds)
