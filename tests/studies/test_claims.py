"""Verdicts, on cases whose answer is plain."""

import numpy as np
import pytest

from stepstones.studies.claims import Claim, between, claims_section, paired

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
        ["not replicated", "1, 1, 0"],
        ["replicated", "1, 0, 0"],
        ["undecided", "0, 0, 0"],
    ]
