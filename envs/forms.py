"""The single and the vector Gymnasium environment that every simulation is offered as.

Each such *form* wraps the simulation's `Slots`. Seeding, autoreset and the layout of `info` are
implemented here, once for all simulations.
"""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from stepstones.envs.arguments import MAX_SEED, known_options, one_of, step_limit, whole_number
from stepstones.envs.slots import Flags, Info, Slots, Step
from stepstones.envs.window import Frame

MAX_ENVS = 1_000_000


class Form:
    """The base of every environment that wraps `Slots`, with its render mode and its generator."""

    metadata: dict[str, Any]
    render_mode: str | None
    _np_random: np.random.Generator | None = None
    _np_random_seed: int | None = None

    def __init__(self, slots: Slots) -> None:
        allowed = (None, *self.metadata["render_modes"])
        self._slots, self.render_mode = slots, one_of("render_mode", slots.render_mode, allowed)

    @property
    def np_random(self) -> np.random.Generator:
        """Gymnasium's random generator.

        Assigning one reseeds the simulation from it, for the rest of this episode and later ones.
        """
        if self._np_random is None:
            self._np_random, self._np_random_seed = seeding.np_random()
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._slots.draw_from(generator)
        self._np_random, self._np_random_seed = generator, -1  # -1: the seed is unknown.


class SingleForm(Form):
    """The base of the Gymnasium and PettingZoo environments that play one episode at a time."""

    def render(self) -> Frame | None:
        """Return the current (height, width, 3) frame in "rgb_array" mode, and otherwise None.

        In "human" mode, `reset` and `step` draw to the window themselves.
        """
        return self._slots.draw(0) if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        """Close the window, if there is one."""
        self._slots.close()


class SlotEnv(SingleForm, gymnasium.Env[Any, Any]):
    """A Gymnasium environment that wraps a simulation with one slot."""

    def __init__(self, slots: Slots) -> None:
        super().__init__(slots)
        self.observation_space, self.action_space = slots.spaces()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        """Start an episode, and return its first observation and info.

        A key of `options` that the simulation does not take gets a warning.
        """
        slots = self._slots
        slots.reset(slots.everyone, [seed], known_options(options, *slots.reset_options))
        super().reset(seed=_python_int(seed))
        return slots.observe_one()

    def step(self, action: Any) -> Step:
        """Play one step. An action outside the space raises a ValueError, and changes nothing."""
        return self._slots.step_one(action)


