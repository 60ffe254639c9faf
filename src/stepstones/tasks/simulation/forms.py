"""A simulation's two Gymnasium forms: a single environment and a compiled vector environment."""

import copy
import math
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, Space
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from stepstones.envs.arguments import (
    MAX_SEED,
    continuous_actions,
    discrete_action,
    discrete_actions,
    episode_seeds,
    whole_number,
)
from stepstones.envs.compiled.controller import Controller, Played
from stepstones.envs.compiled.lanes import WIDTH
from stepstones.envs.forms import MAX_ENVS, SlotEnv, SlotsVectorEnv
from stepstones.envs.slots import Flags, Info, Outcomes, Slots, Step
from stepstones.envs.splitmix import INCREMENT
from stepstones.envs.window import Frame
from stepstones.errors import UserError, kind_of
from stepstones.tasks.simulation import episodes
from stepstones.tasks.simulation.description import Description, interface_of
from stepstones.tasks.simulation.episodes import (
    PHASE,
    RETURN,
    REWARD,
    STARTING,
    TERMINATED,
    TRUNCATED,
    Buffers,
    Translation,
)
from stepstones.tasks.simulation.program import Program, episode_name, fill_state, sizes_of

_MAX_FLOATS = 500_000_000  # The limit for all the slots of a vector environment together: 4 GB.
# Ctrl-C cannot interrupt a kernel, so one call plays at most this many steps, or else one program.
_MAX_STEPS_PER_CALL = 20_000_000


