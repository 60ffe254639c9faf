"""`champion.json`: a genome that loads and acts with no other file."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stepstones.config.resolve import part_settings
from stepstones.config.run_settings import MAX_POPULATION
from stepstones.contracts import Algorithm, Encoding, Environment
from stepstones.contracts.player import Player
from stepstones.contracts.settings import PartSettings, validated
from stepstones.contracts.task import Task
from stepstones.envs.vector import whole_number
from stepstones.errors import UserError
from stepstones.registry import registry
from stepstones.runs import digests, files
from stepstones.search.evaluation import task_of
from stepstones.search.parts import new_encoding

FILE = "champion.json"


@dataclass(frozen=True)
class Champion:
    """A stored genome, with the algorithm's settings and the task that it was evolved for."""

    path: Path
    algorithm: dict[str, Any]
    population: int
    task: Task
    arrays: dict[str, Any]

    @property
    def digest(self) -> str:
        genome = {name: array.tolist() for name, array in self.arrays.items()}
        return hashlib.sha256(json.dumps(genome, sort_keys=True).encode()).hexdigest()[:16]

    def algorithm_settings(self) -> PartSettings:
        """Raises a ValueError that says what to register if the algorithm is not known here."""
        registry().require_stored("algorithm", self.algorithm.get("name"))
        return part_settings("algorithm", {"algorithm": self.algorithm}, "algorithm")

    def encoding(self, task: Task | None = None) -> Encoding[Any]:
        """The genome's encoding, for its own task or another."""
        return new_encoding(self.algorithm_settings(), task or self.task, self.population)

    new_algorithm = encoding  # Its name in release 0.1.0.

    def genome_for(self, encoding: Encoding[Any]) -> Any:
        """The genome as `encoding` would hold it, or a ValueError that says why it can't."""
        wanted = encoding.settings.model_dump(mode="json")
        for key in ("name", *encoding.phenotype_settings):
            if self.algorithm.get(key) != wanted[key]:
                raise UserError(
                    f"{self.path} was evolved with algorithm.{key}={self.algorithm.get(key)}, and "
                    f"would not act the same with {wanted[key]}"
                )
        had, has = self.task.interface, encoding.task.interface
        if not encoding.fits(had):
            raise UserError(
                f"{self.path} does not fit this environment: it has {had.inputs} inputs and "
                f"{had.outputs} outputs, and {has.inputs} and {has.outputs} are needed"
            )
        with files.decoding(self.path):
            return encoding.decode(self.arrays)

    def task_in(self, env: Environment) -> Task:
        """An environment's task, with outputs standing for the actions that they stood for."""
        return task_of(env, whole_range=self.task.interface.whole_range)

    def player(self, task: Task | None = None) -> Player:
        """The genome as a function from an observation to an action, in its own task or another."""
        encoding = self.encoding(task)
        policy = encoding.policy([self.genome_for(encoding)])
        return Player(policy, encoding.task.interface, encoding.task.agents)


def write_champion(path: Path, algorithm: Algorithm[Any], genome: Any) -> None:
    arrays = algorithm.encode(genome)
    content = {
        "algorithm": algorithm.settings.model_dump(mode="json"),
        "population": algorithm.context.population,
        "task": algorithm.task.model_dump(mode="json"),
        "genome": {name: array.tolist() for name, array in arrays.items()},
        "dtypes": {name: array.dtype.name for name, array in arrays.items()},
    }
    files.write_json(path, content, indent=None)


def read_champion(path: str | os.PathLike[str]) -> Champion:
    """`path` is a champion file or a run's folder."""
    file = Path(path).expanduser()
    if file.is_dir():
        file = file / FILE
    elif file.is_symlink():  # The user named it.
        file = file.resolve()
    content = files.read_json(file)
    digests.require_intact(file)
    with files.reading(file):
        arrays = {}
        for name, values in content["genome"].items():
            dtype = np.dtype(content["dtypes"][name])
            if dtype.kind not in "biuf":
                raise ValueError(f"the genome's {name} is not numeric")
            arrays[name] = np.array(values, dtype)
            if not np.isfinite(arrays[name]).all():
                raise ValueError(f"the genome's {name} is not finite")
        task = validated(Task, content["task"])
        population = whole_number("population", content["population"], 2, MAX_POPULATION)
        return Champion(file, dict(content["algorithm"]), population, task, arrays)


def load_policy(path: str | os.PathLike[str]) -> Player:
    """Load a champion as a function from one observation to one action.

    Args:
        path: A run's folder, or a `champion.json`.

    Returns:
        The policy: `policy(observation)`, or `policy(observation, info)` if `info` has an action
        mask. For a team, `policy(observations, infos)` takes and returns dicts by agent. A
        recurrent one remembers earlier calls, so call its `reset()` before each episode.

    Raises:
        ValueError: if the file is damaged, or its algorithm is neither installed nor registered.

    Example:
        ```python
        policy = stepstones.load_policy("champion.json")
        action = policy(env.reset()[0])
        ```
    """
    return read_champion(path).player()
