"""The compiled cycle loop of Keep-away, and the kernels that Python calls to run it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.envs.compiled.controller import Controller, control
from stepstones.envs.compiled.jit import helper, kernel
from stepstones.envs.keepaway.game import robocup  # noqa: F401  (registers `varying` bodies)
from stepstones.envs.keepaway.game.observations import Buffer, observe
from stepstones.envs.keepaway.game.referee import play_cycle, start_episode
from stepstones.envs.keepaway.players.roles import choose_commands, decide, first_undecided
from stepstones.envs.keepaway.world.constants import CYCLES_PER_SECOND, NOBODY, PLAYING
from stepstones.envs.keepaway.world.state import Game

# An *order* to a game is an action (0, 1, ...) or one of these: start the next episode, play on
# without a decision, or do nothing.
RESTART, CARRY_ON, IDLE = -1, -2, -3
NO_LIMIT = np.iinfo(np.int64).max

Integers = NDArray[np.int64]


@helper
def _run(game: Game, order: int, cycle_limit: int) -> None:
    """Carry out an order, then play until a decision, the episode's end or `cycle_limit` cycles."""
    if order == RESTART:
        start_episode(game)
    elif order >= 0 and game.outcome == PLAYING:
        decide(game, game.on_ball, order)
    while game.outcome == PLAYING:
        if not game.commands_chosen:
            choose_commands(game)
            game.commands_chosen = True
        game.on_ball = first_undecided(game)
        if game.on_ball != NOBODY or cycle_limit == 0:
            return
        cycle_limit -= 1
        play_cycle(game)
        game.commands_chosen = False


@kernel
def advance(
    games: Sequence[Game],
    orders: NDArray[np.int64],
    cycle_limit: int,
    observations: Buffer,
    rewards: NDArray[np.float64],
) -> None:
    """Give each game its order, and play on for at most `cycle_limit` cycles.

    If a game stops for a decision or ends, its row of `observations` is filled. For an action, its
    entry of `rewards` is the seconds played since its last reward. For any other order it is 0.
    """
    for slot in range(len(games)):
        game, order = games[slot], orders[slot]
        rewards[slot] = 0.0
        if order == IDLE:
            continue
        _run(game, order, cycle_limit)
        if game.on_ball != NOBODY:
            observe(game, game.on_ball, observations[slot])
        if order >= 0:
            rewards[slot] = (game.cycles - game.rewarded_cycles) / CYCLES_PER_SECOND
            game.rewarded_cycles = game.cycles


@kernel
def observe_from_each_keeper(games: Sequence[Game], observations: Buffer) -> None:
    """Fill row k of `observations` with what keeper k of the first game sees."""
    for keeper in range(len(observations)):
        observe(games[0], keeper, observations[keeper])


@helper
def _preferred(preferences: Buffer) -> int:
    """Return the index of the highest preference. The lowest index wins a tie."""
    best = 0
    for action in range(1, len(preferences)):
        if preferences[action] > preferences[best]:
            best = action
    return best


@helper
def _gather(programs: Integers, actions: Integers, start: int, stop: int) -> int:
    """Move the programs with the same action as `programs[start]` to the front of `start:stop`.

    Returns:
        The index in `programs` after the last of them.
    """
    end = start + 1
    for at in range(start + 1, stop):
        if actions[programs[at]] == actions[programs[start]]:
            programs[at], programs[end] = programs[end], programs[at]
            end += 1
    return end


@kernel
def play_programs(
    games: Sequence[Game],
    controller: Controller,
    seeds: Integers,
    buffers: tuple[Buffer, Buffer, Buffer],
    cycles: Integers,
    tallies: Any,
) -> None:
    """Play every program on every seed, and fill the (programs, seeds) `cycles` and `tallies`.

    Programs that have chosen the same actions so far on one seed are in the same state, so they
    share one game. The game is copied when their actions differ. `games` is the stack of those
    copies, and must have room for one for each program. `buffers` holds the programs' memories,
    (programs, memory_size), and scratch space for one observation and one output.
    """
    memories, observation, preferences = buffers
    count = len(cycles)
    programs, actions = np.empty(count, np.int64), np.empty(count, np.int64)
    bounds = np.zeros(count + 1, np.int64)  # Game g has programs[bounds[g] : bounds[g + 1]].
    for column in range(len(seeds)):
        for program in range(count):
            programs[program], actions[program] = program, RESTART
            for index in range(memories.shape[1]):
                memories[program, index] = 0.0
        games[0].next_seed, bounds[1] = seeds[column], count
        top = int(np.int64(0))
        while top >= 0:
            start, stop = bounds[top], bounds[top + 1]
            while _gather(programs, actions, start, stop) < stop:
                start = _gather(programs, actions, start, stop)
                top += 1
                games[top] = games[top - 1]  # type: ignore[index]
                bounds[top], bounds[top + 1] = start, stop
            game = games[top]
            _run(game, actions[programs[start]], int(np.int64(NO_LIMIT)))
            if game.outcome == PLAYING:
                observe(game, game.on_ball, observation)
                for at in range(start, stop):
                    program = programs[at]
                    control(controller, program, memories[program], observation, preferences)
                    actions[program] = _preferred(preferences)
            else:
                for at in range(start, stop):
                    cycles[programs[at], column] = game.cycles
                    tallies[programs[at], column] = game.tally
                top -= 1
