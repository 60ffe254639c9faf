"""Promises 1 and 2, against what release 0.1.0 (5bc2629) offered, computed and stored."""

import inspect
import json
import pkgutil
import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import stepstones

DATA = Path(__file__).parents[1] / "data" / "release"
observations = runpy.run_path(str(Path(__file__).with_name("observations.py")))
NAMES, EPISODES, RUNS = (
    json.loads((DATA / f"{name}.json").read_text()) for name in ("names", "episodes", "runs")
)


def broken_promises(name, thing, released):
    """How `thing` fails to take every call that it took in the release."""
    for member, own in released.get("members", {}).items():
        if hasattr(thing, member):
            yield from broken_promises(f"{name}.{member}", getattr(thing, member), own)
        else:
            yield f"{name}.{member} is gone"
    for field in set(released.get("fields", ())) - set(getattr(thing, "model_fields", ())):
        yield f"{name} has lost the field {field}"
    if "parameters" in released and not inspect.isabstract(thing):
        listed = json.dumps([released["parameters"], observations["parameters"](thing)])
        before, now = json.loads(
            re.sub(r"<class '[\w.]*\.", "<class '", listed)
        )  # Classes may move.
        by_position = [each for each in before if each[1].startswith("POSITIONAL")]
        if now[: len(by_position)] != by_position or any(each not in now for each in before):
            yield f"{name} took {before}, and takes {now}"
        for parameter, kind, default in (each for each in now if each not in before):
            if default is None and not kind.startswith("VAR"):
                yield f"{name} has come to require {parameter}"


def test_every_public_name_takes_the_calls_that_it_took():
    assert len(NAMES) > 120
    broken = [
        problem
        for name, released in NAMES.items()
        for problem in broken_promises(name, pkgutil.resolve_name(name), released)
    ]
    assert broken == []
    for module, name in (name.split(":") for name in NAMES):
        assert name in getattr(pkgutil.resolve_name(module), "__all__", [name])


@pytest.mark.parametrize("env_id", EPISODES)
def test_seeded_episodes_play_as_they_did(env_id):
    episodes = [observations["episode"](env_id, seed) for seed in range(3)]
    assert_allclose(episodes, EPISODES[env_id], atol=2e-3)


@pytest.mark.parametrize("case", RUNS)
def test_a_short_run_has_the_folder_and_the_figures_that_it_had(case, tmp_path):
    now = observations["figures_of"](observations["short_run"](case, tmp_path))
    before = RUNS[case]
    assert now["folder"] == before["folder"]
    assert list(now["generations"]) == list(before["generations"])
    # Later, CMA-ES samples along eigenvectors that each processor's LAPACK picks in its own way.
    held = slice(2 if "cma_es" in case else None)
    for column, values in before["generations"].items():
        own = now["generations"][column]
        assert_allclose(own[held], values[held], rtol=0.02, atol=0.02, err_msg=column)


def test_the_releases_example_plugin_runs_and_its_stored_run_goes_on(install, spawn, tmp_path):
    install("example", (DATA / "stepstones_example.py").read_text())
    shutil.copytree(DATA / "runs", tmp_path / "runs")
    for folder in sorted((tmp_path / "runs").rglob("seed*")):
        before = stepstones.load(folder)
        generations, command = before.generations, shlex.split(before.summary["command"])[1:]
        process = spawn(*command, "generations=5")
        error = process.communicate()[1]
        assert process.returncode == 0, error
        after = stepstones.load(folder)
        assert after.summary["resumed_at"] == [3] and len(after.generations) == 5
        assert after.generations[:3].equals(generations)
        score = json.loads(spawn("evaluate", folder, "--json", "--episodes", 4).communicate()[0])
        assert np.isfinite(score["objective"])
