"""Set the Keep-away league beside other ways to train keepers, for docs/studies/league.md.

Run `stepstones study league scale=paper` first. Each part but `show` writes a table to docs/tables.

- `latest` and `nash` run five leagues that weigh their opponents otherwise.
- `scripted` evolves keepers against the scripted takers alone, and tests them on the league's.
- `show` prints the comparison as Markdown.
"""

import argparse
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linprog
from search_tables import TABLES, print_markdown

from stepstones.analysis.statistics import mann_whitney
from stepstones.config.composer import Composer
from stepstones.studies.base import Stages
from stepstones.studies.choice import build
from stepstones.studies.league import matches
from stepstones.studies.league.protocol import League, Team, folder_row
from stepstones.studies.ledger import Ledger, Tables
from stepstones.sweeps.job import Job

TAKERS, KEEPERS = 0, 1
PAYOFF_EPISODES, PAYOFF_SEED = 100, 1000  # No league's cross-play has that seed.
CONTROLS = {
    "scripted": "The scripted takers alone",
    "latest": "The latest champion alone",
    "nash": "All so far, by Nash weights",
}


def maximin(payoffs: np.ndarray) -> np.ndarray:
    """Return the mixture of rows whose worst payoff over the columns is highest."""
    rows, columns = payoffs.shape
    solution = linprog(
        c=[*np.zeros(rows), -1],
        A_ub=np.c_[-payoffs.T, np.ones(columns)],
        b_ub=np.zeros(columns),
        A_eq=[[*np.ones(rows), 0]],
        b_eq=[1],
        bounds=[*[(0, None)] * rows, (None, None)],
    )
    return solution.x[:rows].clip(0).round(3)


def hold_time(league: League, keepers: Path | None, takers: Path | None, *episodes: int) -> Any:
    """Return the row of one match. `episodes` are their number and their seed."""
    game = league._settings(KEEPERS, [str(takers or "scripted")]).env
    return matches.play([matches.Match({}, keepers, game)], "scripted", *episodes)["matches"][0]


class NashLeague(League):
    """A league whose runs meet the other side's teams as often as in a Nash equilibrium so far."""

    weights: tuple[float, ...] = ()

    def run_settings(self, **chosen: Any) -> Any:
        weights = {"env.opponent_weights": list(self.weights)} if self.weights else {}
        return super().run_settings(**chosen, **weights)

    def _run_job(self, team: Team, tables: Tables) -> Job:
        if not team.is_exploiter and team.round + team.side > 1:
            keepers, takers = (
                [self._folder(Team(team.league, side, n), tables) for n in range(count)]
                for side, count in ((KEEPERS, team.round), (TAKERS, team.round + team.side))
            )
            payoffs = np.array([[self._payoff(k, t) for t in takers] for k in keepers])
            self.weights = tuple(maximin(payoffs if team.side == TAKERS else -payoffs.T).tolist())
        job = super()._run_job(team, tables)
        self.weights = ()
        return job

    @functools.cache  # noqa: B019 (the one league lives as long as the script)
    def _payoff(self, keepers: Path | None, takers: Path | None) -> float:
        return hold_time(self, keepers, takers, PAYOFF_EPISODES, PAYOFF_SEED)["score"]


class ScriptedOnly(League):
    """Keepers that spend a league's cycles on the scripted takers, and an exploiter of each.

    As in a league, the exploiter starts from that league's last takers.
    """

    league: League

    def stages(self) -> Stages:
        seeds, last = range(self.protocol.seeds), self.protocol.rounds
        settings = self._settings(KEEPERS, ["scripted"])
        settings = settings.model_copy(update={"ticks": last * settings.ticks})
        yield "Keepers", [self._job(Team(seed, KEEPERS, last), settings) for seed in seeds]
        exploiters = []
        for seed in seeds:
            keepers = self._folder(Team(seed, KEEPERS, last), self.tables())
            start = self.league._folder(Team(seed, TAKERS, last), self.league.tables())
            settings = self._settings(TAKERS, [str(keepers)], start)
            exploiters.append(self._job(Team(seed, TAKERS, last, True), settings))
        yield "Exploiters", exploiters

    def _job(self, team: Team, settings: Any) -> Job:
        rows = functools.partial(folder_row, self.folder.resolve())
        return self.run_job(team.key, settings, 1000 * team.league + 900 + team.side, {}, rows)

    def matches(self) -> Iterator[dict[str, Any]]:
        last, episodes = self.protocol.rounds, self.protocol.match_episodes
        for seed in range(self.protocol.seeds):
            keepers = self._folder(Team(seed, KEEPERS, last), self.tables())
            opponents = [(self.league, Team(seed, TAKERS, n)) for n in range(last + 1)]
            for study, team in [*opponents, (self, Team(seed, TAKERS, last, True))]:
                row = hold_time(self, keepers, study._folder(team, study.tables()), episodes, seed)
                labels = {"league": seed, "round": last, "is_exploiter": False}
                labels |= {"opponent": team.round, "opponent_is_exploiter": team.is_exploiter}
                yield labels | row


def run_control(name: str, league_folder: Path, output: Path, jobs: int | None) -> pd.DataFrame:
    """Run or resume one control, and return its matches."""
    composer = Composer()
    chosen = {"scale": "paper", "output": str(output / name), "jobs": jobs}
    study = build(composer, "league", chosen | {"against": "latest" if name == "latest" else "all"})
    if name == "nash":
        study = NashLeague(study.protocol, composer)
    elif name == "scripted":
        study = ScriptedOnly(study.protocol, composer)
        study.league = build(composer, "league", {"scale": "paper", "output": str(league_folder)})
    study.run()
    if study.errors:
        raise SystemExit("\n".join(study.errors.values()))
    if isinstance(study, ScriptedOnly):
        return pd.DataFrame(study.matches())
    return study.tables()["matches"].drop(columns=["job", "side"])


def last_keepers(played: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each league: its last keepers' hold time against each kind of opponent."""
    played = played[(played["round"] == played["round"].max()) & ~played["is_exploiter"]]
    exploiters, number = played["opponent_is_exploiter"], played["opponent"]
    kinds = {
        "Scripted": played[number == 0],
        "Worst champion": played[(number > 0) & ~exploiters],
        "Exploiter": played[exploiters],
        "Worst of all": played,
    }
    return pd.DataFrame(
        {name: rows.groupby("league")["score"].min() for name, rows in kinds.items()}
    )


def show() -> None:
    league = last_keepers(Ledger(TABLES.parent / "studies" / "league").tables()["matches"])
    results = {"All so far, evenly (the league)": league}
    for name, title in CONTROLS.items():
        results[title] = last_keepers(pd.read_csv(TABLES / f"league_{name}.csv"))
    rows = {}
    for title, times in results.items():
        rows[title] = {
            name: f"{values.median():.1f} ({values.min():.1f} to {values.max():.1f})"
            for name, values in times.items()
        }
        p = mann_whitney(times["Worst of all"], league["Worst of all"])
        rows[title]["p"] = "" if times is league else f"{p:.3f}"
    print_markdown(pd.DataFrame(rows).T)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="+", choices=[*CONTROLS, "show"])
    parser.add_argument("--league", type=Path, default=Path("runs/league_paper"))
    parser.add_argument("--output", type=Path, default=Path("runs/league_controls"))
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    for name in arguments.parts:
        if name == "show":
            show()
        else:
            table = run_control(name, arguments.league, arguments.output, arguments.jobs)
            table.to_csv(TABLES / f"league_{name}.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    main()
