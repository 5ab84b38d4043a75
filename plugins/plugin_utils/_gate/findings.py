"""What the gate finds, as results.json holds it under each case's `comparison`."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from .._cases import Case, Results, known_fields


class Outcome(StrEnum):
    """Worst first."""

    REGRESSED = "regressed"
    OUT_OF_BOUNDS = "out of bounds"  # past a floor or a ceiling
    MISSING = "missing"
    INCONCLUSIVE = "inconclusive"
    IMPROVED = "improved"
    NEW = "new"
    UNCHANGED = "unchanged"
    NOT_GATED = "not gated"

    @property
    def fails(self) -> bool:
        return self in (Outcome.REGRESSED, Outcome.OUT_OF_BOUNDS, Outcome.MISSING)

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {outcome: rank for rank, outcome in enumerate(Outcome)}


@dataclass
class Finding:
    outcome: Outcome
    unit: str = ""
    baseline: float | None = None
    value: float | None = None
    change: float | None = None  # as a share of the baseline; None from zero
    badness: float = 0.0  # the logarithm of how many times worse, to sort by
    p: float | None = None
    repeats: int | None = None  # that would settle it
    reason: str = ""


def findings_of(case: Case) -> dict[str, Finding]:
    """By metric. A finding about the whole case, which is new or missing, has no name."""
    found = {name: Finding(**known_fields(Finding, each)) for name, each in case.comparison.get("metrics", {}).items()}
    for finding in found.values():
        finding.outcome = Outcome(finding.outcome)
    if not found and case.comparison.get("outcome") in (Outcome.NEW, Outcome.MISSING):
        return {"": Finding(Outcome(case.comparison["outcome"]), reason=case.comparison.get("reason", ""))}
    return found


def worst_findings(results: Results) -> list[tuple[Case, str, Finding]]:
    rows = [(case, name, finding) for case in results.cases for name, finding in findings_of(case).items()]
    gated = (row for row in rows if row[2].outcome is not Outcome.NOT_GATED)
    return sorted(gated, key=lambda row: (row[2].outcome.rank, -row[2].badness * (-1 if _gain(row[2]) else 1)))


def _gain(finding: Finding) -> bool:
    return finding.outcome is Outcome.IMPROVED
