"""Steps Gymnasium and PettingZoo environments side by side, with one call of the policy a step."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts import Policy, Runner, Task
from stepstones.contracts.interface import MASK
from stepstones.envs.compiled.controller import Played
from stepstones.errors import UserError, located
from stepstones.tasks import measures
from stepstones.tasks.outside import SteppedSettings
from stepstones.tasks.teams import Team


class _Episode:
    """One episode in play. For a team, `observation` and `info` are as `Team` gives them."""

    __slots__ = ("env", "index", "info", "observation", "seed", "slot", "steps", "total")
    observation: Any
    info: dict[str, Any]

    def __init__(self, env: Any, index: int, seed: int) -> None:
        self.env, self.index, self.slot, self.seed = env, index, index, seed
        self.total, self.steps = 0.0, 0

    def views(self) -> list[tuple[Any, dict[str, Any]]]:
        """Each agent's observation and info."""
        if isinstance(self.env, Team):
            return list(zip(self.observation, self.info["agents"], strict=True))
        return [(self.observation, self.info)]


class GymRunner(Runner):
    """Keeps up to `most` instances between calls, made as they are needed."""

    def __init__(
        self, settings: SteppedSettings, task: Task, make: Callable[[], Any], most: int
    ) -> None:
        self._settings, self._task, self._interface = settings, task, task.interface
        self._make, self._most = make, most
        self._envs: list[Any] = []
        self._cautions: tuple[str, ...] = settings.cautions(was_cut=False)
        self._space = settings.sample().observation_space
        self._mask_in_observation = any(piece.key == MASK for piece in task.interface.observation)
        self._is_team = False

    def play(self, policy: Policy, owners: NDArray[np.intp], seeds: NDArray[np.int64]) -> Played:
        count, agents, sizes = len(owners), self._task.agents, self._task.measure_sizes
        played = Played(np.zeros(count), np.zeros(count, bool), np.zeros(count, np.int64), {})
        tally = measures.Tally(sizes, self._settings.reduce, count)
        each_step = [name for name in sizes if self._settings.reduce.get(name, "last") != "last"]
        at_the_end = [name for name in sizes if name not in each_step]
        waiting, idle = list(enumerate(seeds.tolist()))[::-1], self._instances(count)
        live: list[_Episode] = []
        if policy.has_independent_slots:
            policy.start(owners.repeat(agents))
        while live or waiting:
            if waiting and idle and (policy.has_independent_slots or not live):
                while waiting and idle:
                    live.append(self._begin(idle.pop(), *waiting.pop()))
                if not policy.has_independent_slots:  # All its episodes must start together.
                    policy.start(owners[[episode.index for episode in live]].repeat(agents))
                    for slot, episode in enumerate(live):
                        episode.slot = slot
            ended = self._step(live, self._actions(policy, live))
            self._measure(tally, each_step, live, at_the_end=False)
            if ended:
                self._measure(tally, at_the_end, ended, at_the_end=True)
                for episode in ended:
                    self._end(episode, played, tally)
                    live.remove(episode)
                    idle.append(episode.env)
        return played._replace(measures=tally.results(), cautions=self._cautions)

    def close(self) -> None:
        while self._envs:
            self._envs.pop().close()

    def _instances(self, wanted: int) -> list[Any]:
        """Some emulators allow one instance a process, and a function may return the same one."""
        while len(self._envs) < min(wanted, self._most):
            try:
                env = self._make()
                if self._envs and _innermost(env) is _innermost(self._envs[0]):
                    raise UserError("it is the same one again")
            except UserError as error:
                if not self._envs:
                    raise
                self._most = len(self._envs)
                self._cautions += (
                    f"another instance of the environment could not be had ({error}), so each "
                    f"process holds {self._most}. env.instances={self._most} says so beforehand",
                )
            else:
                self._envs.append(env)
                self._is_team = isinstance(env, Team)
        return self._envs[:wanted]

    def _begin(self, env: Any, index: int, seed: int) -> _Episode:
        episode = _Episode(env, index, seed)
        try:
            episode.observation, episode.info = env.reset(seed=seed)
        except Exception as error:
            located(error, self._place(episode))
            raise
        return episode

    def _actions(self, policy: Policy, live: list[_Episode]) -> list[Any]:
        interface, agents = self._interface, self._task.agents
        slots = np.array([episode.slot for episode in live])
        if self._is_team:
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
        if self._is_team:
            return [actions[at : at + agents] for at in range(0, len(actions), agents)]
        return actions

    def _step(self, live: list[_Episode], actions: list[Any]) -> list[_Episode]:
        """Returns the episodes that have ended. This loop sets the pace, so it does little."""
        ended, max_steps = [], self._settings.max_steps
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
            elif episode.steps == max_steps:
                ended.append(episode)
                self._cautions = (*{*self._cautions, *self._settings.cautions(was_cut=True)},)
        return ended

    def _measure(
        self, tally: measures.Tally, names: list[str], episodes: list[_Episode], at_the_end: bool
    ) -> None:
        """Measures are the first agent's, over the steps that it played."""
        for name in names:
            values = {
                each.index: measures.read(name, self._space, *each.views()[0])
                for each in episodes
                if at_the_end or not self._is_team or each.info["first_played"]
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


def _innermost(env: Any) -> Any:
    return env.parallel_env if isinstance(env, Team) else env.unwrapped
