"""`Simulation`, the public class: a user's task, for a run and as an environment."""

from dataclasses import dataclass
from typing import Any

import gymnasium
from gymnasium.vector import AutoresetMode

from stepstones.contracts.environment import AnyVectorEnv
from stepstones.contracts.registrar import Recipe
from stepstones.tasks.simulation.description import Description

__all__ = ["Simulation"]


@dataclass(frozen=True, eq=False)
class Simulation(Description, Recipe):
    """A task of your own, as plain functions that run at compiled speed. Pass it as `env=`.

    The state is a float64 array that holds all that changes in an episode. `step` and `observe`
    need no decorator. They may call other plain functions, and read constants: numbers, tuples and
    arrays, by themselves or as attributes. A change to any of those counts from the next episode.

    Args:
        reset: `reset(state, rng)` fills the state, which is all zeros. It is never compiled, and
            `rng` is Gymnasium's generator for the episode's seed.
        step: `step(state, action, rng)` changes the state in place, and returns the reward and
            whether the episode has terminated. `action` is an int for a Discrete space, and
            otherwise a flat array within the Box's bounds. `rng` has `random()`,
            `uniform(low, high)`, `normal()` and `integers(n)`.
        observe: `observe(state, out)` writes the observation into the flat array `out`, which is
            all zeros. By default the observation is the state's first entries.
        state_size: The length of the state.
        observation_space: A Box of floats. A network sees each bounded entry as -1 to 1.
        action_space: A Discrete space or a Box.
        max_steps: The steps after which an episode is truncated.
        measures: For maps and novelty, entries of the last state by name: each an index, or for a
            vector a list of them.
        axes: Per measure, its range for a map, as `{"x": {"low": 0, "high": 1}}`.
        floor: The lowest possible return, from which QD-scores are counted.
        noisy: Whether episodes differ by seed. If not, each genome plays one.
        target: The return from which an episode counts as a success.
        draw: `draw(state)` returns a uint8 picture of shape (height, width, 3), for replays.
        render_fps: How many steps a replay shows in a second.
        compiled: If False, the same episodes are played in plain Python, for a debugger.
        name: What folders and reports call it. By default it is named after the module of `step`.

    Raises:
        UserError: if an argument is not as described.

    Example:
        ```python
        def reset(state, rng):
            state[0] = rng.uniform(-1, 1)

        def step(state, action, rng):
            state[0] += 0.1 * action[0] + 0.01 * rng.normal()
            return -abs(state[0]), abs(state[0]) > 2

        box = gymnasium.spaces.Box(-2, 2, (1,))
        simulation = stepstones.Simulation(
            reset, step, state_size=1, observation_space=box, action_space=box, max_steps=100
        )
        policy = stepstones.run(env=simulation).policy()
        ```
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(function=_Maker(self), settings={"kind": "simulation"})

    def make(self, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
        """Return the simulation as a Gymnasium environment.

        An episode's last `info` has its `measures`, and with a `target` also `is_success`.

        Args:
            render_mode: None; or, with `draw`, "rgb_array" or "human".
        """
        from stepstones.tasks.simulation.forms import SimulationEnv

        return SimulationEnv(self, render_mode)

    def make_vec(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
    ) -> AnyVectorEnv:
        """Return a Gymnasium vector environment that steps all its episodes in one compiled call.

        Args:
            num_envs: How many episodes it plays side by side.
            autoreset_mode: Any of Gymnasium's. With `DISABLED`, a finished episode idles.
            render_mode: As for `make`. The window shows the first episode.
        """
        from stepstones.tasks.simulation.forms import SimulationVectorEnv

        return SimulationVectorEnv(self, num_envs, autoreset_mode, render_mode)


class _Maker:
    """The function that a `Recipe` is registered as. A run is named after it."""

    def __init__(self, simulation: Simulation) -> None:
        module = str(getattr(simulation.step, "__module__", None) or "_").rpartition(".")[2]
        self.__name__ = simulation.name or f"{'my' if module[0] in '_<' else module}_simulation"
        self._simulation = simulation

    def __call__(self) -> Simulation:
        return self._simulation
