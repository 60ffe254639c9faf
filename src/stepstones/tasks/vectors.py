"""Tasks whose genome is a plain vector: a user's function, and two standard benchmarks."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from gymnasium import spaces
from pydantic import Field, model_validator

from stepstones.contracts import Environment, Floats, Interface, Task, returned
from stepstones.contracts.registrar import Recipe
from stepstones.contracts.task import checked_bounds, columns_of
from stepstones.errors import UserError, kind_of, located
from stepstones.tasks.measures import SUCCESS
from stepstones.tasks.outside import Sample
from stepstones.tasks.problem import FunctionSettings

if TYPE_CHECKING:
    from stepstones.envs.compiled.controller import Played

__all__ = ["VectorProblem"]

MAX_SIZE = 100_000
_SAMPLE_SIZE = 3  # The number of vectors in the trial call that finds a function's measures.
_UNIT = spaces.Box(-1, 1, (1,))  # A task must have spaces, though no policy acts here.


class VectorProblem(Recipe):
    """A task defined by a function that scores plain vectors. Pass it as `env=`.

    The genome is the vector itself, and there is no network. Search it with the algorithm `ga` or
    `cma_es`, and read the best vector with `run.solution()`.

    Args:
        function: Called as `function(x, seed)` to score a batch. `x` is a float64 array of shape
            (n, size) that lies within the bounds. The function returns the (n,) objectives, which
            the search maximises, or a tuple of those and a dict of measures by name. Each measure
            has shape (n,) or (n, entries). It must derive any random numbers from `seed`.
        size: The length of a vector.
        bounds: The pair (low, high). Each is one number for all entries, or `size` numbers.
        noisy: Whether the result depends on `seed`. If True, each vector is scored on `episodes`
            seeds, and the best vectors are tested again on new seeds at the end of the run.
        settings: Further settings of `env`: `target`, `floor`, `measures` and `axes`. They mean
            the same as for a `Problem`.

    Raises:
        UserError: if `function` is not callable, or a bound is not numeric. The other arguments
            are checked when a run starts.

    Example:
        ```python
        def sphere(x, seed):
            return -(x**2).sum(axis=1), {"ends": x[:, [0, -1]]}

        problem = stepstones.VectorProblem(sphere, size=10, bounds=(-2, 5))
        best = stepstones.run(env=problem, algorithm="cma_es", generations=10).solution()
        print(best.shape)  # (10,)
        ```
    """

    def __init__(
        self,
        function: Callable[..., Any],
        size: int,
        bounds: Any,
        noisy: bool = False,
        **settings: Any,
    ) -> None:
        if not callable(function):
            raise UserError(f"a VectorProblem takes a function(x, seed), not {kind_of(function)}")
        bounds = bounds.tolist() if isinstance(bounds, np.ndarray) else bounds
        if isinstance(bounds, tuple | list):
            bounds = [returned.numbers(end, "each of the bounds").tolist() for end in bounds]
        given = {"kind": "vector", "size": size, "bounds": bounds, "noisy": noisy}
        super().__init__(function, given | settings)


class VectorSettings(FunctionSettings):
    """The settings of `env.kind=vector`, which is what a `stepstones.VectorProblem` becomes."""

    preset_file: ClassVar[str] = "vector"
    steps_in_python: ClassVar[bool] = False  # A whole generation is one call, in this process.

    id: str
    """The function that scores vectors, as "module:function". See `stepstones.VectorProblem`."""
    size: int = Field(ge=1, le=MAX_SIZE)
    """The length of a vector."""
    bounds: Any
    """The limits of a vector's entries, as [low, high]. Each is one number, or `size` numbers."""
    noisy: bool = False
    """Whether the function's result depends on the seed."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._limits()
        return self

    def take_sample(self) -> Sample:
        low, high = self._limits()
        vectors = np.random.default_rng(0).uniform(low, high, (_SAMPLE_SIZE, self.size))
        sizes = {
            name: values.shape[1] if values.ndim == 2 else None
            for name, values in self._call(vectors, seed=0)[1].items()
        }
        return Sample(_UNIT, _no_interface(), sizes=sizes, code=[self.function()])

    def task(self) -> Task:
        """Return the task. It records every measure that the function returns, axis or not."""
        sizes = self.sample().sizes.items()
        measures = tuple(column for name, size in sizes for column in columns_of(name, size))
        return super().task().model_copy(update={"measures": measures, "bounds": self._limits()})

    def recording(self, names: Sequence[str]) -> Self:
        return self  # `task` already records every measure.

    def score(self, vectors: Floats, seed: int) -> "Played":
        """Return the function's checked results for (genomes, size) vectors.

        Each vector counts as an episode of one tick.

        Raises:
            UserError: if a measure is missing or has changed its length, or a value is not finite.
        """
        count, sizes = len(vectors), self.sample().sizes
        objectives, measures, flags = self._call(vectors, seed)
        for name, size in sizes.items():
            if name not in measures or measures[name].shape[1:] != ((size,) if size else ()):
                raise UserError(
                    f"{self.id} must return the measure {name} from every call, and always with "
                    f"{size or 1} for each vector"
                )
        measures = {name: measures[name] for name in sizes}
        for name, values in {"objective": objectives, **measures}.items():
            if not np.isfinite(values).all():
                raise UserError(
                    f"{self.id} gave NaN or infinity as {name} for row "
                    f"{np.argwhere(~np.isfinite(values))[0, 0]} of x, when called with seed {seed}"
                )
        reader = self.successes()
        successes, cautions = np.zeros(count, bool) | reader.of_batch(flags), reader.cautions()
        if self.target is not None:
            successes |= objectives >= self.target
        return _played(objectives, measures)._replace(successes=successes, cautions=cautions)

    def _limits(self) -> Floats:
        """Return the bounds as a (2, size) array, or raise a ValueError that says what is wrong."""
        try:
            low, high = (np.broadcast_to(np.array(end, float), self.size) for end in self.bounds)
        except (TypeError, ValueError):
            raise ValueError(
                f"bounds must be (low, high), each of which is one number or {self.size}, not "
                f"{self.bounds!r:.80}"
            ) from None
        return checked_bounds([low, high])

    def _call(self, vectors: Floats, seed: int) -> tuple[Floats, dict[str, Floats], dict[str, Any]]:
        """Call the user's function, and return copies of its objectives, measures and successes.

        The successes are the entries named `is_success` or `env.success`, which are taken out of
        the measures.
        """
        count, place = len(vectors), f"in {self.id}, called with seed {seed}"
        try:
            result = self.function()(vectors, seed)
            is_pair = isinstance(result, tuple) and len(result) == 2
            is_pair = is_pair and isinstance(result[1], Mapping)
            objectives, named = result if is_pair else (result, {})
            objectives = _rows(objectives, count, "the objectives")
            if objectives.ndim > 1:
                raise UserError(
                    f"the objectives must have the shape ({count},), not {objectives.shape}. "
                    "Return further ones as measures, and name them in objectives="
                )
            for name in (name for name in named if not isinstance(name, str)):
                raise UserError(f"a measure must be named with text, not with {name!r:.80}")
            arrays = {name: _rows(named[name], count, f"the measure {name}") for name in named}
        except Exception as error:
            located(error, place)
            raise
        flags = {
            name: arrays.pop(name) for name in (SUCCESS, self.success or SUCCESS) if name in arrays
        }
        return objectives, arrays, flags


def _rows(value: Any, count: int, what: str) -> Floats:
    """Return `value` as a new array of shape (count,) or (count, entries).

    Raises:
        UserError: if it lacks a row for each vector. The message calls the value `what`.
    """
    array = returned.numbers(value, what)
    if array.shape[:1] != (count,) or not array.size:
        raise UserError(
            f"{what} must have a row for each of the {count} vectors in x, not the shape "
            f"{array.shape}"
        )
    return array.reshape(count) if array.size == count else array.reshape(count, -1)


def _no_interface() -> Interface:
    """Return a placeholder for the `Interface` that every `Task` must have."""
    return Interface.of(_UNIT, _UNIT, scale=False)


def _played(objectives: Floats, measures: dict[str, Floats]) -> "Played":
    """Return a batch's results as episodes of one tick each, none of which is a success."""
    from stepstones.envs.compiled.controller import Played

    count = len(objectives)
    return Played(objectives, np.zeros(count, bool), np.ones(count, np.int64), measures)


