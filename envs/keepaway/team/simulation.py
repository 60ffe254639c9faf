"""The compiled cycle loop of team play, and the kernels that Python calls to run it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stepstones.envs.compiled.controller import Controller, control
from stepstones.envs.compiled.jit import helper, inlined, kernel
from stepstones.envs.keepaway.game.observations import Buffer
from stepstones.envs.keepaway.game.referee import play_cycle, start_episode
from stepstones.envs.keepaway.game.simulation import IDLE, RESTART
from stepstones.envs.keepaway.players.robocup.roles import SEARCH, carry_out
from stepstones.envs.keepaway.players.robocup.sight import perceive
from stepstones.envs.keepaway.team.choices import Mask, benchmarks_choice, choice_of
from stepstones.envs.keepaway.team.measures import note_events, passing_keepers, tally_teams
from stepstones.envs.keepaway.team.views import write_view
from stepstones.envs.keepaway.world.constants import CYCLES_PER_SECOND, NOBODY, PLAYING
from stepstones.envs.keepaway.world.robocup.state import RoboCupGame
from stepstones.envs.keepaway.world.state import Tally, extend_trail

SCRIPTED = -1  # Given as a player's action, this makes the player choose as a scripted one.


class Side(NamedTuple):
    """The buffers of one team's observations and action masks. A scripted team has 0 agents."""

    observations: Buffer  # (games, agents, entries)
    masks: Mask  # (games, agents, actions)


class Brain(NamedTuple):
    """The controller that plays one team, with its agents' memories and its output buffer."""

    controller: Controller
    memories: Buffer  # (agents, memory_size)
    preferences: Buffer  # (actions,)


@helper
def _step(
    game: RoboCupGame,
    restarts: bool,
    actions: NDArray[np.int64],
    features: Buffer,
    sums: NDArray[np.float64],
) -> None:
    """Start an episode if `restarts`, or else play one cycle. Then update all players' beliefs.

    `actions` has one entry for each player, `features` is a scratch buffer, and `sums` has the
    running totals of the team measures.
    """
    if restarts:
        start_episode(game)
        sums[:] = 0.0
        for index in range(game.players):
            game.beliefs[index].role = SEARCH
    else:
        for index in range(game.players):
            if actions[index] == SCRIPTED:
                choice = benchmarks_choice(game, index, features)
            else:
                choice = choice_of(game.beliefs[index], game.minds[index], actions[index])
            carry_out(game, index, choice)
        tally_teams(game, sums)
        play_cycle(game)
    if game.outcome == PLAYING:
        extend_trail(game)
        perceive(game)


@inlined
def _show(game: RoboCupGame, slot: int, sides: tuple[Side, Side]) -> None:
    """Write every agent's observation and action mask to row `slot` of its team's `Side`."""
    for team in range(2):
        observations, masks = sides[team]
        for agent in range(observations.shape[1]):
            index = team * game.keepers + agent
            write_view(game, index, observations[slot, agent], masks[slot, agent])


@kernel
def advance_teams(
    first: int,
    stop: int,
    games: Sequence[RoboCupGame],
    orders: NDArray[np.int64],
    actions: NDArray[np.int64],
    sides: tuple[Side, Side],
    features: Buffer,
    sums: NDArray[np.float64],
    passers: NDArray[np.int64],
    events: NDArray[np.bool_],
    seconds: NDArray[np.float64],
) -> None:
    """Carry out the order of each game from `first` up to `stop`: play a cycle, restart or idle.

    Every array has a row for each game. Only these games' rows are touched, so threads can share
    the arrays.

    Args:
        first: The index of the first game.
        stop: The index after the last game.
        games: The games' records.
        orders: 0 to play a cycle, `RESTART` or `IDLE`.
        actions: (games, players) actions, or `SCRIPTED`.
        sides: Receives the keepers' and the takers' observations and masks.
        features: A scratch buffer for the benchmark's state variables.
        sums: The running totals of the team measures.
        passers: The keeper whose pass is under way, as `note_events` tracks it.
        events: Receives the flags of `note_events`.
        seconds: Receives the time played by this call: 0.1, or 0.
    """
    scratch = features[first]
    for slot in range(first, stop):
        game, order = games[slot], orders[slot]
        plays = order >= 0 and game.outcome == PLAYING
        seconds[slot] = plays / CYCLES_PER_SECOND
        if order != IDLE and (plays or order == RESTART):
            passing, passes = passing_keepers(game, game.cycles - 1), game.tally.passes
            _step(game, not plays, actions[slot], scratch, sums[slot])
            _show(game, slot, sides)
            if plays:
                passers[slot] = note_events(game, passing, passes, passers[slot], events[slot])
            else:
                passers[slot] = NOBODY


@inlined
def _think(brain: Brain, program: int, side: Side, actions: NDArray[np.int64], first: int) -> None:
    """Run a program for each of a team's agents, and write their actions from `actions[first]` on.

    An agent takes the allowed action with the highest output. The lowest action wins a tie.
    """
    preferences = brain.preferences
    for agent in range(side.observations.shape[1]):
        view = side.observations[0, agent]
        control(brain.controller, program, brain.memories[agent], view, preferences)
        best = -1
        for action in range(len(preferences)):
            if side.masks[0, agent, action] and (
                best < 0 or preferences[action] > preferences[best]
            ):
                best = action
        actions[first + agent] = best


@kernel
def play_teams(
    games: Sequence[RoboCupGame],
    brains: tuple[Brain, Brain],
    seeds: NDArray[np.int64],
    buffers: tuple[Any, ...],
    cycles: NDArray[np.int64],
    tallies: Sequence[Tally],
    sums: NDArray[np.float64],
) -> None:
    """Play every program on every seed in `games[0]`, and fill `cycles`, `tallies` and `sums`.

    The results of program p on seed s are in row p × len(seeds) + s. A team whose controller has
    only one program plays it in every episode. `buffers` holds the first game's `actions`, the
    `sides` and the first game's `features`, as `advance_teams` describes them.
    """
    game, (actions, sides, features) = games[0], buffers
    for episode in range(len(cycles)):
        game.next_seed = seeds[episode % len(seeds)]
        for brain in brains:
            brain.memories[:] = 0.0
        restarts = episode >= 0  # Always True. For a literal, numba would compile `_step` twice.
        while True:
            _step(game, restarts, actions, features, sums[episode])
            if game.outcome != PLAYING:
                break
            restarts = False
            _show(game, 0, sides)
            for team in range(2):
                program = episode // len(seeds) % len(brains[team].controller.starts)
                _think(brains[team], program, sides[team], actions, team * game.keepers)
        cycles[episode] = game.cycles
        tallies[episode] = game.tally  # type: ignore[index]
