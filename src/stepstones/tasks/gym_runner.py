"""Steps Gymnasium and PettingZoo environments side by side, with one call of the policy a step."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts import Policy, Runner, Task
from stepstones.contracts.interface import MASK
from stepstones.envs.compiled.controller import Played
from stepstones.errors import UserError, located
from stepstones.tasks import measures
from stepstones.tasks.instances import Instance, Instances
from stepstones.tasks.outside import SteppedSettings
from stepstones.tasks.teams import Team

# A call of the policy costs about 0.1 ms, and each further instance crowds the processor's caches.
# So as many are stepped side by side as take this long, and at least so many.
_SECONDS_A_BATCH, _FEWEST_SIDE_BY_SIDE = 3e-3, 16


class _Episode:
    """One episode in play. For a team, `observation` and `info` are as `Team` gives them."""

    __slots__ = (
        "env",
        "index",
        "info",
        "instance",
        "limit",
        "observation",
        "seed",
        "slot",
        "steps",
        "total",
    )
    observation: Any
    info: dict[str, Any]

    def __init__(self, instance: Instance, index: int, seed: int, max_steps: int) -> None:
        self.instance, self.env = instance, instance.env
        self.index, self.slot, self.seed = index, index, seed
        self.total, self.steps, self.limit = 0.0, 0, min(max_steps, instance.own_limit)

    def views(self) -> list[tuple[Any, dict[str, Any]]]:
        """Each agent's observation and info."""
        if isinstance(self.env, Team):
            return list(zip(self.observation, self.info["agents"], strict=True))
        return [(self.observation, self.info)]


