"""EnvPool's environments (Weng et al. 2022), which step in C++. They need the `envpool` extra."""

import contextlib
import functools
import warnings
from typing import Any, ClassVar

import gymnasium
import numpy as np
from numpy.typing import NDArray

from stepstones.contracts import Interface, Policy, Runner, Task
from stepstones.contracts.acting import Actor, MisfitError, mask_in
from stepstones.contracts.spaces import Piece
from stepstones.errors import UserError, describe, located
from stepstones.tasks import measures
from stepstones.tasks.outside import Sample, SamplingPolicy, SteppedSettings

_NO_LIMIT = 2**31 - 1  # EnvPool's `max_episode_steps` for a task without a limit.


class EnvPoolSettings(SteppedSettings):
    """The settings of `env.kind=envpool`. EnvPool is given one thread in each process."""

    max_slots: ClassVar[int] = 512

    id: str
    """The name of a task in `envpool.list_all_envs()`, such as Hopper-v5."""

    def pool(self, seeds: NDArray[np.int64], **options: Any) -> Any:
        """Make a pool with one environment for each seed, passing `options` to `envpool.make`.

        EnvPool accepts seeds only when a pool is made, and only as 32-bit integers.
        """
        try:
            import envpool
        except ImportError:
            raise UserError(
                "env=envpool needs the extra of that name: pip install envpool"
            ) from None
        options |= {"num_envs": len(seeds), "seed": seeds.astype(np.int32).tolist()}
        try:
            with warnings.catch_warnings():
                # Gymnasium warns when EnvPool casts the bounds of its spaces to float32. A pool
                # builds each space when it is first read, so both are read here.
                warnings.filterwarnings("ignore", ".*precision lowered")
                pool = envpool.make(self.id, "gymnasium", num_threads=1, **options, **self.kwargs)
                _ = pool.observation_space, pool.action_space
                return pool
        except Exception as error:
            cause = "EnvPool has no such task" if self.id not in envpool.list_all_envs() else None
            raise UserError(f"cannot make env.id={self.id}: {cause or describe(error)}") from error

    def imports(self) -> None:
        return None

    def process_setup(self) -> None:
        return None

    def make(self, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
        return gymnasium.wrappers.TimeLimit(_Single(self, render_mode), self.max_steps)

    def runner(self, task: Task) -> Runner:
        return _PoolRunner(self, task)

    def take_sample(self) -> Sample:
        pool = self.pool(np.zeros(1, np.int64))
        with contextlib.closing(pool):
            if pool.config["max_num_players"] != 1:
                raise UserError(f"env.id={self.id} has several players, and only one is supported")
            interface = Interface.of(pool.observation_space, pool.action_space, scale=True)
            (observations, info), limit = pool.reset(), pool.config["max_episode_steps"]
        try:
            Actor(SamplingPolicy(interface), interface).outputs(
                np.zeros(1, np.intp), observations, info
            )
        except MisfitError as error:
            raise UserError(f"env.id={self.id} cannot be searched: {error}") from None
        return Sample(
            pool.observation_space,
            interface.model_copy(update={"mask_in_info": mask_in(info) is not None}),
            sizes={
                name: measures.size_of(name, info[name][0])
                for name in (*self.measures, *self.recorded)
                if name in info
            },
            env_step_limit=None if limit == _NO_LIMIT else limit,
        )


class _PoolRunner(Runner):
    """A runner that plays all episodes in one pool, and steps only those that have not ended."""

    def __init__(self, settings: EnvPoolSettings, task: Task) -> None:
        self._settings, self._task, self._successes = settings, task, settings.successes()

    def play(self, policy: Policy, owners: NDArray[np.intp], seeds: NDArray[np.int64]) -> Any:
        from stepstones.envs.compiled.controller import Played

        settings, interface, count = self._settings, self._task.interface, len(owners)
        returns, successes, ticks = np.zeros(count), np.zeros(count, bool), np.zeros(count, int)
        tally = measures.Tally(self._task.measure_sizes, settings.reduce, count)
        actor, at_any_step = Actor(policy, interface), settings.succeeds_at_any_step
        policy.start(owners)
        with contextlib.closing(settings.pool(seeds)) as pool:
            observations, info = pool.reset()
            rows: Any = slice(None)  # The rows of the last step whose episodes go on.
            live = info["env_id"]
            for step in range(1, settings.max_steps + 1):
                try:
                    outputs = actor.outputs(live.astype(np.intp), observations, info, rows)
                except MisfitError as error:
                    place = f"in env {settings.id}, in the episode of seed {seeds[live[error.row]]}"
                    raise located(error, place) from None
                actions = interface.actions(outputs)
                observations, rewards, terminated, truncated, info = pool.step(actions, live)
                live, rows = info["env_id"], slice(None)
                returns[live] += rewards
                for name in tally.steps:
                    tally.add(name, live, self._values(name, observations, info))
                if at_any_step:
                    successes[live] |= self._successes.of_batch(info)
                if (ended := terminated | truncated).any() or step == settings.max_steps:
                    ticks[live] = step
                    if not at_any_step:
                        successes[live] = self._successes.of_batch(info)
                    rows = np.flatnonzero(~ended)
                    if not len(live := live[rows]):
                        break
        cautions = settings.cautions(was_cut=len(live) > 0) + self._successes.cautions()
        return Played(returns, successes, ticks, tally.results(), cautions)

    def _values(self, name: str, observations: Any, info: dict[str, Any]) -> Any:
        """Return one step's values of the measure `name`, with a row for each stepped episode."""
        entry = measures.entry_of(name)
        if entry is None and name in info:
            return info[name]
        if entry is None and name != measures.OBSERVATION:
            raise UserError(f"the info of {self._settings.id} has no {name!r}, only {list(info)}")
        flat = self._unscaled.inputs(observations, slice(None))
        return flat if entry is None else flat[:, entry]

    @functools.cached_property
    def _unscaled(self) -> Piece:
        """The observation space as a `Piece` that flattens observations without scaling them."""
        return Piece.of(self._settings.sample().observation_space, scale=False)


class _Single(gymnasium.Env[Any, Any]):
    """A pool of one environment with Gymnasium's interface, for replays.

    Each reset makes a new pool, because a pool cannot be seeded again.
    """

    def __init__(self, settings: EnvPoolSettings, render_mode: str | None) -> None:
        self._settings, self.render_mode, sample = settings, render_mode, settings.sample()
        self._interface, self.observation_space = sample.interface, sample.observation_space
        self._observations = Piece.of(self.observation_space, scale=False)
        self._pool = settings.pool(np.zeros(1, np.int64))
        self.action_space = self._pool.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._pool.close()
        self._pool = self._settings.pool(np.array([seed or 0]), render_mode=self.render_mode)
        return self._first(*self._pool.reset())

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        batch, rewards, terminated, truncated, infos = self._pool.step(
            self._interface.action.stack([action])
        )
        observation, info = self._first(batch, infos)
        return observation, float(rewards[0]), bool(terminated[0]), bool(truncated[0]), info

    def render(self) -> Any:
        return self._pool.render()[0]

    def close(self) -> None:
        self._pool.close()

    def _first(self, observations: Any, infos: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Return the observation and the info of the pool's only environment."""
        info = {key: value[0] for key, value in infos.items() if isinstance(value, np.ndarray)}
        return self._observations.unstack(observations)[0], info
