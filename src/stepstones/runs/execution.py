"""Takes a run from wherever its folder left off to its end."""

import contextlib
import copy
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from numba.core import event

from stepstones.contracts import Batch, Evaluator, State
from stepstones.errors import UserError, describe
from stepstones.processes import deferred_interrupts
from stepstones.runs import files
from stepstones.runs.folder import CHECKPOINTS, RunFolder
from stepstones.runs.preparation import adopt_champion, evaluator_for
from stepstones.runs.stored import Run
from stepstones.search import audit, holdout
from stepstones.search.callbacks import Callbacks
from stepstones.search.loop import Loop


class Search(Loop):
    """A run in progress, which saves itself as it goes. `start` gives one, and callbacks get one.

    Attributes:
        generation: How many generations are finished.
        evaluations: How many evaluations they made.
        history: A dict for each of them: the rows of `generations.csv`.
        latest: A `Batch` of the last generation's new genomes. After resuming, only the best.
        best: A `Batch` of the run's best evaluations, best first.
        solved_at: The evaluations up to the first solver, or None.
        settings: Every setting of the run.
        task: The environment's spaces, measures and axes.
        algorithm: The run's `Algorithm`; `scorer` and `map` are its other parts.
        folder: Where the run is stored.
    """

    def __init__(self, store: RunFolder, evaluator: Evaluator, command: str | None) -> None:
        super().__init__(store.settings, evaluator)
        adopt_champion(self)
        self.folder = store.path
        self._store = store
        self._callbacks = Callbacks(store.settings.callbacks)
        self._record: dict[str, Any] = {"seconds": 0.0, "resumed_at": [], "command": command}
        self._closed = False  # Whether the run takes no more steps, whatever its settings ask.
        self._unsaved = False  # Whether there are whole generations that no checkpoint holds.
        self._snapshot: State | None = None  # Those generations, while another is half way.
        self._cautions: set[str] = set()
        self._saved_at = time.monotonic()

    @property
    def done(self) -> bool:
        """Whether the run has come as far as its settings ask, or a callback has finished it."""
        return self._closed or bool(self._record.get("stopped_by")) or super().done

    @property
    def run(self) -> Run:
        """The stored run. It has its champion and held-out score once the `with` block is left."""
        return Run(self.folder)

    def subfolder(self, name: str) -> Path:
        """A folder inside the run's, made if need be, for a callback's own files."""
        return files.subfolder(self.folder, name)

    def step(self) -> Batch:
        """Run one generation, call the callbacks, and save a checkpoint if one is due.

        Returns:
            The generation's new genomes, with their objectives, measures and parents.

        Raises:
            ValueError: if the search is `done`.
        """
        if self.done:
            raise UserError(
                f"this search is done, after {self.generation} generations. Step only while not "
                "search.done; more generations, or stop_when_solved=False, extend a run"
            )
        with deferred_interrupts() as interrupted:
            with self._timed():
                if self._unsaved and self.settings.env.steps_in_python:
                    self._snapshot = self._copy_of_state()
                self._unsaved, self._closed = False, True  # An error now leaves the parts half way.
                batch = super().step()
            self._unsaved, self._closed, self._snapshot = True, False, None
            self._warn()
            if (stopper := self._callbacks(self)) is not None:
                self._record["stopped_by"] = self._store.callback_marks[stopper]
            due = time.monotonic() - self._saved_at >= self.settings.checkpoint_seconds
            if due or interrupted or self.done:
                self._save()
        return batch

    @contextlib.contextmanager
    def _running(self, state: State | None, problems: list[str]) -> Iterator[None]:
        """Resume, let the block step, and then test the champion; or else save what there is."""
        with contextlib.closing(self._callbacks):
            if self._store.is_finished():
                self._restore(state)
                self._closed = True
                yield
                return
            self._restore(state)
            self._resume(problems)
            try:
                yield
            finally:
                broken, self._closed = self._closed, True
                if self._unsaved or self._snapshot:
                    self._save()
            if self.generation and not broken:
                self._finish()

    def _restore(self, state: State | None) -> None:
        if state:
            with files.reading(self.folder / CHECKPOINTS[0]):
                record, saved = state["record"], state["search"]
                resumed_at = (self._store.summary() or record)["resumed_at"]
                self._record["seconds"] = float(record["seconds"])
                self._record["resumed_at"] = [*resumed_at, len(saved["history"])]
            if record.get("stopped_by") in self._store.callback_marks:
                self._record["stopped_by"] = record["stopped_by"]
            self.restore(saved)

    def _copy_of_state(self) -> State:
        state = self.state()
        return copy.deepcopy(state | {"history": None}) | {"history": self.history.copy()}

    def _warn(self) -> None:
        """Of each sign of trouble once, on standard error and in the log."""
        found = [*self.evaluator.cautions, *audit.cautions_on_map(self)]
        if self.generation == 1 and self.settings.env.steps_in_python:
            found += audit.cautions_on_env(self)
        for caution in dict.fromkeys(each for each in found if each not in self._cautions):
            self._cautions.add(caution)
            self._store.log(f"warning: {caution}")
            warnings.warn(caution, stacklevel=3)

    def _resume(self, problems: list[str]) -> None:
        """`problems` says what was wrong with checkpoints that are newer than the one restored."""
        store = self._store
        start = f"going on from generation {self.generation}" if self.generation else "starting"
        for problem in problems:
            print(f"warning: {problem}; {start}", file=sys.stderr)
        store.log("; ".join([*problems, start]))
        store.forget_digests()
        if self.generation:
            store.write_generations(self)
        store.write_config()
        store.write_code()
        store.write_summary("interrupted", self, **self._record)  # True if we are killed.
        self.parts.prepare()
        self._saved_at = time.monotonic()

    def _save(self) -> None:
        self._unsaved = False
        with self._timed():
            extras = {"record": self._record, "whole_range": self.task.interface.whole_range}
            self._store.write_checkpoint(self, {"search": self._snapshot or self.state(), **extras})
        self._store.write_summary("interrupted", self, **self._record)
        self._saved_at = time.monotonic()

    def _finish(self) -> None:
        store = self._store
        champion, score = holdout.choose_champion(self)
        store.write_champion(self, champion.genomes[0])
        store.write_history(self, int(champion.ids[0]))
        if self.map is not None:
            store.write_elites(self, self.parts.elites(), corrected=False)
            if self.task.noisy:
                store.write_elites(self, holdout.corrected_elites(self), corrected=True)
        store.write_code()
        store.write_summary(
            "finished",
            self,
            holdout_objective=score.objective,
            holdout_se=score.se,
            holdout_episodes=score.episodes,
            holdout_measures=score.measures,
            champion_size=self.algorithm.size(champion.genomes[0]),
            **self._record,
        )
        store.log(f"finished after {self.generation} generations")

    @contextlib.contextmanager
    def _timed(self) -> Iterator[None]:
        """Add to `seconds`, less the time that numba spends compiling or loading its cache."""
        compiling: list[float] = []
        start = time.perf_counter()
        with event.install_timer("numba:compiler_lock", compiling.append):
            yield
        self._record["seconds"] += time.perf_counter() - start - sum(compiling)


