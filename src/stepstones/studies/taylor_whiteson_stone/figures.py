"""What `robocup` found."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from stepstones.analysis import plots
from stepstones.analysis.page import Caution, Plot, Section, Table
from stepstones.analysis.style import MUTED, colours, new_figure, plain
from stepstones.studies.claims import Claim, claims_section
from stepstones.studies.comparisons import Expectation, between, median_text
from stepstones.studies.ledger import Tables
from stepstones.studies.taylor_whiteson_stone.reference import (
    CYCLES_AN_HOUR,
    SARSA,
    SERVER_GAME,
    SERVER_SARSA,
)
from stepstones.studies.taylor_whiteson_stone.settings import RoboCupProtocol

_HOLD_TIME = "holdout_objective"
_PALETTE = {SARSA: "#cc6677", "neat": "#332288", "hyperneat": "#44aa99"}
_PAPERS_CASE = ("keepaway_3v2", "neat")


def _claims(runs: pd.DataFrame, fixed: pd.DataFrame, protocol: RoboCupProtocol) -> Section:
    """Only the paper's own case has a verdict."""
    final = runs[runs["hours"] == protocol.hours[-1]].groupby(["env", "method"])[_HOLD_TIME]
    is_good = runs[_HOLD_TIME] >= protocol.good_share * runs["env"].map(fixed["hand_coded"])
    by_run = [runs["env"], runs["method"], runs["seed"]]
    needed = runs["hours"].where(is_good, np.inf).groupby(by_run).min()
    ends, plays = [], []
    for env in protocol.games:
        for method in protocol.algorithms:
            text = f"{env}: {method} v {SARSA}"
            expected: Expectation = "higher" if (env, method) == _PAPERS_CASE else None
            own, rival = (final.get_group((env, each)) for each in (method, SARSA))
            ends.append(between(f"{text}, seconds", own, rival, expected))
            own, rival = (needed.loc[env].loc[each] for each in (method, SARSA))
            plays.append(between(f"{text}, hours", own, rival, expected))
    return claims_section(
        [
            Claim("Ends higher", "NEAT ends with a better policy than Sarsa", ends),
            Claim("Needs more play", "NEAT needs more play to learn", plays),
        ],
        departure="in our protocol",
    )


def _draw_curves(ax: Axes, runs: pd.DataFrame, fixed: Mapping[Hashable, float]) -> None:
    """A search overshoots each test by part of a generation, so it is drawn at its real hours."""
    hours = runs.groupby(["method", "hours"])["ticks"].transform("median") / CYCLES_AN_HOUR
    methods = list(runs["method"].unique())
    palette = colours(methods) | _PALETTE
    curves = runs.assign(**{"simulated hours": hours})
    plots.curves(
        curves,
        "simulated hours",
        _HOLD_TIME,
        "method",
        label="held out (s)",
        ax=ax,
        palette=palette,
    )
    ticks = sorted(runs["hours"].unique())
    ax.set_xscale("log")
    ax.set_xlim(0.9 * ticks[0], 1.1 * hours.max())
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    for policy in ("random", "hand_coded"):
        ax.axhline(fixed[policy], color=MUTED, ls=":")
        place = ax.get_yaxis_transform()
        ax.text(0.02, fixed[policy], policy, color=MUTED, size=8, va="bottom", transform=place)


def _hold_times(runs: pd.DataFrame, fixed: pd.DataFrame) -> Section:
    figure, panels = new_figure(1, len(fixed))
    for ax, (env, own) in zip(panels.flat, runs.groupby("env"), strict=True):
        _draw_curves(ax, own, fixed.to_dict("index")[env])
        ax.set_title(plain(env))
    for legend in filter(None, (ax.get_legend() for ax in panels.flat[:-1])):
        legend.remove()  # One will do.
    learnt = runs.groupby(["env", "hours", "method"])[_HOLD_TIME].agg(median_text).unstack()
    return Section(
        "Held-out hold times",
        [
            Plot("hold_time_curves", figure, "Medians over runs, in a band between the quartiles."),
            Table("learnt", learnt.reset_index(), "Seconds: medians, with 95 % intervals."),
            Table("fixed", fixed.reset_index(), "The fixed policies' mean seconds."),
        ],
    )


def _gap(ours: "pd.Series[float]", theirs: float) -> str:
    return f"{ours.median() / theirs - 1:+.1%}".replace("-", "−")


def _against_the_server(learning: pd.DataFrame) -> Section:
    rows, start = [], 0.0
    for block in SERVER_SARSA:
        own = learning[learning["hours"] == block.hours]
        if len(own) == learning["seed"].nunique():  # Else the worse teams alone have come so far.
            rows.append(
                {
                    "hours": f"{start:g} to {block.hours:g}",
                    "seconds": median_text(own["hold_time"]),
                    "server's": block.hold_time,
                    "gap": _gap(own["hold_time"], block.hold_time),
                    "out": f"{own['out'].median():.0%}",
                    "server's out": f"{block.out:.0%}",
                    "server's episodes": f"{block.first:,} to {block.last:,}",
                    "gap over those": _gap(own["hold_time_by_episodes"], block.hold_time),
                }
            )
        start = block.hours
    caption = (
        "Hold times while learning at 3 v 2 on 20 m, exploration included: our medians with 95 % "
        "intervals, and one run on soccer server 15.6.0."
    )
    return Section("Sarsa against the server", [Table("server", pd.DataFrame(rows), caption)])


def sections(tables: Tables, protocol: RoboCupProtocol) -> list[Section]:
    runs = tables.get("runs", pd.DataFrame(columns=["env", "method", "hours", "seed"]))
    final = runs[runs["hours"] == protocol.hours[-1]]
    cases = len(protocol.games) * (1 + len(protocol.algorithms))
    if final.groupby(["env", "method"]).ngroups < cases:
        return [Section("Evolution against Sarsa", [Caution("The runs are not finished.")])]
    runs = runs.merge(final[["env", "method", "seed"]])  # A run counts once it is finished.
    fixed = tables["baselines"].pivot(index="env", columns="policy", values="hold_time")
    found = [_claims(runs, fixed, protocol), _hold_times(runs, fixed)]
    env, side = SERVER_GAME
    if "learning" in tables and protocol.games.get(env) == side:
        found.append(_against_the_server(tables["learning"][tables["learning"]["env"] == env]))
    return found
