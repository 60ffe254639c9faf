"""Reads and writes `champion.json`, which holds a genome and all that is needed to play it."""

import os
from pathlib import Path
from typing import Any

from stepstones.contracts import Algorithm, Encoding, Environment
from stepstones.contracts.player import Player
from stepstones.contracts.task import Task
from stepstones.networks.stored import StoredGenome
from stepstones.runs import digests, files
from stepstones.search.evaluators.local import task_of

FILE = "champion.json"


class Champion(StoredGenome):
    """A genome that was read from a run's files."""

    new_algorithm = StoredGenome.encoding  # An alias that programs for 0.1.0 use.

    def task_in(self, env: Environment) -> Task:
        """Return the task of `env`, with the action scaling that this genome was evolved with."""
        task = task_of(env)
        return task if self.task.interface.whole_range else as_first_released(task)

    def _decoded(self, encoding: Encoding[Any]) -> Any:
        with files.decoding(self.path):
            return encoding.decode(self.arrays)


def as_first_released(task: Task) -> Task:
    """Return the task with the first release's action scaling, for genomes that were evolved then.

    Under that scaling, a network's outputs reach only part of some action spaces.
    """
    return task.model_copy(update={"interface": task.interface.as_released()})


def write_champion(path: Path, algorithm: Algorithm[Any], genome: Any) -> None:
    """Write a genome to `path`, with its algorithm's settings and its task."""
    arrays = algorithm.encode(genome)
    content = {
        "algorithm": algorithm.settings.model_dump(mode="json"),
        "population": algorithm.context.population,
        "task": algorithm.task.model_dump(mode="json"),
        "genome": {name: array.tolist() for name, array in arrays.items()},
        "dtypes": {name: array.dtype.name for name, array in arrays.items()},
    }
    for key in ("objectives", "reference"):
        if values := getattr(algorithm.context, key):
            content[key] = values
    files.write_json(path, content, indent=None)


def read_champion(path: str | os.PathLike[str]) -> Champion:
    """Return the genome in a champion file. `path` is that file, or the run folder that has it."""
    file = Path(path).expanduser()
    if file.is_dir():
        file = file / FILE
    elif file.is_symlink():  # The user gave this path, so the link may be followed.
        file = file.resolve()
    content = files.read_json(file)
    digests.require_intact(file)
    with files.reading(file):
        return Champion.from_content(file, content)


def load_policy(path: str | os.PathLike[str]) -> Player:
    """Load a run's champion as a function from an observation to an action.

    Args:
        path: A run's folder, or a `champion.json` file.

    Returns:
        The policy. Call it as `policy(observation)`, or as `policy(observation, info)` if `info`
        holds an action mask. For a team, `policy(observations, infos)` takes and returns dicts by
        agent. A recurrent policy remembers earlier calls, so call `reset()` before each episode.

    Raises:
        ValueError: If the file is damaged, or its algorithm is neither installed nor registered.

    Example:
        ```python
        run = stepstones.run(env="maze_hard", population=20, generations=2)
        policy = stepstones.load_policy(run.folder / "champion.json")
        observation, info = gym.make("stepstones/MazeHard-v0").reset(seed=0)
        action = policy(observation)
        ```
    """
    return read_champion(path).player()
