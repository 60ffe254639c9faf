"""Our players against the commands recorded from the thesis's simulator."""

from pathlib import Path

import numpy as np
import pytest

from stepstones.envs.keepaway.baselines import threshold
from stepstones.envs.keepaway.game.simulation import CARRY_ON
from stepstones.envs.keepaway.games import Games
from stepstones.envs.keepaway.settings import Settings
from stepstones.envs.keepaway.world.constants import NOBODY
from stepstones.envs.keepaway.world.state import LONG_AGO

TRACES = Path(__file__).parents[2] / "data" / "keepaway_traces"


def replay(keepers, takers):
    """Returns, per row, which players' commands match and whether the kick is within its noise."""
    rows = np.loadtxt(TRACES / f"threshold_{keepers}v{takers}.csv.gz", delimiter=",", skiprows=1)
    policy = threshold(keepers=keepers, takers=takers)
    games = Games(Settings(keepers=keepers, takers=takers))
    game = games.records[0]
    game["minds"]["planned_at"] = game["minds"]["intent_at"] = LONG_AGO
    game["ball_direction"] = 1
    players, ball = game["bodies"][: keepers + takers], game["bodies"][keepers + takers]
    commands, kicks = [], []
    for row in rows:
        x, y, vx, vy, heading, ax, ay, next_heading = row[7:].reshape(-1, 8).T
        game["cycles"] = 0 if row[0] else game["cycles"] + 1
        game["commands_chosen"] = False
        ball["position"], ball["velocity"], recorded_kick = row[1:7].view(complex)
        players["position"], players["velocity"] = x + 1j * y, vx + 1j * vy
        players["heading"] = players["next_heading"] = np.exp(1j * np.radians(heading))
        players["acceleration"] = ball["acceleration"] = 0

        games.advance(np.array([CARRY_ON]), cycle_limit=0)
        while game["on_ball"] != NOBODY:
            games.advance(np.array([policy(games.observations[0])]), cycle_limit=0)

        turn_error = np.angle(players["next_heading"] / np.exp(1j * np.radians(next_heading)))
        dash_error = abs(players["acceleration"] - (ax + 1j * ay))
        commands.append((dash_error <= 0.01) & (abs(np.degrees(turn_error)) <= 0.5))
        kicks.append(abs(ball["acceleration"] - recorded_kick) <= kick_tolerance(players, ball))
    return np.array(commands), np.array(kicks)


def kick_tolerance(players, ball):
    """How far two draws of the same kick can differ, when its power is judged from ours."""
    offsets = ball["position"] - players["position"]
    awkwardness = abs(np.angle(offsets / players["heading"])) / np.pi + (abs(offsets) - 0.385) / 0.7
    awkwardness = awkwardness[abs(offsets) < 1.085] / 4
    noise = 0.001 * (1 + awkwardness + abs(ball["velocity"]) / 5.64)
    power = np.minimum(100, abs(ball["acceleration"]) / (0.027 * (1 - awkwardness) - noise))
    return 0.01 + 2 * np.sum(power * noise)


@pytest.mark.parametrize(("keepers", "takers", "count"), [(3, 2, 12_500), (4, 3, 10_500)])
def test_players_choose_the_recorded_commands(keepers, takers, count):
    commands, kicks = replay(keepers, takers)
    print(f"missed {np.sum(~commands)} of {commands.size} commands and {np.sum(~kicks)} kicks")
    assert commands.size == count
    assert commands.mean() >= 0.995
    assert kicks.mean() >= 0.995
