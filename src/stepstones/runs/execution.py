"""Starts or resumes a run in its folder, steps it to its end, and stores the results."""

import contextlib
import copy
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from numba.core import event

from stepstones.contracts import Batch, Evaluator, State
from stepstones.errors import UserError, describe, exit_as_error
from stepstones.processes import deferred_interrupts
from stepstones.runs import files, provenance
from stepstones.runs.folder import CHECKPOINTS, RunFolder
from stepstones.runs.preparation import evaluator_for, parts_for, task_for
from stepstones.runs.stored import Run
from stepstones.runs.verification import StoredProbes
from stepstones.search import audit, checks, holdout
from stepstones.search.callbacks import Callbacks
from stepstones.search.evaluators.pool import PooledEvaluator
from stepstones.search.loop import Loop

# The columns that `stepstones.generations` adds to identify each row's run.
_RUN_LABELS = ("env", "algorithm", "variant", "label", "seed", "folder")


class Search(Loop):
    """A run in progress, which advances one generation at a time and saves its own checkpoints.

    You do not construct one: `stepstones.start` yields it, and each callback receives it.

    Args:
        store: The run's folder and settings.
        evaluator: The evaluator that plays its episodes.
        command: The command line to record in its summary, or None.

    Attributes:
        generation: The number of finished generations.
        evaluations: The number of evaluations so far.
        ticks: The number of time steps simulated so far.
        history: The rows of `generations.csv`, as one dict for each finished generation.
        latest: A `Batch` of the last generation's new genomes. Directly after resuming, it holds
            only the best of them.
        best: A `Batch` of the run's best evaluations so far, best first.
        solved_at: The number of evaluations up to the first genome that solved the task, or None.
        settings: Every setting of the run.
        task: The environment's spaces, measures and axes.
        algorithm: The run's `Algorithm`.
        scorer: The run's `Scorer`.
        map: The run's `EliteMap`, or None if it has none.
        folder: The path of the run's folder.

    Example:
        ```python
        with stepstones.start(env="maze_hard", population=50, generations=5) as search:
            while not search.done:
                search.step()
                print(search.generation, search.best.objectives[0])
        ```
    """

    def __init__(self, store: RunFolder, evaluator: Evaluator, command: str | None) -> None:
        super().__init__(store.settings, parts_for(store.settings, evaluator.task), evaluator)
        self.folder = store.path
        self._store = store
        self._callbacks = Callbacks(store.settings.callbacks)
        self._logged: list[str] = []  # The columns that `log` has added.
        self._record: dict[str, Any] = {"seconds": 0.0, "resumed_at": [], "command": command}
        self._closed = False  # True if no further step is allowed, whatever the settings say.
        self._unsaved = False  # True if some finished generations are in no checkpoint.
        self._snapshot: State | None = None  # Their state, to save if the next generation fails.
        self._warned: set[str] = set()
        self._saved_at = time.monotonic()
        self._pool = evaluator if isinstance(evaluator, PooledEvaluator) else None
        self._needs_probes = provenance.plays_foreign_code(store.settings)
        self._probes: StoredProbes | None = None
        self._probed_at = 0  # The generation of the last set of probes.
        self._watcher: Callable[[Search], None] | None = None
        self._user_code_runs = True  # True if callbacks or the caller run between generations.

    @property
    def done(self) -> bool:
        """True if the run has reached a limit in its settings, or a callback has ended it."""
        return self._closed or bool(self._record.get("stopped_by")) or super().done

    @property
    def run(self) -> Run:
        """The stored `Run`. It has a champion and a held-out score once the `with` block ends."""
        return self._store.open()

    def subfolder(self, name: str) -> Path:
        """Create a folder inside the run's folder, for a callback's own files.

        Args:
            name: The folder's name. It may exist already.

        Returns:
            The folder's path.

        Raises:
            ValueError: If a symbolic link has that name.
        """
        return files.subfolder(self.folder, name)

    def log(self, **columns: float) -> None:
        """Add numbers to the last generation's row of `generations.csv`.

        Args:
            columns: A finite number for each column, by the column's name. In a generation in
                which you do not log a column, its cell is empty.

        Raises:
            ValueError: If a value is not a finite number, the run or one of its parts already logs
                a column of that name, or no generation has been run.

        Example:
            ```python
            def log_spread(search):
                search.log(spread=search.latest.objectives.std())

            run = stepstones.run(population=20, generations=2, callbacks=[log_spread])
            print(run.generations["spread"])
            ```
        """
        if self._closed or not self.history:
            raise UserError("search.log() needs a generation that this call has run; step first")
        checked = checks.columns(columns, "a callback", "search.log()")
        for name in (name for name in checked if name not in self._logged):
            if name in self.history[-1] or name in _RUN_LABELS:
                raise UserError(f"the run has a column {name} already; log it under another name")
        self._logged += [name for name in checked if name not in self._logged]
        self.history[-1] |= checked
        self._unsaved = True

    def step(self) -> Batch:
        """Run one generation, call the callbacks, and save a checkpoint if one is due.

        Returns:
            The generation's new genomes, with their objectives, measures and parents.

        Raises:
            ValueError: If the search is `done`.
        """
        if self.done:
            raise UserError(
                f"this search is done, after {self.generation} generations. Step only while not "
                "search.done; more generations, or stop_when_solved=False, extend a run"
            )
        with deferred_interrupts() as interrupted:
            with exit_as_error():
                with self._timed():
                    if self._unsaved and self.settings.env.steps_in_python:
                        self._snapshot = self._copy_of_state()
                    self._unsaved, self._closed = False, True  # This stays so if the step fails.
                    batch = super().step()
                self._unsaved, self._closed, self._snapshot = True, False, None
                self._audit()
            if self._pool and self._user_code_runs:
                self._pool.expect_changes()
            if (stopper := self._callbacks(self)) is not None:
                self._record |= self._store.stop_record(stopper)
            self._warn(self._callbacks.cautions)
            due = time.monotonic() - self._saved_at >= self.settings.checkpoint_seconds
            if due or interrupted or self.done:
                self._save()
                self._probe()
        if self._watcher:
            self._watcher(self)
        return batch

    @contextlib.contextmanager
    def _running(self, state: State | None, problems: list[str]) -> Iterator[None]:
        """Resume from a checkpoint, let the block step the search, and then finish the run.

        If the block raises, the finished generations are saved and the champion is not tested.
        `state` is the checkpoint or None, and `problems` describes any damaged files.
        """
        with contextlib.closing(self._callbacks):
            self._restore(state)
            if self._store.is_finished():
                self._closed = True
                yield
                return
            self._resume(problems)
            try:
                yield
            finally:
                broken, self._closed = self._closed, True
                if self._unsaved or self._snapshot:
                    self._save()
                if not broken:
                    with contextlib.suppress(Exception):  # Do not hide the block's own error.
                        self._probe()
            if self.generation and not broken:
                with exit_as_error(), self.parts.explaining_shadowed_methods():
                    self._finish()

    def _restore(self, state: State | None) -> None:
        """Load a checkpoint into the search and its parts. With None, do nothing."""
        if state:
            with files.reading(self.folder / CHECKPOINTS[0]):
                record, saved = state["record"], state["search"]
                resumed_at = (self._store.latest_summary() or record)["resumed_at"]
                self._record["seconds"] = float(record["seconds"])
                self._record["resumed_at"] = [*resumed_at, len(saved["history"])]
                self._logged = list(map(str, state.get("logged", ())))
            if self._store.is_stopped(record):
                stop = ("stopped_by", "stopper_values")
                self._record |= {key: record[key] for key in stop if key in record}
            self.restore(saved)
            self._probed_at = self.generation

    def _copy_of_state(self) -> State:
        """Return a copy of the search's state that the next generation cannot change."""
        state = self.state()
        return copy.deepcopy(state | {"history": None}) | {"history": self.history.copy()}

    def _audit(self) -> None:
        """Store the run's first probes if it needs some, and warn of faults in this generation."""
        if self._needs_probes and self._probes is None:
            self._probes = StoredProbes.begun(self, self._local_evaluator)
            self._store.write_probes(self._probes)
        found = [*self.cautions, *audit.cautions_on_map(self)]
        is_outside = self.settings.env.steps_in_python or self.task.bounds is not None
        if self.generation == 1 and self._probes and is_outside:
            found += audit.cautions_on_env(self, probes_repeat=self._probes.repeats)
        self._warn(found)

    def _probe(self) -> None:
        """Play and store probes for the current generation, unless that is done already."""
        if self._probes and self._probed_at != self.generation:
            with exit_as_error():
                self._probes = self._probes.at_checkpoint(
                    self, self._local_evaluator, may_have_drifted=self._user_code_runs
                )
            self._store.write_probes(self._probes)
            self._probed_at = self.generation

    @property
    def _local_evaluator(self) -> Evaluator:
        """The evaluator that plays in this process, even if the run also has workers."""
        return self._pool.local if self._pool else self.evaluator

    def _warn(self, cautions: Sequence[str]) -> None:
        """Issue each warning that this search has not issued yet, and write it to `run.log`."""
        for caution in dict.fromkeys(each for each in cautions if each not in self._warned):
            self._warned.add(caution)
            self._store.log(f"warning: {caution}")
            warnings.warn(caution, stacklevel=3)

    def _resume(self, problems: list[str]) -> None:
        """Mark the run as in progress, write its settings, and prepare its parts.

        `problems` describes damaged files that were skipped. Each is printed as a warning.
        """
        store = self._store
        start = f"going on from generation {self.generation}" if self.generation else "starting"
        for problem in problems:
            print(f"warning: {problem}; {start}", file=sys.stderr)
        store.log("; ".join([*problems, start]))
        self._write_summary("interrupted")  # This status remains if the process is killed.
        store.write_config()
        store.write_code()
        if self.generation:
            if not self.settings.ignore_changes:
                self._probes = store.read_probes()
            store.write_probes(self._probes)
            store.write_generations(self, self._logged)
        self.parts.prepare()
        self._saved_at = time.monotonic()

    def _save(self) -> None:
        """Write a checkpoint, the summary and `generations.csv`."""
        self._unsaved = False
        with self._timed():
            state: State = {"search": self._snapshot or self.state(), "record": self._record}
            state |= {"whole_range": self.task.interface.whole_range, "logged": self._logged}
            self._store.write_checkpoint(state)
            self._write_summary("interrupted")
            self._store.write_generations(self, self._logged)
        self._saved_at = time.monotonic()

    def _finish(self) -> None:
        """Choose and test the champion, and write the results."""
        store = self._store
        champion, score = holdout.choose_champion(self)
        store.write_champion(self, champion.genomes[0])
        store.write_lineage(self, int(champion.ids[0]))
        if self.map is not None:
            store.write_elites(self, self.parts.elites(), corrected=False)
            if self.task.noisy:
                store.write_elites(self, holdout.corrected_elites(self), corrected=True)
        of_front = self._finish_front(champion) if self.front else {}
        doubt = None
        if self.settings.env.steps_in_python:
            doubt = holdout.doubt_on_fresh_instances(self, champion.genomes[0])
        self._warn(self.cautions)
        store.write_code()
        self._write_summary(
            "finished",
            holdout_objective=score.objective,
            holdout_se=score.se,
            holdout_episodes=score.episodes,
            holdout_measures=score.measures,
            champion_size=self.algorithm.size(champion.genomes[0]),
            doubt=doubt,
            **of_front,
        )
        store.log(f"finished after {self.generation} generations")
        if doubt:
            store.log(f"warning: {doubt}")
            store.open()  # Opening the run issues the warning.

    def _finish_front(self, champion: Batch) -> dict[str, Any]:
        """Test and write the Pareto front, and return its entries for the summary."""
        front = holdout.tested_front(self, champion)
        self._store.write_front(self, front)
        self._warn([*audit.cautions_on_front(self, front)])
        return {"front_size": len(front.members), "holdout_hypervolume": front.hypervolume()}

    def _write_summary(self, status: str, **results: Any) -> None:
        self._store.write_summary(status, self, logged=self._logged, **self._record, **results)

    @contextlib.contextmanager
    def _timed(self) -> Iterator[None]:
        """Add the block's time to the summary's `seconds`, less numba's compiling and loading."""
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
    watcher: Callable[[Search], None] | None = None,
    command: str | None = None,
) -> Iterator[Search]:
    """Lock a run's folder, yield its `Search` for the block to step, and then finish the run.

    Ctrl-C and SIGTERM save a checkpoint and raise KeyboardInterrupt. Any other error is recorded
    in `run.log` and the summary, and raised again.

    Args:
        store: The run's folder.
        cores: How many cores its episodes may use.
        executor: An executor on which to play the episodes, in place of those cores.
        watcher: Is called with the search after each generation, to show its progress.
        command: The command line, which the summary records.
    """
    store.check()
    is_finished = store.is_finished()  # If so, take no lock: the disk may be read-only.
    with contextlib.nullcontext() if is_finished else store.locked():
        try:
            state, problems = store.read_checkpoint()
            problems += store.damage()
            task = task_for(store.settings, state)
            evaluator = evaluator_for(store.settings, task, cores, executor)
            with contextlib.closing(evaluator):
                search = Search(store, evaluator, command)
                search._watcher = watcher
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


def execute(store: RunFolder, **options: Any) -> None:
    """Run, resume or extend a run, unless it is finished. The options are those of `opened`."""
    store.check()
    if not store.is_finished():
        with opened(store, **options) as search:
            search._user_code_runs = bool(search._callbacks)
            while not search.done:
                search.step()
