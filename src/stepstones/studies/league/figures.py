"""Draws a league's tables and figures from the table "matches"."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from stepstones.analysis import style
from stepstones.analysis.page import Caution, Item, Plot, Section, Table
from stepstones.analysis.tables import cell_text
from stepstones.studies.league.settings import LeagueProtocol
from stepstones.studies.ledger import Tables

_SWAPPED = {"round": "opponent", "is_exploiter": "opponent_is_exploiter"}
_MOST_LABELLED = 9  # Teams a side, in a heat map with a number in each cell.


def _with_takers(matches: pd.DataFrame) -> pd.DataFrame:
    """Return Keep-away's matches twice: as the keepers scored them, and as the takers did."""
    mirrored = matches.rename(columns=_SWAPPED | {new: old for old, new in _SWAPPED.items()})
    return pd.concat([matches, mirrored.assign(side="takers", score=-matches["score"])])


def _mean_text(rows: pd.DataFrame) -> str:
    """Return a mean with its 95 % interval: over leagues, or over the episodes of a single one."""
    values = rows["shown"]
    margin = 1.96 * rows["se"].iloc[0]
    if len(rows) > 1:
        margin = stats.t.ppf(0.975, len(rows) - 1) * values.sem()
    return f"{cell_text(values.mean())} ± {margin:.2f}"


def _range_text(values: "pd.Series[float]") -> str | None:
    """Return the median over leagues, with the lowest and the highest."""
    if values.isna().all():
        return None
    median, lowest, highest = map(cell_text, (values.median(), values.min(), values.max()))
    return f"{median} ({lowest} to {highest})" if len(values) > 1 else median


def _team_name(number: int, is_exploiter: bool, fixed: str) -> str:
    return "exploiter" if is_exploiter else f"round {number}" if number else fixed


def _strengths(matches: pd.DataFrame, fixed: str) -> pd.DataFrame:
    """Return a row for each team of each league, with how it did against each kind of opponent."""
    rows = []
    teams = matches[~matches["is_exploiter"]].groupby(["side", "round", "league"])
    for (side, number, league), played in teams:
        exploiters = played["opponent_is_exploiter"]
        worst = played.iloc[int(played["score"].argmin())]
        rows.append(
            {
                "side": side,
                "round": number,
                "league": league,
                f"against {fixed}": played["shown"][played["opponent"] == 0].mean(),
                "against champions": played["shown"][(played["opponent"] > 0) & ~exploiters].mean(),
                "against its exploiter": played["shown"][exploiters].mean(),
                "against its worst": worst["shown"],
                "± (95 %)": 1.96 * worst["se"],
                "worst opponent": _team_name(
                    worst["opponent"], worst["opponent_is_exploiter"], fixed
                ),
            }
        )
    return pd.DataFrame(rows)


def _summary(strengths: pd.DataFrame, protocol: LeagueProtocol, fixed: str) -> pd.DataFrame:
    """Return the strengths of each side's fixed, first and last teams, over all leagues."""
    columns, rows = [name for name in strengths if str(name).startswith("against")], []
    for side in protocol.sides:
        for number in sorted({0, 1, protocol.rounds}):
            leagues = strengths[(strengths["side"] == side) & (strengths["round"] == number)]
            cells = {name: _range_text(leagues[name]) for name in columns}
            rows.append({"side": side, "team": _team_name(number, False, fixed), **cells})
    return pd.DataFrame(rows)


def _cross_play(matches: pd.DataFrame, side: str, fixed: str) -> pd.DataFrame:
    """Return a row for each of a side's teams, and a column for each of its opponents."""
    cells: dict[str, dict[str, str]] = {}
    pairs = matches.groupby(["is_exploiter", "round", "opponent_is_exploiter", "opponent"])
    for _, rows in pairs:
        pair = rows.iloc[0]
        team = _team_name(pair["round"], pair["is_exploiter"], fixed)
        opponent = _team_name(pair["opponent"], pair["opponent_is_exploiter"], fixed)
        cells.setdefault(team, {side: team})[opponent] = _mean_text(rows)
    return pd.DataFrame(list(cells.values()))


