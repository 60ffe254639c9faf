"""Promises 1 and 2, against what the releases 5bc2629 and c2fdb58 offered, computed and stored."""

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
observations, added = (
    runpy.run_path(str(Path(__file__).with_name(f"{name}.py")))
    for name in ("observations", "observations_c2fdb58")
)
NAMES, EPISODES, RUNS = (
    json.loads((DATA / f"{name}.json").read_text()) for name in ("names", "episodes", "runs")
)
C2FDB58 = {path.stem: json.loads(path.read_text()) for path in added["DATA"].glob("*.json")}


def broken_promises(name, thing, released):
    """How `thing` fails to take every call that it took in the release."""
    for member, described in released.get("members", {}).items():
        if hasattr(thing, member):
            yield from broken_promises(f"{name}.{member}", getattr(thing, member), described)
        else:
            yield f"{name}.{member} is gone"
    for field in set(released.get("fields", ())) - set(getattr(thing, "model_fields", ())):
        yield f"{name} has lost the field {field}"
    if "required" in released:
        for member in thing.__abstractmethods__ - set(released["required"]):
            yield f"{name} has come to require the method {member}"
    if "parameters" in released and ("required" in released or not inspect.isabstract(thing)):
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


@pytest.mark.parametrize("names", [NAMES, C2FDB58["names"]], ids=["5bc2629", "c2fdb58"])
def test_every_public_name_takes_the_calls_that_it_took(names):
    assert len(names) > 100
    broken = [
        problem
        for name, released in names.items()
        for problem in broken_promises(name, pkgutil.resolve_name(name), released)
    ]
    assert broken == []
    for module, name in (name.split(":") for name in names):
        assert name in getattr(pkgutil.resolve_name(module), "__all__", [name])


@pytest.mark.parametrize("env_id", EPISODES)
def test_seeded_episodes_play_as_they_did(env_id):
    episodes = [observations["episode"](env_id, seed) for seed in range(3)]
    assert_allclose(episodes, EPISODES[env_id], atol=2e-3)


@pytest.mark.parametrize("case", C2FDB58["episodes"])
def test_robocup_team_and_vector_episodes_play_as_they_did(case):
    assert_allclose(added["episodes"](case), C2FDB58["episodes"][case], atol=2e-3)


def test_every_command_has_the_flags_that_it_had():
    for command, flags in C2FDB58["flags"].items():
        assert set(flags) <= set(added["flags"](command)), command


def assert_same_run(now, before, generations=None):
    assert now["folder"] == before["folder"]
    assert now.get("config") == before.get("config")
    assert list(now["generations"]) == list(before["generations"])
    for column, values in before["generations"].items():
        logged = now["generations"][column][:generations]
        assert_allclose(logged, values[:generations], rtol=0.02, atol=0.02, err_msg=column)
    if "holdout_objective" in before:
        assert_allclose(now["holdout_objective"], before["holdout_objective"], 0.02, 0.02)


def by_pairs(case):
    """Each algorithm meets each variant in a quick test, and each environment two algorithms."""
    env, algorithm, variant = case.split()
    places = [*observations["ENVS"]].index(env), observations["VARIANTS"].index(variant)
    is_quick = (sum(places) + (algorithm in ("neat", "cma_es"))) % 2 == 0
    return pytest.param(case, marks=() if is_quick else pytest.mark.slow)


@pytest.mark.parametrize("case", [by_pairs(case) for case in RUNS])
def test_a_short_run_has_the_folder_and_the_figures_that_it_had(case, tmp_path):
    now = observations["figures_of"](observations["short_run"](case, tmp_path))
    # Later, CMA-ES samples along eigenvectors that each processor's LAPACK picks in its own way.
    assert_same_run(now, RUNS[case], 2 if "cma_es" in case else None)


@pytest.mark.parametrize("case", C2FDB58["runs"])
def test_a_short_run_of_a_newer_part_has_the_settings_and_the_figures_that_it_had(case, tmp_path):
    assert_same_run(added["figures_of"](added["short_run"](case, tmp_path)), C2FDB58["runs"][case])


@pytest.mark.parametrize("case", added["STORED"])
def test_a_stored_run_opens_whole_and_goes_on_as_it_would_have(case, tmp_path):
    (stored,) = (added["DATA"] / "runs").rglob(C2FDB58["runs"][case]["folder"])
    folder = shutil.copytree(stored, tmp_path / stored.relative_to(added["DATA"] / "runs"))
    before = added["short_run"](case, tmp_path, generations=2)
    assert (folder / "summary.json").read_bytes() == (stored / "summary.json").read_bytes()
    before.read_all()
    assert before.doubts == [] and before.policy() and len(before.generations) == 2
    if before.elites is not None:
        assert all(before.elite(cell).player() for cell in before.elites["cell"])
    after = added["short_run"](case, tmp_path)
    assert after.summary["resumed_at"] == [2]
    assert_same_run(added["figures_of"](after), C2FDB58["runs"][case])


@pytest.mark.parametrize("use", C2FDB58["uses"])
def test_a_users_program_computes_what_it_did(use, tmp_path):
    computed = getattr(added["program"](), use)(str(tmp_path))
    assert_allclose(computed, C2FDB58["uses"][use], atol=1e-4)


@pytest.mark.parametrize("stored", sorted(DATA.rglob("seed*")), ids=lambda path: path.parts[-4])
def test_the_first_releases_runs_and_example_plugin_go_on(stored, install, spawn, cli, tmp_path):
    def in_new_process(*arguments):
        process = spawn(*arguments)
        output, error = process.communicate()
        return process.returncode, output, error

    install("example", (DATA / "stepstones_example.py").read_text())
    call = in_new_process if "simple_ga" in stored.parts else cli
    folder = shutil.copytree(stored, tmp_path / stored.relative_to(DATA))
    before = stepstones.load(folder)
    generations, command = before.generations, shlex.split(before.summary["command"])[1:]
    code, _, error = call(*command, "generations=5", "jobs=1")
    assert code == 0, error
    after = stepstones.load(folder)
    assert after.summary["resumed_at"] == [3] and len(after.generations) == 5
    assert after.generations[:3].equals(generations)
    score = json.loads(call("evaluate", folder, "--json", "--episodes", 4)[1])
    assert np.isfinite(score["objective"])
