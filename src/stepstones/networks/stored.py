"""`StoredGenome`, which plays the genome of a `champion.json` outside any search."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, cast

import numpy as np

from stepstones.contracts import Context, Encoding, PartSettings, Policy, Task, Variant
from stepstones.contracts.algorithm import separate_encoding
from stepstones.contracts.player import Player
from stepstones.contracts.registrar import Entry
from stepstones.contracts.settings import MAX_POPULATION, preset_values, validated
from stepstones.envs.arguments import whole_number
from stepstones.errors import UserError, refusals
from stepstones.registry import registry


def new_encoding(
    algorithm: Entry, settings: PartSettings, task: Task, population: int, **front_settings: Any
) -> Encoding[Any]:
    """Build an algorithm's encoding outside any search.

    If the algorithm has no separate encoding, the algorithm itself is built. It gets a default
    variant, and the run's `objectives` and `reference` from `front_settings`.
    """
    algorithm_type = algorithm.load()
    with refusals():
        if encoding_type := separate_encoding(algorithm_type):
            return encoding_type(settings, task)
        variant = Variant(name="none", scorer=PartSettings(**preset_values("variant")["scorer"]))
        context = Context(task, population, variant, np.random.default_rng(0), **front_settings)
        return cast(Encoding[Any], algorithm_type(settings, context))


@dataclass(frozen=True)
class StoredGenome:
    """A genome's arrays, with the algorithm's settings and the task that it was evolved for."""

    path: Path
    algorithm: dict[str, Any]
    population: int
    task: Task
    arrays: dict[str, Any]
    entry: Entry | None = None  # The algorithm's. With None it is looked up by its name.
    front_settings: dict[str, Any] = field(default_factory=dict)  # As in `RunSettings`.

    @classmethod
    def from_content(cls, path: Path, content: Mapping[str, Any]) -> Self:
        """Build one from the parsed JSON of the file at `path`.

        Malformed content raises a ValueError, or whichever error a failed lookup in it gives.
        """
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
        fronts = {key: tuple(content[key]) for key in ("objectives", "reference") if key in content}
        return cls(path, dict(content["algorithm"]), population, task, arrays, None, fronts)

    @property
    def digest(self) -> str:
        """A short hash of the genome's arrays."""
        genome = {name: array.tolist() for name, array in self.arrays.items()}
        return hashlib.sha256(json.dumps(genome, sort_keys=True).encode()).hexdigest()[:16]

    def algorithm_settings(self) -> PartSettings:
        """Return the checked settings of the genome's algorithm.

        Raises:
            ValueError: if the algorithm is not registered. The message says what to register.
        """
        return cast(PartSettings, validated(self._entry().settings, self.algorithm, "algorithm"))

    def encoding(self, task: Task | None = None) -> Encoding[Any]:
        """Build the genome's encoding for `task`, or by default for the task it was evolved for."""
        algorithm, task = (self._entry(), self.algorithm_settings()), task or self.task
        return new_encoding(*algorithm, task, self.population, **self.front_settings)

    def genome_for(self, encoding: Encoding[Any]) -> Any:
        """Return the genome, decoded by `encoding`.

        Raises:
            ValueError: if the genome does not fit the encoding's task, or would act differently
                under its settings.
        """
        wanted = encoding.settings.model_dump(mode="json")
        for key in ("name", *encoding.phenotype_settings):
            default = type(encoding.settings).model_fields[key].default  # A file may omit it.
            evolved, current = self.algorithm.get(key, default), wanted.get(key, default)
            if evolved != current:
                raise UserError(
                    f"{self.path} was evolved with algorithm.{key}={evolved}, and would not act "
                    f"the same with {current}"
                )
        if (kind := _kind_of_genome(self.task)) != _kind_of_genome(encoding.task):
            raise UserError(
                f"{self.path} does not fit this environment: it is {kind}, and "
                f"{_kind_of_genome(encoding.task)} is needed"
            )
        stored, needed = self.task.interface, encoding.task.interface
        if not encoding.fits(stored):
            raise UserError(
                f"{self.path} does not fit this environment: it has {stored.inputs} inputs and "
                f"{stored.outputs} outputs, and {needed.inputs} and {needed.outputs} are needed"
            )
        return self._decoded(encoding)

    def player(self, task: Task | None = None) -> Player:
        """Return the genome as a function from an observation to an action.

        It plays `task`, or by default the task that it was evolved for.
        """
        task = task or self.task
        return Player(self.policy(task), task.interface, task.agents)

    def policy(self, task: Task | None = None) -> Policy:
        """Return the policy of this genome alone, or raise a ValueError if it is a plain vector."""
        if self.task.bounds is not None:
            raise UserError(
                f"{self.path} is a plain vector, so it has no policy to play or export. "
                "Run.solution() reads it"
            )
        encoding = self.encoding(task)
        return encoding.policy([self.genome_for(encoding)])

    def _entry(self) -> Entry:
        return self.entry or registry().require_stored("algorithm", self.algorithm.get("name"))

    def _decoded(self, encoding: Encoding[Any]) -> Any:
        return encoding.decode(self.arrays)


def _kind_of_genome(task: Task) -> str:
    return "a policy" if task.bounds is None else f"a vector of {task.bounds.shape[1]} numbers"
