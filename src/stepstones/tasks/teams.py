"""An adapter that presents a PettingZoo parallel environment as a Gymnasium environment."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium.spaces import Space, Tuple

from stepstones.contracts import returned
from stepstones.errors import UserError

if TYPE_CHECKING:
    from stepstones.tasks.other_side import OtherSide

_STEP_RESULTS = ("observations", "rewards", "terminations", "truncations", "infos")


class Team(gymnasium.Env[tuple[Any, ...], Sequence[Any]]):
    """A Gymnasium environment that steps the agents of a PettingZoo parallel environment together.

    The reward is the mean of the team's rewards. An episode ends when every agent has left, or has
    been terminated or truncated.

    An observation or an action is a tuple with an entry for each agent of the team, whether or not
    that agent is in play. `info` has these keys:

    - `agents`: a tuple of each agent's own info.
    - `present`: the indices of the agents that have just received an observation or must act. The
      other agents keep their last observation and info, and their actions are ignored.
    - `first_played`, after a step: whether the team's first agent took part in that step.

    Args:
        env: The parallel environment.
        others: The player of the opposing agents, which are then not part of the team.

    Raises:
        UserError: if the team's agents differ in their spaces.
    """

    is_team = True

    def __init__(self, env: Any, others: "OtherSide | None" = None) -> None:
        self.parallel_env, self._others = env, others
        self._agents = [a for a in env.possible_agents if not (others and a in others.agents)]
        self._opponent_actions: dict[Any, Any] = {}  # The opponents' next actions.
        self.metadata = getattr(env, "metadata", {})
        self.render_mode = getattr(env, "render_mode", None)
        observations = [env.observation_space(agent) for agent in self._agents]
        actions = [env.action_space(agent) for agent in self._agents]
        for spaces in (observations, actions):
            if any(space != spaces[0] for space in spaces):
                by_agent = dict(zip(self._agents, spaces, strict=True))
                raise UserError(
                    f"agents that share a policy need equal spaces, not {by_agent}. "
                    "env.control=PREFIX evolves only those whose names start so"
                )
        self.observation_space, self.action_space = Tuple(observations), Tuple(actions)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        result = self.parallel_env.reset(seed=seed, options=options)
        observations, infos = _checked_dicts(result, "reset", ("observations", "infos"))
        if self._others:
            self._others.begin(int(self.np_random.integers(2**63)) if seed is None else seed)
        # An agent that has not joined yet gets a teammate's observation as a placeholder.
        first = next((observations[agent] for agent in self._agents if agent in observations), None)
        self._observations = dict.fromkeys(self._agents, returned.copied(first))
        self._infos: dict[Any, Any] = {agent: {} for agent in self.parallel_env.possible_agents}
        self._finished: set[Any] = set()  # Agents that are done but are still in `env.agents`.
        return self._observe(observations, infos)

    def step(
        self, action: Sequence[Any]
    ) -> tuple[tuple[Any, ...], float, bool, bool, dict[str, Any]]:
        env = self.parallel_env
        chosen = dict(zip(self._agents, action, strict=True)) | self._opponent_actions
        actions = {agent: chosen[agent] for agent in env.agents}
        first_played = self._agents[0] in actions.keys() - self._finished
        result = _checked_dicts(env.step(actions), "step", _STEP_RESULTS)
        observations, rewards, terminations, truncations, infos = result
        for what, ends in (("a termination", terminations), ("a truncation", truncations)):
            for agent, end in ends.items():
                if end and returned.flag(end, what):
                    self._finished.add(agent)
        self._finished.intersection_update(env.agents)
        over = self._finished.issuperset(env.agents)
        truncated = over and any(truncations.values())
        observation, info = self._observe(observations, infos)
        info["first_played"] = first_played
        if self._others:
            rewards = {agent: rewards[agent] for agent in self._agents if agent in rewards}
        for reward in rewards.values():
            if type(reward) is not float:
                returned.number(reward, "a reward")
        reward = sum(rewards.values()) / len(self._agents)
        return observation, reward, over and not truncated, truncated, info

    def render(self) -> Any:
        return self.parallel_env.render()

    def close(self) -> None:
        self.parallel_env.close()

    def _observe(
        self, observations: Mapping[Any, Any], infos: Mapping[Any, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Store the agents' new observations and infos, and return the team's observation and info.

        It also has the opponents choose their next actions.
        """
        agents, playing = self._agents, self.parallel_env.agents
        self._observations |= returned.copied(observations)
        staying = set(playing) - self._finished
        # The info of an agent that leaves early is copied, since it is read at the episode's end.
        for agent, info in infos.items():
            self._infos[agent] = returned.copied(info) if staying and agent not in staying else info
        if self._others:
            asked = [a for a in self._others.agents if a in observations or a in playing]
            views = {agent: self._observations[agent] for agent in asked}
            self._opponent_actions = self._others.actions(views, self._infos)
        present = [i for i, agent in enumerate(agents) if agent in observations or agent in playing]
        info = {"agents": tuple(self._infos[agent] for agent in agents), "present": present}
        return tuple(self._observations[agent] for agent in agents), info


def agent_spaces(env: gymnasium.Env[Any, Any]) -> tuple[Space[Any], Space[Any], int]:
    """Return one agent's observation space, its action space, and the number of agents."""
    observations, actions = env.observation_space, env.action_space
    if isinstance(env, Team) and isinstance(observations, Tuple) and isinstance(actions, Tuple):
        return observations[0], actions[0], len(actions)
    return observations, actions, 1


def _checked_dicts(result: Any, method: str, names: Sequence[str]) -> Sequence[Mapping[Any, Any]]:
    """Return the `result` of an environment's `method`, after checking its form.

    Raises:
        UserError: unless `result` is a tuple or list with one dict for each of `names`.
    """
    has_length = isinstance(result, tuple | list) and len(result) == len(names)
    if not (has_length and all(type(each) is dict or isinstance(each, Mapping) for each in result)):
        raise UserError(f"{method} must return ({', '.join(names)}), each a dict by agent")
    return result  # type: ignore[no-any-return]