class _Benchmark(Environment):
    """The base of the two benchmarks of Fontaine & Nikolaidis (2023). The best objective is 100.

    The published benchmarks have no bounds, and so no lowest objective. Ours have bounds, and
    count an objective below 0 as 0.

    Attributes:
        limit: Each entry of a vector lies between `-limit` and `limit`.
    """

    can_be_watched: ClassVar[bool] = False
    limit: ClassVar[float]

    measures: tuple[str, ...] = ("x", "y")
    """The measures that make up a behaviour: `x`, `y` or both."""
    size: int = Field(default=100, ge=2, le=MAX_SIZE)
    """The length of a vector."""

    def task(self) -> Task:
        return Task(
            interface=_no_interface(),
            measures=("x", "y"),
            axes=self.task_axes(),
            floor=0.0,
            ceiling=100.0,
            noisy=False,
            objective="objective",
            bounds=np.outer([-self.limit, self.limit], np.ones(self.size)),
        )


class SphereSettings(_Benchmark):
    """The settings of `env=sphere`: a quadratic objective, with sums of entries as its measures.

    An entry beyond ±5.12 adds less to its measure the larger it is, so the edges of the map are
    hard to reach.
    """

    preset_file: ClassVar[str] = "sphere"
    reach: ClassVar[float] = 5.12  # The most that one entry can add to a measure.
    # This bound is ours. If it were `reach`, clipping alone would put vectors on the map's edges.
    limit: ClassVar[float] = 4 * reach

    def default_axes(self) -> dict[str, dict[str, Any]]:
        entries = {"x": self.size // 2, "y": self.size - self.size // 2}
        return {
            name: {"low": -n * self.reach, "high": n * self.reach} for name, n in entries.items()
        }

    def score(self, vectors: Floats, seed: int) -> "Played":
        """Return the objectives and measures of (genomes, size) vectors, which it overwrites.

        The objective is 100 if every entry is 2.048, and 0 if every entry is -5.12.
        """
        best, half = 0.4 * self.reach, self.size // 2
        losses = np.square(vectors - best).mean(axis=1) / (self.reach + best) ** 2
        folded = np.divide(self.reach, vectors, out=vectors, where=abs(vectors) > self.reach)
        measures = {"x": folded[:, :half].sum(axis=1), "y": folded[:, half:].sum(axis=1)}
        return _played(np.maximum(100 * (1 - losses), 0), measures)

    def terms(self) -> dict[str, str]:
        return {
            "task": "A vector scores 100 at one point, and less with the square of its distance.",
            "x": "The sum of the first half of the entries. One beyond ±5.12 adds 5.12 over it.",
            "y": "The same for the second half.",
        }


class ArmSettings(_Benchmark):
    """The settings of `env=arm`: a planar arm whose links have length 1.

    A vector holds the joint angles in radians, and the measures are the position of the tip.
    """

    preset_file: ClassVar[str] = "arm"
    limit: ClassVar[float] = np.pi

    def default_axes(self) -> dict[str, dict[str, Any]]:
        return {name: {"low": -self.size, "high": self.size, "unit": "links"} for name in "xy"}

    def score(self, vectors: Floats, seed: int) -> "Played":
        """Return the objectives and measures of (genomes, size) joint angles.

        The objective is 100 × (1 - the variance of the angles).
        """
        headings = vectors.cumsum(axis=1)
        measures = {"x": np.cos(headings).sum(axis=1), "y": np.sin(headings).sum(axis=1)}
        return _played(np.maximum(100 * (1 - vectors.var(axis=1)), 0), measures)

    def terms(self) -> dict[str, str]:
        return {
            "task": "A vector holds the joint angles of an arm. It scores 100 if all are equal.",
            "x": "How far the arm's tip reaches along the direction in which it starts.",
            "y": "How far the tip reaches across that.",
        }
