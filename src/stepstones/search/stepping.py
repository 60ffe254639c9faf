"""Steps a policy against a vector environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.contracts import Environment, Policy, Runner, Task, returned
from stepstones.contracts.acting import Actor, MisfitError, mask_in
from stepstones.contracts.environment import AnyVectorEnv
from stepstones.envs.compiled.controller import Played
from stepstones.errors import UserError, located


class VectorRunner(Runner):
    """A `Runner` that plays each episode in one sub-environment (slot) of a vector environment."""

    def __init__(self, env: Environment, task: Task) -> None:
        self._env, self._task = env, task
        self._vectors: dict[int, AnyVectorEnv] = {}

    def vector(self, slots: int) -> Any:
        """Return a vector environment of `slots` sub-environments. Four sizes are cached."""
        if slots not in self._vectors:
            if len(self._vectors) == 4:
                self._vectors.pop(next(size for size in self._vectors if size != 1)).close()
            self._vectors[slots] = self._env.make_vector(slots)
        return self._vectors[slots]

    def close(self) -> None:
        while self._vectors:
            self._vectors.popitem()[1].close()

    def play(self, policy: Policy, owners: NDArray[np.intp], seeds: NDArray[np.int64]) -> Played:
        interface, agents, slots = self._task.interface, self._task.agents, len(owners)
        env, actor = self.vector(slots), Actor(policy, interface)
        sizes = self._task.measure_sizes.items()
        measures = {name: np.zeros((slots, size) if size else slots) for name, size in sizes}
        played = Played(np.zeros(slots), np.zeros(slots, bool), np.zeros(slots, np.int64), measures)
        observations, info = env.reset(seed=seeds.tolist())
        policy.start(owners.repeat(agents))
        outputs = np.zeros((slots * agents, interface.outputs))
        live, rows, steps = np.ones(slots, bool), np.arange(slots * agents), 0
        while len(rows):
            if interface.mask_in_info and mask_in(info) is None:
                raise UserError(f"env {self._env.label} has mask_in_info, and gave no action_mask")
            try:
                outputs[rows] = actor.outputs(rows, observations, info, rows)
            except MisfitError as error:
                seed = seeds[rows[error.row] // agents]
                raise located(error, self._place(steps, seed)) from None
            observations, rewards, *ends, info = env.step(interface.actions(outputs))
            steps += 1
            try:
                rewards = _rows(returned.numbers(rewards, "a reward"), (slots,), "the rewards")
                np.add(played.returns, rewards, out=played.returns, where=live)
                terminated, truncated = (_ends(each, slots) for each in ends)
                if (ended := live & (terminated | truncated)).any():
                    _record(played, ended, info, steps)
                    live &= ~ended
                    rows = np.flatnonzero(live.repeat(agents))
            except UserError as error:
                raise located(error, self._place(steps, seeds[live.argmax()])) from None
        return played

    def _place(self, steps: int, seed: int) -> str:
        """Return the words that tell, in an error message, where in an episode the error arose."""
        when = f"step {steps}" if steps else "the reset"
        return f"in env {self._env.label}, at {when} of the episode of seed {seed}"


def _record(played: Played, ended: NDArray[np.bool_], info: Mapping[str, Any], steps: int) -> None:
    """Copy the length, success and measures of the episodes that just `ended` into `played`."""
    played.ticks[ended] = np.asarray(info["cycles"])[ended] if "cycles" in info else steps
    if "is_success" in info:
        successes = _rows(np.asarray(info["is_success"]), ended.shape, "is_success")
        played.successes[ended] = returned.flags(successes[ended], "is_success")
    for name, values in played.measures.items():
        if name not in info.get("measures", ()):
            raise UserError(f"the last info has no measure {name!r} under 'measures'")
        given = _rows(np.asarray(info["measures"][name]), values.shape, f"the measure {name}")
        values[ended] = returned.numbers(given[ended], f"the measure {name}")


def _ends(values: Any, slots: int) -> NDArray[np.bool_]:
    """Return `terminated` or `truncated` as a checked (slots,) array."""
    what = "terminated and truncated"
    return _rows(returned.flags(values, what), (slots,), what)


def _rows(values: NDArray[Any], shape: tuple[int, ...], what: str) -> NDArray[Any]:
    """Return `values`, or raise a UserError about `what` if they have another shape."""
    if values.shape != shape:
        raise UserError(f"{what} must have the shape {shape}, a row a slot, not {values.shape}")
    return values
