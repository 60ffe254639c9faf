"""The baseline policies' results against reference measurements."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.vector import AutoresetMode

from stepstones.envs.keepaway.baselines import BASELINES
from stepstones.envs.keepaway.game.simulation import CARRY_ON, RESTART
from stepstones.envs.keepaway.games import Games
from stepstones.envs.keepaway.settings import Settings
from stepstones.envs.keepaway.world.constants import OUT, PLAYING

# Mean cycles, its standard error and the share of episodes that end out, for 3 v 2, 4 v 3 and
# 5 v 4. Thesis rules were measured on the thesis's simulator. Strict rules have no original, and
# were measured on a separate, plain implementation.
REFERENCE = {
    ("thesis", "always_hold"): [(39.5, 0.1, 0.35), (39.0, 0.2, 0.32), (38.5, 0.2, 0.33)],
    ("thesis", "random"): [(54.1, 0.3, 0.67), (41.5, 0.4, 0.62), (36.1, 0.4, 0.62)],
    ("thesis", "threshold"): [(1723, 29, None), (87.8, 1.3, 0.76), (68.4, 0.7, 0.76)],
    ("strict", "always_hold"): [(41.6, 0.2, None), (40.7, 0.1, None), (40.4, 0.1, None)],
    ("strict", "random"): [(59.4, 0.3, None), (45.3, 0.3, None), (39.9, 0.3, None)],
    ("strict", "threshold"): [(258, 3, None), (80.4, 0.8, None), (68.1, 0.5, None)],
}
PASSES_AT_3V2 = {"always_hold": 0.02, "random": 4.03}
THRESHOLD_TIMEOUTS_AT_3V2 = 0.10

# Our episodes start afresh and the original's do not, which moves means by up to about 5 %.
MEAN_TOLERANCE = 0.06
SHARE_TOLERANCE = 0.06


def play(rules, baseline, keepers, episodes, sight=None, field_size=20):
    teams = {"keepers": keepers, "takers": keepers - 1, "field_size": field_size}
    envs = gym.make_vec(
        "stepstones/Keepaway-3v2-v0",
        episodes,
        autoreset_mode=AutoresetMode.DISABLED,
        rules=rules,
        sight=sight,
        **teams,
    )
    policy = BASELINES[baseline](seed=0, **teams)
    observations, _ = envs.reset(seed=0)
    cycles, passes, outcomes = [], [], []
    while len(cycles) < episodes:
        observations, *_, info = envs.step(policy(observations))
        if "cycles" in info:
            ended = info["_cycles"]
            cycles.extend(info["cycles"][ended])
            passes.extend(info["measures"]["passes"][ended])
            outcomes.extend(info["outcome"][ended])
    return np.array(cycles), np.array(passes), np.array(outcomes)


def standard_error(values, share=1):
    """That of a whole sample, of which `values` are this share."""
    return values.std(ddof=1) / np.sqrt(len(values) / share)


# A quarter of each sample is held to the tolerance of the whole one.
both_sizes = pytest.mark.parametrize("share", [0.25, pytest.param(1, marks=pytest.mark.slow)])


@both_sizes
@pytest.mark.parametrize("keepers", [3, 4, 5])
@pytest.mark.parametrize(("rules", "baseline"), REFERENCE)
def test_baselines_hold_the_ball_as_long_as_in_the_reference(rules, baseline, keepers, share):
    mean, error, out_share = REFERENCE[rules, baseline][keepers - 3]
    episodes = int(share * (1000 if mean > 200 else 4000))
    cycles, passes, outcomes = play(rules, baseline, keepers, episodes)
    outs, timeouts = np.mean(outcomes == "out"), np.mean(outcomes == "timeout")
    print(
        f"{rules} {baseline} {keepers}v{keepers - 1}: {cycles.mean():.1f} cycles against {mean}, "
        f"out {outs:.3f} against {out_share}, timeouts {timeouts:.3f}, passes {passes.mean():.2f}"
    )

    slack = 3 * np.hypot(error, standard_error(cycles, share))
    assert cycles.mean() == pytest.approx(mean, abs=MEAN_TOLERANCE * mean + slack)
    if out_share is not None:
        assert outs == pytest.approx(out_share, abs=SHARE_TOLERANCE)
    if (rules, keepers, baseline) == ("thesis", 3, "threshold"):
        assert timeouts == pytest.approx(THRESHOLD_TIMEOUTS_AT_3V2, abs=SHARE_TOLERANCE)
    elif (rules, keepers) == ("thesis", 3):
        expected = PASSES_AT_3V2[baseline]
        slack = 3 * standard_error(passes, share) + 0.005  # The reference has two decimals.
        assert passes.mean() == pytest.approx(expected, abs=MEAN_TOLERANCE * expected + slack)


SERVER = pd.read_csv(Path(__file__).parents[2] / "data" / "robocup" / "summary.csv")


@both_sizes
@pytest.mark.parametrize(
    "server",
    list(SERVER.query("view == 'sight' or n >= 500").itertuples()),
    ids=lambda row: f"{row.view}-{row.keepers}-{row.size}-{row.policy}",
)
def test_baselines_hold_the_ball_as_long_as_on_the_soccer_server(server, share):
    has_sight = server.view == "sight"
    task = {"sight": has_sight, "field_size": server.size}
    episodes, share = (int(share * 1000), share) if has_sight else (300, 1)
    cycles, passes, outcomes = play("robocup", server.policy, server.keepers, episodes, **task)
    for ours, mean, error, slack in (
        (cycles / 10, server.hold_s, server.hold_se, 0.05 * server.hold_s),
        (passes, server.passes, server.passes_se, 0.05 * server.passes),
        (outcomes == "out", server.out, server.out_se, 0.05),
    ):
        slack += 3 * np.hypot(error, standard_error(ours, share))
        assert ours.mean() == pytest.approx(mean, abs=slack)


def play_carrying_over(keepers, slots, rounds):
    """Random play in which, as in the original, headings and memories outlast an episode."""
    teams = {"keepers": keepers, "takers": keepers - 1}
    games, policy = Games(Settings(**teams), slots), BASELINES["random"](seed=0, **teams)
    records, results = games.records, []
    for slot in range(slots):
        games.seed(slot, slot)
    for round_ in range(rounds + 1):
        before = records.copy()
        games.advance(np.full(slots, RESTART), cycle_limit=0)
        if round_ > 0:
            bodies = records["bodies"]
            bodies["heading"] = bodies["next_heading"] = before["bodies"]["heading"]
            bodies["acceleration"] = 0
            records["minds"] = before["minds"]
            records["commands_chosen"] = False
        games.advance(np.full(slots, CARRY_ON))
        while (records["outcome"] == PLAYING).any():
            games.advance(policy(games.observations))
        passes = records["tally"]["passes"]
        results.append(np.array([records["cycles"], records["outcome"] == OUT, passes]))
    return np.concatenate(results[1:], axis=1)


@pytest.mark.slow
@pytest.mark.parametrize("keepers", [3, 4, 5])
def test_the_fresh_start_accounts_for_the_gap_to_the_original(keepers):
    mean, error, out_share = REFERENCE["thesis", "random"][keepers - 3]
    cycles, outs, passes = play_carrying_over(keepers, slots=200, rounds=20)
    print(
        f"carried over, random {keepers}v{keepers - 1}: {cycles.mean():.1f} cycles against {mean}, "
        f"out {outs.mean():.3f} against {out_share}, passes {passes.mean():.2f}"
    )
    # The reference's errors on shares and passes are taken to be as large as ours.
    assert cycles.mean() == pytest.approx(mean, abs=3 * np.hypot(error, standard_error(cycles)))
    assert outs.mean() == pytest.approx(out_share, abs=3 * np.sqrt(2) * standard_error(outs))
    if keepers == 3:
        slack = 3 * np.sqrt(2) * standard_error(passes)
        assert passes.mean() == pytest.approx(PASSES_AT_3V2["random"], abs=slack)
