"""Train one team with MAPPO (Yu et al. 2022) against the scripted other team.

It needs `pip install torch`. The players share one actor, which sees a player's own observation.
The critic sees the true state and that player's features. At five points of the training, the
script prints a CSV row with the hold time on held-out episodes.

The recipe is the paper's: normalised values, inputs and advantages, a clipped Huber loss for the
critic, clipped gradients, orthogonal weights, and its batches, epochs and rates for the particle
environments. These are the departures:

- The networks have no memory, as in the paper's MLP variant, and their activation is ReLU.
- One small network scores each of the 25 open points, as under `cma_es_shared`. A player chooses
  whether to run, and then where. The critic does not see the points.
- A truncated episode's return is bootstrapped from its last state.
"""

import argparse
import time
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stepstones.envs import keepaway_team_v0
from stepstones.envs.keepaway.team.settings import TeamSettings

# One update plays CYCLES cycles in each of GAMES games, then takes EPOCHS steps on the whole batch.
GAMES, CYCLES, EPOCHS = 128, 25, 10
LEARNING_RATE, DISCOUNT, TRACE_DECAY, ENTROPY = 7e-4, 0.99, 0.95, 0.01
CLIP, HUBER_DELTA, GRADIENT_NORM, WIDTH = 0.2, 10.0, 10.0, 64
CHUNK = 1200  # Samples whose gradient is taken at once. Small chunks stay in the processor's cache.
TESTS, TEST_SEED = 5, 10**6
EARLY_TEST_EPISODES, LAST_TEST_EPISODES = 200, 1000


def linear(inputs: int, outputs: int, gain: float = 2**0.5) -> nn.Linear:
    """Return a layer that starts with orthogonal weights and biases of 0."""
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def perceptron(inputs: int, outputs: int, gain: float) -> nn.Sequential:
    """Return the paper's network: two hidden layers, with layer norms on them and the inputs."""
    layers: list[nn.Module] = [nn.LayerNorm(inputs)]
    for size in (inputs, WIDTH):
        layers += [linear(size, WIDTH), nn.ReLU(), nn.LayerNorm(WIDTH)]
    return nn.Sequential(*layers, linear(WIDTH, outputs, gain))


class Actor(nn.Module):
    """The policy that a team's players share."""

    def __init__(self, settings: TeamSettings, team: str) -> None:
        super().__init__()
        self.point_entries, self.runs = (
            settings.blocks(team)["points"],
            settings.actions(team)["run"],
        )
        self.feature_count = settings.observation_space(team).shape[0] - 8 * 25
        self.point_layer, self.point_score = linear(8, 16), linear(16, 1, 0.01)
        self.skills = perceptron(self.feature_count, int(settings.action_space(team).n) - 25, 0.01)

    def inputs(self, observations: Any, masks: Any) -> tuple[Tensor, Tensor, Tensor]:
        """Split observations into points (..., 8, 25) and other features, and add the masks."""
        rows, at = torch.from_numpy(observations), self.point_entries
        points = 4 * rows[..., at].unflatten(-1, (8, 25)) - 1
        features = torch.cat([rows[..., : at.start], rows[..., at.stop :]], -1)
        return points, features, torch.from_numpy(masks == 0)

    def forward(self, points: Tensor, features: Tensor, forbidden: Tensor) -> Tensor:
        """Return each action's log-probability. All 25 runs together count as one logit of 0."""
        # With a column for each point, these narrow layers are several times as fast as with a row.
        columns, layer = points.movedim(-2, 0).flatten(1), self.point_layer
        hidden = torch.addmm(layer.bias[:, None], layer.weight, columns).relu_()
        runs = (self.point_score.weight @ hidden).view(*features.shape[:-1], 25).log_softmax(-1)
        skills = self.skills(features)
        before, after = skills[..., : self.runs.start], skills[..., self.runs.start :]
        return torch.cat([before, runs, after], -1).masked_fill(forbidden, -1e9).log_softmax(-1)


def sample(log_probabilities: Tensor, generator: np.random.Generator) -> Tensor:
    """Draw an action for each row, by adding Gumbel noise. Training and testing both act so."""
    noise = torch.from_numpy(generator.gumbel(size=log_probabilities.shape))
    return (log_probabilities + noise).argmax(-1)


