"""Verdicts, on cases whose answer is plain."""

import numpy as np
import pytest
from scipy.stats import mannwhitneyu, norm

from stepstones.studies.claims import Claim, Majority, claims_section
from stepstones.studies.comparisons import between, paired, runs_to_decide

LOW, HIGH, MANY = np.arange(8), 10 + np.arange(8), np.arange(200)


@pytest.mark.parametrize(
    ("first", "second", "verdicts"),
    [
        (HIGH, LOW, ["replicated", "not replicated", "replicated", "not replicated"]),
        (LOW, [np.inf] * 8, ["not replicated", "replicated", "replicated", "not replicated"]),
        (LOW, LOW, ["undecided"] * 4),
        (HIGH[:2], LOW[:2], ["undecided"] * 4),
        ([100], MANY, ["undecided"] * 4),
        (MANY, MANY, ["not replicated"] * 3 + ["replicated"]),
        ([np.inf] * 8, [np.inf] * 8, ["undecided"] * 4),
    ],
)
def test_the_verdict_on_each_kind_of_claim(first, second, verdicts):
    kinds = ("higher", "lower", "differs", "same")
    claims = [Claim("C", "", [between("", first, second, expected)]) for expected in kinds]
    assert [claim.verdict() for claim in claims] == verdicts


def test_a_sign_test_by_hand():
    comparison = paired("", [2, 2, 2, 2, 2, 2, 1], 1, "higher")
    assert (comparison.effect, comparison.p) == (1, 2 / 2**6)
    assert comparison.low == pytest.approx(0.025 ** (1 / 6))
    assert Claim("C", "", [comparison]).verdict() == "replicated"
    assert Claim("C", "", [comparison] * 2).verdict() == "undecided"  # Holm doubles p to 0.0625.


def test_one_part_against_settles_a_claim_and_no_part_leaves_it_open():
    parts = [between("", HIGH, LOW, expected) for expected in ("higher", "same", None)]
    claims = [Claim("A", "", parts), Claim("B", "", parts[::2]), Claim("C", "", [])]
    assert claims_section(claims).items[0].frame.to_numpy()[:, 2:].tolist() == [
        ["not replicated", "1 for, 1 against"],
        ["replicated", "1 for"],
        ["undecided", "no runs"],
    ]
    assert claims[0].verdict("with another NEAT") == "not found with another NEAT"
    assert Claim("D", "", parts, ours="3 to 4").verdict() == "a description"


def test_the_section_has_a_key_to_the_words_in_its_tables():
    parts = [between("", HIGH, LOW, expected) for expected in ("higher", "same", "near")]
    claims = [Claim("A", "", parts), Claim("B", "", parts[:1]), Claim("C", "", ours="3")]
    verdicts, *paragraphs, comparisons = claims_section(claims).items
    key = " ".join(paragraphs).lower()
    words = {*verdicts.frame["verdict"], *comparisons.frame["outcome"], "same", "near"}
    assert [word for word in words if f"“{word}”" not in key] == []


def test_comparisons_that_we_add_weaken_no_claim():
    counted, added = (paired("", [2] * 6, 1, expected) for expected in ("higher", None))
    assert Claim("C", "", [counted, *[added] * 5]).verdict() == "replicated"


def test_two_kinds_of_run_that_nearly_all_fail_are_not_thereby_alike():
    floor = between("", [5, *[np.inf] * 99], [np.inf] * 100, "same")
    assert 0.36 < floor.low < floor.high < 0.64
    assert Claim("C", "", [floor]).verdict() == "undecided"


def test_near_allows_a_difference_that_is_significant_but_small():
    values = np.arange(400)
    slight = [between("", values + 28, values, expected) for expected in ("near", "same")]
    assert [Claim("C", "", [own]).verdict() for own in slight] == ["replicated", "not replicated"]
    assert Claim("C", "", [between("", HIGH, LOW, "near")]).verdict() == "not replicated"


@pytest.mark.parametrize(
    ("kinds", "outcomes"),
    [
        ("++l", ["for", "for"]),
        ("++=", ["for", "undecided"]),
        ("++-", ["for", "against"]),
        ("+ll", ["undecided", "undecided"]),
        ("+--", ["against", "against"]),
    ],
)
def test_a_majority_and_one_whose_medians_must_all_lean(kinds, outcomes):
    samples = {"+": (HIGH, LOW), "-": (LOW, HIGH), "=": (LOW, LOW), "l": (LOW + 1, LOW)}
    parts = [between("", *samples[kind], "higher") for kind in kinds]
    assert [Majority(parts, all_lean).outcome() for all_lean in (False, True)] == outcomes


def test_the_runs_that_would_decide_a_claim_mostly_do():
    assert runs_to_decide(between("", LOW, LOW, "same"), 1) == 90
    rng = np.random.default_rng(0)
    runs = runs_to_decide(between("", LOW, LOW, "higher")._replace(effect=0.7), 1)
    shift = norm.ppf(0.7) * 2**0.5
    p_values = mannwhitneyu(*rng.normal([[[shift]], [[0]]], size=(2, 1000, runs)), axis=1).pvalue
    assert (p_values < 0.05).mean() == pytest.approx(0.8, abs=0.05)
