"""Stores probes in `probes.npz`, and replays them before a stored run is returned or resumed.

A probe is an episode with its result; see `search.probes`. Only runs that depend on code outside
stepstones have probes. Loading a run or writing a report never replays them.
"""

import contextlib
import dataclasses
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

from stepstones.config.run_settings import RunSettings
from stepstones.contracts import Evaluator, Task
from stepstones.errors import exit_as_error
from stepstones.networks.stored import new_encoding
from stepstones.runs import files, provenance
from stepstones.runs.preparation import parts_for, task_for
from stepstones.search.evaluators.local import local_evaluator
from stepstones.search.loop import Loop
from stepstones.search.probes import Probes
from stepstones.search.seeds import episode_seeds

FILE = "probes.npz"
_EPISODES = 4  # The size of a set of probes.


@dataclasses.dataclass(frozen=True)
class StoredProbes:
    """The two sets of probes that a run stores.

    Attributes:
        first: Probes from the first generation, played before any callback was called.
        last: Probes from the generation of the last checkpoint, or None before there is one.
        has_drifted: True if a callback or the calling code changed the results of `first` during
            the run, as a curriculum does. A replay must then match one set, and otherwise both.
        repeats: False if the environment has given two different results for one seed.
        processor: The model of the processor that played them.
        whole_range: The task's `Interface.whole_range`, which sets how actions are scaled.
    """

    first: Probes
    last: Probes | None
    has_drifted: bool
    repeats: bool
    processor: str
    whole_range: bool

    @classmethod
    def begun(cls, loop: Loop, evaluator: Evaluator) -> Self:
        """Return the first probes of a run. They are played twice, to see whether they repeat."""
        first = _latest_probes(loop).played(evaluator, loop.algorithm)
        repeats = first.difference(first.played(evaluator, loop.algorithm)) is None
        whole_range = loop.task.interface.whole_range
        return cls(first, None, False, repeats, provenance.processor(), whole_range)

    def at_checkpoint(self, loop: Loop, evaluator: Evaluator, *, may_have_drifted: bool) -> Self:
        """Return a copy whose `last` probes come from the current generation.

        If `may_have_drifted`, the first probes are replayed too, to update `has_drifted`.
        """
        has_drifted = self.has_drifted
        if may_have_drifted and not has_drifted:
            has_drifted = bool(self.first.difference(self.first.played(evaluator, loop.algorithm)))
        last = _latest_probes(loop).played(evaluator, loop.algorithm)
        return dataclasses.replace(self, last=last, has_drifted=has_drifted)

    def write(self, path: Path) -> None:
        files.write_state(path, dataclasses.asdict(self))

    @classmethod
    def read(cls, path: Path) -> Self:
        state = files.read_state(path)
        with files.reading(path):
            for name in ("first", "last"):
                state[name] = state[name] and Probes(**state[name])
            return cls(**state)


def changed(settings: RunSettings, folder: Path) -> str:
    """Replay a stored run's probes, and describe a result that differs, or return "" if none does.

    A difference proves nothing on another processor model, or if the environment does not repeat
    itself. In those cases this warns and returns "".
    """
    if not os.path.lexists(folder / FILE):
        return ""
    try:
        stored = StoredProbes.read(folder / FILE)
    except files.DamagedError as error:
        warnings.warn(f"{error}, so its episodes were not played again", stacklevel=1)
        return ""
    task = task_for(settings, {"whole_range": stored.whole_range})
    with _player(settings, task) as play:
        sets = [probes for probes in (stored.last, stored.first) if probes]
        pairs = [(probes, play(probes)) for probes in sets]
        differing = [(then, now) for then, now in pairs if then.difference(now)]
        if not differing or (stored.has_drifted and len(differing) < len(sets)):
            return ""
        then, now = differing[0]
        repeats = stored.repeats and now.difference(play(then)) is None
    if repeats and stored.processor == provenance.processor():
        return f"its episodes play otherwise, as after a change to data: {then.difference(now)}"
    cause = f"it was run on another kind of processor, {stored.processor}"
    warnings.warn(
        f"the episodes of {folder} do not play as they did: {then.difference(now)}. That may be "
        f"because {cause if repeats else 'its environment does not repeat itself'}. If you have "
        "changed its code or data, add restart=true",
        stacklevel=1,
    )
    return ""


def probes_for(settings: RunSettings) -> Probes | None:
    """Play a few of a run's first genomes in this process, for a worker to be checked against.

    Returns:
        The probes with their results. None if all the run's code is built in, or its environment
        does not repeat itself.
    """
    if not provenance.plays_foreign_code(settings):
        return None
    task = task_for(settings)
    parts = parts_for(settings, task)
    parts.start_generation()
    with parts.explaining_shadowed_methods():
        count = min(parts.algorithm.ask_size or settings.population, settings.population)
        seeds = episode_seeds(settings.seed, "search", 2 if task.noisy else 1)
        chosen = Probes.chosen(parts.algorithm, parts.ask(count, 0)[0], seeds, _EPISODES)
    with _player(settings, task) as play:
        probes = play(chosen)
        return None if probes.difference(play(chosen)) else probes


def played_here(probes: Probes, settings: RunSettings) -> Probes:
    """Replay probes that another process made, and return them with this process's results."""
    with _player(settings, task_for(settings)) as play:
        return play(probes)


@contextlib.contextmanager
def _player(settings: RunSettings, task: Task) -> Iterator[Callable[[Probes], Probes]]:
    """Yield a function that plays probes on a new evaluator, which is closed afterwards."""
    algorithm = settings.entry("algorithm"), settings.algorithm
    encoding = new_encoding(*algorithm, task, settings.population, **settings.front_settings)
    with exit_as_error(), contextlib.closing(local_evaluator(settings.env, task)) as evaluator:
        yield lambda probes: probes.played(evaluator, encoding)


def _latest_probes(loop: Loop) -> Probes:
    """Return unplayed probes of the best genome and the last generation, on the latter's seeds."""
    seed, count = loop.settings.seed, 2 if loop.task.noisy else 1
    seeds = episode_seeds(seed, "search", count, loop.generation - 1)
    genomes = [loop.best.genomes[0], *loop.latest.genomes]
    return Probes.chosen(loop.algorithm, genomes, seeds, _EPISODES)