class GymRunner(Runner):
    """As an episode ends, the next one takes over its instance, so that batches stay full."""

    def __init__(self, settings: SteppedSettings, task: Task, instances: Instances) -> None:
        self._settings, self._task, self._interface = settings, task, task.interface
        self._instances = instances
        self._seconds, self._steps = 1.0e-3, 1  # Spent in the environment's steps so far.
        self._cautions: tuple[str, ...] = settings.cautions(was_cut=False)
        self._space = settings.sample().observation_space
        self._mask_in_observation = any(piece.key == MASK for piece in task.interface.observation)

    def play(self, policy: Policy, owners: NDArray[np.intp], seeds: NDArray[np.int64]) -> Played:
        count, agents, sizes = len(owners), self._task.agents, self._task.measure_sizes
        played = Played(np.zeros(count), np.zeros(count, bool), np.zeros(count, np.int64), {})
        tally = measures.Tally(sizes, self._settings.reduce, count)
        each_step = [name for name in sizes if self._settings.reduce.get(name, "last") != "last"]
        at_the_end = [name for name in sizes if name not in each_step]
        waiting, live = list(enumerate(seeds.tolist()))[::-1], list[_Episode]()
        self._instances.reclaim()
        if policy.has_independent_slots:
            policy.start(owners.repeat(agents))
        while live or waiting:
            if waiting and (policy.has_independent_slots or not live):
                self._begin(policy, owners, waiting, live)
            ended = self._step(live, self._actions(policy, live))
            self._measure(tally, each_step, live, at_the_end=False)
            if ended:
                self._measure(tally, at_the_end, ended, at_the_end=True)
                for episode in ended:
                    self._end(episode, played, tally)
                    live.remove(episode)
                    self._instances.idle.append(episode.instance)
        cautions = filter(None, [*self._cautions, self._instances.caution])
        return played._replace(measures=tally.results(), cautions=tuple(cautions))

    def close(self) -> None:
        self._instances.close()

    def _begin(
        self,
        policy: Policy,
        owners: NDArray[np.intp],
        waiting: list[tuple[int, int]],
        live: list[_Episode],
    ) -> None:
        """Move episodes from `waiting`, where each is its index and seed, into `live`."""
        width = max(_FEWEST_SIDE_BY_SIDE, _SECONDS_A_BATCH * self._steps / self._seconds)
        while waiting and (len(live) < width or not policy.has_independent_slots):
            if (instance := self._instances.take()) is None:
                break
            live.append(episode := _Episode(instance, *waiting.pop(), self._settings.max_steps))
            try:
                episode.observation, episode.info = episode.env.reset(seed=episode.seed)
            except Exception as error:
                located(error, self._place(episode))
                raise
        if not policy.has_independent_slots:  # All its episodes start together.
            policy.start(owners[[episode.index for episode in live]].repeat(self._task.agents))
            for slot, episode in enumerate(live):
                episode.slot = slot

    def _actions(self, policy: Policy, live: list[_Episode]) -> list[Any]:
        interface, agents = self._interface, self._task.agents
        slots, is_team = np.array([episode.slot for episode in live]), isinstance(live[0].env, Team)
        if is_team:
            observations = [own for episode in live for own in episode.observation]
            infos = [own for episode in live for own in episode.info["agents"]]
            slots = (agents * slots[:, None] + np.arange(agents)).ravel()
        else:
            observations = [episode.observation for episode in live]
            infos = [episode.info for episode in live]
        try:
            inputs = interface.flatten_each(observations)
            is_sound = bool(np.isfinite(inputs).all())
        except (ValueError, TypeError, LookupError):
            is_sound = False
        if not is_sound:
            self._refuse_an_observation(live)
        outputs = policy.act(inputs, slots)
        if self._mask_in_observation or any(MASK in info for info in infos):
            try:
                outputs = np.array(list(map(interface.masked, outputs, observations, infos)))
            except (ValueError, TypeError, LookupError) as error:
                message = f"env {self._settings.id} gave an action_mask that does not fit: {error}"
                raise UserError(message) from error
        actions = interface.action.unstack(interface.actions(outputs))
        if is_team:
            return [actions[at : at + agents] for at in range(0, len(actions), agents)]
        return actions

    def _step(self, live: list[_Episode], actions: list[Any]) -> list[_Episode]:
        """Returns the episodes that have ended. This loop sets the pace, so it does little."""
        ended, start = [], time.perf_counter()
        for episode, action in zip(live, actions, strict=True):
            episode.steps += 1
            try:
                episode.observation, reward, terminated, truncated, episode.info = episode.env.step(
                    action
                )
            except Exception as error:
                located(error, self._place(episode))
                raise
            episode.total += reward if isinstance(reward, float) else self._number(reward, episode)
            if terminated or truncated:
                ended.append(episode)
            elif episode.steps == episode.limit:
                ended.append(episode)
                if episode.limit < episode.instance.own_limit:
                    self._cautions = self._settings.cautions(was_cut=True)
        self._seconds += time.perf_counter() - start
        self._steps += len(live)
        return ended

    def _measure(
        self, tally: measures.Tally, names: list[str], episodes: list[_Episode], at_the_end: bool
    ) -> None:
        """Measures are the first agent's, over the steps that it played."""
        for name in names:
            values = {
                each.index: measures.read(name, self._space, *each.views()[0])
                for each in episodes
                if at_the_end or not isinstance(each.env, Team) or each.info["first_played"]
            }
            given = {index: value for index, value in values.items() if value is not None}
            tally.add(name, list(given), list(given.values()))

    def _end(self, episode: _Episode, played: Played, tally: measures.Tally) -> None:
        for name, steps in tally.steps.items():
            if not steps[episode.index]:
                keys = list(measures.offered(episode.views()[0][1]))
                raise UserError(
                    f"the last info of {self._settings.id} has no {name!r}, only {keys}"
                )
        played.returns[episode.index], played.ticks[episode.index] = episode.total, episode.steps
        played.successes[episode.index] = bool(episode.info.get("is_success"))

    def _number(self, reward: Any, episode: _Episode) -> float:
        try:
            return float(reward.item() if isinstance(reward, np.ndarray) else reward)
        except (TypeError, ValueError):
            problem = UserError(f"a reward must be one number, not {reward!r:.80}")
            raise located(problem, self._place(episode)) from None

    def _refuse_an_observation(self, live: list[_Episode]) -> None:
        for episode in live:
            for observation, _ in episode.views():
                try:
                    if not np.isfinite(self._interface.flatten(observation, None)).all():
                        raise ValueError("it has NaN or infinity")
                except (ValueError, TypeError, LookupError) as error:
                    problem = UserError(f"an observation does not fit its space: {error}")
                    raise located(problem, self._place(episode)) from None

    def _place(self, episode: _Episode) -> str:
        when = f"step {episode.steps}" if episode.steps else "the reset"
        return f"in env {self._settings.id}, at {when} of the episode of seed {episode.seed}"
