"""The report of `maze_generalisation`: M1 and M5 in generated mazes, and what sources teach."""

import warnings
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import permutation_test

from stepstones.analysis import statistics
from stepstones.analysis.page import Caution, Item, Plot, Section, Table
from stepstones.analysis.style import INK, MUTED, VARIANT_COLOURS, new_figure, plain
from stepstones.analysis.tables import cell_text
from stepstones.contracts.environment import Environment
from stepstones.envs.maze.generator import deception
from stepstones.studies.claims import Claim, claims_section
from stepstones.studies.comparisons import Comparison, Expectation, between, median_text, p_text
from stepstones.studies.ledger import Tables
from stepstones.studies.velez_clune.settings import LARGE
from stepstones.tasks.maze import MazeSettings

FIGURES = {
    "area_before": "area before",
    "area_after": "area after",
    "distance_after": "distance after",
    "goal_rank": "rank at the goal",
}
Stock = tuple[str, str]  # Its source and its name.
Question = tuple[str, Stock, Stock, str, Expectation]


def prepared(tests: pd.DataFrame) -> pd.DataFrame:
    """Return the table "tests" with areas in per cent, and with a column "goal_rank".

    That is each network's rank at a maze's goal, from 0, the quickest, to 1.
    """
    costs = tests["solved_at"].astype(float).fillna(np.inf)
    return tests.assign(
        area_before=100 * tests["area_before"],
        area_after=100 * tests["area_after"],
        goal_rank=costs.groupby(tests["maze"]).rank(pct=True),
    )


def _questions(sources: Sequence[str]) -> list[Question]:
    """Return the comparisons that M1 and M5 make for each source."""
    questions: list[Question] = []
    for source in sources:
        novelty = source, "Novelty"
        for other in ("Naive", "NCC"):
            questions.append((f"M1, {source}", novelty, ("none", other), "area_before", "higher"))
    for source in sources:
        pair = (source, "Novelty"), (source, "Fitness")
        questions += [(f"M5, {source}", *pair, figure, "same") for figure in FIGURES]
    return questions


def _values(table: pd.DataFrame, stock: Stock, figure: str) -> "pd.Series[float]":
    return table.loc[(table["source"] == stock[0]) & (table["stock"] == stock[1]), figure]


def _text(question: Question) -> str:
    _, one, other, figure, _ = question
    return f"{FIGURES[figure]}, {one[1]} v {other[1]}"


def _claims(networks: pd.DataFrame, questions: Sequence[Question]) -> list[Claim]:
    says = {
        "M1": "Before further evolution, Novelty covers more area than Naive and NCC",
        "M5": "Novelty and Fitness do not differ",
    }
    comparisons: dict[str, list[Comparison]] = {name: [] for name, *_ in questions}
    for question in questions:
        name, one, other, figure, expected = question
        samples = _values(networks, one, figure), _values(networks, other, figure)
        if all(map(len, samples)):
            comparisons[name].append(between(_text(question), *samples, expected))
    return [Claim(name, says[name[:2]], found) for name, found in comparisons.items()]


def _by_maze(tests: pd.DataFrame, questions: Sequence[Question]) -> Figure:
    """Draw each comparison's effect in every test maze, with a row for each comparison."""
    figure, panels = new_figure(figsize=(9, 0.36 * len(questions) + 1.2))
    ax, rng = panels[0, 0], np.random.default_rng(0)
    for row, (_, one, other, column, _) in enumerate(questions):
        for maze, group in tests.groupby("maze"):
            samples = _values(group, one, column), _values(group, other, column)
            if all(map(len, samples)) and maze == LARGE:
                ax.plot(statistics.a12(*samples), row, "D", color=VARIANT_COLOURS["os"], zorder=3)
            elif all(map(len, samples)):
                ax.plot(statistics.a12(*samples), row + rng.uniform(-0.2, 0.2), ".", color=MUTED)
    ax.axvline(0.5, color=INK, lw=1)
    ax.set_yticks(range(len(questions)), [plain(f"{q[0]}: {_text(q)}") for q in questions])
    ax.set(xlim=(0, 1), ylim=(len(questions) - 0.5, -0.5))
    ax.set_xlabel("effect (A12) in each generated maze (dots) and the Large Maze (diamond)")
    return figure


