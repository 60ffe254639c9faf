"""The study `league`: who meets whom, what its matches measure, and what its report shows."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pettingzoo
import pytest
from gymnasium import spaces

import stepstones
from stepstones.config.composer import Composer
from stepstones.studies.choice import build
from stepstones.studies.report import sections_of

TINY = {"population": 4, "episodes": 1, "generations": 1}
TINY |= {"holdout": {"candidates": 1, "selection_episodes": 1, "test_episodes": 2}}


class Bids(pettingzoo.ParallelEnv):
    """One step, and not zero-sum: the fox gets its bid less the hens', and they get theirs + 10."""

    metadata, possible_agents = {}, ("fox", "hen_0", "hen_1")

    def observation_space(self, agent):
        return spaces.Box(-1, 1, (1,) if agent == "fox" else (2,))

    def action_space(self, agent):
        return spaces.Box(-1, 1, (1,))

    def reset(self, seed=None, options=None):
        self.agents = [*self.possible_agents]
        views = {a: np.ones(self.observation_space(a).shape, "f") for a in self.agents}
        return views, {agent: {} for agent in views}

    def step(self, actions):
        (views, infos), self.agents = self.reset(), []
        fox, hen = (float(actions[agent][0]) for agent in ("fox", "hen_0"))
        rewards = {"fox": fox - hen, "hen_0": hen + 10, "hen_1": hen + 10}
        return views, rewards, dict.fromkeys(views, True), dict.fromkeys(views, False), infos


def league(output, env=None, **chosen):
    chosen = {"output": str(output), "jobs": 1, "match_episodes": 6, **chosen}
    run = TINY | {"env": env or {"max_seconds": 8}}
    composer = Composer()
    composer.multirun = True
    study = build(composer, "league", chosen | {"run": run})
    study.run(["hydra/launcher=basic"])
    assert not study.errors
    return study


def runs_of(study):
    """Each run by a name such as `k2` for the keepers of round 2, or `xk2` for an exploiter."""
    return {
        f"{'x' * row.is_exploiter}{row.side[0]}{row.round}": stepstones.load(
            study.folder / row.folder
        )
        for row in study.tables()["runs"].itertuples()
    }


def pedigrees(study):
    """Whom each run started from and whom it met, by its stored settings."""
    runs = runs_of(study)
    by_folder, found = {str(run.folder): name for name, run in runs.items()}, {}
    for name, run in runs.items():
        paths = run.config["env"].get("opponent") or ["fixed"]
        paths = [paths] if isinstance(paths, str) else paths
        start = run.config["init_from"]
        found[name] = by_folder.get(start), [by_folder.get(path, "fixed") for path in paths]
    return found


def shown(study):
    items = [item for section in sections_of(study) for item in section.items]
    return {item.name: item.frame for item in items if hasattr(item, "frame")}


@pytest.fixture(scope="module")
def keepaway(tmp_path_factory):
    """A league of one round, which was then extended to two."""
    folder = tmp_path_factory.mktemp("league")
    first = league(folder, rounds=1).tables()
    return league(folder, rounds=2), first


def test_each_run_starts_from_its_last_champion_and_meets_all_of_the_others(keepaway):
    assert pedigrees(keepaway[0]) == {
        "t1": (None, ["fixed"]),
        "k1": (None, ["fixed", "t1"]),
        "t2": ("t1", ["fixed", "k1"]),
        "k2": ("k1", ["fixed", "t1", "t2"]),
        "xk1": ("k1", ["t1"]),
        "xt1": ("t1", ["k1"]),
        "xk2": ("k2", ["t2"]),
        "xt2": ("t2", ["k2"]),
    }
    assert keepaway[0].tables()["runs"]["seed"].is_unique


def test_more_rounds_keep_all_that_was_played(keepaway):
    study, first = keepaway
    for name, table in first.items():
        kept = study.tables()[name].query("job in @table.job").reset_index(drop=True)
        pd.testing.assert_frame_equal(kept, table.reset_index(drop=True))


