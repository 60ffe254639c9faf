"""Tasks that are a function which scores a network, for users who have no environment."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pydantic import Field

from stepstones.contracts import Interface, Policy, Runner, Task, returned
from stepstones.contracts.interface import MAX_INPUTS, MAX_OUTPUTS
from stepstones.contracts.player import Player
from stepstones.contracts.registrar import Recipe
from stepstones.errors import UserError, describe, kind_of, located
from stepstones.tasks import measures
from stepstones.tasks.outside import OutsideSettings, Sample, SamplingPolicy

__all__ = ["Problem"]


class Problem(Recipe):
    """A task defined by a function that scores a network. Pass it as `env=`.

    Use it when there are no episodes to step through, as in classification or curve fitting.

    Args:
        function: Called as `function(policy, seed)` to score one network. It returns the
            objective, which the search maximises, or a tuple of the objective and a dict of
            measures by name. It must derive any random numbers from `seed`.
            `policy` is the network as a function. It maps an array of shape (inputs,) or
            (n, inputs) to one of shape (outputs,) or (n, outputs), with values from -1 to 1. A
            recurrent network keeps a memory for each row between calls, until `policy.reset()`.
        inputs: The number of the network's inputs. They reach the network unscaled.
        outputs: The number of the network's outputs.
        noisy: Whether the result depends on `seed`. If True, each genome is scored on `episodes`
            seeds, and the best genomes are tested again on new seeds at the end of the run. If
            False, each genome is scored once.
        settings: Further settings of `env`. `target` is the objective at or above which the
            problem is solved. `floor` is the lowest possible objective, from which QD-scores are
            counted. `measures` names the measures that make up a behaviour, by default all that
            the function returns. `axes` gives their ranges, as `{"x": {"low": 0, "high": 1}}`.

    Raises:
        UserError: if `function` is not callable. The other arguments are checked when a run starts.

    Example:
        ```python
        def xor(policy, seed):
            outputs = policy([[0, 0], [0, 1], [1, 0], [1, 1]])[:, 0]
            return -np.mean((outputs - [-1, 1, 1, -1]) ** 2)

        problem = stepstones.Problem(xor, inputs=2, outputs=1, noisy=False, target=-0.1)
        network = stepstones.run(env=problem, generations=5).policy()
        print(network([0, 1]))
        ```
    """

    def __init__(
        self,
        function: Callable[..., Any],
        inputs: int,
        outputs: int,
        noisy: bool = True,
        **settings: Any,
    ) -> None:
        if not callable(function):
            raise UserError(f"a Problem takes a function(policy, seed), not {kind_of(function)}")
        given = {"kind": "problem", "inputs": inputs, "outputs": outputs, "noisy": noisy}
        super().__init__(function, given | settings)


class FunctionSettings(OutsideSettings):
    """The base of the settings for a user's function that returns an objective and measures."""

    can_be_watched: ClassVar[bool] = False
    own_settings: ClassVar[tuple[str, ...]] = ("id", "floor", "noisy", "success", "target")

    target: float | None = None
    """The problem counts as solved when a genome's objective is at least this."""

    def function(self) -> Callable[..., Any]:
        """Return the user's function: the one passed from Python, or the one that `id` names."""
        if registered := self.registered():
            return registered
        try:
            function: Callable[..., Any] = getattr(self.imported(), self.id.rpartition(":")[2])
        except (ImportError, AttributeError) as error:
            message = f"env.id={self.id} must be module:function: {describe(error)}"
            raise UserError(message) from error
        return function

    def default_axes(self) -> dict[str, dict[str, Any]]:
        """Return every measure that the function returned in the sample. None has a range."""
        return {name: {"size": n} if n else {} for name, n in self.sample().sizes.items()}

    def completed(self, observation: str | None) -> Self:
        """Return a copy with the defaults filled in. `measures` defaults to all that there are."""
        chosen = self.measures if "measures" in self.model_fields_set else (*self.sample().sizes,)
        return OutsideSettings.completed(self.model_copy(update={"measures": chosen}), observation)

    def task(self) -> Task:
        task = super().task()
        solvable = task.solvable or self.target is not None
        return task.model_copy(update={"solvable": solvable, "objective": "objective"})


class ProblemSettings(FunctionSettings):
    """The settings of `env.kind=problem`, which is what a `stepstones.Problem` becomes."""

    preset_file: ClassVar[str] = "problem"

    id: str
    """The function that scores a network, as "module:function". See `stepstones.Problem`."""
    inputs: int = Field(ge=1, le=MAX_INPUTS)
    """The number of the network's inputs."""
    outputs: int = Field(ge=1, le=MAX_OUTPUTS)
    """The number of the network's outputs."""

    def result(self, player: Player, seed: int) -> tuple[float, Mapping[str, Any]]:
        """Call the user's function once, and return its checked objective and its measures.

        The measures are not copied. Read them before the next call, which may overwrite them.
        """
        try:
            result = self.function()(player, seed)
        except Exception as error:
            located(error, f"in {self.id}, called with seed {seed}")
            raise
        is_pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)
        objective, named = result if is_pair else (result, {})
        if (
            isinstance(objective, tuple | list)
            or np.asarray(objective).dtype.kind not in "biuf"
            or np.size(objective) != 1
        ):
            raise UserError(
                f"{self.id} must return a number, or a number and a dict of measures, not "
                f"{kind_of(result)}"
            )
        for name in named:
            if not isinstance(name, str):
                raise UserError(
                    f"{self.id} must name each measure with text, not with {name!r:.80}"
                )
        return returned.number(objective, "an objective"), named

    def take_sample(self) -> Sample:
        inputs = spaces.Box(-np.inf, np.inf, (self.inputs,))
        interface = Interface.of(inputs, spaces.Box(-1, 1, (self.outputs,)), scale=False)
        named = self.result(Player(SamplingPolicy(interface), interface), seed=0)[1]
        names = (name for name in named if name not in (measures.SUCCESS, self.success))
        sizes = {name: measures.size_of(name, named[name]) for name in names}
        return Sample(inputs, interface, sizes=sizes, code=[self.function()])

    def runner(self, task: Task) -> Runner:
        return _ProblemRunner(self, task)


class _ProblemRunner(Runner):
    """A runner that calls a problem's function once per episode, and counts that as one tick."""

    def __init__(self, settings: ProblemSettings, task: Task) -> None:
        self._settings, self._task, self._successes = settings, task, settings.successes()

    def play(self, policy: Policy, owners: NDArray[np.intp], seeds: NDArray[np.int64]) -> Any:
        from stepstones.envs.compiled.controller import Played

        settings, sizes, count = self._settings, self._task.measure_sizes, len(owners)
        objectives, successes = np.zeros(count), np.zeros(count, bool)
        tally = measures.Tally(sizes, {}, count)
        for index, (owner, seed) in enumerate(zip(owners.tolist(), seeds.tolist(), strict=True)):
            player = Player(policy, self._task.interface, genome=owner)
            objectives[index], named = settings.result(player, seed)
            try:
                successes[index] = bool(named) and self._successes.of_one([named])
                for name in sizes:
                    if name not in named:
                        raise UserError(f"it must return the measure {name} from every call")
                    tally.add(name, index, named[name])
            except UserError as error:
                raise located(error, f"in {settings.id}, called with seed {seed}") from None
        cautions = self._successes.cautions()
        if settings.target is not None:
            successes |= objectives >= settings.target
            cautions = cautions if settings.success else ()
        return Played(objectives, successes, np.ones(count, np.int64), tally.results(), cautions)