class Mappo:
    """A team's actor and critic, and the games that they learn from."""

    def __init__(self, team: str, seed: int) -> None:
        torch.manual_seed(seed)
        self.team, self.generator = team, np.random.default_rng(seed)
        self.games = keepaway_team_v0.vector_env(GAMES, control=team, autoreset_mode="Disabled")
        self.actor = Actor(self.games.settings, team)
        states = self.games.single_state_space.shape[0]
        self.critic = perceptron(states + self.actor.feature_count, 1, 1.0)
        weights = [*self.actor.parameters(), *self.critic.parameters()]
        self.optimiser = torch.optim.Adam(weights, LEARNING_RATE, eps=1e-5)
        # The count, sum and sum of squares of all returns so far, by which values are normalised.
        self.moments = np.zeros(3)
        self.mean, self.deviation = 0.0, 1.0
        self.seen = self.look(*self.games.reset(seed=seed * GAMES))

    def look(self, observations: Any, info: Any) -> tuple[Tensor, ...]:
        """Return the actor's three inputs, and then the critic's, each (games, agents, ...)."""
        inputs = self.actor.inputs(observations[self.team], info["action_mask"][self.team])
        states = torch.from_numpy(self.games.state())[:, None].expand(*inputs[1].shape[:2], -1)
        return *inputs, torch.cat([states, inputs[1]], -1)

    def values(self) -> Tensor:
        """Return the critic's present estimates in seconds: (games, agents)."""
        return self.critic(self.seen[-1])[..., 0] * self.deviation + self.mean

    @torch.no_grad()
    def collect(self) -> list[Tensor]:
        """Play `CYCLES` cycles of each game, and return what `update` needs for each player."""
        steps, errors, going_on = [], [], []
        values = self.values()
        for _ in range(CYCLES):
            chances = self.actor(*self.seen[:3])
            actions = sample(chances, self.generator)[..., None]
            steps.append((*self.seen, actions, chances.gather(-1, actions)[..., 0], values))
            observations, rewards, lost, cut, info = self.games.step(
                {self.team: actions[..., 0].numpy()}
            )
            self.seen = self.look(observations, info)
            future = DISCOUNT * self.values() * torch.from_numpy(~lost)[:, None]
            errors.append(torch.from_numpy(rewards[self.team]).float() + future - values)
            going_on.append(torch.from_numpy(~(lost | cut))[:, None])
            if (lost | cut).any():
                self.seen = self.look(*self.games.reset(options={"reset_mask": lost | cut}))
            values = self.values()
        advantages = torch.stack(errors)
        for cycle in reversed(range(CYCLES - 1)):
            advantages[cycle] += DISCOUNT * TRACE_DECAY * going_on[cycle] * advantages[cycle + 1]
        columns = [*map(torch.stack, zip(*steps, strict=True)), advantages]
        return [column.flatten(0, 2) for column in columns]

    def update(self) -> None:
        """Collect a batch, and take `EPOCHS` steps of PPO on it."""
        *inputs, views, actions, old_chances, old_values, advantages = self.collect()
        returns, old_values = old_values + advantages, (old_values - self.mean) / self.deviation
        self.moments += [len(returns), returns.sum().item(), returns.square().sum().item()]
        _, self.mean, square = (self.moments / self.moments[0]).tolist()
        self.deviation = max(square - self.mean**2, 1e-2) ** 0.5
        targets = (returns - self.mean) / self.deviation
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-5)
        batch = *inputs, views, actions, old_chances, old_values, advantages, targets
        chunks = list(zip(*(column.split(CHUNK) for column in batch), strict=True))
        for _ in range(EPOCHS):
            self.optimiser.zero_grad()
            for chunk in chunks:
                (self.losses(*chunk).sum() / len(targets)).backward()
            for network in (self.actor, self.critic):
                nn.utils.clip_grad_norm_(network.parameters(), GRADIENT_NORM)
            self.optimiser.step()

    def losses(self, *chunk: Tensor) -> Tensor:
        """Return PPO's loss for each sample in a chunk of the batch."""
        *inputs, views, actions, old_chances, old_values, advantages, targets = chunk
        chances, values = self.actor(*inputs), self.critic(views)[:, 0]
        ratios = (chances.gather(-1, actions)[:, 0] - old_chances).exp()
        gains = torch.min(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages)
        entropy = -(chances.softmax(-1) * chances).sum(-1)
        huber = nn.HuberLoss(reduction="none", delta=HUBER_DELTA)
        clipped = old_values + (values - old_values).clamp(-CLIP, CLIP)
        misses = torch.max(huber(values, targets), huber(clipped, targets))
        return misses - gains - ENTROPY * entropy

    @torch.no_grad()
    def hold_time(self, episodes: int) -> float:
        """Return the mean seconds of fresh episodes, with actions drawn as in training."""
        team, generator = self.team, np.random.default_rng(TEST_SEED)
        games = keepaway_team_v0.vector_env(
            episodes, control=team, autoreset_mode="Disabled", copy=False
        )
        observations, info = games.reset(seed=TEST_SEED)
        seconds, playing = 0.0, np.ones(episodes, bool)
        actions = np.zeros(observations[team].shape[:2], np.int64)
        while playing.any():
            seen = observations[team][playing], info["action_mask"][team][playing]
            actions[playing] = sample(self.actor(*self.actor.inputs(*seen)), generator).numpy()
            observations, rewards, terminated, truncated, info = games.step({team: actions})
            seconds, playing = seconds + abs(rewards[team][:, 0].sum()), ~(terminated | truncated)
        return seconds / episodes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--team", choices=["keepers", "takers"], default="keepers")
    parser.add_argument("--cycles", type=int, default=4_000_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    updates = max(1, arguments.cycles // (TESTS * GAMES * CYCLES))  # Updates between tests.
    torch.set_num_threads(1)
    learner, spent = Mappo(arguments.team, arguments.seed), 0.0

    print("cycles,cpu_seconds,hold_time")
    for test in range(1, TESTS + 1):
        start = time.process_time()
        for _ in range(updates):
            learner.update()
        spent += time.process_time() - start
        held = learner.hold_time(LAST_TEST_EPISODES if test == TESTS else EARLY_TEST_EPISODES)
        print(f"{test * updates * GAMES * CYCLES},{spent:.0f},{held:.2f}", flush=True)


if __name__ == "__main__":
    main()
