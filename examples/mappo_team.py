"""MAPPO (Yu et al. 2022) for one team against the scripted other. Needs `pip install torchrl`.

The players share one actor, which sees a player's own observation. The critic sees the true state.
Prints a CSV row of held-out hold time at each of ten points along the training.
"""

import argparse
import time

import numpy as np
import torch
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl_team import KeepawayTeam

from stepstones.envs import keepaway_team_v0
from stepstones.envs.keepaway.team.settings import TeamSettings

GAMES, CYCLES, EPOCHS, MINIBATCHES = 512, 32, 1, 16  # Of one update.
LEARNING_RATE, DISCOUNT, TRACE_DECAY, ENTROPY = 3e-3, 0.98, 0.9, 0.003
TEST_EPISODES, TEST_SEED = 1000, 10**6


class Actor(nn.Module):
    """Scores each action. All 25 runs go through one network, each with its own point's column."""

    def __init__(self, settings: TeamSettings, team: str) -> None:
        super().__init__()
        self.blocks, actions = settings.blocks(team), settings.actions(team)
        self.runs = actions["run"]
        others = settings.action_space(team).n - 25
        self.points = MLP(8, 1, num_cells=[16], activation_class=nn.ReLU)
        entries = settings.observation_space(team).shape[0] - 8 * 25
        self.others = MLP(entries, int(others), num_cells=[64], activation_class=nn.ReLU)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        points, inputs = self.blocks["points"], 4 * observations - 1
        runs = 3 * self.points(inputs[..., points].unflatten(-1, (8, 25)).mT)[..., 0]
        others = self.others(
            torch.cat([inputs[..., : points.start], inputs[..., points.stop :]], -1)
        )
        # The runs together weigh as much as one other action.
        runs = runs.log_softmax(-1)
        return torch.cat([others[..., : self.runs.start], runs, others[..., self.runs.start :]], -1)


class Critic(nn.Module):
    """One value of the state, which each player gets."""

    def __init__(self, entries: int, agents: int) -> None:
        super().__init__()
        self.network, self.agents = (
            MLP(entries, 1, num_cells=[128, 128], activation_class=nn.ReLU),
            agents,
        )

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        return self.network(3 * states).unsqueeze(-2).expand(*states.shape[:-1], self.agents, 1)


@torch.no_grad()
def hold_time(actor: Actor, team: str) -> float:
    """The mean seconds of fresh episodes, in which each player takes its likeliest action."""
    games = keepaway_team_v0.vector_env(TEST_EPISODES, control=team, autoreset_mode="Disabled")
    observations, info = games.reset(seed=TEST_SEED)
    seconds, playing = 0.0, np.ones(TEST_EPISODES, bool)
    while playing.any():
        scores = actor(torch.from_numpy(observations[team][playing])).numpy()
        actions = np.zeros(observations[team].shape[:2], np.int64)
        actions[playing] = np.where(info["action_mask"][team][playing], scores, -np.inf).argmax(-1)
        observations, rewards, terminated, truncated, info = games.step({team: actions})
        seconds, playing = seconds + abs(rewards[team][:, 0].sum()), ~(terminated | truncated)
    return seconds / TEST_EPISODES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--team", choices=["keepers", "takers"], default="keepers")
    parser.add_argument("--cycles", type=int, default=4_000_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    team, updates = arguments.team, max(10, arguments.cycles // (GAMES * CYCLES))
    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)
    torch.manual_seed(arguments.seed)

    env = KeepawayTeam(GAMES, control=team)
    env.set_seed(arguments.seed * GAMES)
    actor = Actor(env.games.settings, team)
    policy = ProbabilisticActor(
        TensorDictModule(actor, [(team, "observation")], [(team, "logits")]),
        in_keys={"logits": (team, "logits"), "mask": (team, "action_mask")},
        out_keys=[(team, "action")],
        distribution_class=MaskedCategorical,
        default_interaction_type="random",
        return_log_prob=True,
    )
    critic = Critic(env.games.single_state_space.shape[0], len(env.group_map[team]))
    value = TensorDictModule(critic, ["state"], [(team, "value")])
    loss = ClipPPOLoss(policy, value, entropy_coeff=ENTROPY, functional=False)
    names = ("action", "reward", "value", "done", "terminated", "advantage", "value_target")
    loss.set_keys(**{name: (team, name) for name in names})
    loss.make_value_estimator(gamma=DISCOUNT, lmbda=TRACE_DECAY)
    optimiser = torch.optim.Adam(loss.parameters(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.05, updates)

    print("cycles,cpu_seconds,hold_time")
    now, spent = env.reset(), 0.0
    for update in range(1, updates + 1):
        start, steps = time.process_time(), []
        with torch.no_grad():
            for _ in range(CYCLES):
                step, now = env.step_and_maybe_reset(policy(now))
                steps.append(step.exclude(("next", team, "observation"), (team, "logits")))
            batch = torch.stack(steps, 1)
            for flag in ("done", "terminated"):
                reward = batch["next", team, "reward"]
                batch["next", team, flag] = batch["next", flag].unsqueeze(-1).expand_as(reward)
            batch = loss.value_estimator(batch).exclude("next").reshape(-1)
            batch[team, "advantage"] -= batch[team, "advantage"].mean()
            batch[team, "advantage"] /= batch[team, "advantage"].std()
        for _ in range(EPOCHS):
            for chosen in torch.randperm(len(batch)).chunk(MINIBATCHES):
                parts = loss(batch[chosen])
                optimiser.zero_grad()
                (parts["loss_objective"] + parts["loss_critic"] + parts["loss_entropy"]).backward()
                optimiser.step()
        schedule.step()
        spent += time.process_time() - start
        if update * 10 // updates > (update - 1) * 10 // updates:
            print(f"{update * GAMES * CYCLES},{spent:.0f},{hold_time(actor, team):.2f}", flush=True)


if __name__ == "__main__":
    main()
