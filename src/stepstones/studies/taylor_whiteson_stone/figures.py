"""The sections of the report of the study `robocup`."""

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
    """Return the verdicts. Only NEAT at 3 v 2, the paper's own case, counts towards them."""
    final = runs[runs["hours"] == protocol.hours[-1]].groupby(["env", "method"])[_HOLD_TIME]
    is_good = runs[_HOLD_TIME] >= protocol.good_share * runs["env"].map(fixed["hand_coded"])
    by_run = [runs["env"], runs["method"], runs["seed"]]
    needed = runs["hours"].where(is_good, np.inf).groupby(by_run).min()
    final_scores, hours_needed = [], []
    for env in protocol.games:
        for method in protocol.algorithms:
            text = f"{env}: {method} v {SARSA}"
            expected: Expectation = "higher" if (env, method) == _PAPERS_CASE else None
            evolved, sarsa = (final.get_group((env, each)) for each in (method, SARSA))
            final_scores.append(between(f"{text}, seconds", evolved, sarsa, expected))
            evolved, sarsa = (needed.loc[env].loc[each] for each in (method, SARSA))
            hours_needed.append(between(f"{text}, hours", evolved, sarsa, expected))
    return claims_section(
        [
            Claim("Ends higher", "NEAT ends with a better policy than Sarsa", final_scores),
            Claim("Needs more play", "NEAT needs more play to learn", hours_needed),
        ],
        departure="in our protocol",
    )


def _draw_curves(ax: Axes, runs: pd.DataFrame, fixed: Mapping[Hashable, float]) -> None:
    """Draw each method's held-out hold time against its hours of learning.

    A search finishes its generation before each test, so it is drawn at the hours that it really
    used, which are a little more than the nominal ones.
    """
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
    """Return the section with the learning curves, their table and the fixed policies' scores."""
    figure, panels = new_figure(1, len(fixed))
    for ax, (env, game_runs) in zip(panels.flat, runs.groupby("env"), strict=True):
        _draw_curves(ax, game_runs, fixed.to_dict("index")[env])
        ax.set_title(plain(env))
    for legend in filter(None, (ax.get_legend() for ax in panels.flat[:-1])):
        legend.remove()  # The last panel's legend serves them all.
    learnt = runs.groupby(["env", "hours", "method"])[_HOLD_TIME].agg(median_text).unstack()
    caption = "Each curve is the median over runs, and its band spans the quartiles."
    return Section(
        "Held-out hold times",
        [
            Plot("hold_time_curves", figure, caption),
            Table("learnt", learnt.reset_index(), "Median seconds, with 95 % intervals."),
            Table("fixed", fixed.reset_index(), "Mean hold times of fixed policies, in seconds."),
        ],
    )


def _gap(ours: "pd.Series[float]", theirs: float) -> str:
    """Return how far our median is above the server's value, as a signed percentage."""
    return f"{ours.median() / theirs - 1:+.1%}".replace("-", "−")


def _against_the_server(learning: pd.DataFrame) -> Section:
    """Return the section that compares our Sarsa's learning curve with the soccer server's."""
    rows, start = [], 0.0
    for block in SERVER_SARSA:
        teams = learning[learning["hours"] == block.hours]
        # Worse teams play more episodes an hour, so a block that only some finished is biased.
        if len(teams) == learning["seed"].nunique():
            rows.append(
                {
                    "hours": f"{start:g} to {block.hours:g}",
                    "seconds": median_text(teams["hold_time"]),
                    "server's": block.hold_time,
                    "gap": _gap(teams["hold_time"], block.hold_time),
                    "out": f"{teams['out'].median():.0%}",
                    "server's out": f"{block.out:.0%}",
                    "server's episodes": f"{block.first:,} to {block.last:,}",
                    "gap over those": _gap(teams["hold_time_by_episodes"], block.hold_time),
                }
            )
        start = block.hours
    caption = (
        "Hold times while learning at 3 v 2 on 20 m, exploration included. “Seconds” is our median "
        "with its 95 % interval, and “server's” is one run on soccer server 15.6.0. “Gap” is ours "
        "relative to the server's over the same hours, and “gap over those” is the same over the "
        "server's episodes. “Out” is the share of episodes in which the ball left the field."
    )
    return Section("Sarsa against the server", [Table("server", pd.DataFrame(rows), caption)])


def sections(tables: Tables, protocol: RoboCupProtocol) -> list[Section]:
    """Return the report's sections, or only a caution if some method has no finished run."""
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
