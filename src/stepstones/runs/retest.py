"""Tests a stored champion, or a baseline policy, on fresh episodes."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.config.composer import Composer
from stepstones.config.resolve import env_settings
from stepstones.contracts import Policy
from stepstones.contracts.environment import EnvSettings
from stepstones.contracts.settings import merged
from stepstones.envs.vector import whole_number
from stepstones.registry import registry
from stepstones.runs import files
from stepstones.runs.champion import Champion
from stepstones.runs.stored import CONFIG, Run
from stepstones.search import holdout
from stepstones.search.evaluation import Evaluator, episode_seeds

MAX_EPISODES = 1_000_000


def stored_env(run: Run, *, trust: bool = False) -> EnvSettings:
    """A run's environment. Unless `trust`, refuses one that would import a module or take kwargs.

    Other people's environments can be told through their arguments to open or run anything.
    """
    config = run.config
    with files.reading(run.folder / CONFIG):
        env = env_settings(config["env"])
    risks = [f"import {env.imports()}"] if env.imports() else []
    if kwargs := getattr(env, "kwargs", None):
        risks.append(f"pass {kwargs} to the environment")
    if risks and not trust:
        raise ValueError(
            f"making the environment of {run.folder} would {' and '.join(risks)}. If you trust "
            "that, add --trust"
        )
    return env


def other_env(
    champion: Champion, base: dict[str, Any], name: str | None, overrides: Sequence[str]
) -> EnvSettings:
    """The option `name`, or else `base`, with overrides such as `env.rules=strict`."""
    composer = Composer()
    for override in overrides:
        if not override.startswith("env."):
            raise ValueError(f"{override!r}: only settings under env can be changed here")
    arguments = composer.expand([f"env={name or 'gym'}", *overrides], multirun=False)[0]
    chosen = composer.config(arguments)["env"]
    if name is None:
        chosen = merged(base, {k: v for k, v in chosen.items() if k not in ("name", "kind")})
    elif chosen["kind"] == base.get("kind"):  # Another size of the same game keeps its rules.
        chosen = merged({k: base[k] for k in ("rules", "observation") if k in base}, chosen)
    if any(override.startswith("env.path=") for override in overrides):
        chosen["text"] = None
    settings = champion.algorithm_settings()
    observation = registry().find("algorithm", settings.name).load().observation(settings)
    return env_settings(chosen | {"measures": (), "axes": {}}).completed(observation)


def retest(
    champion: Champion, env: EnvSettings, episodes: int | None = None, seed: int = 0
) -> holdout.Score:
    """By default 500 episodes, or one if the task has no noise."""
    task = env.task()
    episodes = (500 if task.noisy else 1) if episodes is None else episodes
    seeds = episode_seeds(
        whole_number("seed", seed, 0, 2**63),
        "retest",
        whole_number("episodes", episodes, 1, MAX_EPISODES),
    )
    algorithm = champion.new_algorithm(task)
    policy = algorithm.policy([champion.genome_for(algorithm)])
    with contextlib.closing(Evaluator(env, task)) as evaluator:
        return holdout.score(evaluator, policy, seeds, algorithm.settings.name)


class _Baseline(Policy):
    def __init__(self, choose: Callable[[Any], Any], choices: int) -> None:
        self._choose = choose
        self._one_hot = np.eye(choices, dtype=np.float32)

    def act(
        self, observations: NDArray[np.float32], slots: NDArray[np.intp]
    ) -> NDArray[np.float32]:
        return np.asarray(self._one_hot[self._choose(observations)])


def baseline_scores(env: EnvSettings, episodes: int = 500) -> dict[str, holdout.Score]:
    """How each of the environment's fixed policies does. Most environments have none."""
    baselines = env.baselines(seed=0)
    if not baselines:
        return {}
    env = env.model_copy(update={"observation": None})
    task, seeds = env.task(), episode_seeds(0, "retest", episodes)
    with contextlib.closing(Evaluator(env, task)) as evaluator:
        return {
            name: holdout.score(evaluator, _Baseline(choose, task.interface.outputs), seeds, name)
            for name, choose in baselines.items()
        }