class SlotsVectorEnv(Form, VectorEnv[Any, Any, Any]):
    """A Gymnasium vector environment that steps all the slots of a simulation in one call.

    Args:
        slots: The simulation, with one slot for each sub-environment.
        autoreset_mode: Any of Gymnasium's. With `DISABLED`, a finished slot repeats its last
            observation and flags with reward 0 until it is reset.
        max_episode_steps: Truncates an episode after this many steps, as in `gym.make`.
    """

    def __init__(
        self,
        slots: Slots,
        autoreset_mode: AutoresetMode | str,
        max_episode_steps: int | None = None,
    ) -> None:
        super().__init__(slots)
        self.num_envs = slots.count
        self.metadata = self.metadata | {"autoreset_mode": checked_autoreset_mode(autoreset_mode)}
        self.single_observation_space, self.single_action_space = slots.spaces()
        self.observation_space = batch_space(self.single_observation_space, slots.count)
        self.action_space = batch_space(self.single_action_space, slots.count)
        self._step_limit = step_limit(max_episode_steps)
        self._steps = np.zeros(slots.count, np.int64)
        self._ended = np.zeros(slots.count, np.bool_)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, Info]:
        """Start an episode in every slot, or only in those that `options["reset_mask"]` marks.

        Args:
            seed: One seed for each slot, or a single number, which gives slot i `seed + i`.
            options: `reset_mask`, of shape (num_envs,), and any options of the simulation.

        Returns:
            The observations of all slots, and the info.
        """
        options = known_options(options, "reset_mask", *self._slots.reset_options)
        chosen = np.array(options.pop("reset_mask", self._slots.everyone), np.bool_)
        if chosen.shape != (self.num_envs,):
            raise ValueError(f"reset_mask must have shape ({self.num_envs},), not {chosen.shape}")
        seeds = _slot_seeds(seed, self.num_envs)
        self._reset(chosen, seeds, options)
        super().reset(seed=_python_int(seeds[0]) if seeds else None)
        return self._observations(), self._info(chosen)

    def step(self, actions: Any) -> tuple[Any, Any, Flags, Flags, Info]:
        """Play one step in every slot.

        Args:
            actions: A batch of actions from `action_space`.

        Returns:
            The observations, rewards, terminated flags, truncated flags and info.

        Raises:
            ValueError: if an action is not valid. No slot has then changed.
        """
        mode, had_ended = self.metadata["autoreset_mode"], self._ended
        restarts = mode is AutoresetMode.NEXT_STEP
        rewards, terminated, truncated = self._slots.step(actions, had_ended, restarts)
        self._ended = finished = terminated | truncated  # Before `max_episode_steps` applies.
        if self._step_limit is not None:
            self._steps = np.where(had_ended, 0 if restarts else self._steps, self._steps + 1)
            truncated |= self._steps >= self._step_limit
            self._ended = terminated | truncated
        just_ended = self._ended > had_ended
        info = self._end(just_ended, finished & just_ended) if just_ended.any() else {}
        return self._observations(), rewards, terminated, truncated, self._info(None) | info

    def render(self) -> tuple[Any, ...] | None:
        """Return each slot's (height, width, 3) frame in "rgb_array" mode, and otherwise None."""
        if self.render_mode != "rgb_array":
            return None
        return tuple(map(self._slots.draw, range(self.num_envs)))

    def close_extras(self, **kwargs: Any) -> None:
        """Close the window, if there is one."""
        self._slots.close()

    def _reset(self, chosen: Flags, seeds: Sequence[int | None], options: Info | None) -> None:
        self._slots.reset(chosen, seeds, options)
        self._ended = self._ended & ~chosen
        self._steps[chosen] = 0

    def _end(self, ended: Flags, finished: Flags) -> Info:
        """Return the `info` of the episodes that have just ended. Under `SAME_STEP`, reset them.

        `ended` marks all such slots. `finished` marks those that the simulation itself ended,
        rather than `max_episode_steps`. Only those have results.
        """
        has_results = self._step_limit is None or finished.any()
        info = masked_info(self._slots.results(finished), finished) if has_results else {}
        if self.metadata["autoreset_mode"] is not AutoresetMode.SAME_STEP:
            return info
        last = np.full(self.num_envs, None, object)
        observations = iterate(self.observation_space, self._slots.observe())
        for slot, observation in enumerate(observations):
            if ended[slot]:
                last[slot] = observation
        final = {"final_info": info | self._info(ended), "_final_info": ended.copy()}
        self._reset(ended, (), None)
        return masked_info({"final_obs": last}, ended) | final

    def _observations(self) -> Any:
        return self._slots.observe()

    def _info(self, chosen: Flags | None) -> Info:
        """Return the `info` that every reset and step has, for the `chosen` slots (None: all)."""
        info = self._slots.info()
        if chosen is None:
            return masked_info(info, self._slots.everyone)
        for values in info.values():
            values[~chosen] = 0
        return masked_info(info, chosen)


def checked_autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    """Return the `AutoresetMode` for an enum member or its string value, or raise a ValueError."""
    allowed = [each.value for each in AutoresetMode]
    return AutoresetMode(one_of("autoreset_mode", getattr(mode, "value", mode), allowed))


def masked_info(entries: Info, mask: Flags) -> Info:
    """Return `entries` as a vector `info`: each key gets a `_key`, a copy of the slots' `mask`."""
    info: Info = {}
    for key, value in entries.items():
        info[key] = masked_info(value, mask) if isinstance(value, dict) else value
        info[f"_{key}"] = mask.copy()
    return info


def _python_int(seed: int | None) -> int | None:
    """Return a NumPy integer as a Python int, which Gymnasium requires of a seed."""
    return int(seed) if isinstance(seed, np.integer) else seed


def _slot_seeds(seed: Any, num_envs: int) -> list[int | None]:
    """Return one seed for each slot, by the rule of `SyncVectorEnv`. For None, return []."""
    if seed is None:
        return []
    if not hasattr(seed, "__len__"):
        first = seed if type(seed) is int else whole_number("seed", seed, 0, MAX_SEED)
        return list(range(first, first + num_envs))
    if len(seed) != num_envs:
        raise ValueError(f"seed must have one entry per slot, {num_envs}, not {len(seed)}")
    return list(seed)