class SimulationSlots(Slots):
    """A batch of `count` episodes of a simulation, on which both Gymnasium forms are built.

    If one of the user's functions or constants changes, the change takes effect at the next reset.
    """

    title = "Simulation"

    def __init__(self, simulation: Description, count: int, render_mode: str | None) -> None:
        if render_mode is not None and simulation.draw is None:
            raise UserError("this simulation has no pictures: give it a function draw=")
        self.frames_per_second = simulation.render_fps
        self._sizes = sizes_of(simulation)
        most = min(MAX_ENVS, _MAX_FLOATS // sum(self._sizes))
        super().__init__(whole_number("num_envs", count, 1, most), render_mode)
        self._simulation, self._program = simulation, Program(simulation)
        # `play` has its own program, so that recompiling for it cannot alter episodes in the slots.
        self._play_program = self._program
        self._buffers = episodes.new_buffers(count, *self._sizes)
        self._translation = _translation(simulation)
        entries = [entry for each in simulation.measures.values() for entry in np.ravel(each)]
        self._measured = np.array(entries, np.intp) % simulation.state_size
        self._generators: list[Any] = [None] * count
        self._seeds = [0] * count
        self._restarts = [0] * count  # The episodes that each slot has begun since it was seeded.

    @property
    def metadata(self) -> dict[str, Any]:
        """The Gymnasium `metadata` of the environment that is built on these slots."""
        modes = ["rgb_array", "human"] if self._simulation.draw else []
        return {"render_modes": modes, "render_fps": self.frames_per_second}

    @property
    def states(self) -> NDArray[np.float64]:
        """The (count, state_size) array of states. It is not a copy."""
        return self._buffers.states

    def spaces(self) -> tuple[Space[Any], Space[Any]]:
        return copy.deepcopy((self._simulation.observation_space, self._simulation.action_space))

    def seed(self, slot: int, seed: int) -> None:
        self._seed(slot, whole_number("seed", seed, 0, MAX_SEED))

    def _seed(self, slot: int, seed: int | None) -> None:
        if seed is None:
            seed = int(np.random.default_rng().integers(MAX_SEED))
        self._generators[slot], self._seeds[slot] = seeding.np_random(seed)
        self._restarts[slot] = 0

    def draw_from(self, generator: np.random.Generator) -> None:
        seeds = copy.deepcopy(generator).integers(MAX_SEED, size=(2, self.count))
        self._generators, self._restarts = [generator] * self.count, [0] * self.count
        self._seeds, self._buffers.streams[:, 0] = seeds[0].tolist(), seeds[1]

    def restart(self, chosen: Flags) -> None:
        self._fill(chosen)
        self._advance(moves=False)

    def _fill(self, chosen: Flags) -> None:
        """Call the user's `reset` on the chosen slots. The next `_advance` observes them."""
        program = self._program = self._program.current()
        buffers = self._buffers
        for slot in chosen.nonzero()[0].tolist():
            if self._generators[slot] is None:
                self._seed(slot, None)
            key = self._seeds[slot] + self._restarts[slot] * int(INCREMENT)
            buffers.streams[slot, 0], buffers.ledger[slot, PHASE] = key % 2**64, STARTING
            self._restarts[slot] += 1
            try:
                state, generator = buffers.states[slot], self._generators[slot]
                fill_state(self._simulation, state, generator, self._episode(slot))
            except UserError:
                self._started = self.in_play = False
                raise
        program.require_constants()

    def _advance(self, *, moves: bool) -> None:
        try:
            self._program.advance(moves, self._simulation.max_steps, self._buffers)
        except Exception as error:
            self._started = self.in_play = False  # Some slots have stepped, and others have not.
            raise self._program.failure(error, self._buffers, self._episode) from error

    def _episode(self, slot: int) -> str:
        return episode_name(self._seeds[slot], self._restarts[slot])

    def _step(self, actions: Any, ended: Flags, restarts: bool) -> Outcomes:
        space, ledger = self._simulation.action_space, self._buffers.ledger
        if isinstance(space, Discrete):
            chosen = discrete_actions("actions", actions, (self.count,), space.n, space.start)
            self._buffers.actions[:, 0] = chosen
        else:
            self._set_continuous(actions, (self.count, *space.shape))
        if restarts and ended.any():
            self._fill(ended)
        self._advance(moves=True)
        return ledger[:, REWARD].copy(), ledger[:, TERMINATED] > 0, ledger[:, TRUNCATED] > 0

    def _step_one(self, action: Any) -> Step:
        space = self._simulation.action_space
        if isinstance(space, Discrete):
            chosen = discrete_action("action", action, int(space.n), int(space.start))
            self._buffers.actions[0, 0] = chosen
        else:
            self._set_continuous(action, space.shape)
        self._advance(moves=True)
        reward, terminated, truncated = self._buffers.ledger[0, REWARD:].tolist()
        observation, info = self.observe_one()
        if terminated or truncated:
            results = self.results(self.everyone)
            measures = results.pop("measures").items()
            info = {key: flags.item() for key, flags in results.items()}
            info["measures"] = {
                k: rows[0] if rows.ndim > 1 else rows.item() for k, rows in measures
            }
        return observation, reward, terminated > 0, truncated > 0, info

    def _set_continuous(self, actions: Any, shape: tuple[int, ...]) -> None:
        """Check the actions for a Box space, and store them clipped to its bounds."""
        rows = continuous_actions(actions, shape or (1,), np.float64).reshape(self.count, -1)
        if not math.isfinite(rows.sum()):
            raise ValueError(f"an action must be finite, not {actions!r}")
        *_, low, high = self._translation.outputs
        np.minimum(np.maximum(rows, low), high, out=self._buffers.actions)

    def observe(self) -> Any:
        space = self._simulation.observation_space
        return self._buffers.observations.astype(space.dtype).reshape(self.count, *space.shape)

    def observe_one(self) -> tuple[Any, Info]:
        space = self._simulation.observation_space
        return self._buffers.observations.astype(space.dtype).reshape(space.shape), {}

    def results(self, ended: Flags) -> Info:
        simulation, results = self._simulation, {}
        if simulation.target is not None:
            results["is_success"] = ended & (self._buffers.ledger[:, RETURN] >= simulation.target)
        values = np.where(ended[:, None], self.states[:, self._measured], 0.0)
        return results | {"measures": self._named(values)}

    def _named(self, values: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
        """Split (..., entries) measured values of last states into a dict of measures by name."""
        measures, start = {}, 0
        for name, entries in self._simulation.measures.items():
            columns = values[..., start : start + np.size(entries)]
            measures[name] = (columns if np.ndim(entries) else columns[..., 0]).copy()
            start += columns.shape[-1]
        return measures

    def draw(self, slot: int) -> Frame:
        self.require_start()
        assert self._simulation.draw is not None, "there is no render mode without it"
        frame = self._simulation.draw(self.states[slot].copy())
        picture = np.array(frame)
        if picture.ndim != 3 or picture.shape[2] != 3 or picture.dtype != np.uint8:
            given = f"{picture.dtype} of shape {picture.shape}" if picture.ndim else kind_of(frame)
            raise UserError(f"draw must return uint8 of shape (height, width, 3), not {given}")
        return picture

    def play(self, controller: Controller, seeds: NDArray[np.int64]) -> Played:
        """Play a whole compiled episode for each of the controller's agents and each seed.

        It allocates its own buffers, so the episodes in the slots are not disturbed.
        """
        simulation, seeds = self._simulation, episode_seeds(seeds)
        program = self._play_program = self._play_program.current()
        if not program.address:
            raise UserError("a simulation with compiled=False can only be stepped")
        buffers, start = episodes.new_buffers(WIDTH, *self._sizes), np.empty(simulation.state_size)
        programs = len(controller.starts)
        batch_size = max(1, _MAX_STEPS_PER_CALL // (simulation.max_steps * WIDTH))
        results = np.empty((len(seeds), programs * WIDTH, 2 + len(self._measured)))
        for seed, rows in zip(seeds.tolist(), results, strict=True):
            fill_state(simulation, start, np.random.default_rng(seed), episode_name(seed))
            program.require_constants()
            for first in range(0, programs, batch_size):
                batch = controller._replace(starts=controller.starts[first : first + batch_size])
                self._play(program, batch, buffers, start, seed, rows[first * WIDTH :])
        results = results.swapaxes(0, 1)
        returns, target = results[..., 0].copy(), simulation.target
        successes = returns >= (math.inf if target is None else target)
        ticks = results[..., 1].astype(np.int64, order="C")
        return Played(returns, successes, ticks, self._named(results[..., 2:]))

    def _play(
        self,
        program: Program,
        controller: Controller,
        buffers: Buffers,
        start: NDArray[np.float64],
        seed: int,
        results: NDArray[np.float64],
    ) -> None:
        tuples = tuple(controller), tuple(self._translation), tuple(buffers)
        limit, episode = self._simulation.max_steps, (start, np.uint64(seed), self._measured)
        try:
            had_no_nan = episodes.play(program.address, limit, *tuples, *episode, results)
        except Exception as error:
            raise program.failure(error, buffers, lambda slot: episode_name(seed)) from error
        if not had_no_nan:
            raise UserError(f"a policy gave an output that is NaN, in {episode_name(seed)}")


class SimulationEnv(SlotEnv):
    """The Gymnasium environment that `Simulation.make` returns."""

    _slots: SimulationSlots

    def __init__(self, simulation: Description, render_mode: str | None = None) -> None:
        slots = SimulationSlots(simulation, 1, render_mode)
        self.metadata = slots.metadata
        super().__init__(slots)

    @property
    def state(self) -> NDArray[np.float64]:
        """The current state. It is not a copy, so the next step uses anything written into it."""
        return np.asarray(self._slots.states[0])


class SimulationVectorEnv(SlotsVectorEnv):
    """The Gymnasium vector environment that `Simulation.make_vec` returns."""

    _slots: SimulationSlots

    def __init__(
        self,
        simulation: Description,
        num_envs: int,
        autoreset_mode: AutoresetMode | str,
        render_mode: str | None = None,
    ) -> None:
        slots = SimulationSlots(simulation, num_envs, render_mode)
        self.metadata = slots.metadata
        self.controller_width = WIDTH if simulation.compiled else None
        super().__init__(slots, autoreset_mode)

    def play(self, controller: Controller, seeds: NDArray[np.int64]) -> Played:
        """Play whole episodes, as `stepstones.envs.compiled.controller` describes."""
        return self._slots.play(controller, seeds)


def _translation(simulation: Description) -> Translation:
    """Return the numbers with which the simulation's `Interface` scales inputs and actions."""
    interface = interface_of(simulation)
    action = interface.action

    def table(rows: Any, size: int) -> NDArray[np.float64]:
        return np.array([np.broadcast_to(row, size) for row in rows], np.float64, order="C")

    box = (0, 0, action.start, 0) if action.choices else action._box
    return Translation(
        inputs=table(interface.observation[0].scaling, interface.inputs),
        inputs_are_single=simulation.observation_space.dtype == np.float32,
        outputs=table(box, interface.outputs),
        outputs_are_single=np.asarray(box[0]).dtype == np.float32,
        is_whole=np.dtype(action.dtype).kind != "f",
        is_discrete=bool(action.choices),
    )