@contextlib.contextmanager
def opened(
    store: RunFolder,
    *,
    cores: int = 1,
    executor: Executor | None = None,
    command: str | None = None,
) -> Iterator[Search]:
    """Hold a run's folder while the block steps its search, and then finish the run.

    Ctrl-C and SIGTERM leave a checkpoint and raise KeyboardInterrupt. An error is noted in the
    folder and raised again.
    """
    store.check()
    with store.locked():
        try:
            state, problems = store.read_checkpoint()
            problems += store.damage()
            whole_range = state is None or bool(state.get("whole_range"))
            evaluator = evaluator_for(store.settings, cores, executor, whole_range=whole_range)
            with contextlib.closing(evaluator):
                search = Search(store, evaluator, command)
                with search._running(state, problems):
                    yield search
        except files.NewerFormatError:
            raise
        except Exception as error:
            if not store.is_finished():
                store.log(traceback.format_exc())
                with contextlib.suppress(OSError):
                    store.write_summary("failed", None, error=describe(error))
            raise


def execute(
    store: RunFolder,
    *,
    cores: int = 1,
    executor: Executor | None = None,
    watcher: Callable[[Search], None] | None = None,
    command: str | None = None,
) -> None:
    """Run, resume or extend; do nothing if the run is finished. `watcher` sees each generation."""
    store.check()
    if not store.is_finished():
        with opened(store, cores=cores, executor=executor, command=command) as search:
            while not search.done:
                search.step()
                if watcher:
                    watcher(search)