def test_the_report_shows_what_evaluate_measures(keepaway, cli):
    study = keepaway[0]
    runs, tables = runs_of(study), shown(study)

    def held(keepers, takers):
        opponent = str(runs[takers].folder) if takers in runs else takers
        command = "evaluate", str(runs[keepers].folder), f"env.opponent={opponent}"
        return SimpleNamespace(**json.loads(cli(*command, "--episodes=6", "--json")[1]))

    takers, keepers = (tables[f"cross_play_{side}"] for side in (0, 1))
    keepers, takers = keepers.set_index("keepers"), takers.set_index("takers")
    pd.testing.assert_frame_equal(keepers, takers.T, check_names=False)
    scores = {name: held("k2", name) for name in ("scripted", "t1", "t2", "xt2")}
    for cell, score in zip(keepers.loc["round 2"], scores.values(), strict=True):
        mean, margin = map(float, cell.split(" ± "))
        assert (mean, margin) == pytest.approx((score.objective, 1.96 * score.se), abs=0.011)
    worst = tables["league_teams"].set_index(["side", "round"])["against its worst"]
    lowest = min(score.objective for score in scores.values())
    longest = max(held(name, "t2").objective for name in ("k1", "k2", "xk2"))
    scripted = float(keepers.loc["scripted", "round 2"].split()[0])
    assert worst["keepers", 2] == pytest.approx(lowest, abs=1e-3)
    assert worst["takers", 2] == pytest.approx(max(longest, scripted), abs=0.011)


def test_a_lost_champion_is_named_and_the_tables_still_redraw(keepaway, tmp_path):
    shutil.copytree(keepaway[0].folder / "tables", tmp_path / "tables")
    same = shown(league(tmp_path, rounds=2))["league_summary"]
    pd.testing.assert_frame_equal(same, shown(keepaway[0])["league_summary"])
    with pytest.raises(ValueError, match="cannot go on without its champion in"):
        league(tmp_path, rounds=3)


def test_the_control_on_a_game_that_is_not_zero_sum(tmp_path):
    env, sides = {"id": f"{__name__}:Bids"}, ["fox", "hen"]
    study = league(tmp_path, env, sides=sides, rounds=2, against="latest")
    found = pedigrees(study)
    assert (found["f1"], found["h1"]) == ((None, ["fixed"]), (None, ["f1"]))
    assert (found["f2"], found["h2"]) == (("f1", ["h1"]), ("h1", ["f2"]))
    runs = runs_of(study)
    views, infos = Bids().reset()
    fox = runs["f1"].policy()({"fox": views["fox"]}, infos)["fox"][0]
    hen = runs["h2"].policy()({"hen_0": views["hen_0"]}, infos)["hen_0"][0]
    matches = study.tables()["matches"].query("not is_exploiter and not opponent_is_exploiter")
    matches = matches.set_index(["side", "round", "opponent"])
    assert matches.loc[("fox", 1, 2), "score"] == pytest.approx(fox - hen, abs=1e-3)
    assert matches.loc[("hen", 2, 1), "score"] == pytest.approx(hen + 10, abs=1e-3)
    by_chance = matches.loc["hen", 0, 2]
    assert by_chance["se"] > 0.05 and abs(by_chance["score"] - 10) < 4 * by_chance["se"]
    assert shown(study)["league_summary"]["team"].tolist() == ["random", "round 1", "round 2"] * 2


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("run.env.opponent=scripted", "run.env.opponent cannot be set"),
        ("run.seed=3", "run.seed cannot be set"),
        ("sides=[keepers,keepers]", "must name two sides"),
        ("sides=[keepers,hens]", "a league needs a game of two sides"),
        ("run.env.name=maze_hard", "a league needs a game of two sides"),
        ("rounds=0", "rounds"),
    ],
)
def test_bad_settings_are_refused_before_any_work(cli, override, message):
    code, _, error = cli("study", "league", "output=out", override)
    assert code and message in error and not Path("out").exists()
