"""Who descends from whom."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts import NO_PARENT, Batch, Ids, State, Task

MOST_MEASURES = 128  # With more columns than this, vector measures are left out.
_FEWEST_ROWS_PRUNED = 20_000


def kept_measures(task: Task) -> list[int]:
    """The columns of `Batch.measures` that a lineage keeps."""
    sizes, is_small = task.measure_sizes, len(task.measures) <= MOST_MEASURES
    return [column for column, name in enumerate(task.measures) if is_small or name in sizes]


class Lineage:
    """A row for each evaluation that a living genome descends from, in the order of their ids.

    Args:
        task: What is measured.
        living: Gives the ids of the genomes that may yet breed or be champion, apart from the last
            generation. With None, no row is ever dropped.
    """

    def __init__(self, task: Task, living: Callable[[], Ids] | None) -> None:
        self._living, self._measures = living, kept_measures(task)
        self._pieces: list[State] = []
        self._rows, self._prune_at = 0, _FEWEST_ROWS_PRUNED
        self._newest = 0  # The first id of the last generation.

    def add(self, batch: Batch) -> None:
        """Take all of a generation's evaluations, in the order of their ids."""
        no_better = np.sort(batch.objectives).searchsorted(batch.objectives, side="right")
        self._pieces.append(
            {
                "ids": batch.ids,
                "parents": batch.parents[:, 0].copy(),
                "objectives": batch.objectives.copy(),
                "ranks": 1 + len(batch) - no_better,
                "measures": batch.measures[:, self._measures],
            }
        )
        self._rows, self._newest = self._rows + len(batch), int(batch.ids[0])
        if self._living is not None and self._rows >= self._prune_at:
            self._prune()

    def ancestry(self, ids: Ids) -> State:
        """The rows of these genomes and of all their ancestors; or all rows, if all are kept."""
        rows = {
            name: np.concatenate([own[name] for own in self._pieces]) for name in self._pieces[0]
        }
        if self._living is None:
            return rows
        is_kept = _ancestors(rows["ids"], rows["parents"], ids)
        return {name: column[is_kept] for name, column in rows.items()}

    def state(self) -> State:
        if self._pieces:
            self._prune()
        return {"pieces": self._pieces[:], "newest": self._newest}

    def restore(self, state: State) -> None:
        self._pieces, self._newest = state["pieces"][:], state["newest"]
        self._rows = sum(len(piece["ids"]) for piece in self._pieces)

    def _prune(self) -> None:
        last = self._pieces[-1]["ids"]
        living = [last[last >= self._newest], *([self._living()] if self._living else [])]
        self._pieces = [self.ancestry(np.concatenate(living))]
        self._rows = len(self._pieces[0]["ids"])
        self._prune_at = max(_FEWEST_ROWS_PRUNED, 2 * self._rows)


def _ancestors(ids: Ids, parents: Ids, chosen: Ids) -> NDArray[np.bool_]:
    """Which rows are `chosen` or their ancestors. Each pass doubles the generations covered."""
    rows = ids.searchsorted(parents).clip(max=len(ids) - 1)
    has_parent = (ids[rows] == parents) & (parents != NO_PARENT) & (parents < ids)
    above = np.where(has_parent, rows, np.arange(len(ids)))  # A founder is above itself.
    is_kept = np.isin(ids, chosen)
    while not is_kept[reached := above[is_kept]].all():
        is_kept[reached] = True
        above = above[above]
    return is_kept
