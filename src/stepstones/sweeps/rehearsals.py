"""Small pieces of a run, done only so that the kernels which they call get compiled.

Nothing lists a run's kernels. A rehearsal calls the same methods as the run, with arguments of the
same types, so it reaches new kernels and a plugin's too. The search is rehearsed without its
simulation, and the simulation without a search, so that neither waits for the other.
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

_GENERATIONS = 3  # Founders, their children, and children that meet old species or elites.
_POPULATION = 24
_MEMORY_SIZE = 16


@dataclass(frozen=True)
class Rehearsal:
    """One of this module's functions with a run's settings, to be called in any process.

    Attributes:
        only_if_long: Whether to give up on a kernel that compiles quickly.
    """

    work: Callable[[RunSettings], None]
    settings: RunSettings
    setups: Sequence[Callable[[], object]]
    only_if_long: bool = False

    @classmethod
    def of(cls, work: Callable[[RunSettings], None], run: RunSettings) -> "Rehearsal":
        """Return the rehearsal of a run, at a small size."""
        small = {
            "population": min(run.population, _POPULATION),
            "generations": min(run.generations, _GENERATIONS),
            "callbacks": (),
            "cutoff": None,
        }
        return cls(work, run.model_copy(update=small), setups_for(run))

    @property
    def name(self) -> str:
        """The same for rehearsals that most likely compile the same kernels."""
        run = self.settings
        return f"{self.work.__name__} of {run.algorithm.name} {run.variant.name} on {run.env.name}"

    def __call__(self) -> None:
        for setup in self.setups:
            setup()
        self.work(self.settings)


def back_to_front(settings: RunSettings) -> None:
    """Call a run's parts in the reverse of its own order, so as to meet it half-way."""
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
    """Breed, score and file a few generations, on made-up results."""
    _searched(settings, settings.generations)


def simulation(settings: RunSettings) -> None:
    """Play an episode in compiled code, if the run's policy may have a controller."""
    with _compiled_vector(settings.env) as vector:
        if vector and type(_first_policy(settings)).controller is not Policy.controller:
            _play_idly(vector)


def whole_algorithm(settings: RunSettings) -> None:
    """Call all of an algorithm that a run, a replay or a report may call."""
    loop = _searched(settings, settings.generations)
    if loop.task.bounds is not None:  # Its genomes are plain vectors.
        return
    algorithm, interface = loop.algorithm, loop.task.interface
    stored = algorithm.decode(algorithm.encode(loop.latest.genomes[0]))
    algorithm.diagram(stored)
    with contextlib.suppress(NotImplementedError, ValueError):
        heir = _searched(settings, 0)
        heir.algorithm.adopt(stored, exact=False)
        heir.step()
    with contextlib.suppress(NotImplementedError, UserError):
        algorithm.distances([stored], [stored])
    with contextlib.suppress(NotImplementedError, UserError):
        champion = algorithm.policy([stored])
        champion.controller(1)
        slots = np.arange(loop.task.agents)
        champion.start(np.zeros_like(slots))
        champion.act(np.zeros((len(slots), interface.inputs), np.float32), slots)


def whole_environment(settings: RunSettings) -> None:
    """Play an environment in compiled code, and start it as Gymnasium's users and replays do."""
    task_of(settings.env)  # It refuses settings that do not go together.
    with _compiled_vector(settings.env) as vector:
        if vector:
            _play_idly(vector)
            vector.reset(seed=0)


def pettingzoo_forms(settings: RunSettings) -> None:
    """Start each of our PettingZoo environments, which no run uses. `settings` is not read."""
    import pettingzoo

    for name in pettingzoo.parallel_registry:
        if name.startswith("stepstones/"):
            pettingzoo.make("parallel", name).reset(seed=0)


class _MadeUpResults(Evaluator):
    """Gives random results, and plays no episode."""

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
    task = task_of(settings.env)
    loop = Loop(settings, build_parts(settings, task), _MadeUpResults(settings.env, task))
    for _ in range(generations):
        loop.step()
    return loop


def _first_policy(settings: RunSettings) -> Policy:
    algorithm = _searched(settings, 0).algorithm
    return algorithm.policy(algorithm.ask(algorithm.ask_size or settings.population, []))


@contextlib.contextmanager
def _compiled_vector(env: Environment) -> Iterator[Any]:
    """Yield a vector environment that calls controllers, or None if `env` has none."""
    if env.steps_in_python or type(env).make_vector is Environment.make_vector:
        yield None
        return
    with contextlib.closing(env.make_vector(1)) as vector:
        yield vector if getattr(vector, "controller_width", None) else None


def _idle(code: Any, numbers: Any, memory: Any, observation: Any, output: Any) -> None:
    """A controller that leaves its outputs as they are."""


def _play_idly(vector: Any) -> None:
    program = np.zeros(1, np.int32), np.zeros(1, np.float32), np.zeros((1, 2), np.int64)
    vector.play(Controller(address_of(_idle), *program, _MEMORY_SIZE), np.zeros(1, np.int64))
