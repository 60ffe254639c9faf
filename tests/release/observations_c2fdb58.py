"""What a program can observe of all that release c2fdb58 added, through public names alone.

Run with that release, `python tests/release/observations_c2fdb58.py` wrote the files of
`tests/data/release_c2fdb58`.
"""

import contextlib
import importlib
import inspect
import io
import json
import re
import runpy
import sys
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pettingzoo

import stepstones

DATA = Path(__file__).parents[1] / "data" / "release_c2fdb58"
earlier = runpy.run_path(str(Path(__file__).with_name("observations.py")))

COMMANDS = ("run", "study", "report", "replay", "evaluate", "export", "list")
ENVS = {
    "maze": {"name": "maze_hard", "max_steps": 60},
    "path": {"name": "maze_medium", "max_steps": 60, "measures": ["path"], "samples": 3},
    "blind": {"name": "maze_medium", "max_steps": 60, "radar": False},
    "thesis": {"name": "keepaway_3v2", "max_seconds": 10},
    "robocup": {"name": "keepaway_3v2", "max_seconds": 10, "rules": "robocup"},
    "sighted": {"name": "keepaway_4v3", "max_seconds": 10, "rules": "robocup", "sight": False},
    "keepers": {"name": "keepaway_team", "max_seconds": 3},
    "takers": {"name": "keepaway_team", "max_seconds": 3, "control": "takers"},
}
# Each case's env, algorithm, variant and other settings. The first six are also stored.
CASES = {
    "rtneat": ("maze", {"name": "rtneat", "births_at_once": 4}, "ns", {}),
    "ga cvt": ("path", "ga", {"name": "me_os", "map": {"name": "cvt", "cells": 6}}, {}),
    "shared": ("robocup", {"name": "cma_es_shared", "hidden": 1}, "os", {"cutoff": 50}),
    "unstructured": ("maze", "neat", {"name": "nslc", "map": "unstructured"}, {}),
    "openai": ("blind", {"name": "cma_es", "strategy": "openai"}, "os", {"keep_evaluations": True}),
    "separable": ("thesis", {"name": "cma_es", "strategy": "separable"}, "me_os", {}),
    "rtneat os": ("thesis", "rtneat", "os", {}),
    "rtneat map": ("maze", "rtneat", "me_ons", {}),
    "ga": ("sighted", "ga", "ogns", {}),
    "ga deep": ("thesis", "ga", "me_robust", {}),
    "keepers": ("keepers", "cma_es_shared", "os", {}),
    "takers": ("takers", "neat", "me_os", {}),
}
STORED = [*list(CASES)[:6], "own parts", "encoding_type", "problem"]
# These vector forms' arguments. Episodes are short, so that each mode of resetting shows.
VECTORS = {
    "stepstones/MazeHard-v0": {"max_episode_steps": 4},
    "stepstones/MazeMedium-v0": {"max_episode_steps": 4, "autoreset_mode": "SameStep"},
    "stepstones/MazeLarge-v0": {"max_episode_steps": 4},
    "stepstones/Keepaway-3v2-v0": {"max_episode_steps": 4, "autoreset_mode": "SameStep"},
    "stepstones/KeepawayRoboCup-3v2-v0": {"max_episode_steps": 4},
    "stepstones/MazeRandom-v0": {"wrappers": [lambda env: gym.wrappers.ClipReward(env, 0, 0.1)]},
}


def program():
    """The user's program. It is imported, since a stored run knows its code by the module."""
    if str(DATA) not in sys.path:
        sys.path.append(str(DATA))
    return importlib.import_module("release_program")


def names():
    """Each name of the API page, but those that the earlier release had in just this form."""
    page = (Path(stepstones.__file__).parents[2] / "docs/reference/api.md").read_text("utf-8")
    before, found = json.loads((DATA.with_name("release") / "names.json").read_text()), {}
    for path in re.findall(r"^::: (.*)", page, re.M):
        module = importlib.import_module(path)
        for name in module.__all__:
            thing, key = getattr(module, name), f"{path}:{name}"
            described = {} if name == "UserError" else earlier["description"](thing)
            if path != "stepstones" and getattr(stepstones, name, None) is thing:
                described = {}  # It is described under its shortest name.
            elif inspect.isabstract(thing):
                described["required"] = sorted(thing.__abstractmethods__)
            if name in ("Search", "Study"):
                del described["parameters"]  # They are of private types.
            if before.get(key) != described:
                found[key] = described
    return found


