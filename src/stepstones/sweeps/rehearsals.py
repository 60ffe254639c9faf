"""Rehearsals: small pieces of a run that are done only to compile the kernels that they call.

There is no list of a run's kernels. A rehearsal calls the same methods as the run does, with
arguments of the same types, so it also compiles new kernels and those of plugins. The search and
the simulation are rehearsed separately, so that they can compile in parallel.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.config.run_settings import RunSettings
from stepstones.contracts import Encoding, Environment, Evaluator, Policy
from stepstones.envs.compiled.controller import Controller, Played, address_of
from stepstones.errors import UserError
from stepstones.runs.provenance import setups_for
from stepstones.search.evaluators.local import task_of
from stepstones.search.loop import Loop
from stepstones.search.parts import build_parts

_GENERATIONS = 3  # Enough for new genomes to meet existing species and elites.
_POPULATION = 24
_MEMORY_SIZE = 16


@dataclass(frozen=True)
class Rehearsal:
    """A call of one of this module's functions, which can be sent to another process.

    Attributes:
        work: The function.
        settings: Its argument: the settings of a small run.
        setups: The functions that another process must call first.
        only_if_large: Whether to stop at once if the first missing kernel is quick to compile.
    """

    work: Callable[[RunSettings], None]
    settings: RunSettings
    setups: Sequence[Callable[[], object]]
    only_if_large: bool = False

    @classmethod
    def of(cls, work: Callable[[RunSettings], None], run: RunSettings) -> "Rehearsal":
        """Return a rehearsal of `work` for a version of this run that is small and short."""
        small = {
            "population": min(run.population, _POPULATION),
            "generations": min(run.generations, _GENERATIONS),
            "callbacks": (),
            "cutoff": None,
        }
        return cls(work, run.model_copy(update=small), setups_for(run))

    @property
    def name(self) -> str:
        """A name that is equal for rehearsals that probably compile the same kernels."""
        run = self.settings
        return f"{self.work.__name__} of {run.algorithm.name} {run.variant.name} on {run.env.name}"

    def __call__(self) -> None:
        for setup in self.setups:
            setup()
        self.work(self.settings)


def in_reverse_order(settings: RunSettings) -> None:
    """Rehearse breeding, the rest of the search, and then the simulation.

    A run needs them in the opposite order, so the two seldom wait for the same kernel.
    """
    loop = _searched(settings, 0)
    algorithm, seeds = loop.algorithm, np.zeros(1, np.int64)
    count = algorithm.ask_size or settings.population
    with contextlib.suppress(Exception):  # Some algorithms work only within the whole loop.
        for generation in range(settings.generations):
            genomes = algorithm.ask(count, [])
            batch = loop.evaluator.evaluate(algorithm, genomes, seeds, generation * count)
            algorithm.tell(batch, batch.objectives, np.zeros(count))
    search(settings)
    simulation(settings)


def search(settings: RunSettings) -> None:
    """Run a few generations of breeding, scoring and mapping, on random results."""
    _searched(settings, settings.generations)


def simulation(settings: RunSettings) -> None:
    """Play one episode in compiled code, unless the run's policy never has a controller."""
    with _compiled_vector(settings.env) as vector:
        if vector and type(_first_policy(settings)).controller is not Policy.controller:
            _play_idly(vector)


def whole_algorithm(settings: RunSettings) -> None:
    """Call every method of the algorithm that a run, a replay or a report may call."""
    loop = _searched(settings, settings.generations)
    if loop.task.bounds is not None:  # Its genomes are plain vectors.
        return
    algorithm, interface = loop.algorithm, loop.task.interface
    stored = algorithm.decode(algorithm.encode(loop.latest.genomes[0]))
    algorithm.diagram(stored)
    with contextlib.suppress(NotImplementedError, ValueError):
        seeded_loop = _searched(settings, 0)
        seeded_loop.algorithm.adopt(stored, exact=False)
        seeded_loop.step()
    with contextlib.suppress(NotImplementedError, UserError):
        algorithm.distances([stored], [stored])
    with contextlib.suppress(NotImplementedError, UserError):
        champion = algorithm.policy([stored])
        champion.controller(1)
        slots = np.arange(loop.task.agents)
        champion.start(np.zeros_like(slots))
        champion.act(np.zeros((len(slots), interface.inputs), np.float32), slots)


def whole_environment(settings: RunSettings) -> None:
    """Play one episode in compiled code, and reset the environment as Gymnasium's users do."""
    task_of(settings.env)  # It refuses settings that do not go together.
    with _compiled_vector(settings.env) as vector:
        if vector:
            _play_idly(vector)
            vector.reset(seed=0)


def pettingzoo_forms(settings: RunSettings) -> None:
    """Reset each of our PettingZoo environments, which runs never use. `settings` is ignored."""
    import pettingzoo

    for name in pettingzoo.parallel_registry:
        if name.startswith("stepstones/"):
            pettingzoo.make("parallel", name).reset(seed=0)


class _RandomResults(Evaluator):
    """An evaluator that returns random results without playing any episode."""

    def play(
        self, encoding: Encoding[Any], genomes: Sequence[Any], seeds: NDArray[np.int64]
    ) -> Played:
        rng, shape = np.random.default_rng(self.ticks), (len(genomes), len(seeds))
        measures = {
            name: rng.random((*shape, size) if size else shape)
            for name, size in self.task.measure_sizes.items()
        }
        returns = self.task.qd_offset + rng.random(shape)
        return Played(returns, np.zeros(shape, np.bool_), np.ones(shape, np.int64), measures)


def _searched(settings: RunSettings, generations: int) -> Loop:
    """Return a loop that has run this many generations on random results."""
    task = task_of(settings.env)
    loop = Loop(settings, build_parts(settings, task), _RandomResults(settings.env, task))
    for _ in range(generations):
        loop.step()
    return loop


def _first_policy(settings: RunSettings) -> Policy:
    algorithm = _searched(settings, 0).algorithm
    return algorithm.policy(algorithm.ask(algorithm.ask_size or settings.population, []))


@contextlib.contextmanager
def _compiled_vector(env: Environment) -> Iterator[Any]:
    """Yield a vector environment that can play compiled controllers, or None if `env` has none."""
    if env.steps_in_python or type(env).make_vector is Environment.make_vector:
        yield None
        return
    with contextlib.closing(env.make_vector(1)) as vector:
        yield vector if getattr(vector, "controller_width", None) else None


def _idle(code: Any, numbers: Any, memory: Any, observation: Any, output: Any) -> None:
    """Do nothing. This is a controller that leaves its outputs unchanged."""


def _play_idly(vector: Any) -> None:
    """Play one compiled episode with the controller that does nothing."""
    program = np.zeros(1, np.int32), np.zeros(1, np.float32), np.zeros((1, 2), np.int64)
    vector.play(Controller(address_of(_idle), *program, _MEMORY_SIZE), np.zeros(1, np.int64))
