"""Steps many Gymnasium or PettingZoo environments side by side, with one policy call per step."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium.wrappers import OrderEnforcing, TimeLimit
from numpy.typing import NDArray

from stepstones.contracts import Policy, Runner, Task, returned
from stepstones.contracts.acting import Actor, MisfitError, mask_in
from stepstones.envs.compiled.controller import Played
from stepstones.errors import UserError, located
from stepstones.tasks import measures
from stepstones.tasks.outside import SteppedSettings
from stepstones.tasks.teams import Team

# Large batches spread the fixed cost of a policy call, but their instances overflow the processor's
# caches. So a batch has as many episodes as can be stepped in this time, and at least this many.
_SECONDS_PER_BATCH, _MIN_BATCH_SIZE = 3e-3, 16


class _Instance(NamedTuple):
    """An environment whose outer `TimeLimit` and `OrderEnforcing` wrappers have been removed.

    The runner does their work itself, which is faster.
    """

    env: Any
    limit: float  # The step limit of the removed wrappers, or infinity.


class _InstancePool:
    """A pool of up to `capacity` instances, made on demand and reused across generations."""

    def __init__(self, make: Callable[[], Any], capacity: int) -> None:
        self._make, self._capacity = make, capacity
        self._made: list[_Instance] = []
        self.idle: list[_Instance] = []
        self.cautions: tuple[str, ...] = ()

    def take(self) -> _Instance | None:
        """Return an idle or new instance, or None if all are in use and no more can be made.

        Some emulators allow only one instance per process, and a user's function may return the
        same instance every time. In both cases the pool stops growing, and records a warning.
        """
        if self.idle or len(self._made) == self._capacity:
            return self.idle.pop() if self.idle else None
        try:
            env = self._make()
            if self._made and _innermost(env) is _innermost(self._made[0].env):
                raise UserError("it is the same one again")
        except UserError as error:
            if not self._made:
                raise
            self._capacity = len(self._made)
            self.cautions = (
                f"another instance of the environment could not be had ({error}), so each process "
                f"holds {self._capacity}. env.instances={self._capacity} says so beforehand",
            )
            return None
        limit = float("inf")
        while type(env) in (TimeLimit, OrderEnforcing):
            env, limit = env.env, min(limit, vars(env).get("_max_episode_steps", limit))
        self._made.append(_Instance(env, limit))
        return self._made[-1]

    def reclaim(self) -> None:
        """Mark every instance as idle, including those whose episodes were ended by an error."""
        self.idle = self._made[::-1]

    def close(self) -> None:
        self.idle.clear()
        while self._made:
            self._made.pop().env.close()


class _Episode:
    """The state of one episode that is being played.

    Attributes:
        index: Its row in the results.
        slot: Its index among the episodes for which the policy keeps a memory.
        step: The instance's `step` method.
        steps: The number of steps played.
        limit: The number of steps after which it is truncated, or 0 once it has ended.
        total: The sum of its rewards.
        observation: A copy of the latest observation.
        mask: A copy of the latest action mask or None. For a team, a dict of those by agent.
    """

    __slots__ = (
        *("index", "instance", "limit", "mask", "observation"),
        *("seed", "slot", "step", "steps", "total"),
    )
    observation: Any
    mask: Any

    def __init__(self, instance: _Instance, index: int, seed: int, max_steps: int) -> None:
        self.instance, self.step = instance, instance.env.step
        self.index, self.slot, self.seed = index, index, seed
        self.total, self.steps, self.limit = 0.0, 0, min(max_steps, instance.limit)


class GymRunner(Runner):
    """A runner that plays episodes of a Gymnasium environment or of a `Team`.

    When an episode ends, the next one takes over its instance, so that the policy's batches stay
    full. Instances may share one output buffer, so each result is copied before the next instance
    is called. A team's measures are those of its first agent, over the steps in which it played.

    Args:
        settings: The environment's settings.
        task: The environment's task.
        make: A function that makes an instance of the environment.
        capacity: The largest number of instances to keep.
    """

    def __init__(
        self, settings: SteppedSettings, task: Task, make: Callable[[], Any], capacity: int
    ) -> None:
        self._settings, self._task, self._instances = settings, task, _InstancePool(make, capacity)
        self._space, self._successes = settings.sample().observation_space, settings.successes()
        self._seconds, self._steps = 1.0e-3, 1  # Totals so far, to estimate a step's time.
        self._was_cut = False
        names = task.measure_sizes
        self._each_step = [name for name in names if settings.reduce.get(name, "last") != "last"]
        self._last_step = [name for name in names if name not in self._each_step]
        self._reads_each_step = bool(self._each_step) or settings.succeeds_at_any_step
        self._is_team = settings.sample().is_team
        self._copy_mask = _team_masks if self._is_team else _mask
        # A team copies its observations itself. For a plain array space, `np.array` both copies
        # an observation and converts one that is a list.
        first = task.interface.observation[0]
        copy: Any = np.array if first.key is None and first.shape else returned.copied
        self._copy = tuple if self._is_team else copy

    def play(self, policy: Policy, owners: NDArray[np.intp], seeds: NDArray[np.int64]) -> Played:
        count, actor = len(owners), Actor(policy, self._task.interface)
        self._played = Played(np.zeros(count), np.zeros(count, bool), np.zeros(count, np.int64), {})
        self._tally = measures.Tally(self._task.measure_sizes, self._settings.reduce, count)
        waiting, live = list(enumerate(seeds.tolist()))[::-1], list[_Episode]()
        self._instances.reclaim()
        if policy.has_independent_slots:
            policy.start(owners.repeat(self._task.agents))
        choose = self._team_actions if self._is_team else self._actions
        while live or waiting:
            if waiting and (policy.has_independent_slots or not live):
                self._begin(policy, owners, waiting, live)
            slots, start, batches = np.array([each.slot for each in live]), time.perf_counter(), 1
            # Step until an episode ends, but review the batch size after at most 32 steps.
            while not self._step(live, choose(actor, live, slots)) and batches < 32:
                batches += 1
            self._seconds += time.perf_counter() - start
            self._steps += batches * len(live)
            live = [episode for episode in live if episode.limit]
        cautions = self._settings.cautions(was_cut=self._was_cut) + self._instances.cautions
        return self._played._replace(
            measures=self._tally.results(), cautions=cautions + self._successes.cautions()
        )

    def close(self) -> None:
        self._instances.close()

    def _begin(
        self,
        policy: Policy,
        owners: NDArray[np.intp],
        waiting: list[tuple[int, int]],
        live: list[_Episode],
    ) -> None:
        """Start waiting episodes until the batch is full or no instance is free.

        Each is moved from `waiting`, where it is a pair of its index and its seed, into `live`.
        """
        batch_size = max(_MIN_BATCH_SIZE, _SECONDS_PER_BATCH * self._steps / self._seconds)
        while waiting and (len(live) < batch_size or not policy.has_independent_slots):
            if (instance := self._instances.take()) is None:
                break
            live.append(episode := _Episode(instance, *waiting.pop(), self._settings.max_steps))
            try:
                result = instance.env.reset(seed=episode.seed)
            except Exception as error:
                located(error, self._location(episode))
                raise
            try:
                observation, info = result
                episode.observation, episode.mask = self._copy(observation), self._copy_mask(info)
            except (TypeError, ValueError) as error:
                raise self._located_error(
                    error, episode, "reset must return (observation, info)"
                ) from None
        if not policy.has_independent_slots:  # Such a policy starts all its episodes together.
            policy.start(owners[[episode.index for episode in live]].repeat(self._task.agents))
            for slot, episode in enumerate(live):
                episode.slot = slot

    def _actions(self, actor: Actor, live: list[_Episode], slots: NDArray[np.intp]) -> list[Any]:
        """Return the policy's action in each live episode of a single-agent environment."""
        observations, masks = [each.observation for each in live], None
        for each in live:
            if each.mask is not None:
                masks = [each.mask for each in live]
                break
        try:
            return actor.actions(slots, observations, masks)
        except MisfitError as error:
            raise located(error, self._location(live[error.row])) from None

    def _team_actions(
        self, actor: Actor, live: list[_Episode], slots: NDArray[np.intp]
    ) -> list[Any]:
        """Return a list of the agents' actions for each live episode, with None for absent agents.

        The policy is not called for an absent agent, so that agent's memory does not change.
        """
        agents = self._task.agents
        actions: list[list[Any]] = [[None] * agents for _ in live]
        rows = [(row, each, agent) for row, each in enumerate(live) for agent in each.mask]
        if not rows:
            return actions
        try:
            chosen = actor.actions(
                np.array([agents * each.slot + agent for _, each, agent in rows]),
                [each.observation[agent] for _, each, agent in rows],
                [each.mask[agent] for _, each, agent in rows],
            )
        except MisfitError as error:
            raise located(error, self._location(rows[error.row][1])) from None
        for (row, _, agent), action in zip(rows, chosen, strict=True):
            actions[row][agent] = action
        return actions

    def _step(self, live: list[_Episode], actions: list[Any]) -> bool:
        """Step each live episode, and return whether any ended.

        This is the hot loop, so it avoids calls and attribute look-ups where it can.
        """
        copy, copy_mask, reads_each_step = self._copy, self._copy_mask, self._reads_each_step
        ended, array = False, np.ndarray
        for episode, action in zip(live, actions):  # noqa: B905  (a keyword slows the call)
            episode.steps += 1
            try:
                result = episode.step(action)
            except Exception as error:
                located(error, self._location(episode))
                raise
            try:
                observation, reward, terminated, truncated, info = result
                episode.observation = (
                    observation.copy() if type(observation) is array else copy(observation)
                )
                episode.mask = copy_mask(info) if info else None
                episode.total += (
                    reward if type(reward) is float else returned.number(reward, "a reward")
                )
                if reads_each_step:
                    self._read_step(episode, info)
                if terminated or truncated or episode.steps == episode.limit:
                    self._end(episode, terminated, truncated, info)
                    ended = True
            except (TypeError, ValueError) as error:
                rule = "step must return (observation, reward, terminated, truncated, info)"
                raise self._located_error(error, episode, rule) from None
        return ended

    def _infos(self, info: Any) -> tuple[Mapping[str, Any], ...]:
        """Return each agent's info, and raise a UserError if one is not a dict."""
        infos = info["agents"] if self._is_team else (info,)
        for each in infos:
            if type(each) is not dict and not isinstance(each, Mapping):
                raise UserError(f"an info must be a dict, not {each!r:.80}")
        return infos

    def _read_step(self, episode: _Episode, info: Any) -> None:
        """Record the measures and the success flag that are read at every step."""
        infos = self._infos(info)
        if not self._is_team or info["first_played"]:
            self._measure(self._each_step, episode, infos[0])
        if self._settings.succeeds_at_any_step:
            self._played.successes[episode.index] |= self._successes.of_one(infos)

    def _measure(self, names: list[str], episode: _Episode, info: Mapping[str, Any]) -> None:
        """Add this step's value of each measure in `names` to the tally, if it has a value."""
        observation = episode.observation[0] if self._is_team else episode.observation
        for name in names:
            if (value := measures.read(name, self._space, observation, info)) is not None:
                self._tally.add(name, episode.index, value)

    def _end(self, episode: _Episode, terminated: Any, truncated: Any, info: Any) -> None:
        """Record an episode's results, free its instance, and set its `limit` to 0 as ended."""
        is_over = returned.flag(terminated, "terminated") | returned.flag(truncated, "truncated")
        self._was_cut |= not is_over and episode.limit < episode.instance.limit
        infos, played, index = self._infos(info), self._played, episode.index
        self._measure(self._last_step, episode, infos[0])
        for name, steps in self._tally.steps.items():
            if not steps[index]:
                keys = list(measures.offered(infos[0]))
                raise UserError(f"the last info has no {name!r}, only {keys}")
        played.returns[index], played.ticks[index] = episode.total, episode.steps
        if is_over or not self._is_team or self._settings.success:
            played.successes[index] |= self._successes.of_one(infos)
        episode.limit = 0
        self._instances.idle.append(episode.instance)

    def _located_error(self, error: Exception, episode: _Episode, rule: str) -> UserError:
        """Return a UserError that names the episode. Any other `error` is explained by `rule`."""
        problem = error if isinstance(error, UserError) else UserError(f"{rule}: {error}")
        return located(problem, self._location(episode))

    def _location(self, episode: _Episode) -> str:
        """Return the part of an error message that names the environment, step and seed."""
        when = f"step {episode.steps}" if episode.steps else "the reset"
        return f"in env {self._settings.id}, at {when} of the episode of seed {episode.seed}"


def _mask(info: Any) -> Any:
    """Return a copy of the mask in an info, or None."""
    mask = mask_in(info)
    return mask if mask is None else returned.copied(mask)


def _team_masks(info: Any) -> Any:
    """Return a copy of the mask, or None, for each agent that is present, by the agent's index."""
    return {agent: _mask(info["agents"][agent]) for agent in info["present"]}


def _innermost(env: Any) -> Any:
    """Return the object inside a `Team` or inside Gymnasium's wrappers."""
    return env.parallel_env if isinstance(env, Team) else env.unwrapped
