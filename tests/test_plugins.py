"""Our plugins, the example, and faulty ones."""

import dataclasses
import json
import random
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import stepstones
from stepstones.algorithms.objective import ObjectiveScorer
from stepstones.testing import check_plugin

EXAMPLE = Path(__file__).parents[1] / "examples" / "plugin" / "stepstones_example.py"
example = runpy.run_path(str(EXAMPLE))
# Each variant once, and each algorithm with a map, with novelty, and with its own distances.
PAIRS = {
    "neat": ["os", "ons", "me_ns", "me_robust", "gns"],
    "hyperneat": ["ns", "me_ons", "random", "ogns"],
    "cma_es": ["ons", "me_os", "gns"],
    "neat_stock": ["me_ns"],
}


@pytest.mark.parametrize(
    ("algorithm", "variant"),
    [(algorithm, variant) for algorithm, variants in PAIRS.items() for variant in variants],
)
def test_our_plugins_keep_the_contract(algorithm, variant):
    check_plugin(algorithm, variant)


@pytest.mark.parametrize(("algorithm", "variant"), [("simple_ga", "os"), ("neat", "rarity")])
def test_the_example_keeps_the_contract(algorithm, variant):
    stepstones.register(example["register"])
    check_plugin(algorithm, variant)
    assert len(EXAMPLE.read_text().splitlines()) < 100


def test_genotypic_novelty_refuses_an_algorithm_without_distances():
    stepstones.register(example["register"])
    with pytest.raises(ValueError, match=r"gns needs distances .* algorithm simple_ga has none"):
        check_plugin("simple_ga", "gns")


def test_the_examples_environment_map_and_study(tmp_path):
    stepstones.register(
        runpy.run_path(str(EXAMPLE.with_stem("stepstones_example_meadow")))["register"]
    )
    check_plugin(variant="me_voronoi", env="meadow")
    page = stepstones.study("meadow", output=tmp_path, jobs=2).read_text("utf-8")
    assert "A grid against Voronoi cells" in page and "were put on this grid" in page
    runs = stepstones.results(tmp_path)
    assert runs["map_geometry"].tolist() == ["grid"] * 2 + ["centroids"] * 2
    assert runs["variant.map_share"].tolist() == [0.6] * 4


def test_an_import_that_draws_a_random_number_is_not_the_plugins_draw():
    class Importing(example["SimpleGa"]):
        imported = False

        def tell(self, *results):
            if not Importing.imported:
                Importing.imported = random.random() >= 0
            super().tell(*results)

    stepstones.register(lambda r: r.algorithm("importing", Importing, example["GaSettings"]))
    check_plugin("importing", env={"name": "maze_medium", "max_steps": 20})
    assert Importing.imported


def forgets(self, state):
    """A restore that does nothing."""


def mutates_in_place(self, batch, scores, improvements):
    self.best = np.array(batch.genomes[:3])
    self.first = getattr(self, "first", batch.genomes[0])
    self.first += 1


@pytest.mark.parametrize(
    ("method", "faulty", "message"),
    [
        ("restore", forgets, r"restore\(state\(\)\) loses something"),
        ("tell", mutates_in_place, "a genome changed"),
        ("ask", lambda self, n, _: [self.best[0]] * n, "no new genome"),
        ("ask", lambda self, n, _: np.random.rand(n, 11, 2), "global random generator"),
        ("ask", lambda self, n, _: self.best, "algorithm faulty was asked for 24 genomes, not 1"),
        ("ask", lambda self, n, _: np.full((n, 11, 2), np.nan), "faulty returned outputs with NaN"),
        ("decode", lambda self, arrays: -arrays["values"], "is another genome"),
        ("statistics", lambda self: {"spread": np.nan}, "NaN"),
    ],
)
def test_the_contract_test_names_what_is_broken(method, faulty, message):
    broken = type("Faulty", (example["SimpleGa"],), {method: faulty})
    stepstones.register(
        lambda registrar: registrar.algorithm("faulty", broken, example["GaSettings"])
    )
    with pytest.raises((AssertionError, ValueError), match=message):
        check_plugin("faulty", env={"name": "maze_medium", "max_steps": 20})


def test_a_scorers_nan_names_the_scorer(cli):
    class Undefined(ObjectiveScorer):
        def score(self, batch):
            return super().score(dataclasses.replace(batch, objectives=batch.objectives * np.nan))

    stepstones.register(lambda registrar: registrar.scorer("undefined", Undefined))
    code, _, error = cli("run", "variant.scorer.name=undefined", "population=4")
    assert code == 1 and "error: scorer undefined returned values with NaN" in error


def test_installed_plugins_sweep_and_resume_whatever_else_is_broken(install, spawn, tmp_path):
    install("example", EXAMPLE.read_text())
    install("broken", "import a_module_that_is_missing")
    install("clashing", "def register(registrar):\n    registrar.algorithm('neat', 'a:B')")
    listing, warnings = spawn("list").communicate()
    assert re.search("simple_ga +example", listing) and re.search("neat +stepstones", listing)
    assert re.search("plugin broken .*a_module_that_is_missing", warnings)
    assert re.search("plugin clashing .* the algorithm 'neat', which stepstones already", warnings)
    assert re.search("algorithm: .*simple_ga", spawn("--help").communicate()[0])

    sweep = ["run", "-m", "algorithm=neat,simple_ga", "variant=rarity", "population=12"]
    for generations, launcher in ((2, "hydra/launcher=basic"), (4, "jobs=2")):
        process = spawn(*sweep, launcher, f"generations={generations}")
        assert "simple_ga" in process.communicate()[0] and process.returncode == 0
    results = stepstones.results(tmp_path / "runs")
    assert results[["algorithm", "variant", "generations", "resumed_at"]].values.tolist() == [
        ["neat", "rarity", 4, [2]],
        ["simple_ga", "rarity", 4, [2]],
    ]
    run = stepstones.load(results["folder"][1])
    assert run.summary["versions"]["example"] == "1.0" and "scipy" in run.summary["versions"]
    assert run.generations["visited_cells"].is_monotonic_increasing
    assert json.loads(spawn("evaluate", run.folder, "--json").communicate()[0])[
        "objective"
    ] == pytest.approx(run.summary["holdout_objective"])
    with pytest.raises(ValueError, match="unknown algorithm 'simple_ga'"):
        run.policy()
