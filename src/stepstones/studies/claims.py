"""A paper's claims, and one verdict on each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from stepstones.analysis.page import Item, Section, Table
from stepstones.studies.comparisons import (
    AGAINST,
    FOR,
    UNDECIDED,
    Comparison,
    comparison_table,
    corrected,
    effect_text,
    outcome,
    runs_to_decide,
)

REPLICATED, NOT_REPLICATED, DESCRIPTION = "replicated", "not replicated", "a description"

RULES = (
    "A comparison's effect is the chance that a run of the first kind has the higher value (A12), "
    "or for paired values the share of pairs in which it does; 0.5 is no difference. Its p is from "
    "a two-sided Mann-Whitney test, or for pairs a sign test, with Holm's correction within the "
    "claim, or within each set of which it asks a majority. A comparison is for a claimed "
    "difference if that is significant at 0.05, and against it if the opposite is, or if the "
    "effect's 95 % interval lies within 0.36 to 0.64. It is for a claim of no difference only if "
    "the interval lies within that range, and against it if a difference is significant. A claim "
    "is replicated if all its parts are for it. If any is against, it is not replicated or, where "
    "our method is not the paper's, not found. Anything else is undecided. Comparisons of which "
    "the paper says nothing do not count, and a description gets no test."
)


def _outcomes(comparisons: Sequence[Comparison]) -> list[str]:
    return list(filter(None, map(outcome, comparisons, corrected(comparisons))))


def _needs(comparisons: Sequence[Comparison]) -> list[float]:
    """Return the runs that would decide each counted comparison; 0 for one that is decided."""
    counted = [comparison for comparison in comparisons if comparison.expected]
    return [
        runs_to_decide(comparison, len(counted)) if result == UNDECIDED else 0
        for comparison, result in zip(counted, _outcomes(counted), strict=True)
    ]


@dataclass(frozen=True)
class Majority:
    """One part of a claim: that over half of some comparisons come out as the paper says.

    With `all_lean`, the paper also says that every one of the medians lies that way. A significant
    difference the other way is then against it.
    """

    comparisons: Sequence[Comparison]
    all_lean: bool = False

    def outcome(self) -> str:
        results, half = _outcomes(self.comparisons), len(self.comparisons) / 2
        leans = [
            (own.first > own.second if own.expected == "higher" else own.first < own.second)
            for own in self.comparisons
        ]
        reversed_somewhere = any(
            result == AGAINST and not lean for result, lean in zip(results, leans, strict=True)
        )
        if results and (results.count(AGAINST) >= half or (self.all_lean and reversed_somewhere)):
            return AGAINST
        return FOR if results.count(FOR) > half and (all(leans) or not self.all_lean) else UNDECIDED

    def runs_to_decide(self) -> float:
        needs = sorted(_needs(self.comparisons)) or [math.inf]
        return needs[-1] if self.all_lean else needs[len(needs) // 2]


@dataclass(frozen=True)
class Claim:
    """What a paper says, and what bears on it.

    Attributes:
        name: Such as "K3".
        says: The claim, in the paper's direction.
        comparisons: Each that has an expectation is a part of the claim. The rest are only shown.
        majorities: Further parts.
        ours: For a claim that only describes the paper's own results, ours to set beside them.
        is_changed: Whether its rule was set or changed after some results had been seen.
        caveat: What a reader must know with the verdict, as a phrase that follows it.
    """

    name: str
    says: str
    comparisons: Sequence[Comparison] = ()
    majorities: Sequence[Majority] = ()
    ours: str | None = None
    is_changed: bool = False
    caveat: str | None = None

    def outcomes(self) -> list[str]:
        """Return `FOR`, `AGAINST` or `UNDECIDED` for each part of the claim."""
        return _outcomes(self.comparisons) + [majority.outcome() for majority in self.majorities]

    def verdict(self, departure: str | None = None) -> str:
        """Return the verdict. `departure` is how our method differs, as in "with another NEAT"."""
        parts = set(self.outcomes())
        if self.ours is not None:
            return DESCRIPTION
        if AGAINST in parts:
            return f"not found {departure}" if departure else NOT_REPLICATED
        return REPLICATED if parts == {FOR} else UNDECIDED

    def evidence(self) -> str:
        """Return our own figures, or a count of the parts and what it would take to decide them."""
        if self.ours is not None:
            return f"Ours: {self.ours}"
        parts = self.outcomes()
        counts = [f"{parts.count(o)} {o}" for o in (FOR, AGAINST, UNDECIDED) if o in parts]
        needs = _needs(self.comparisons)
        needs += [own.runs_to_decide() for own in self.majorities if own.outcome() == UNDECIDED]
        if self.verdict() == UNDECIDED and 0 < (most := max(needs, default=0)) < math.inf:
            runs = f"about {math.ceil(most / 10) * 10}" if most < 990 else "over 1,000"
            return f"{', '.join(counts)}; {runs} runs a side would decide"
        return ", ".join(counts) or "no runs"

    def families(self) -> list[Sequence[Comparison]]:
        """Return its comparisons, in the sets that are corrected together."""
        majorities = [majority.comparisons for majority in self.majorities]
        return [family for family in (*majorities, self.comparisons) if family]


def claims_section(
    claims: Sequence[Claim], departure: str | None = None, pooled: Sequence[Claim] = ()
) -> Section:
    """Return a section with the verdicts and their comparisons. A claim with none is undecided.

    Args:
        claims: The claims.
        departure: How our method is not the paper's, if it is not.
        pooled: The same claims on all seeds, if the changed ones go by fewer.
    """
    on_all = {claim.name: claim for claim in pooled if claim.is_changed and claim.ours is None}
    verdicts, details = [], []
    for claim in claims:
        whole = on_all.get(claim.name)
        verdicts.append(
            {
                "claim": claim.name + "*" * claim.is_changed,
                "the paper says": claim.says,
                "verdict": ", ".join(filter(None, (claim.verdict(departure), claim.caveat))),
                "evidence": claim.evidence(),
                "on all seeds": whole and whole.verdict(departure),
            }
        )
        for place, family in enumerate(claim.families()):
            table = comparison_table(family)
            table.insert(0, "claim", claim.name)
            if whole:
                table["effect on all seeds"] = list(map(effect_text, whole.families()[place]))
            details.append(table)
    frame = pd.DataFrame(verdicts).dropna(axis="columns", how="all")
    items: list[Item] = [Table("paper_verdicts", frame, "The paper's claims."), RULES]
    if any(claim.is_changed for claim in claims):
        seeds = "only by later seeds, which nobody had looked at" if pooled else "by all seeds"
        items.append(f"* This rule was set after some results had been seen. Here it goes {seeds}.")
    if details:
        table = pd.concat(details, ignore_index=True)
        items.append(Table("paper_comparisons", table, "The comparisons behind each verdict."))
    return Section("The paper's claims", items)
