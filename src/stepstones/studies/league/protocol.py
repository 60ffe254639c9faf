"""The study `league`, which plans the runs and matches of each stage."""

import functools
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from stepstones.config.composer import nested, with_groups_as_dicts
from stepstones.config.run_settings import RunSettings
from stepstones.contracts import Environment
from stepstones.contracts.settings import flattened
from stepstones.errors import UserError
from stepstones.runs.stored import Run
from stepstones.studies.base import Stages, Study
from stepstones.studies.league import matches
from stepstones.studies.league.settings import LeagueProtocol
from stepstones.studies.ledger import Tables
from stepstones.sweeps.job import Job, Rows

if TYPE_CHECKING:
    from stepstones.analysis.page import Section

_KEEPAWAY = "keepaway_team"
_SET_BY_THE_LEAGUE = (
    *("seed", "init_from", "output", "env.control"),
    *("env.opponent", "env.opponent_text", "env.opponent_weights"),
)
_RUN_SEEDS = 1000  # Seeds set aside for one league, so that each run meets other episodes.


class Team(NamedTuple):
    """One team of a league: the champion of a run, or in round 0 the game's fixed policy.

    Attributes:
        league: The seed of its league.
        side: 0 for the side that has the first turn, or 1.
        round: The round in which it was evolved. An exploiter has the round of its target.
        is_exploiter: Whether it was evolved against one champion alone, outside the league.
    """

    league: int
    side: int
    round: int
    is_exploiter: bool = False

    @property
    def key(self) -> str:
        """The key of the job that evolves this team."""
        role = "exploiter" if self.is_exploiter else "champion"
        return f"{role}-{self.league:03}-{self.round:03}-{self.side}"


def folder_row(output: Path, run: Run) -> Rows:
    """Return the column "folder" of a run's row: its path within the study's `output`."""
    return {"runs": [{"folder": run.folder.resolve().relative_to(output).as_posix()}]}


