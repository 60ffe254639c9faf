"""What the benchmarks share."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

from stepstones.analysis.tables import cell_text
from stepstones.config.composer import Composer
from stepstones.config.run_settings import RunSettings
from stepstones.runs.preparation import new_loop, settings_from
from stepstones.search.loop import Loop

Work = Callable[[], float]  # Does something, and returns how much.


def settings_for(**chosen: Any) -> RunSettings:
    return settings_from(Composer().config_from_python({"stop_when_solved": False} | chosen))


def evolved(generations: int, **chosen: Any) -> Loop:
    search = new_loop(settings_for(**chosen))
    for _ in range(generations):
        search.step()
    return search


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def rate(work: Work) -> float:
    start = time.perf_counter()
    return work() / (time.perf_counter() - start)


def spread(values: Sequence[float]) -> str:
    """Return the median as text, with the least and the greatest value in brackets."""
    figures = map(cell_text, (statistics.median(values), min(values), max(values)))
    return ("{} ({}–{})" if len(values) > 1 else "{}").format(*figures)


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def header(*cells: str) -> str:
    return f"{row(*cells)}\n{'|---' * len(cells)}|"


def compared(name: str, ours: Work, baseline: str, theirs: Work, repeats: int) -> str:
    """Return a table row of two rates and their ratio.

    After a warm-up the two take turns, so that a change in the machine's speed affects both.
    """
    pairs = [(rate(ours), rate(theirs)) for _ in range(1 + repeats)][1:]
    our_rates, other = zip(*pairs, strict=True)
    return row(name, spread(our_rates), baseline, spread(other), spread([a / b for a, b in pairs]))
