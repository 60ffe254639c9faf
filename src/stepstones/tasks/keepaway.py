"""The `Environment` for Keep-away, in which a policy chooses for the keeper on the ball."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self

import gymnasium
from gymnasium.vector import AutoresetMode

from stepstones.contracts.environment import AnyVectorEnv, Environment
from stepstones.contracts.interface import ActionFeatures, Interface
from stepstones.contracts.settings import optional
from stepstones.contracts.task import Task
from stepstones.tasks import keepaway_signals

_ID = "stepstones/Keepaway-3v2-v0"  # Other team sizes and rules are arguments to this id.
TERMS = {
    "task": "Keepers pass a ball among themselves in a square, and takers try to win it. The "
    "hold time is how long the keepers have it.",
    "replay": keepaway_signals.ROLES,
    "passes": "Completed passes in an episode.",
    "ball_touches": "How often a keeper held or kicked the ball.",
    "dispersion": "The mean distance between two keepers.",
    "ball_distance": "The ball's mean distance from the centre.",
    "distance_travelled": "How far a keeper ran in an episode.",
    "pass_length": "The mean distance to the receiver of a pass.",
    "pass_opening": "The mean angle between a pass and the taker nearest to its line.",
}


def pass_features(keepers: int, takers: int, start: int = 0) -> list[ActionFeatures]:
    """Return the features of holding and of each pass, for state variables from input `start` on.

    A pass has the receiver's distances from the centre, the holder and its nearest taker, and its
    opening; then the holder's distances from the centre and from the two nearest takers.
    """
    players = keepers + takers
    nearest = players + keepers - 1
    holder = (0, nearest, nearest + min(1, takers - 1))
    features = [ActionFeatures(kind="hold")]
    for rank in range(1, keepers):
        receiver = (0, players - 1, 2 * players - 2, 2 * players + keepers - 3)
        inputs = (*(rank + row for row in receiver), *holder)
        features.append(ActionFeatures(kind="pass", inputs=tuple(start + i for i in inputs)))
    return features


def game_axes(
    keepers: int, side: float, max_seconds: float, rules: str
) -> dict[str, dict[str, Any]]:
    """Return each measure's default range, which we chose to cover random and evolved play."""
    cycles = max_seconds * 10
    spread = side * (0.25 + 1.5 / max(keepers, 3))  # More keepers stand closer together.
    below = 0.2 if rules == "robocup" else 0.1  # RoboCup's good keepers stand closer too.
    return {
        "passes": {"low": 0, "high": cycles / 10, "log": True},
        "ball_touches": {"low": 0, "high": cycles, "log": True},
        "dispersion": {
            "low": round(spread - below * side, 3),
            "high": round(spread + 0.1 * side, 3),
            "unit": "m",
        },
        "ball_distance": {"low": 0.2 * side, "high": 0.5 * side, "unit": "m"},
        "distance_travelled": {"low": 0, "high": cycles / 2, "log": True, "unit": "m"},
        "pass_length": {"low": 0, "high": side, "unit": "m"},
        "pass_opening": {"low": 0, "high": 120, "unit": "degrees"},
    }


class KeepawaySettings(Environment):
    """The settings of `env.kind=keepaway`, a game whose objective is the hold time in seconds."""

    preset_file: ClassVar[str] = "keepaway"
    sensing_settings: ClassVar[tuple[str, ...]] = ("observation",)

    measures: tuple[str, ...] = ("passes", "ball_distance", "dispersion")
    """The measures that novelty and the map use. The default is the thesis's three."""
    keepers: int = 3
    """The number of keepers, who try to keep the ball."""
    takers: int = 2
    """The number of takers, who try to win it."""
    rules: Literal["thesis", "strict", "robocup"] = "thesis"
    """The rules: those of Breytenbach's thesis, a harder form of them, or RoboCup's."""
    observation: Literal["features", "bev"] | None = None
    """State variables (`features`) or a bird's-eye view (`bev`). By default, the algorithm's."""
    field_size: float = 20.0
    """The field's side in metres."""
    max_seconds: float = 450.0
    """The game time, in seconds, after which an episode is cut short."""
    sight: bool | None = optional(None)
    """Under RoboCup rules, false replaces the players' limited sight by exact knowledge."""

    def completed(self, observation: str | None) -> Self:
        chosen = self.observation or ("bev" if observation == "bev" else "features")
        return Environment.completed(self.model_copy(update={"observation": chosen}), observation)

    def default_axes(self) -> dict[str, dict[str, Any]]:
        return game_axes(self.keepers, self.field_size, self.max_seconds, self.rules)

    def shortened(self, ticks: int) -> Self:
        return self.model_copy(update={"max_seconds": min(self.max_seconds, ticks / 10)})

    def task(self) -> Task:
        env = self.make()
        interface = Interface.of(env.observation_space, env.action_space, scale=False)
        if self.observation != "bev":
            features = tuple(pass_features(self.keepers, self.takers))
            interface = interface.model_copy(update={"action_features": features})
        return Task(
            interface=interface,
            measures=tuple(self.default_axes()),
            axes=self.task_axes(),
            floor=0.0,
            objective="hold time (s)",
        )

    def terms(self) -> dict[str, str]:
        inputs, outputs = keepaway_signals.of_holder(self.keepers, self.takers)
        return TERMS | inputs | outputs

    def signal_names(self) -> tuple[list[str], list[str]]:
        inputs, outputs = keepaway_signals.of_holder(self.keepers, self.takers)
        return list(inputs) * (self.observation != "bev"), list(outputs)

    def make(self, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
        return gymnasium.make(_ID, render_mode=render_mode, **self._arguments())

    def make_vector(self, num_envs: int) -> AnyVectorEnv:
        return gymnasium.make_vec(
            _ID, num_envs, autoreset_mode=AutoresetMode.DISABLED, **self._arguments()
        )

    def baselines(self, seed: int) -> dict[str, Callable[[Any], Any]]:
        from stepstones.envs.keepaway.baselines import BASELINES

        game = self.model_dump(include={"keepers", "takers", "field_size"})
        names = [name for name in BASELINES if name != "hand_coded" or self.rules == "robocup"]
        return {name: BASELINES[name](**game, seed=seed) for name in names}

    def _arguments(self) -> dict[str, Any]:
        return self.model_dump(exclude=set(Environment.model_fields), exclude_none=True)
