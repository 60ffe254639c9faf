"""Tests a stored champion, or a baseline policy, on fresh episodes."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.config.composer import Composer
from stepstones.config.overrides import without_replaced_files
from stepstones.config.resolve import env_settings
from stepstones.config.run_settings import RunSettings
from stepstones.contracts import Interface, Policy
from stepstones.contracts.environment import Environment
from stepstones.contracts.settings import merged
from stepstones.envs.arguments import whole_number
from stepstones.envs.compiled.controller import Played
from stepstones.errors import UserError, refusals
from stepstones.registry import registry
from stepstones.runs import files
from stepstones.runs.champion import Champion
from stepstones.runs.stored import CONFIG, Run
from stepstones.search import holdout
from stepstones.search.evaluators.local import SteppedEvaluator, local_evaluator, task_of
from stepstones.search.seeds import episode_seeds

MAX_EPISODES = 1_000_000
_TYPICAL_CANDIDATES = 21  # The episodes among which `typical_episode` chooses.


def stored_env(run: Run, *, trust: bool = False) -> Environment:
    """Return the environment in a run's `config.yaml`.

    Unless `trust` is True, one that would import a module or pass `kwargs` raises a UserError,
    since either can run arbitrary code.
    """
    config = run.config
    with files.reading(run.folder / CONFIG):
        stored = dict(config["env"])
    registry().require_stored("environment", stored.get("kind"))
    with files.decoding(run.folder / CONFIG):
        env = env_settings(stored)
        for path, content in env.file_settings.items():
            if getattr(env, path) is not None and getattr(env, content) is None:
                raise ValueError(
                    f"it has env.{path} without env.{content}, and no other file is read"
                )
    if env.risks() and not trust:
        raise UserError(
            f"making the environment of {run.folder} would {' and '.join(env.risks())}. If you "
            "trust that, add --trust"
        )
    return env


def other_env(
    champion: Champion, base: Mapping[str, Any], name: str | None, overrides: Sequence[str]
) -> Environment:
    """Return another environment for a champion to play in.

    Args:
        champion: The genome that is to play. Its algorithm may choose the kind of observation.
        base: The settings of the run's environment.
        name: An option of the group `env` to change to, or None to keep `base`.
        overrides: Further changes, such as `env.rules=strict`.
    """
    composer = Composer()
    for override in overrides:
        if not override.startswith("env."):
            raise UserError(f"{override!r}: only settings under env can be changed here")
    arguments = composer.expand(overrides, multirun=False)[0]
    changes = composer.values(arguments).get("env", {})
    if name is not None:
        option = composer.config([f"env={name}"])["env"]
        base = _carried_over(base, option)
    env_type = registry().find("environment", base.get("kind")).load()
    config = merged(without_replaced_files(base, changes), changes)
    config = {key: value for key, value in config.items() if key not in env_type.measure_settings}
    env = env_settings(config | {"measures": ()})
    algorithm = champion.algorithm_settings()
    observation = registry().find("algorithm", algorithm.name).load().observation(algorithm)
    with refusals():
        return env.completed(observation)


def _carried_over(stored: Mapping[str, Any], option: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings of an option of `env`, laid over the stored ones that still apply.

    None apply if the kind differs. Otherwise all do, except the kind's `own_settings` and those
    that only repeat the definition of the run's own option.
    """
    if stored.get("kind") != option.get("kind"):
        return dict(option)
    env_type = registry().find("environment", option["kind"]).load()
    stored_option = registry().entries["env"].get(str(stored.get("name")))
    definition = stored_option.config if stored_option else {}
    dropped = {key for key in definition.keys() & stored.keys() if definition[key] == stored[key]}
    dropped |= set(env_type.own_settings)
    kept = without_replaced_files(stored, dropped | option.keys())
    return merged({key: value for key, value in kept.items() if key not in dropped}, option)


def retest(
    champion: Champion, env: Environment, episodes: int | None = None, seed: int = 0
) -> holdout.Score:
    """Return a champion's score on fresh episodes: by default 500, or one if there is no noise."""
    episodes = (500 if task_of(env).noisy else 1) if episodes is None else episodes
    return _score(champion, env, retest_seeds(seed, episodes))


def selection_score(run: Run, settings: RunSettings) -> float:
    """Return the champion's mean objective on the episodes on which it was chosen."""
    task = run.champion.task_in(settings.env)
    count = settings.holdout.selection_episodes if task.noisy else 1
    return _score(
        run.champion, settings.env, episode_seeds(settings.seed, "selection", count)
    ).objective


def _score(champion: Champion, env: Environment, seeds: NDArray[np.int64]) -> holdout.Score:
    return holdout.score(_played(champion, env, seeds), champion.task_in(env))


def _played(champion: Champion, env: Environment, seeds: NDArray[np.int64]) -> Played:
    task = champion.task_in(env)
    encoding = champion.encoding(task)
    genome = champion.genome_for(encoding)
    with contextlib.closing(local_evaluator(env, task)) as evaluator:
        return evaluator.play(encoding, [genome], seeds)


def typical_episode(champion: Champion, env: Environment, mean: float) -> tuple[int, float]:
    """Return the seed and the return of a replay whose return is close to `mean`.

    On a noisy task, the nearest of the replays with the first 21 seeds is chosen.
    """
    task = champion.task_in(env)
    seeds = np.concatenate(
        [retest_seeds(seed, 1) for seed in range(_TYPICAL_CANDIDATES if task.noisy else 1)]
    )
    returns = _played(champion, env, seeds).returns[0]
    nearest = int(np.abs(returns - mean).argmin())
    return nearest, float(returns[nearest])


def retest_seeds(seed: int, episodes: int) -> NDArray[np.int64]:
    """Return the (episodes,) episode seeds that `stepstones evaluate --seed` plays."""
    with refusals():
        whole_number("seed", seed, 0, 2**63)
        return episode_seeds(seed, "retest", whole_number("episodes", episodes, 1, MAX_EPISODES))


class _Baseline(Policy):
    """A `Policy` that wraps a function from a batch of observations to actions."""

    def __init__(self, choose: Callable[[Any], Any], interface: Interface) -> None:
        self._choose, self._interface = choose, interface

    def act(self, observations: NDArray[np.float32], slots: NDArray[np.intp]) -> NDArray[Any]:
        return self._interface.action.outputs(self._choose(observations))


def baseline_scores(env: Environment, episodes: int = 500) -> dict[str, holdout.Score]:
    """Return the score of each of the environment's baseline policies, by name. Most have none."""
    baselines = env.baselines(seed=0)
    if not baselines:
        return {}
    dropped = {*env.measure_settings, *env.sensing_settings}
    env = env_settings(env.model_dump(exclude=dropped) | {"measures": ()}).completed(None)
    task, seeds, scores = task_of(env), retest_seeds(0, episodes), {}
    with contextlib.closing(local_evaluator(env, task)) as evaluator:
        assert isinstance(evaluator, SteppedEvaluator), "only tasks of policies have baselines"
        for name, choose in baselines.items():
            policy = _Baseline(choose, task.interface)
            played = evaluator.play_policy(policy, 1, seeds, f"baseline {name}")
            scores[name] = holdout.score(played, task)
    return scores
