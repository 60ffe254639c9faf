"""The baselines and the picture of docs/team.md. Prints Markdown.

`fixed` and `evolution` each write their rows to docs/tables/, and `mappo` does so by running
examples/mappo_team.py, which needs Torch. `show` draws and sums up the rows that are there.
`ship` makes the baseline `league` of the last champions of the first league in `--league`.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from search_tables import TABLES, print_markdown

import stepstones
from stepstones.analysis import style
from stepstones.envs import keepaway_team_v0
from stepstones.envs.keepaway.team.baselines import BASELINES
from stepstones.envs.keepaway.team.layout import TEAMS
from stepstones.studies.comparisons import median_text
from stepstones.studies.ledger import Ledger

ROOT = Path(__file__).parents[2]
TEST_EPISODES, TEST_SEED = 1000, 10**6  # As in the MAPPO example.
MAPPO_CYCLES, MAPPO_SEEDS = dict.fromkeys(TEAMS, 1_008_000), range(3)
EVOLUTION_CYCLES, EVOLUTION_SEEDS = (250_000, 1_000_000, 2_000_000, 4_000_000), range(6)

Rows = Iterator[dict[str, Any]]


def hold_times(
    team: str, policy: Callable[[Any], Any], episodes: int, seed: int, **game: Any
) -> Any:
    """Return the seconds of each episode in which `policy` plays `team`."""
    games = keepaway_team_v0.vector_env(episodes, control=team, autoreset_mode="Disabled", **game)
    (observations, _), seconds, over = games.reset(seed=seed), np.zeros(episodes), np.array(False)
    while not over.all():
        observations, rewards, lost, cut, _ = games.step({team: policy(observations[team])})
        seconds, over = seconds + abs(rewards[team][:, 0]), lost | cut
    return seconds


def repeating(actions: list[int]) -> Callable[[Any], Any]:
    return lambda observations: np.broadcast_to(actions, observations.shape[:2])


def best_constant_actions(team: str) -> list[int]:
    """Return one action for each player, found by trying each player's actions in turn."""
    settings = keepaway_team_v0.parallel_env().settings
    actions = [settings.actions(team)["chase"].start] * settings.size(team)
    for player in 2 * list(range(len(actions))):
        options = [
            [*actions[:player], n, *actions[player + 1 :]]
            for n in range(settings.action_space(team).n)
        ]
        means = [
            hold_times(team, repeating(each), 50, 0, max_seconds=20).mean() for each in options
        ]
        actions = options[np.argmax(means) if team == "keepers" else np.argmin(means)]
    return actions