def _trend(hardness: "pd.Series[float]", skill: "pd.Series[float]") -> tuple[float, str, float]:
    """Return Spearman's ρ over source mazes, its bootstrap interval, and a permutation test's p."""
    one, other = hardness.rank().to_numpy(), skill.rank().to_numpy()
    rho = float(np.corrcoef(one, other)[0, 1])
    picks = np.random.default_rng(0).integers(len(one), size=(2000, len(one)))
    first, second = (pd.DataFrame(ranks[picks].T).rank() for ranks in (one, other))
    with warnings.catch_warnings(action="ignore"):  # A resample may hold one maze only.
        low, high = first.corrwith(second).quantile([0.025, 0.975])
    test = permutation_test(
        (one,), lambda shuffled: shuffled @ other, permutation_type="pairings", rng=0
    )
    return rho, f"{cell_text(low)} to {cell_text(high)}", float(test.pvalue)


def _teaching(
    networks: pd.DataFrame, runs: pd.DataFrame, envs: Mapping[str, Environment]
) -> list[Item]:
    """Return a table of each stock's skills, and one of their trends with source hardness."""
    novelty = runs[runs["stock"] == "Novelty"]
    costs = novelty["solved_at"].astype(float).fillna(np.inf).groupby(novelty["source"]).median()
    hardness = pd.DataFrame(
        {
            "deception": {n: deception(cast(MazeSettings, e).layout()) for n, e in envs.items()},
            "evaluations to solve": costs,
        }
    )
    rows = [
        {"source": source, "stock": stock, "networks": len(group)}
        | (hardness.loc[str(source)].to_dict() if stock == "Novelty" else {})
        | {label: median_text(group[name]) for name, label in FIGURES.items()}
        for (source, stock), group in networks.groupby(["source", "stock"])
    ]
    columns = ["source", "stock", "networks", *hardness, *FIGURES.values()]
    table = pd.DataFrame(rows, columns=columns).sort_values(["stock", "evaluations to solve"])
    items: list[Item] = [
        Table(
            "stocks",
            table,
            "Each network's mean over the generated mazes: medians with 95 % intervals. Areas are "
            "in per cent, and distances in maze units.",
        )
    ]
    skills = networks[networks["stock"] == "Novelty"].groupby("source")[list(FIGURES)].median()
    trends = [
        (kind, label, *_trend(hardness.loc[skills.index, kind], skills[name]))
        for kind in map(str, hardness)
        for name, label in FIGURES.items()
        if min(hardness.loc[skills.index, kind].nunique(), skills[name].nunique()) > 2
    ]
    if trends:
        frame = pd.DataFrame(trends, columns=["hardness", "skill", "ρ", "95 %", "corrected p"])
        frame["corrected p"] = list(map(p_text, statistics.holm(frame["corrected p"])))
        items.append(Table("trends", frame, "Spearman's ρ, with one value per source maze."))
    return items


def sections(
    tables: Tables, sources: Sequence[str], envs: Mapping[str, Environment]
) -> list[Section]:
    """Return the verdicts on M1 and M5, the effects in each maze, and the trends over sources.

    Args:
        tables: The study's tables.
        sources: The names of the sources that give a Fitness stock as well as a Novelty stock.
        envs: The env of every source, by name.
    """
    if "tests" not in tables:
        return [Section("Stocks", [Caution("No network has been tested yet.")])]
    tests, questions = prepared(tables["tests"]), _questions(sources)
    generated = tests[tests["maze"] != LARGE]
    networks = generated.groupby(["source", "stock", "number"])[list(FIGURES)].mean().reset_index()
    by_maze = Plot("by_maze", _by_maze(tests, questions), "0.5 is no difference.")
    return [
        claims_section(_claims(networks, questions), "in other mazes"),
        Section("Maze by maze", [by_maze]),
        Section("Do harder mazes teach more?", _teaching(networks, tables["sources"], envs)),
    ]
