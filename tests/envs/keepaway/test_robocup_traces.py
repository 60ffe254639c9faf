"""RoboCup rules, cycle by cycle, against what was recorded on the soccer server."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from stepstones.envs.keepaway.baselines import hand_coded
from stepstones.envs.keepaway.game.simulation import CARRY_ON, RESTART
from stepstones.envs.keepaway.games import Games
from stepstones.envs.keepaway.players.robocup import roles
from stepstones.envs.keepaway.settings import Settings
from stepstones.envs.keepaway.world.constants import NOBODY
from stepstones.envs.keepaway.world.physics import TURN
from stepstones.envs.keepaway.world.state import LONG_AGO

DATA = Path(__file__).parents[2] / "data" / "robocup"
# The recorded roles are: on the ball, intercept, get open, mark, and watch a teammate hold.
ROLES = {
    roles.HOLD: [1],
    roles.PASS: [1],
    roles.CHASE: [2, 5],
    roles.GET_OPEN: [3],
    roles.MARK: [4],
}


def task_of(path):
    keepers, takers, side = map(int, re.search(r"(\d)v(\d)_(\d+)", path.name).groups())
    return {"keepers": keepers, "takers": takers, "field_size": side}


def started(count, **task):
    games = Games(Settings(rules="robocup", sight=False, **task), count)
    games.draw_from(np.random.default_rng(0))
    games.advance(np.full(count, RESTART), cycle_limit=0)
    return games


def columns(table, pattern):
    """(rows, bodies): keepers, takers and then the ball, as far as they have such a column."""
    kinds = [rf"^{pattern.format(kind)}$" for kind in (r"keeper\d", r"taker\d", "ball")]
    return np.hstack([table.filter(regex=kind).to_numpy() for kind in kinds])


def states(table, prefix=""):
    """Each body's position and velocity, and each player's heading."""
    x, y, vx, vy, heading = (
        columns(table, f"{prefix}{{}}_{name}") for name in ("x", "y", "vx", "vy", "heading")
    )
    return x + 1j * y, vx + 1j * vy, np.exp(1j * np.radians(heading))


def commands(table):
    """(rows, players, 3): each command's kind, power and degrees."""
    kind, first, second = (columns(table, f"{{}}_{name}") for name in ("command", "arg1", "arg2"))
    return np.stack([kind, first * (kind != TURN), np.where(kind == TURN, first, second)], -1)


def put(records, positions, velocities, headings):
    bodies = records["bodies"][..., : positions.shape[-1]]
    bodies["position"], bodies["velocity"] = positions, velocities
    bodies["heading"][..., :-1] = bodies["next_heading"][..., :-1] = headings


def replay(path):
    """(rows, players): whether we choose the recorded role and command, to within 1 a number."""
    table, task = pd.read_csv(path), task_of(path)
    games, matches = started(1, **task), []
    game, policy = games.records[0], hand_coded(**task)
    beliefs = game["beliefs"][: game["players"]]
    rows = zip(
        zip(*states(table), strict=True),
        commands(table),
        columns(table, "{}_role"),
        columns(table, "{}_action").astype(int),
        table["start"],
        strict=True,
    )
    for state, recorded, recorded_roles, actions, start in rows:
        put(game, *state)
        game["cycles"] += 1  # The original's clock, and so its plans, run on across episodes.
        game["commands_chosen"] = False
        if start:
            game["minds"]["intent_at"] = LONG_AGO
        games.advance(np.array([CARRY_ON]), cycle_limit=0)
        while game["on_ball"] != NOBODY:
            chosen = policy(games.observations[0]) if "handcoded" in path.name else None
            action = max(actions[game["on_ball"]], 0) if chosen is None else chosen
            games.advance(np.array([action]), cycle_limit=0)
        sent = np.column_stack([beliefs["message"][name] for name in ("kind", "power", "degrees")])
        pairs = zip(beliefs["role"], recorded_roles, strict=True)
        same_role = [theirs in ROLES[ours] for ours, theirs in pairs]
        matches.append(same_role & (abs(sent - recorded) <= [0, 1, 1]).all(axis=1))
    return np.array(matches)


