"""The study `robocup`, which compares evolution with Sarsa on RoboCup Keep-away."""

import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stepstones.config.run_settings import RunSettings
from stepstones.envs.keepaway.sarsa import Sarsa
from stepstones.envs.keepaway.world.constants import CYCLES_PER_SECOND
from stepstones.errors import UserError
from stepstones.runs.stored import Run
from stepstones.search.seeds import episode_seeds
from stepstones.studies.base import Stages, Study
from stepstones.studies.breytenbach.larger_teams import baseline_rows
from stepstones.studies.ledger import Tables
from stepstones.studies.taylor_whiteson_stone.reference import CYCLES_AN_HOUR, SARSA, SERVER_SARSA
from stepstones.studies.taylor_whiteson_stone.settings import RoboCupProtocol
from stepstones.sweeps.job import Job, Progress, Rows

if TYPE_CHECKING:
    from stepstones.analysis.page import Section

_TEAMS_A_JOB = 8  # Teams learn independently, but stepping them together saves Python overhead.


def sarsa_rows(
    settings: RunSettings, seeds: Sequence[int], tests_at: Sequence[float], progress: Progress
) -> Rows:
    """Train one Sarsa team for each seed, and test it after each number of hours in `tests_at`.

    The result has two tables. "runs" has a row per team and test, with the scores that a search's
    row has. "learning" has the teams' hold times while they learnt.
    """
    env, tests = settings.env, []
    sarsa = Sarsa(env.make_vector(len(seeds)), seeds)
    for hours in tests_at:
        sarsa.learn(hours)
        for team, seed in enumerate(seeds):
            held_out = _held_out(settings, sarsa, team, seed)
            seconds = sum(hold_time for hold_time, _ in sarsa.episodes[team])
            tests.append(
                {"env": env.name, "method": SARSA, "hours": hours, "seed": seed}
                | {
                    "ticks": round(seconds * CYCLES_PER_SECOND),
                    "holdout_objective": round(held_out.mean(), 3),
                    "holdout_se": round(held_out.std(ddof=1) / np.sqrt(len(held_out)), 3),
                }
            )
        progress(hours / tests_at[-1])
    blocks = [
        {"env": env.name, "seed": seed} | block
        for seed, episodes in zip(seeds, sarsa.episodes, strict=True)
        for block in _blocks(episodes)
    ]
    return {"runs": tests} | ({"learning": blocks} if blocks else {})


def _held_out(settings: RunSettings, sarsa: Sarsa, team: int, seed: int) -> NDArray[np.float64]:
    """Return a team's greedy hold times, on the episodes that test a search of the same seed."""
    seeds = episode_seeds(seed, "test", settings.holdout.test_episodes)
    envs = settings.env.make_vector(len(seeds))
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
    """Yield a row on one team's play while it learnt, for each block of the server's run.

    A row has the mean hold time over the block's hours, and the mean over the block's episodes. The
    rows stop at the first block that the team has not finished.
    """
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
    """Raise a `UserError` if the run had already gone past `ticks` cycles. Return no rows.

    That happens if the study's tables are lost while its runs are kept.
    """
    if (run.generations["ticks"].iloc[:-1] >= ticks).any():
        raise UserError(f"{run.folder} has gone past {ticks:,} cycles. Choose another output")
    return {}


class RoboCup(Study[RoboCupProtocol]):
    """The study that tests Sarsa and each algorithm after the same simulated hours of learning."""

    title = "Evolution against Sarsa on RoboCup Keep-away"

    def stages(self) -> Stages:
        protocol = self.protocol
        searches = [[*self._searches(hours)] for hours in protocol.hours]
        first_jobs = [job for env in protocol.games for job in self._baselines_and_sarsa(env)]
        yield "Fixed policies and Sarsa", first_jobs
        # Each stage continues the runs of the stage before it, so the stages must not overlap.
        for hours, jobs in zip(protocol.hours, searches, strict=True):
            yield f"Searches to {hours:g} hours", jobs

    def sections(self, tables: Tables) -> "list[Section]":
        from stepstones.studies.taylor_whiteson_stone.figures import sections

        return sections(tables, self.protocol)

    def _settings(self, env: str, **chosen: Any) -> RunSettings:
        """Return the settings of a run in one of the games, which must have RoboCup rules."""
        game = {"name": env, "field_size": self.protocol.games[env]}
        settings = self.run_settings(env=game, **chosen)
        if getattr(settings.env, "rules", None) != "robocup":
            raise UserError("this study needs Keep-away with run.env.rules=robocup")
        return settings

    def _baselines_and_sarsa(self, env: str) -> Iterator[Job]:
        """Yield the jobs that score the fixed policies and train the Sarsa teams in one game."""
        many = self._settings(env, holdout={"test_episodes": self.protocol.baseline_episodes})
        if getattr(many.env, "observation", None) != "features":
            raise UserError("Sarsa needs the features: leave run.env.observation unset")
        yield self.job(f"{env}-baselines", baseline_rows, many)
        runs = self.tables().get("runs")
        done = set() if runs is None else set(runs.query("env == @env & method == @SARSA")["seed"])
        seeds = [seed for seed in range(self.protocol.seeds) if seed not in done]
        for start in range(0, len(seeds), _TEAMS_A_JOB):
            teams = seeds[start : start + _TEAMS_A_JOB]
            key = f"{env}-{SARSA}-{teams[0]:03}-{teams[-1]:03}"
            arguments = self._settings(env), teams, self.protocol.hours
            yield self.job(key, sarsa_rows, *arguments, with_progress=True)

    def _searches(self, hours: float) -> Iterator[Job]:
        """Yield a job for each seed, game and algorithm, which continues its run up to `hours`."""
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
                check = functools.partial(_stopped_at, ticks)
                yield self.run_job(key, settings, seed, labels, check)
