"""The baseline `league`, and the MAPPO example that it is compared with."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from stepstones.algorithms.cma_es.shared_network import Scores
from stepstones.envs import keepaway_team_v0
from stepstones.envs.keepaway.team import baselines, league_networks
from stepstones.envs.keepaway.team.layout import IS_LOST, PASSING_TO, TEAMS
from stepstones.envs.keepaway.team.settings import TeamSettings
from stepstones.tasks.keepaway_team import KeepawayTeamSettings

SETTINGS = TeamSettings()


def hold_time(keepers, takers):
    opponent = takers(SETTINGS, "takers")
    games = keepaway_team_v0.vector_env(
        60, autoreset_mode="Disabled", max_seconds=30, opponent=opponent
    )
    (observations, _), policy = games.reset(seed=0), keepers(SETTINGS, "keepers")
    seconds, over = 0.0, np.array(False)
    while not over.all():
        observations, rewards, lost, cut, _ = games.step(
            {"keepers": policy(observations["keepers"])}
        )
        seconds, over = seconds + rewards["keepers"][:, 0].mean(), lost | cut
    return seconds


@pytest.mark.parametrize("team", TEAMS)
def test_a_league_team_acts_as_the_export_of_its_champion(team):
    stored = league_networks._stored()[team]
    features = KeepawayTeamSettings(name="team", kind="keepaway_team", control=team).task()
    described = [[each.kind, list(each.inputs)] for each in features.interface.action_features]
    assert stored["actions"] == described
    exported, policy = Scores(**stored), baselines.league(SETTINGS, team)
    games, compared = keepaway_team_v0.vector_env(2, control=team), 0
    observations, info = games.reset(seed=1)
    for _ in range(40):
        rows, masks, actions = (
            observations[team],
            info["action_mask"][team],
            policy(observations[team]),
        )
        for at in np.ndindex(actions.shape):
            if not rows[at][[IS_LOST, PASSING_TO]].any():  # Otherwise its action is ignored.
                assert actions[at] == np.where(masks[at], exported(rows[at]), -np.inf).argmax()
                compared += 1
        observations, *_, info = games.step({team: actions})
    assert compared > 100


def test_each_league_team_does_better_than_the_scripted_one_against_the_other():
    league, scripted = baselines.league, baselines.scripted
    assert hold_time(scripted, league) < hold_time(league, league) < hold_time(league, scripted)


def test_other_sizes_are_refused():
    with pytest.raises(ValueError, match="play 3 v 2, not 4 v 3"):
        baselines.league(TeamSettings(keepers=4, takers=3), "takers")


def test_mappo_draws_its_actions_from_the_policy_that_it_trains():
    torch = pytest.importorskip("torch")
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "mappo_team.py"))
    learner = example["Mappo"]("takers", 0)
    with torch.no_grad():
        chances = learner.actor(*learner.seen[:3])[0, 0]
    draws = example["sample"](chances.expand(20_000, -1), np.random.default_rng(0)).numpy()
    shares = np.bincount(draws, minlength=len(chances)) / len(draws)
    assert shares == pytest.approx(chances.exp().numpy(), abs=0.01) and shares[0] == 0
    # The likeliest single action is never a run, though running is as likely as chasing.
    assert shares[SETTINGS.actions("takers")["run"]].sum() == pytest.approx(0.2, abs=0.02)
