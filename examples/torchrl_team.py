"""Team Keep-away as a batched TorchRL environment. It needs `pip install torchrl`.

Run as a script, it calls TorchRL's `check_env_specs` for every team size and value of `control`.
"""

from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from torchrl.data import Binary, Bounded, Categorical, Composite, Unbounded
from torchrl.envs import EnvBase, check_env_specs

from stepstones.envs import keepaway_team_v0


class KeepawayTeam(EnvBase):
    """A TorchRL environment that plays `num_envs` games of team Keep-away side by side.

    `settings` are the arguments of `keepaway_team_v0.vector_env`.

    Each controlled team is a group, as TorchRL's and BenchMARL's multi-agent code expects. Under
    the team's name are `observation`, `action_mask`, `action` and `reward`, with the shape
    (games, agents, ...). `state`, `done`, `terminated` and `truncated` have one row per game.
    """

    def __init__(self, num_envs: int, **settings: Any) -> None:
        super().__init__(batch_size=[num_envs])
        self.games = keepaway_team_v0.vector_env(num_envs, autoreset_mode="Disabled", **settings)
        game, self._next_seed = self.games.settings, None
        self.group_map = {team: game.agents(team) for team in game.teams}
        state = Unbounded((num_envs, *self.games.single_state_space.shape))
        observed = Composite(state=state, shape=[num_envs])
        actions, rewards = Composite(shape=[num_envs]), Composite(shape=[num_envs])
        for team in game.teams:
            shape, box = (num_envs, game.size(team)), game.observation_space(team)
            count = int(game.action_space(team).n)
            observed[team] = Composite(
                observation=Bounded(box.low, box.high, box.shape).expand(*shape, *box.shape),
                action_mask=Binary(count, (*shape, count), dtype=torch.bool),
                shape=shape,
            )
            actions[team] = Composite(action=Categorical(count, shape), shape=shape)
            rewards[team] = Composite(reward=Unbounded((*shape, 1)), shape=shape)
        flag = Binary(1, (num_envs, 1), dtype=torch.bool)
        flags = {name: flag.clone() for name in ("done", "terminated", "truncated")}
        self.observation_spec, self.action_spec, self.reward_spec = observed, actions, rewards
        self.done_spec = Composite(flags, shape=[num_envs])

    def _set_seed(self, seed: int | None) -> None:
        self._next_seed = seed

    def _reset(self, tensordict: TensorDictBase | None = None, **_: Any) -> TensorDictBase:
        chosen = None if tensordict is None else tensordict.get("_reset", None)
        options = None if chosen is None else {"reset_mask": chosen[:, 0].numpy()}
        seed, self._next_seed = self._next_seed, None
        return self._observed(*self.games.reset(seed=seed, options=options))

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        actions = {team: tensordict[team, "action"].numpy() for team in self.group_map}
        observations, rewards, terminated, truncated, info = self.games.step(actions)
        after = self._observed(observations, info)
        for team in self.group_map:
            after[team, "reward"] = torch.tensor(rewards[team][..., None], dtype=torch.float32)
        flags = {"terminated": terminated, "truncated": truncated, "done": terminated | truncated}
        return after.update({name: torch.tensor(flag[:, None]) for name, flag in flags.items()})

    def _observed(self, observations: dict[str, Any], info: dict[str, Any]) -> TensorDict:
        observed = TensorDict(state=self.games.state(), batch_size=self.batch_size)
        for team, rows in observations.items():
            masks = info["action_mask"][team].astype(bool)
            observed[team] = TensorDict(
                observation=rows, action_mask=masks, batch_size=rows.shape[:2]
            )
        return observed


if __name__ == "__main__":
    for control in ("keepers", "takers", "both"):
        for keepers in range(3, 7):
            env = KeepawayTeam(
                4, keepers=keepers, takers=keepers - 1, control=control, max_seconds=5
            )
            check_env_specs(env, seed=0)
            assert env.rollout(60, break_when_any_done=False)["next", "done"].any()