def fixed(output: Path) -> Rows:
    settings = keepaway_team_v0.parallel_env().settings
    for team in TEAMS:
        names = "scripted", "random", "still"  # The league's figures are in its own tables.
        policies = {name: BASELINES[name](settings, team, 0) for name in names}
        for name, policy in (
            policies | {"constant": repeating(best_constant_actions(team))}
        ).items():
            is_long = team == "takers" and name in ("random", "still")
            times = hold_times(team, policy, TEST_EPISODES // (10 if is_long else 1), TEST_SEED)
            margin = 1.96 * times.std(ddof=1) / len(times) ** 0.5
            yield {"team": team, "policy": name, "hold_time": times.mean(), "margin": margin}


def evolution(output: Path) -> Rows:
    for team in TEAMS:
        chosen = {"env": {"name": "keepaway_team", "control": team}, "algorithm": "cma_es_shared"}
        chosen |= {"variant.map": None, "holdout": {"candidates": 1, "selection_episodes": 100}}
        for seed in EVOLUTION_SEEDS:
            for ticks in EVOLUTION_CYCLES:  # Each extends the run.
                run = stepstones.run(
                    seed=seed,
                    ticks=ticks,
                    generations=10_000,
                    output=output,
                    progress=False,
                    jobs=1,
                    **chosen,
                )
                labels = {"team": team, "seed": seed, "cycles": ticks}
                figures = run.summary["seconds"], abs(run.summary["holdout_objective"])
                yield labels | dict(zip(("cpu_seconds", "hold_time"), figures, strict=True))


def mappo(output: Path) -> Rows:
    output.mkdir(parents=True, exist_ok=True)
    for seed in MAPPO_SEEDS:
        for team, cycles in MAPPO_CYCLES.items():
            kept = output / f"mappo-{team}-{seed}.csv"
            if not kept.exists():
                options = [f"--team={team}", f"--cycles={cycles}", f"--seed={seed}"]
                command = [sys.executable, ROOT / "examples" / "mappo_team.py", *options]
                kept.write_bytes(subprocess.check_output(command))
            yield from pd.read_csv(kept).assign(team=team, seed=seed).to_dict("records")


def ship(league: Path) -> None:
    runs, stored = Ledger(league).tables()["runs"].query("league == 0 and not is_exploiter"), {}
    for team, rows in runs.groupby("side"):
        folder = league / rows.sort_values("round")["folder"].iloc[-1]
        portable = stepstones.load(folder).champion.policy().portable()
        assert portable is not None
        stored[team] = portable.arguments
    text = json.dumps(stored, separators=(",", ":"))
    (ROOT / "envs" / "keepaway" / "team" / "league.json").write_text(f"{text}\n", "utf-8")


def show() -> None:
    fixed_rows = pd.read_csv(TABLES / "team_fixed.csv").set_index(["team", "policy"])
    curves = {"MAPPO": "team_mappo.csv", "Evolution": "team_evolution.csv"}
    figure, panels = style.new_figure(1, 2, figsize=(8, 3.3), sharex=True)
    cells: dict[str, dict[str, str]] = {}
    for team, ax in zip(TEAMS, panels.flat, strict=True):
        cells[team] = {
            str(name): f"{row.hold_time:.1f} ± {row.margin:.1f}"
            for name, row in fixed_rows.loc[team].iterrows()
        }
        scripted = fixed_rows.loc[(team, "scripted"), "hold_time"]
        ax.axhline(scripted, color=style.MUTED, linestyle="--", label="Scripted")
        for (name, file), colour in zip(curves.items(), ("#0072b2", "#d55e00"), strict=True):
            rows = pd.read_csv(TABLES / file).query("team == @team")
            if rows.empty:
                continue
            times = rows.groupby(rows["cycles"] / 1e6)["hold_time"]
            ax.plot(times.median(), "o-", color=colour, markersize=3, label=name)
            ax.fill_between(times.min().index, times.min(), times.max(), color=colour, alpha=0.2)
            last = rows[rows["cycles"] == rows["cycles"].max()]
            listed = ", ".join(f"{value:.1f}" for value in sorted(last["hold_time"]))
            cells[team][name] = median_text(last["hold_time"]) if len(last) > 5 else listed
            cells[team][f"{name}: CPU seconds a run"] = f"{last['cpu_seconds'].median():.0f}"
        better = "longer" if team == "keepers" else "shorter"
        ax.set(xlabel="millions of cycles", xscale="log", ylabel="hold time (s)", yscale="log")
        seconds = [8, 10, 15, 20, 25] if team == "keepers" else [5, 10, 20, 50, 100, 200]
        for axis, ticks in ((ax.xaxis, [0.25, 0.5, 1, 2, 4]), (ax.yaxis, seconds)):
            axis.set_ticks(ticks, labels=map(str, ticks))
        ax.minorticks_off()
        ax.set_title(f"Learning {team}: {better} is better", fontsize=11)
    panels[0, 1].legend(frameon=False, loc="upper right")
    figure.savefig(ROOT / "docs" / "images" / "team_learning.png", dpi=110)
    print_markdown(pd.DataFrame(cells))


def main() -> None:
    parts = {part.__name__: part for part in (fixed, evolution, mappo)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=[*parts, "ship", "show"])
    parser.add_argument("--output", type=Path, default=Path("runs/team_baselines"))
    parser.add_argument("--league", type=Path, default=Path("runs/league_paper"))
    arguments = parser.parse_args()
    for name in arguments.parts:
        if name == "show":
            show()
        elif name == "ship":
            ship(arguments.league)
        else:
            table = pd.DataFrame(parts[name](arguments.output)).round(2)
            table.to_csv(TABLES / f"team_{name}.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    main()
