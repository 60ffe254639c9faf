"""What a run keeps of its past: who descends from whom, and how its map filled."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.config.run_settings import RunSettings
from stepstones.contracts import NO_PARENT, Algorithm, Batch, Ids, State, Task
from stepstones.errors import UserError
from stepstones.search.parts import Parts

MOST_MEASURES = 128  # With more columns than this, vector measures are left out.
MOST_NUMBERS_KEPT = 100_000_000  # By `keep_evaluations`.
_FEWEST_ROWS_PRUNED = 20_000
_COLUMNS = 4  # Of a lineage, beside the measures.
_SNAPSHOTS_AT = frozenset(4**power for power in range(10))  # Generations.


class Past:
    """Follows a search, and keeps its lineage and a few snapshots of its map.

    Args:
        settings: The run's settings.
        parts: Its parts.
        best: Gives the ids of its best evaluations so far.
    """

    def __init__(self, settings: RunSettings, parts: Parts, best: Callable[[], Ids]) -> None:
        self._parts, self._best, self._keeps_all = parts, best, settings.keep_evaluations
        self._has_parents = type(parts.algorithm).parent_ids is not Algorithm.parent_ids
        self._snapshots: list[State] = []
        self._lineage = None
        if self._keeps_all or self._has_parents:
            self._lineage = Lineage(parts.task, None if self._keeps_all else self._living)
        row = _COLUMNS + len(kept_measures(parts.task))
        if self._keeps_all and settings.population * settings.generations * row > MOST_NUMBERS_KEPT:
            raise UserError(
                f"keep_evaluations=true keeps at most {MOST_NUMBERS_KEPT // row:,} evaluations of "
                "this task, and population × generations is more"
            )

    def add(self, batches: Sequence[Batch], generations: int) -> None:
        """Record a finished generation's new genomes and re-tests. `generations` includes it."""
        if self._lineage is not None:
            batch = batches[0] if len(batches) == 1 else Batch.joined(batches)
            self._lineage.add(batch if len(batches) == 1 else batch.take(batch.ids.argsort()))
        if self._parts.map is not None and generations in _SNAPSHOTS_AT:
            self._snapshots.append(self._snapshot(generations))

    def record(self, champion: int, generations: int) -> State:
        """Return what a finished run stores in `history.npz`. `champion` is an id."""
        lineage, snapshots = None, [each for each in self._snapshots if each["after"] < generations]
        ends = [np.array([champion])]
        if self._parts.map is not None:
            ends.append(self._parts.elites().ids)
            snapshots.append(self._snapshot(generations))
        if self._lineage is not None:
            lineage = self._lineage.ancestry(np.concatenate(ends))
        return {
            "has_parents": self._has_parents,
            "keeps_all": self._keeps_all,
            "champion": champion,
            "measures": [self._parts.task.measures[i] for i in kept_measures(self._parts.task)],
            "lineage": lineage,
            "snapshots": snapshots,
        }

    def state(self) -> State:
        return {"lineage": self._lineage and self._lineage.state(), "snapshots": self._snapshots[:]}

    def restore(self, state: State | None) -> None:
        """A checkpoint of release 0.1.0 has no such state, and so its run never has a lineage."""
        self._snapshots = state["snapshots"] if state else []
        if self._lineage is not None and state and state["lineage"]:
            self._lineage.restore(state["lineage"])
        else:
            self._lineage = None

    def _living(self) -> Ids:
        held = [batch.ids for batch in self._parts.held_by_map()]
        kept = np.asarray(self._parts.algorithm.kept_ids(), np.int64)
        return np.concatenate([self._best(), kept, *held])

    def _snapshot(self, generations: int) -> dict[str, Any]:
        elites = self._parts.elites()
        places = elites.behaviours[:, :2].astype(np.float32)
        return {"after": generations, "places": places, "objectives": elites.objectives}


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
            name: np.concatenate([piece[name] for piece in self._pieces])
            for name in self._pieces[0]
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
