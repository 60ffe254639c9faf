"""Turns the comparisons that bear on each of a paper's claims into a verdict."""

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

VERDICTS_KEY = (
    "Each claim is tested by one or more comparisons between two kinds of run, which are its "
    "parts. The evidence counts them: “2 for, 1 against, 3 undecided” means that two parts support "
    "the claim, one contradicts it, and three show neither. Where the paper speaks of most cases, "
    "all those cases together are one part. “About 90 runs a side would decide” estimates how many "
    "runs of each kind would settle the claim four times in five, if the effects are as measured.",
    "A claim is “replicated” if every part is for it. If any part is against it, it is “not "
    "replicated”, or “not found” if our method differs from the paper's. Otherwise it is "
    "“undecided”. “A description” is a statement about the paper's own results, which is shown "
    "beside ours and is not tested.",
)
COMPARISONS_KEY = (
    "In the next table, the effect is the chance that a run of the first kind has a higher value "
    "than a run of the second (A12). For paired values, it is the share of pairs in which the "
    "first is higher. An effect of 0.5 is no difference. The p is from a two-sided Mann-Whitney "
    "test, or from a sign test for pairs. It has Holm's correction within the claim, or within "
    "each set of cases that forms one part.",
    "The column “paper” is what the paper claims of the first kind against the second. A "
    "comparison with a dash there is our addition, and does not count. If the paper claims a "
    "difference, the outcome is “for” when that difference is significant at 0.05. It is “against” "
    "when the opposite difference is significant, or when the effect's 95 % interval lies within "
    "0.36 to 0.64. If the paper claims no difference (“same”), the outcome is “for” when no "
    "difference is significant and the interval lies within that range, and “against” when a "
    "difference is significant. “Near” is like “same”, but a difference counts only if its "
    "interval lies wholly outside that range. Samples that mostly tie never count as alike.",
)


def _outcomes(comparisons: Sequence[Comparison]) -> list[str]:
    """Return the outcome of each comparison that has an expectation, after Holm's correction."""
    return list(filter(None, map(outcome, comparisons, corrected(comparisons))))


def _runs_needed(comparisons: Sequence[Comparison]) -> list[float]:
    """Return the runs that would decide each comparison with an expectation, or 0 if decided."""
    counted = [comparison for comparison in comparisons if comparison.expected]
    return [
        runs_to_decide(comparison, len(counted)) if result == UNDECIDED else 0
        for comparison, result in zip(counted, _outcomes(counted), strict=True)
    ]