def _heat_map(matches: pd.DataFrame, side: str, other: str, fixed: str, unit: str) -> Figure:
    """Draw the mean result of each of a side's teams against each of the other side's."""
    champions = matches[~matches["is_exploiter"] & ~matches["opponent_is_exploiter"]]
    means = champions.pivot_table("shown", "round", "opponent").to_numpy()
    figure, ax = style.figure_and_axes(None, 3.2)
    image = ax.imshow(means, cmap=style.OBJECTIVE_COLOURS)
    figure.colorbar(image, ax=ax, label=unit, shrink=0.8)
    ax.grid(False)
    for axis, name in ((ax.yaxis, side), (ax.xaxis, other)):
        axis.set_label_text(style.plain(f"{name}: round (0 is {fixed})"))
        axis.set_ticks(range(0, len(means), 1 + len(means) // 12))
    for (row, column), mean in np.ndenumerate(means) if len(means) <= _MOST_LABELLED else ():
        colour = "white" if mean < means.min() + 0.6 * np.ptp(means) else style.INK
        ax.text(column, row, cell_text(mean), ha="center", va="center", color=colour, size=7)
    return figure


def _progress(strengths: pd.DataFrame, side: str, fixed: str, unit: str) -> Figure:
    """Draw how a side's teams do against each kind of opponent, round by round."""
    figure, ax = style.figure_and_axes(None, 3.2)
    columns = [f"against {fixed}", "against champions", "against its worst"]
    for name, look in style.lines_for(columns, None).items():
        values = strengths.groupby("round")[name]
        ax.plot(values.median(), label=name, **look)
        ax.fill_between(
            values.min().index, values.min(), values.max(), color=look["color"], alpha=0.15, lw=0
        )
    ax.set(xlabel=style.plain(f"{side}: round (0 is {fixed})"), ylabel=unit)
    ax.locator_params(axis="x", integer=True)
    figure.legend(loc="outside upper center", ncols=2, frameon=False, fontsize=8)
    return figure


def sections(
    tables: Tables, protocol: LeagueProtocol, fixed: str, *, is_keepaway: bool
) -> list[Section]:
    """Return the sections on those leagues whose matches have all been played.

    Args:
        tables: The study's tables.
        protocol: The study's settings. Leagues and rounds beyond its sizes are left out.
        fixed: The name of the game's fixed policy.
        is_keepaway: Whether only the keepers' scores are stored. Both sides then show hold times.
    """
    last = protocol.rounds
    matches = tables.get("matches", pd.DataFrame())
    if len(matches):
        matches = _with_takers(matches) if is_keepaway else matches
        latest = matches[["round", "opponent"]].max(axis=1)
        exploited = matches["is_exploiter"] | matches["opponent_is_exploiter"]
        is_wanted = (latest == last) | (latest < last) & ~exploited
        matches = matches[is_wanted & (matches["league"] < protocol.seeds)]
        matches = matches.groupby("league").filter(lambda m: len(m) == 2 * (last + 1) ** 2 + 4)
    if matches.empty:
        return [Section("The league", [Caution("No league has finished its cross-play yet.")])]
    matches = matches.reset_index(drop=True)
    matches["shown"] = matches["score"].abs() if is_keepaway else matches["score"]
    strengths, leagues = _strengths(matches, fixed), matches["league"].nunique()
    unit = "hold time (s)" if is_keepaway else "return"
    meaning = (
        "Each figure is a hold time in seconds, which keepers want long and takers short."
        if is_keepaway
        else "Each figure is the return of the side that is named, so higher is better."
    )
    spread = f"Medians of {leagues} leagues, with the lowest and highest." * (leagues > 1)
    opening: list[Item] = [
        f"{meaning} A team is the champion of one round's run, or the {fixed} policy. An exploiter "
        "is the champion of one more run, against a side's last team alone. A team's worst "
        "opponent is the one against which it did worst; only the last team has an exploiter among "
        "those. The worst of several noisy means errs on the bad side.",
        Table(
            "league_summary",
            _summary(strengths, protocol, fixed),
            f"The first and last teams of each side. “Against champions” is the mean over all of "
            f"the other side's. {spread}",
        ),
        Table("league_teams", strengths, "Every team of every league.", folded=True),
    ]
    if leagues < protocol.seeds:
        opening.insert(0, Caution(f"Only {leagues} of {protocol.seeds} leagues have finished."))
    over = f"{leagues} leagues" if leagues > 1 else f"{protocol.match_episodes} episodes"
    parts = [Section("The league", opening)]
    for index, side in enumerate(protocol.sides):
        other, played = protocol.sides[1 - index], matches[matches["side"] == side]
        progress = _progress(strengths[strengths["side"] == side], side, fixed, unit)
        items: list[Item] = [
            Table(
                f"cross_play_{index}",
                _cross_play(played, side, fixed),
                f"The {unit} of {side} against each team of {other}: means over {over}, with 95 % "
                "intervals.",
            ),
            Plot(
                f"cross_play_map_{index}",
                _heat_map(played, side, other, fixed, unit),
                "The same means, without the exploiters.",
                half=True,
            ),
            Plot(
                f"progress_{index}",
                progress,
                "Each round's team. Only the last one's worst opponent can be an exploiter, so "
                f"that point is the harder test. {spread}",
                half=True,
            ),
        ]
        parts.append(Section(f"Cross-play: {side}", items))
    return parts
