"""Checks seeded combinations of algorithm, variant, map, spaces, racing, workers and interruption.

For each, a run that was interrupted and resumed must equal an unbroken one in every file. Its
held-out score must equal what its champion and its export get when they are played from outside,
singly and in a batch. The tests check the first few combinations.
"""

import argparse
import contextlib
import json
import random
import runpy
import tempfile
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import yaml
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_equal

import stepstones
from stepstones.runs import files
from stepstones.search.seeds import episode_seeds

GENERATIONS, TEST_EPISODES = 5, 4
OBSERVATIONS = {
    "Box": spaces.Box(-2, 3, (3,)),
    "matrix": spaces.Box(0, 1, (2, 2)),
    "Discrete": spaces.Discrete(4, start=1),
    "MultiBinary": spaces.MultiBinary(3),
    "Dict": spaces.Dict(a=spaces.Box(-1, 1, (2,)), b=spaces.MultiDiscrete([2, 3])),
}
ACTIONS = {
    "Box": spaces.Box(-1, 4, (2,)),
    "Discrete": spaces.Discrete(3, start=-1),
    "masked": spaces.Discrete(4),
    "MultiDiscrete": spaces.MultiDiscrete([2, 3]),
    "MultiBinary": spaces.MultiBinary(2),
    "Dict": spaces.Dict(a=spaces.Discrete(2), b=spaces.Box(0, 1, (1,))),
}
CHOICES: dict[str, list[Any]] = {
    "algorithm": [
        "neat",
        {"name": "neat", "recurrent": True, "hidden": 1},
        "neat_stock",
        "hyperneat",
        "rtneat",
        "ga",
        "cma_es",
        {"name": "cma_es", "strategy": "separable"},
    ],
    "variant": ["os", "ns", "ons", "nslc", "gns", "random", "me_os", "me_ns", "me_robust"],
    "map": [{"name": "grid", "cells": 4}, {"name": "cvt", "cells": 9}, {"name": "unstructured"}],
    "observation": list(OBSERVATIONS),
    "action": list(ACTIONS),
    "racing": [False, True],
    "keep_evaluations": [False, True],
    "workers": ["none"] * 4 + ["threads"] * 3 + ["processes"],
    "interruption": ["extension", "callback error", "Ctrl-C", "environment error", "left block"],
    "after": list(range(1, GENERATIONS)),
    "seed": list(range(100)),
}


class Wander(gym.Env):
    """Random observations, and a reward for actions that suit them. Episodes last 3 to 5 steps."""

    def __init__(self, observation: str, action: str, trap: str) -> None:
        self.observation_space, self.action_space = OBSERVATIONS[observation], ACTIONS[action]
        self.is_masked, self.trap = action == "masked", Path(trap)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if self.trap.exists() and self.trap.read_text() == str(seed):
            raise ConnectionError("the simulator has gone")
        self.steps_left, self.place = self.np_random.integers(3, 6), np.zeros(2)
        return self.look()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        assert self.action_space.contains(action), action
        assert not self.is_masked or self.mask[action], "a masked action was chosen"
        chosen = spaces.flatten(self.action_space, action)
        turn = chosen @ np.linspace(0.3, 1.1, len(chosen)) + self.seen.mean()
        self.place += 0.2 * np.array([np.cos(turn), np.sin(turn)])  # The info shares this array.
        self.steps_left -= 1
        observation, info = self.look()
        return observation, 1 + float(np.sin(turn)), not self.steps_left, False, info

    def look(self) -> tuple[Any, dict[str, Any]]:
        observation = drawn(self.observation_space, self.np_random)
        self.seen = spaces.flatten(self.observation_space, observation)
        self.mask = self.np_random.permutation(np.int8([0, 0, 1, 1]))
        masks = {"action_mask": self.mask} if self.is_masked else {}
        return observation, {"place": self.place, **masks}


def drawn(space: Any, rng: np.random.Generator) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: drawn(part, rng) for key, part in space.items()}
    if isinstance(space, spaces.Box):
        return rng.uniform(space.low, space.high).astype(space.dtype)
    if isinstance(space, spaces.Discrete):
        return space.start + rng.integers(space.n)
    return rng.integers(getattr(space, "nvec", 2), size=space.shape).astype(space.dtype)


def combination(number: int) -> dict[str, Any]:
    rng = random.Random(number)
    return {name: rng.choice(values) for name, values in CHOICES.items()}


