"""A quick sample of `scripts/checks/combinations.py`."""

import runpy
from pathlib import Path

import pytest

script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "checks" / "combinations.py"))


@pytest.mark.parametrize("number", range(8))
def test_a_run_equals_its_resumed_twin_and_plays_again_from_outside(number, tmp_path):
    # Between them, these have every algorithm, space and interruption.
    chosen = script["combination"](number) | {"workers": ["none", "threads"][number % 2]}
    for name in ("algorithm", "observation", "action", "interruption"):
        chosen[name] = script["CHOICES"][name][number % len(script["CHOICES"][name])]
    if "cma_es" in str(chosen["algorithm"]):
        chosen["variant"] = ["os", "me_os"][number % 2]
    chosen["map"] = script["CHOICES"]["map"][0]
    assert script["check"](chosen, tmp_path) == "passed"
