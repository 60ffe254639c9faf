"""Does evolution end above Sarsa on RoboCup Keep-away, and does it need more play?"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stepstones.config.run_settings import RunSettings
from stepstones.envs.keepaway.sarsa import Sarsa
from stepstones.envs.keepaway.world.constants import CYCLES_PER_SECOND
from stepstones.errors import UserError
from stepstones.runs.preparation import with_seed
from stepstones.runs.stored import Run
from stepstones.search.seeds import episode_seeds
from stepstones.studies.base import Study
from stepstones.studies.breytenbach.larger_teams import BaselineJob
from stepstones.studies.ledger import Rows, StudyJob, Tables
from stepstones.studies.run_job import StudyRun
from stepstones.studies.taylor_whiteson_stone.reference import CYCLES_AN_HOUR, SARSA, SERVER_SARSA
from stepstones.studies.taylor_whiteson_stone.settings import RoboCupProtocol
from stepstones.sweeps.job import ProgressFile

if TYPE_CHECKING:
    from stepstones.analysis.page import Section

_TEAMS_A_JOB = 8  # They share each step's cost in Python, and nothing else.


@dataclass(frozen=True)
class SarsaJob(StudyJob):
    """Sarsa in one game, for some seeds. Its rows of `runs` are as a search's."""

    settings: RunSettings
    seeds: Sequence[int]
    hours: Sequence[float]

    def rows(self, progress: ProgressFile) -> Rows:
        env, tests = self.settings.env, []
        sarsa = Sarsa(env.make_vector(len(self.seeds)), self.seeds)
        for hours in self.hours:
            sarsa.learn(hours)
            for team, seed in enumerate(self.seeds):
                held_out = self._held_out(sarsa, team)
                seconds = sum(hold_time for hold_time, _ in sarsa.episodes[team])
                tests.append(
                    {"env": env.name, "method": SARSA, "hours": hours, "seed": seed}
                    | {
                        "ticks": round(seconds * CYCLES_PER_SECOND),
                        "holdout_objective": round(held_out.mean(), 3),
                        "holdout_se": round(held_out.std(ddof=1) / np.sqrt(len(held_out)), 3),
                    }
                )
            progress.write(hours / self.hours[-1])
        blocks = [
            {"env": env.name, "seed": seed} | block
            for seed, episodes in zip(self.seeds, sarsa.episodes, strict=True)
            for block in _blocks(episodes)
        ]
        return {"runs": tests} | ({"learning": blocks} if blocks else {})

    def _held_out(self, sarsa: Sarsa, team: int) -> NDArray[np.float64]:
        """Greedy hold times on the episodes that test the searches' champions of the same seed."""
        seeds = episode_seeds(self.seeds[team], "test", self.settings.holdout.test_episodes)
        envs = self.settings.env.make_vector(len(seeds))
        observations, info = envs.reset(seed=seeds.tolist())
        seconds, actions = np.zeros(len(seeds)), np.zeros(len(seeds), np.int64)
        playing = np.ones(len(seeds), np.bool_)
        while playing.any():
            actions[playing] = sarsa.act(team, observations[playing], info["keeper"][playing])
            observations, rewards, terminated, truncated, info = envs.step(actions)
            seconds += rewards
            playing = ~(terminated | truncated)
        return seconds


def _blocks(episodes: Sequence[tuple[float, str]]) -> Iterator[dict[str, Any]]:
    """One team's play while it learnt, over the same hours and episodes as in the server's run."""
    seconds = np.array([hold_time for hold_time, _ in episodes])
    outs = np.array([outcome == "out" for _, outcome in episodes])
    clock, start = seconds.cumsum() / 3600, 0.0
    for block in SERVER_SARSA:
        if block.last > len(episodes) or block.hours > clock[-1]:
            return
        same_hours, start = (start < clock) & (clock <= block.hours), block.hours
        yield {
            "hours": block.hours,
            "hold_time": round(seconds[same_hours].mean(), 3),
            "out": round(outs[same_hours].mean(), 3),
            "hold_time_by_episodes": round(seconds[block.first - 1 : block.last].mean(), 3),
        }


def _stopped_at(ticks: int, run: Run) -> Rows:
    """Refuse a run that had gone further already, as after the loss of the study's tables."""
    if (run.generations["ticks"].iloc[:-1] >= ticks).any():
        raise UserError(f"{run.folder} has gone past {ticks:,} cycles. Choose another output")
    return {}


class RoboCup(Study[RoboCupProtocol]):
    title = "Evolution against Sarsa on RoboCup Keep-away"

    def stages(self) -> Iterator[tuple[str, Sequence[StudyJob]]]:
        protocol = self.protocol
        searches = [[*self._searches(hours)] for hours in protocol.hours]
        yield "Fixed policies and Sarsa", [j for env in protocol.games for j in self._rivals(env)]
        # Each stage takes the runs of the one before further, so none may start before that ends.
        for hours, jobs in zip(protocol.hours, searches, strict=True):
            yield f"Searches to {hours:g} hours", jobs

    def sections(self, tables: Tables) -> "list[Section]":
        from stepstones.studies.taylor_whiteson_stone.figures import sections

        return sections(tables, self.protocol)

    def _settings(self, env: str, **chosen: Any) -> RunSettings:
        game = {"name": env, "field_size": self.protocol.games[env]}
        settings = self.run_settings(env=game, **chosen)
        if getattr(settings.env, "rules", None) != "robocup":
            raise UserError("this study needs Keep-away with run.env.rules=robocup")
        return settings

    def _rivals(self, env: str) -> Iterator[StudyJob]:
        many = self._settings(env, holdout={"test_episodes": self.protocol.baseline_episodes})
        if getattr(many.env, "observation", None) != "features":
            raise UserError("Sarsa needs the features: leave run.env.observation unset")
        yield BaselineJob(self.ledger, f"{env}-baselines", many)
        runs = self.ledger.tables().get("runs")
        done = set() if runs is None else set(runs.query("env == @env & method == @SARSA")["seed"])
        seeds = [seed for seed in range(self.protocol.seeds) if seed not in done]
        for start in range(0, len(seeds), _TEAMS_A_JOB):
            own = seeds[start : start + _TEAMS_A_JOB]
            key = f"{env}-{SARSA}-{own[0]:03}-{own[-1]:03}"
            yield SarsaJob(self.ledger, key, self._settings(env), own, self.protocol.hours)

    def _searches(self, hours: float) -> Iterator[StudyJob]:
        ticks = max(round(hours * CYCLES_AN_HOUR), 1)
        treatments = {
            (env, algorithm): self._settings(env, algorithm=algorithm, ticks=ticks)
            for env in self.protocol.games
            for algorithm in self.protocol.algorithms
        }
        for seed in range(self.protocol.seeds):
            for (env, algorithm), settings in treatments.items():
                key = f"{env}-{algorithm}-{seed:03}-{hours:g}h"
                labels = {"env": env, "method": algorithm, "hours": hours}
                own, check = with_seed(settings, seed), functools.partial(_stopped_at, ticks)
                yield StudyRun(self.ledger, key, own, labels, self.command, check)
