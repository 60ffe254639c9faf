"""Team Keep-away as a task. A genome is the policy that all the players of one team share."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import gymnasium

from stepstones.contracts import Policy
from stepstones.contracts.environment import AnyVectorEnv, Environment
from stepstones.contracts.interface import ActionFeatures, Interface
from stepstones.contracts.settings import optional
from stepstones.contracts.task import Task
from stepstones.tasks.keepaway import TERMS, game_axes, pass_features
from stepstones.tasks.keepaway_signals import of_team_player
from stepstones.tasks.opponents import Mixture, OneOrMore, Weights
from stepstones.tasks.teams import Team

if TYPE_CHECKING:
    from stepstones.envs.keepaway.team.settings import TeamSettings
    from stepstones.networks.stored import StoredGenome
    from stepstones.tasks.one_team import MixedOpponent

SCRIPTED = "scripted"  # The default opponent.
LEAGUE = "league"  # The evolved teams that are shipped with the environment.
_MEASURES = {
    "keepers": ("passes", "dispersion", "open_teammates"),
    "takers": ("takers_chasing", "taker_distance", "taker_dispersion"),
}


def _action_features(settings: "TeamSettings", team: str) -> tuple[ActionFeatures, ...]:
    """Return, for each of a player's actions, the observation entries that describe that action.

    A run is described by its target point's column of the observation, and a mark by the marked
    keeper's column. `cma_es_shared` scores each action from these entries.
    """
    from stepstones.envs.keepaway.team import layout

    blocks, actions = settings.blocks(team), settings.actions(team)

    def columns(kind: str, block: str) -> list[ActionFeatures]:
        count, rows = actions[kind].stop - actions[kind].start, blocks[block]
        inputs = (tuple(range(rows.start + column, rows.stop, count)) for column in range(count))
        return [ActionFeatures(kind=kind, inputs=column) for column in inputs]

    situation = layout.IS_DUE, layout.NEARER, layout.BALL_DISTANCE, layout.WAS_CHASING
    off_ball = [ActionFeatures(kind="chase", inputs=situation), *columns("run", "points")]
    if team == "takers":
        return ActionFeatures(kind="hold"), *off_ball, *columns("mark", "marks")
    return *pass_features(settings.keepers, settings.takers, blocks["features"].start), *off_ball


class KeepawayTeamSettings(Environment):
    """The settings of `env.kind=keepaway_team`, in which one team evolves against an opponent."""

    max_slots: ClassVar[int] = 4096
    preset_file: ClassVar[str] = "keepaway_team"
    file_settings: ClassVar[Mapping[str, str]] = {"opponent": "opponent_text"}

    keepers: int = 3
    """The number of keepers, who try to keep the ball."""
    takers: int = 2
    """The number of takers, who try to win it."""
    control: Literal["keepers", "takers"] = "keepers"
    """The team that evolves."""
    opponent: OneOrMore = None
    """Who plays the other team: `scripted` (the default), `league` (the shipped league team), a
    run's folder, a champion file, or a list of those from which each episode picks one.
    """
    opponent_text: OneOrMore = None
    """The content of the files in `opponent`. It is filled in for you, so that a stored run does
    not depend on those files.
    """
    opponent_weights: Weights = optional(())
    """The relative chance of each opponent in a list. By default all are equally likely."""
    field_size: float = 20.0
    """The length of the square field's side, in metres."""
    max_seconds: float = 450.0
    """The simulated seconds after which an episode is truncated."""
    sight: bool = True
    """Whether players know only what they see. If false, all know the exact state of the game."""

    def completed(self, observation: str | None) -> Self:
        update = Mixture.of(self, SCRIPTED, [LEAGUE]).settings()
        if "measures" not in self.model_fields_set:
            update["measures"] = _MEASURES[self.control]
        settings = self.model_copy(update=update)
        settings._opponent()  # Refuses an opponent that does not fit, before any work.
        return Environment.completed(settings, observation)

    def default_axes(self) -> dict[str, dict[str, Any]]:
        """Return each measure's default range.

        A count of players spans all possible values, and a distance spans the usual ones.
        """
        side = self.field_size
        axes = game_axes(self.keepers, side, self.max_seconds, "robocup")
        players = {"open_teammates": self.keepers - 1, "keepers_chasing": self.keepers}
        players |= dict.fromkeys(("takers_chasing", "takers_marking"), self.takers)
        axes |= {
            name: {"low": 0, "high": most, "unit": "players"} for name, most in players.items()
        }
        distances = dict.fromkeys(("dispersion", "taker_dispersion"), side)
        distances |= dict.fromkeys(("ball_distance", "taker_distance"), 0.75 * side)
        return axes | {
            name: {"low": 0, "high": most, "unit": "m"} for name, most in distances.items()
        }

    def shortened(self, ticks: int) -> Self:
        return self.model_copy(update={"max_seconds": min(self.max_seconds, ticks / 10)})

    def task(self) -> Task:
        return self._task_of(self.control).model_copy(update={"axes": self.task_axes()})

    def terms(self) -> dict[str, str]:
        inputs, outputs = of_team_player(self._game(), self.control)
        return (TERMS | inputs | outputs) | {
            "open_teammates": "How many keepers a pass could reach past the takers.",
            "keepers_chasing": "How many keepers go for the ball at a time.",
            "takers_chasing": "How many takers go for the ball at a time.",
            "takers_marking": "How many takers mark a keeper at a time.",
            "taker_distance": "The nearest taker's mean distance from the ball.",
            "taker_dispersion": "The mean distance between two takers.",
        }

    def signal_names(self) -> tuple[list[str], list[str]]:
        inputs, outputs = of_team_player(self._game(), self.control)
        return list(inputs), list(outputs)

    def make(self, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
        from stepstones.envs.keepaway_team_v0 import parallel_env

        game = self._arguments()
        return Team(parallel_env(render_mode=render_mode, opponent=self._opponent(), **game))

    def make_vector(self, num_envs: int) -> AnyVectorEnv:
        from stepstones.tasks.one_team import OneTeamVector

        return OneTeamVector(num_envs, self._game(), self._opponent())

    def baselines(self, seed: int) -> dict[str, Callable[[Any], Any]]:
        from stepstones.envs.keepaway.team.baselines import random, scripted

        return {
            make.__name__: make(self._game(), self.control, seed) for make in (scripted, random)
        }

    def _arguments(self) -> dict[str, Any]:
        """Return the settings that are also arguments of the environment, by name."""
        keys = {"keepers", "takers", "control", "field_size", "max_seconds", "sight"}
        return self.model_dump(include=keys)

    def _game(self) -> "TeamSettings":
        from stepstones.envs.keepaway.team.settings import TeamSettings

        return TeamSettings(**self._arguments())

    def _task_of(self, team: str) -> Task:
        """Return the task of "keepers" or "takers" in this game, without axes."""
        game = self._game()
        interface = Interface.of(game.observation_space(team), game.action_space(team), scale=False)
        described = {"mask_in_info": True, "action_features": _action_features(game, team)}
        return Task(
            interface=interface.model_copy(update=described),
            measures=tuple(self.default_axes()),
            floor=0.0 if team == "keepers" else -game.game.max_cycles / 10,
            agents=game.size(team),
            objective="hold time (s)" if team == "keepers" else "minus hold time (s)",
        )

    def _opponent(self) -> "MixedOpponent | None":
        """Build the opponent with cleared memories, or return None if it is only the scripted team.

        Raises:
            UserError: if an opponent is not a champion that can play the other team.
        """
        if (mixture := Mixture.of(self, SCRIPTED, [LEAGUE])).is_fixed:
            return None
        from stepstones.envs.keepaway.team.layout import other_team
        from stepstones.tasks.league_teams import league_champion
        from stepstones.tasks.one_team import MixedOpponent

        team = other_team(self.control)
        task, shipped = self._task_of(team), {}
        if LEAGUE in mixture.texts:
            shipped[LEAGUE] = league_champion(self._game(), team, task)

        def policy_of(stored: "StoredGenome") -> Policy:
            encoding = stored.encoding(task)
            return encoding.policy([stored.genome_for(encoding)])

        rule = f"a champion of env=keepaway_team with env.control={team}"
        return MixedOpponent(mixture, mixture.built(policy_of, rule, shipped), task.interface)