class League(Study[LeagueProtocol]):
    """Evolves two sides in turn, and then tests their champions by cross-play and exploiters."""

    title = "A league"
    reports_runs = False  # Each run has other opponents, so their scores cannot be compared.

    def stages(self) -> Stages:
        self._check()
        leagues, last = range(self.protocol.seeds), self.protocol.rounds
        for number, side in itertools.product(range(1, last + 1), (0, 1)):
            teams = (Team(league, side, number) for league in leagues)
            yield f"Round {number}: {self.protocol.sides[side]}", self._run_jobs(teams)
        exploiters = (Team(league, side, last, True) for league in leagues for side in (0, 1))
        yield "Exploiters", self._run_jobs(exploiters)
        yield "Cross-play", [job for league in leagues for job in self._match_jobs(league)]

    def sections(self, tables: Tables) -> "list[Section]":
        from stepstones.studies.league.figures import sections

        return sections(tables, self.protocol, self._fixed, is_keepaway=self._is_keepaway)

    @functools.cached_property
    def _chosen(self) -> dict[str, Any]:
        """The settings that the user gave for every run, by their dotted keys."""
        return flattened(nested(with_groups_as_dicts(self.protocol.run)))

    @property
    def _env_name(self) -> str:
        """The env of every run: the user's choice, or `pettingzoo` for an id, or Keep-away."""
        default = "pettingzoo" if "env.id" in self._chosen else _KEEPAWAY
        return str(self._chosen.get("env.name", default))

    @property
    def _is_keepaway(self) -> bool:
        return bool(self._chosen.get("env.kind", self._env_name) == _KEEPAWAY)

    @property
    def _fixed(self) -> str:
        """The name of the policy that plays a side which has no champion yet."""
        return "scripted" if self._is_keepaway else "random"

    def _check(self) -> None:
        """Refuse, before any work, settings that the league would overrule or a side cannot run."""
        for key in _SET_BY_THE_LEAGUE:
            if key in self._chosen:
                raise UserError(f"run.{key} cannot be set: the league chooses it for each run")
        first, second = self.protocol.sides
        if first.startswith(second) or second.startswith(first):
            raise UserError(f"sides=[{first},{second}] must name two sides with no agent in both")
        try:
            for side in (0, 1):
                self._settings(side, [self._fixed])
        except UserError as error:
            if "control" not in str(error):
                raise
            raise UserError(
                f"a league needs a game of two sides, and sides=[{first},{second}] to give each "
                f"one's env.control: {error}"
            ) from None

    def _settings(self, side: int, opponents: list[str], start: Path | None = None) -> RunSettings:
        """Return the settings of a run in which `side` plays a mixture of `opponents`.

        `start` is the run whose champion it begins from, or None to begin afresh.
        """
        default = "cma_es_shared" if self._is_keepaway else "cma_es"
        env = {"name": self._env_name, "control": self.protocol.sides[side], "opponent": opponents}
        return self.run_settings(
            env=env,
            algorithm={"name": self._chosen.get("algorithm.name", default)},
            init_from=start and str(start),
        )

    def _folder(self, team: Team, tables: Tables) -> Path | None:
        """Return the folder of a team's finished run, or None for the fixed policy."""
        if not team.round:
            return None
        folder = self.folder / str(tables["runs"].set_index("job").loc[team.key, "folder"])
        if not folder.is_dir():
            raise UserError(
                f"the league cannot go on without its champion in {folder}. Put that run back, or "
                f"delete {self.ledger.tables_folder} to play again what is missing"
            )
        return folder

    def _run_jobs(self, teams: Iterable[Team]) -> list[Job]:
        """Return a job for each of these teams that has not been evolved yet."""
        tables, finished = self.tables(), self.ledger.finished()
        return [self._run_job(team, tables) for team in teams if team.key not in finished]

    def _run_job(self, team: Team, tables: Tables) -> Job:
        """Return the job that evolves a team, given the finished runs in `tables`."""
        league, side, number, is_exploiter = team
        latest = number if is_exploiter or side else number - 1
        first = latest if is_exploiter or self.protocol.against == "latest" else 0
        others = (Team(league, 1 - side, each) for each in range(first, latest + 1))
        opponents = [str(self._folder(other, tables) or self._fixed) for other in others]
        start = self._folder(Team(league, side, number if is_exploiter else number - 1), tables)
        labels = {"league": league, "side": self.protocol.sides[side], "round": number}
        return self.run_job(
            team.key,
            self._settings(side, opponents, start),
            league * _RUN_SEEDS + 4 * number + 2 * is_exploiter + side,
            labels | {"is_exploiter": is_exploiter},
            functools.partial(folder_row, self.folder.resolve()),
        )

    def _match_jobs(self, league: int) -> list[Job]:
        """Return the unplayed matches: a job for each round's new pairs, and one for exploiters."""
        tables, finished, last = self.tables(), self.ledger.finished(), self.protocol.rounds

        @functools.cache
        def game_against(other: Team) -> Environment:
            opponent = str(self._folder(other, tables) or self._fixed)
            return self._settings(1 - other.side, [opponent]).env

        def match(team: Team, other: Team) -> matches.Match:
            labels = {"league": league, "side": self.protocol.sides[team.side], "round": team.round}
            labels |= {"is_exploiter": team.is_exploiter, "opponent": other.round}
            labels |= {"opponent_is_exploiter": other.is_exploiter}
            return matches.Match(labels, self._folder(team, tables), game_against(other))

        pairs: dict[str, list[tuple[Team, Team]]] = {}
        for side in (0, 1):
            for one, other in itertools.product(range(last + 1), repeat=2):
                pair = Team(league, side, one), Team(league, 1 - side, other)
                pairs.setdefault(f"cross-{league:03}-{max(one, other):03}", []).append(pair)
            pair = Team(league, side, last), Team(league, 1 - side, last, True)
            pairs.setdefault(f"exploited-{league:03}-{last:03}", []).extend([pair, pair[::-1]])
        # Keep-away is zero-sum, so the keepers' scores are all that needs playing.
        scored = [self.protocol.sides.index("keepers")] if self._is_keepaway else [0, 1]
        common = self._fixed, self.protocol.match_episodes, league
        return [
            self.job(key, matches.play, [match(*p) for p in new if p[0].side in scored], *common)
            for key, new in pairs.items()
            if key not in finished
        ]
