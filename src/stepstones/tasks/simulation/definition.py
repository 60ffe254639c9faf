"""The public class `Simulation`, which turns a user's functions into a task and an environment."""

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
    """A task defined by plain `reset` and `step` functions, which are compiled for you.

    Pass it as `env=` to search it, or call `make` or `make_vec` for a Gymnasium environment.

    The *state* is a float64 array that holds everything that changes during an episode. `step` and
    `observe` are compiled with numba, and need no decorator. They may call other plain functions.
    They may also read constants (numbers, tuples and arrays), whether those are variables or
    attributes such as `config.gravity`. If you change such a function or constant, the code is
    compiled again before the next episode.

    Args:
        reset: `reset(state, rng)` writes the start of an episode into `state`, which arrives
            filled with zeros. `rng` is Gymnasium's NumPy generator for the episode's seed. This
            function is not compiled.
        step: `step(state, action, rng)` changes `state` in place, and returns the reward and a
            bool that says whether the episode has terminated. `action` is an int for a Discrete
            space. For a Box it is a flat array, clipped to the bounds. `rng` has the methods
            `random()`, `uniform(low, high)`, `normal(loc, scale)` and `integers(n)`, each of which
            returns one number.
        observe: `observe(state, out)` writes the observation into the flat array `out`, which
            arrives filled with zeros. By default the observation is the state's first entries.
        state_size: The length of the state.
        observation_space: A Box of float32 or float64. Each bounded entry is scaled to the range
            -1 to 1 before a network sees it.
        action_space: A Discrete space or a Box.
        max_steps: The number of steps after which an episode is truncated.
        measures: The entries of an episode's last state that make up its behaviour, for maps and
            novelty search. Each name has an index or a list of them: `{"x": 0, "place": [0, 1]}`.
        axes: The range of each measure, as `{"x": {"low": 0, "high": 1}}`. A map needs them.
        floor: The lowest possible return, from which QD-scores are counted.
        noisy: Whether episodes differ by seed. If False, each genome plays one episode.
        target: An episode is a success if its return is at least this. By default none is.
        draw: `draw(state)` returns a uint8 picture of shape (height, width, 3). Without it there
            are no replays.
        render_fps: The number of steps that a replay shows per second.
        compiled: If False, the same episodes are played in plain Python, so that you can debug.
        name: The task's name in folders and reports. By default it is `MODULE_simulation`, after
            the module that defines `step`, or `my_simulation` if that is a script or a notebook.

    Raises:
        UserError: if an argument is not as described.

    Example:
        ```python
        def reset(state, rng):
            state[0] = rng.uniform(-1, 1)

        def step(state, action, rng):  # Push a point towards 0.
            state[0] += 0.1 * action[0] + 0.01 * rng.normal()
            return -abs(state[0]), abs(state[0]) > 2

        box = gym.spaces.Box(-2, 2, (1,))
        simulation = stepstones.Simulation(
            reset, step, state_size=1, observation_space=box, action_space=box, max_steps=100
        )
        policy = stepstones.run(env=simulation, generations=3).policy()

        env = simulation.make()
        observation, info = env.reset(seed=0)
        observation, reward, terminated, truncated, info = env.step(policy(observation))
        ```
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(function=_Maker(self), settings={"kind": "simulation"})

    def make(self, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
        """Make a Gymnasium environment that plays one episode of the simulation at a time.

        Args:
            render_mode: None, "rgb_array" or "human". The last two need the function `draw`.

        Returns:
            A new environment. The `info` of an episode's last step has the dict `measures`, and
            also `is_success` if the simulation has a `target`.

        Raises:
            UserError: if `step` or `observe` cannot be compiled, or `render_mode` lacks `draw`.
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
        """Make a Gymnasium vector environment that steps all its episodes in one compiled call.

        Args:
            num_envs: The number of episodes that it plays side by side.
            autoreset_mode: Any of Gymnasium's autoreset modes. With `DISABLED`, an episode that
                has ended waits, with a reward of 0, until you reset it.
            render_mode: None, "rgb_array" or "human". The last two need the function `draw`. With
                "human", the window shows the first of the episodes.

        Returns:
            A new vector environment.

        Raises:
            UserError: if `step` or `observe` cannot be compiled, or `render_mode` lacks `draw`.
        """
        from stepstones.tasks.simulation.forms import SimulationVectorEnv

        return SimulationVectorEnv(self, num_envs, autoreset_mode, render_mode)


class _Maker:
    """A callable that returns a simulation, because a `Recipe` is registered as a function.

    Its `__name__` becomes the name of the env in folders and reports.
    """

    def __init__(self, simulation: Simulation) -> None:
        module = str(getattr(simulation.step, "__module__", None) or "_").rpartition(".")[2]
        self.__name__ = simulation.name or f"{'my' if module[0] in '_<' else module}_simulation"
        self._simulation = simulation

    def __call__(self) -> Simulation:
        return self._simulation
