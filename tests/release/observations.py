"""What a program can observe of the installed stepstones, through public names alone.

`python tests/release/observations.py FOLDER` writes the files of `tests/data/release`.
"""

import ast
import importlib
import inspect
import json
import sys
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np

import stepstones

MODULES = [
    "testing",
    "contracts",
    "interface",
    "task",
    "tasks.base",
    "compiled",
    "networks.policy",
    "networks.genes",
    "envs.keepaway_v0",
    "envs.keepaway.baselines",
    "algorithms.neat.genome",
    *(f"analysis.{n}" for n in ("statistics", "maps", "plots", "map_plots", "page", "report")),
]
VARIANTS = ["os", "ns", "ons", "me_os", "me_ns", "me_ons", "me_robust", "gns", "ogns", "random"]
ENVS = {
    "maze_hard": {"max_steps": 100},
    "keepaway_3v2": {"max_seconds": 10},
    "maze_medium": {"max_steps": 100},
    "maze_large": {"max_steps": 100},
    "maze_random": {"max_steps": 100},
    "keepaway_4v3": {"max_seconds": 10, "rules": "strict"},
    "keepaway_5v4": {"max_seconds": 10},
    "keepaway_6v5": {"max_seconds": 10},
    "gym": {"id": "CartPole-v1", "max_steps": 40, "measures": ["observation_0"]},
}
# Every variant on two environments, and every algorithm on the rest.
RUNS = [
    f"{env} {algorithm} {variant}"
    for index, env in enumerate(ENVS)
    for algorithm in ("neat", "neat_stock", "hyperneat", "cma_es")
    for variant in (VARIANTS if index < 2 else ["me_os"])
    if algorithm != "cma_es" or not (variant in ("me_ns", "me_ons", "me_robust") or env == "gym")
] + ["gym cma_es os"]


def parameters(function):
    """Each parameter's name, kind and default, which is null if it is required."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def description(thing):
    """A function's parameters; a class's, with those of its public members; else nothing."""
    if inspect.isfunction(thing) or inspect.ismethod(thing):
        return {"parameters": parameters(thing)}
    if not (inspect.isclass(thing) and thing.__module__.startswith("stepstones")):
        return {}
    ours = [base for base in thing.__mro__ if base.__module__.startswith("stepstones")]
    names = sorted({name for base in ours for name in vars(base) if not name.startswith("_")})
    members = {name: description(getattr(thing, name)) for name in names}
    if fields := getattr(thing, "model_fields", None):
        return {"members": members, "fields": list(fields)}
    return {"members": members, "parameters": parameters(thing)}


def defined_names(module):
    names = list(getattr(module, "__all__", []))
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            stored = [n for n in ast.walk(node) if isinstance(getattr(n, "ctx", 0), ast.Store)]
            names += [each.id for each in stored if isinstance(each, ast.Name)]
    return [name for name in names if not name.startswith("_") and hasattr(module, name)]


def names():
    found = {f"stepstones:{n}": description(getattr(stepstones, n)) for n in dir(stepstones)}
    for module in (importlib.import_module(f"stepstones.{name}") for name in MODULES):
        for name in defined_names(module):
            found[f"{module.__name__}:{name}"] = description(getattr(module, name))
    return found


def episode(env_id, seed):
    """The return of at most 30 seeded random steps, followed by the last observation."""
    env, rng = gym.make(env_id), np.random.default_rng(seed)
    env.reset(seed=seed)
    total = 0.0
    for _ in range(30):
        action = rng.uniform(-1, 1, 2) if env.action_space.shape else int(rng.integers(3))
        observation, reward, terminated, truncated, _ = env.step(action)
        total += reward
        if terminated or truncated:
            break
    return [round(float(value), 5) for value in (total, *observation)]


def short_run(case, output, generations=3):
    env, algorithm, variant = case.split()
    return stepstones.run(
        env={"name": env} | ENVS[env],
        algorithm=algorithm,
        variant=variant,
        population=24,
        generations=generations,
        episodes=1 if env.startswith("maze") else 2,
        stop_when_solved=False,
        holdout={"candidates": 2, "selection_episodes": 2, "test_episodes": 4, "map_episodes": 1},
        output=output,
        progress=False,
    )


def figures_of(run):
    return {"folder": run.folder.name, "generations": run.generations.round(6).to_dict("list")}


def main(folder):
    ids = [env_id for env_id in gym.registry if env_id.startswith("stepstones/")]
    ids.remove("stepstones/Maze-v0")  # It needs a file.
    with tempfile.TemporaryDirectory() as output:
        observed = {
            "names": names(),
            "episodes": {env_id: [episode(env_id, seed) for seed in range(3)] for env_id in ids},
            "runs": {case: figures_of(short_run(case, output)) for case in RUNS},
        }
    for name, entries in observed.items():
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
        (folder / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
