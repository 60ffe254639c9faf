"""The cycle loop, and the kernels through which every form of the environment runs it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stepstones.envs.compiled.controller import Controller, control
from stepstones.envs.compiled.jit import helper, kernel
from stepstones.envs.keepaway.game import robocup  # noqa: F401  (its `varying` bodies)
from stepstones.envs.keepaway.game.observations import Buffer, observe
from stepstones.envs.keepaway.game.referee import play_cycle, start_episode
from stepstones.envs.keepaway.players.roles import choose_commands, decide, first_undecided
from stepstones.envs.keepaway.world.constants import CYCLES_PER_SECOND, NOBODY, PLAYING
from stepstones.envs.keepaway.world.state import Game, Tally

# Orders to a game, beside the actions 0, 1, ...
RESTART, CARRY_ON, IDLE = -1, -2, -3
NO_LIMIT = np.iinfo(np.int64).max


@helper
def _run(game: Game, order: int, cycle_limit: int) -> None:
    """Obey an order, and play until a decision is due, the episode ends or the limit is used up."""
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
    """Give each game its order and play on, for at most `cycle_limit` cycles.

    Where play stops for a decision or ends, the game's row of `observations` is filled. An action
    earns the seconds that have not been rewarded yet, and any other order nothing.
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


@kernel
def play_programs(
    games: Sequence[Game],
    controller: Controller,
    seeds: NDArray[np.int64],
    buffers: tuple[Buffer, Buffer, Buffer],
    cycles: NDArray[np.int64],
    tallies: Sequence[Tally],
) -> None:
    """Play every program on every seed in `games[0]`, and fill in the results, program by program.

    `buffers` are the controller's memory, observation and preferences.
    """
    game = games[0]
    memory, observation, preferences = buffers
    for episode in range(len(cycles)):
        program = episode // len(seeds)
        game.next_seed = seeds[episode % len(seeds)]
        for index in range(len(memory)):
            memory[index] = 0.0
        order = int(np.int64(RESTART))  # numba would compile `_run` again for a constant.
        while True:
            _run(game, order, int(np.int64(NO_LIMIT)))
            if game.outcome != PLAYING:
                break
            observe(game, game.on_ball, observation)
            control(controller, program, memory, observation, preferences)
            order = 0
            for action in range(1, game.keepers):
                if preferences[action] > preferences[order]:
                    order = action
        cycles[episode] = game.cycles
        tallies[episode] = game.tally  # type: ignore[index]