def flags(command):
    from stepstones.cli import main

    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        main([command, "--help"])
    return sorted(set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", text.getvalue())))


def team_episode(env_id):
    """The return of at most 30 cycles of seeded, allowed actions, followed by the last state."""
    env, rng = pettingzoo.make("parallel", env_id), np.random.default_rng(0)
    (observations, infos), total = env.reset(seed=0), 0.0
    for _ in range(30):
        if not env.agents:
            break
        allowed = {agent: np.flatnonzero(infos[agent]["action_mask"]) for agent in env.agents}
        actions = {agent: int(rng.choice(choices)) for agent, choices in allowed.items()}
        observations, rewards, _, _, infos = env.step(actions)
        total += sum(rewards.values())
    return [total, *(row.mean() for row in observations.values()), *env.state()]


def vector_steps(env_id):
    """For each of 11 steps of two slots: the mean observation, the reward and the two flags."""
    envs, rng = gym.make_vec(env_id, 2, **VECTORS[env_id]), np.random.default_rng(0)
    envs.reset(seed=1)
    rows = []
    for _ in range(11):
        is_box = envs.single_action_space.shape
        actions = rng.uniform(-1, 1, (2, 2)) if is_box else rng.integers(3, size=2)
        observations, rewards, terminated, truncated, _ = envs.step(actions)
        rows += [observations.mean(), rewards.sum(), terminated.sum(), truncated.sum()]
    return rows


def episodes(case):
    form, env_id = case.split()
    if form == "single":
        return [value for seed in range(2) for value in earlier["episode"](env_id, seed)]
    return team_episode(env_id) if form == "team" else vector_steps(env_id)


def short_run(case, output, generations=4):
    if case in CASES:
        env, algorithm, variant, others = CASES[case]
        chosen = {"env": ENVS[env], "algorithm": algorithm, "variant": variant, **others}
        chosen["episodes"] = 1 if "maze" in ENVS[env]["name"] else 2
    else:
        chosen = program().CASES[case]
    budget = {"generations": generations, "stop_when_solved": False, "progress": False}
    return stepstones.run(**program().SMALL | chosen, **budget, output=str(output))


def figures_of(run):
    """Its folder, its log, its held-out score and every setting that says what it does."""
    config = {key: value for key, value in run.config.items() if key != "output"}
    score = round(run.summary["holdout_objective"], 6)
    return earlier["figures_of"](run) | {"holdout_objective": score, "config": config}


def _rounded(values):
    return [round(float(value), 5) for value in values]


def main():
    known = json.loads((DATA.with_name("release") / "episodes.json").read_text())
    forms = [f"single {name}" for name in gym.registry if "RoboCup" in name and name not in known]
    forms += [f"team stepstones/KeepawayTeam-{n}v{n - 1}-v0" for n in range(3, 7)]
    forms += [f"vector {name}" for name in VECTORS]
    with tempfile.TemporaryDirectory() as output:
        cases, uses = [*CASES, *program().CASES], program().USES
        observed = {
            "names": names(),
            "flags": {command: flags(command) for command in COMMANDS},
            "episodes": {case: _rounded(episodes(case)) for case in forms},
            "runs": {case: figures_of(short_run(case, output)) for case in cases},
        }
        with contextlib.chdir(DATA):
            for case in STORED:
                folder = short_run(case, "runs", generations=2).folder
                for name in ("run.log", ".lock"):
                    (folder / name).unlink(missing_ok=True)
        # These come last, since they register names, which the parts would then go by.
        observed["uses"] = {use.__name__: _rounded(use(f"{output}/{use.__name__}")) for use in uses}
    for name, entries in observed.items():
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
        (DATA / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