@pytest.mark.parametrize("path", sorted(DATA.glob("commands_*")), ids=lambda path: path.name)
def test_players_send_the_recorded_commands(path):
    matches = replay(path)
    print(f"missed {np.sum(~matches)} of {matches.size} commands")
    assert matches.size >= 4000
    assert matches.mean() >= 0.999


def at_recorded_decisions(table, task):
    """Games in which a keeper is to decide, with everybody at one row's recorded position."""
    games = started(len(table), **task)
    put(games.records, columns(table, "{}_x") + 1j * columns(table, "{}_y"), 0, 1)
    games.records["commands_chosen"] = False
    games.advance(np.full(len(table), CARRY_ON), cycle_limit=0)
    return games


@pytest.mark.parametrize("path", sorted(DATA.glob("variables_*")), ids=lambda path: path.name)
def test_features_and_hand_coded_actions_are_the_recorded_ones(path):
    table, task = pd.read_csv(path), task_of(path)
    games = at_recorded_decisions(table, task)

    mates, takers = task["keepers"] - 1, task["takers"]
    variables = table.filter(regex=r"^s\d+$").to_numpy()
    holder, to_others, others, room, angles = np.split(
        variables, np.cumsum([1, mates + takers, mates + takers, mates]), axis=1
    )
    distances = np.hstack([holder, others, to_others, room]) / task["field_size"]
    np.testing.assert_allclose(games.observations, np.hstack([distances, angles / 180]), atol=1e-4)
    assert (hand_coded(**task)(games.observations) == table["handcoded_action"]).all()


def test_the_manuals_conversion_of_the_servers_variables_gives_our_features():
    page = (Path(__file__).parents[3] / "docs" / "robocup.md").read_text("utf-8")
    (code,) = (b for b in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "features_of" in b)
    names = {}
    exec(code, names)
    path = DATA / "variables_3v2_20.csv.gz"
    table, task = pd.read_csv(path), task_of(path)
    games = at_recorded_decisions(table, task)

    features = np.array([names["features_of"](row) for row in table.filter(regex=r"^s\d+$").values])
    assert features.shape == (len(table), 13) and len(table) >= 100
    np.testing.assert_allclose(features, games.observations, atol=1e-4)
    assert (hand_coded(**task)(features) == table["handcoded_action"]).all()
    far_apart = names["features_of"]([100] * 11 + [180] * 2)
    np.testing.assert_array_equal(far_apart, games.settings.observation_space().high, strict=True)


def stepped(table, **rules):
    """The bodies after each row's commands."""
    games = started(len(table))
    records = games.records
    put(records, *states(table))
    for name, value in rules.items():
        records["rules"][name] = value
    for name, values in zip(("kind", "power", "degrees"), commands(table).T, strict=True):
        records["beliefs"]["message"][name][:, :5] = values.T
    games.advance(np.full(len(table), CARRY_ON), cycle_limit=1)
    bodies = records["bodies"][:, :6]
    return bodies["position"], bodies["velocity"], bodies["heading"][:, :5]


NO_NOISE = dict.fromkeys(("run_noise", "turn_noise", "ball_noise", "kick_noise"), 0)


def physics_error(path):
    table = pd.read_csv(path)
    pairs = zip(stepped(table, **NO_NOISE), states(table, "next_"), strict=True)
    return max(abs(ours - theirs).max() for ours, theirs in pairs)


def test_noiseless_steps_are_the_servers():
    error = physics_error(DATA / "steps_noiseless.csv.gz")
    print(f"largest error {error:.1e}")
    assert error < 1e-5


def test_noise_is_distributed_as_the_servers():
    table = pd.read_csv(DATA / "steps_noisy.csv.gz")
    places, _, headings = stepped(table, **NO_NOISE)
    kinds, _, degrees = commands(table).transpose(2, 0, 1)
    turns = (kinds == TURN) & (abs(degrees) > 5)

    def deviations(positions, _, new_headings):
        moves, slips = abs(positions - places), np.angle(new_headings / headings)
        return moves[:, :5][kinds == 1], moves[:, 5], slips[turns] / degrees[turns]

    pairs = zip(deviations(*stepped(table)), deviations(*states(table, "next_")), strict=True)
    for ours, theirs in pairs:
        assert len(theirs) > 200
        assert stats.ks_2samp(ours.round(6), theirs.round(6)).pvalue > 0.01
