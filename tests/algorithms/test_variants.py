"""Which variants run with which algorithms, as docs/variants.md says."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "variants.md").read_text("utf-8")
ROWS = PAGE.partition("| `variant=` |")[2].partition("\n\n")[0].splitlines()[2:]
VARIANTS = [name for row in ROWS for name in re.findall(r"`(\w+)`", row.split("|")[1])]
NOISY = {"env": {"name": "keepaway_3v2", "max_seconds": 3}, "population": 12, "episodes": 1}
REFUSED = {"cma_es": {"me_ns", "me_ons", "me_robust"}}


def test_the_page_lists_every_variant():
    files = (Path(__file__).parents[2] / "conf" / "variant").glob("*.yaml")
    assert sorted(VARIANTS) == sorted(f.stem for f in files if not f.stem.endswith("_as_coded"))


@pytest.mark.parametrize("algorithm", ["neat", "rtneat", "hyperneat", "ga", "cma_es"])
def test_a_variant_runs_unless_the_page_says_that_it_is_refused(algorithm, searched):
    for variant in VARIANTS:
        chosen = NOISY | {"algorithm": algorithm, "variant": variant}
        if variant in ("nsga2", "mome"):
            chosen["objectives"] = ["objective", "passes"]
        if variant in REFUSED.get(algorithm, ()):
            with pytest.raises(ValueError, match=f"cannot run variant {variant}"):
                searched(0, **chosen)
        else:
            assert searched(2, **chosen).history[-1]["evaluations"] == 24, variant