def check(chosen: dict[str, Any], folder: Path) -> str:
    """Check one combination. Returns "refused" if its parts refuse each other, else "passed"."""
    arguments = {key: chosen[key] for key in ("observation", "action")}
    arguments["trap"] = str(folder / "trap")
    measures = {"measures": ["place"], "axes": {"place": {"low": -1, "high": 1}}, "floor": 0}
    elite_map = {"cells": 3} if chosen["variant"] == "me_robust" else chosen["map"]
    settings = {key: chosen[key] for key in ("algorithm", "racing", "keep_evaluations", "seed")} | {
        "env": {"id": Wander, "kwargs": arguments, **measures},
        "variant": {"name": chosen["variant"], "map": elite_map},
        "population": 10,
        "episodes": 3 if chosen["racing"] else 1,
        "generations": GENERATIONS,
        "holdout": {"candidates": 2, "selection_episodes": 2, "test_episodes": TEST_EPISODES},
        "holdout.map_episodes": 1,
        "jobs": 1,
        "progress": False,
    }
    with warnings.catch_warnings(action="error", category=UserWarning):
        try:
            whole = stepstones.run(output=folder / "whole", **settings)
        except stepstones.UserError:
            if (folder / "whole").exists():
                raise
            return "refused"
        settings["output"] = folder / "twin"
        interrupt(settings, chosen, folder / "trap")
        with ThreadPoolExecutor(2) as threads:
            workers = {"threads": {"jobs": 2, "executor": threads}, "processes": {"jobs": 2}}
            twin = stepstones.run(**settings | workers.get(chosen["workers"], {}))
        assert twin.summary["resumed_at"] == [chosen["after"]]
        assert_equal(contents(twin.folder), contents(whole.folder))

        export = runpy.run_path(str(stepstones.export(twin.folder, folder / "policy.py")))
        seeds = episode_seeds(chosen["seed"], "test", TEST_EPISODES).tolist()
        for policy in (stepstones.load_policy(twin.folder), export["Policy"]()):
            for play in (singly, in_a_batch):
                score = np.mean(play(policy, arguments, seeds))
                assert_allclose(score, twin.summary["holdout_objective"], atol=1e-4)
    return "passed"


def interrupt(settings: dict[str, Any], chosen: dict[str, Any], trap: Path) -> None:
    """Begin the run, and end it in the chosen way after the chosen number of generations."""
    how, after = chosen["interruption"], chosen["after"]

    def fail(search: stepstones.Search) -> None:
        if search.generation == after:
            raise KeyboardInterrupt if how == "Ctrl-C" else ConnectionError

    with contextlib.suppress(KeyboardInterrupt, ConnectionError):
        if how == "extension":
            stepstones.run(**settings | {"generations": after})
        elif how == "left block":
            with stepstones.start(**settings) as search:
                while search.generation < after:
                    search.step()
        elif how == "environment error":
            trap.write_text(str(episode_seeds(chosen["seed"], "search", 1, after)[0]))
            stepstones.run(**settings)
        else:
            stepstones.run(callbacks=[fail], **settings)
    trap.unlink(missing_ok=True)


def contents(folder: Path) -> dict[str, Any]:
    """Return every file of a run, without what says when, where and on how many cores it ran."""
    found: dict[str, Any] = {path.name: path.read_bytes() for path in folder.iterdir()}
    for name in ("run.log", ".lock", "checkpoint.previous.npz"):
        found.pop(name, None)
    found["config.yaml"] = yaml.safe_load(found["config.yaml"]) | {"output": "", "jobs": 1}
    found["summary.json"] = json.loads(found["summary.json"]) | {"seconds": 0, "resumed_at": []}
    digests = json.loads(found["digests.json"])["files"]
    found["digests.json"] = digests | {"config.yaml": "", "summary.json": ""}
    found["checkpoint.npz"] = files.read_state(folder / "checkpoint.npz") | {"record": None}
    return found


def singly(policy: Any, arguments: dict[str, str], seeds: list[int]) -> list[float]:
    env, returns = Wander(**arguments), []
    for seed in seeds:
        policy.reset()
        (observation, info), total, ended = env.reset(seed=seed), 0.0, False
        while not ended:
            observation, reward, ended, _, info = env.step(policy(observation, info))
            total += reward
        returns.append(total)
    return returns


def in_a_batch(policy: Any, arguments: dict[str, str], seeds: list[int]) -> list[float]:
    envs = gym.vector.SyncVectorEnv([lambda: Wander(**arguments)] * len(seeds))
    policy.reset()
    observations, info = envs.reset(seed=seeds)
    returns, live = np.zeros(len(seeds)), np.ones(len(seeds), bool)
    while live.any():
        observations, rewards, ended, _, info = envs.step(policy(observations, info))
        returns += live * rewards
        live &= ~ended
    return list(returns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first combination's number")
    parser.add_argument("--count", type=int, default=500)
    options, outcomes = parser.parse_args(), Counter[str]()
    for number in range(options.first, options.first + options.count):
        with tempfile.TemporaryDirectory() as folder:
            try:
                outcome = check(combination(number), Path(folder))
            except Exception as error:
                print(f"{number} failed: {combination(number)}\n{error!r:.600}")
                outcome = "failed"
        outcomes[outcome] += 1
    print(dict(outcomes))
    raise SystemExit(bool(outcomes["failed"]))


if __name__ == "__main__":
    main()