@dataclass(frozen=True)
class Majority:
    """A part of a claim which says that over half of some comparisons come out as expected.

    Attributes:
        comparisons: The comparisons, which are corrected together.
        all_lean: Whether the paper also says that every pair of medians differs in the expected
            direction. One significant difference the other way then counts against the part.
    """

    comparisons: Sequence[Comparison]
    all_lean: bool = False

    def outcome(self) -> str:
        """Return `FOR`, `AGAINST` or `UNDECIDED` for this part as a whole."""
        results, half = _outcomes(self.comparisons), len(self.comparisons) / 2
        leans = [
            (each.first > each.second if each.expected == "higher" else each.first < each.second)
            for each in self.comparisons
        ]
        reversed_somewhere = any(
            result == AGAINST and not lean for result, lean in zip(results, leans, strict=True)
        )
        if results and (results.count(AGAINST) >= half or (self.all_lean and reversed_somewhere)):
            return AGAINST
        return FOR if results.count(FOR) > half and (all(leans) or not self.all_lean) else UNDECIDED

    def runs_to_decide(self) -> float:
        """Estimate the runs that would decide most of the comparisons, or with `all_lean` all."""
        needs = sorted(_runs_needed(self.comparisons)) or [math.inf]
        return needs[-1] if self.all_lean else needs[len(needs) // 2]


@dataclass(frozen=True)
class Claim:
    """A statement that a paper makes, with the comparisons that test it.

    Attributes:
        name: The claim's short name, such as "K3".
        says: The claim in words, as the paper makes it.
        comparisons: Each comparison that has an expectation is one part of the claim. The others
            are shown, but do not count.
        majorities: Further parts, each of which is a majority of several comparisons.
        ours: For a claim that only describes the paper's own results, our figures to show beside
            it. Such a claim is not tested.
        is_changed: Whether the claim's rule was set or changed after some results had been seen.
        caveat: A phrase that follows the verdict, to say what it depends on or does not show.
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
        """Return the verdict, such as "replicated".

        `departure` says how our method differs from the paper's, as in "with another NEAT". If it
        is given, a contradicted claim is "not found with another NEAT" instead of "not replicated".
        """
        parts = set(self.outcomes())
        if self.ours is not None:
            return DESCRIPTION
        if AGAINST in parts:
            return f"not found {departure}" if departure else NOT_REPLICATED
        return REPLICATED if parts == {FOR} else UNDECIDED

    def evidence(self) -> str:
        """Return a count of the parts' outcomes, such as "2 for, 1 undecided".

        An undecided claim also gets an estimate of the runs that would decide it. A claim that is
        only a description gets our own figures instead.
        """
        if self.ours is not None:
            return f"Ours: {self.ours}"
        parts = self.outcomes()
        counts = [f"{parts.count(o)} {o}" for o in (FOR, AGAINST, UNDECIDED) if o in parts]
        needs = _runs_needed(self.comparisons)
        needs += [part.runs_to_decide() for part in self.majorities if part.outcome() == UNDECIDED]
        if self.verdict() == UNDECIDED and 0 < (most := max(needs, default=0)) < math.inf:
            runs = f"about {math.ceil(most / 10) * 10}" if most < 990 else "over 1,000"
            return f"{', '.join(counts)}; {runs} runs a side would decide"
        return ", ".join(counts) or "no runs"

    def families(self) -> list[Sequence[Comparison]]:
        """Return the claim's comparisons, grouped into the sets that are corrected together."""
        majorities = [majority.comparisons for majority in self.majorities]
        return [family for family in (*majorities, self.comparisons) if family]


def claims_section(
    claims: Sequence[Claim], departure: str | None = None, pooled: Sequence[Claim] = ()
) -> Section:
    """Return a section with a table of verdicts, a key to it, and a table of the comparisons.

    Args:
        claims: The claims. One that has no comparisons is undecided.
        departure: How our method differs from the paper's, if it does. See `Claim.verdict`.
        pooled: The same claims judged on all seeds. Give this if the claims with `is_changed` are
            judged on later seeds only, so that both verdicts are shown.
    """
    pooled_by_name = {
        claim.name: claim for claim in pooled if claim.is_changed and claim.ours is None
    }
    verdicts, details = [], []
    for claim in claims:
        on_all_seeds = pooled_by_name.get(claim.name)
        verdicts.append(
            {
                "claim": claim.name + "*" * claim.is_changed,
                "the paper says": claim.says,
                "verdict": ", ".join(filter(None, (claim.verdict(departure), claim.caveat))),
                "evidence": claim.evidence(),
                "on all seeds": on_all_seeds and on_all_seeds.verdict(departure),
            }
        )
        for place, family in enumerate(claim.families()):
            table = comparison_table(family)
            table.insert(0, "claim", claim.name)
            if on_all_seeds:
                table["effect on all seeds"] = list(
                    map(effect_text, on_all_seeds.families()[place])
                )
            details.append(table)
    frame = pd.DataFrame(verdicts).dropna(axis="columns", how="all")
    items: list[Item] = [Table("paper_verdicts", frame, "The paper's claims."), *VERDICTS_KEY]
    if any(claim.is_changed for claim in claims):
        seeds = "only later seeds, which nobody had looked at" if pooled else "all seeds"
        items.append(
            "An asterisk marks a claim whose rule was set after some results had been seen. Its "
            f"verdict uses {seeds}."
        )
    if details:
        table = pd.concat(details, ignore_index=True)
        items += COMPARISONS_KEY
        items.append(Table("paper_comparisons", table, "The comparisons behind each verdict."))
    return Section("The paper's claims", items)
