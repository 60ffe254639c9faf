"""The interface that a simulation implements, to be a Gymnasium or a PettingZoo environment.

A *slot* holds one episode at a time. A single environment has one slot, and a vector environment
has `num_envs`. `forms.py` has the environments that wrap this interface.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium import Space
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from stepstones.envs.compiled.notice import telling_of_compiles
from stepstones.envs.window import Frame, Window

Flags = NDArray[np.bool_]
Info = dict[str, Any]
Step = tuple[Any, float, bool, bool, Info]  # What `gymnasium.Env.step` returns.
Outcomes = tuple[Any, Flags, Flags]  # Each slot's reward, terminated and truncated.


class Slots(ABC):
    """A batch of episodes that one compiled call steps.

    A simulation subclasses this and implements the abstract methods. This class checks that an
    episode has started, prints a notice if the first reset has to compile, and owns the window.

    Args:
        count: The number of slots.
        render_mode: None, "rgb_array", or "human" to show each step in a window.

    Attributes:
        title: The window's title.
        frames_per_second: The window's frame rate.
        reset_options: The keys that the `options` of a reset may have.
        idles_after_end: Whether a single environment may be stepped after its episode has ended.
        everyone: A (count,) mask that selects all slots.
        in_play: Whether `step_one` may be called.
    """

    title: str
    frames_per_second: float
    reset_options: ClassVar[tuple[str, ...]] = ()
    idles_after_end: ClassVar[bool] = False

    def __init__(self, count: int, render_mode: str | None) -> None:
        self.count, self.render_mode = count, render_mode
        self.everyone = np.ones(count, np.bool_)
        self._started = self.in_play = False
        is_watched = render_mode == "human"
        self._window = Window(self.title, self.frames_per_second) if is_watched else None

    # Methods that the environments call.

    def reset(self, chosen: Flags, seeds: Sequence[int | None], options: Info | None) -> None:
        """Start a new episode in some slots.

        Args:
            chosen: A (count,) mask of the slots to reset. The first reset must choose all.
            seeds: Empty, or one entry for each slot. A slot without a seed plays the next episode
                that follows from its last seed.
            options: The reset's options, or None for an autoreset, which keeps the last ones.
        """
        if not (self._started or chosen.all()):
            raise ResetNeeded("the first reset() must cover every slot")
        if options is not None:
            self._apply_options(chosen, options)
        for slot, seed in enumerate(seeds):
            if seed is not None and chosen[slot]:
                self.seed(slot, seed)
        if self._started:
            self.restart(chosen)
        else:
            with telling_of_compiles():
                self.restart(chosen)
        self._started = self.in_play = True
        if self._window:
            self._show(self._window)

    def step(self, actions: Any, ended: Flags, restarts: bool) -> Outcomes:
        """Play one step in each slot whose episode has not ended.

        Args:
            actions: A batch with one action for each slot.
            ended: A (count,) mask of the slots whose episodes ended before this step.
            restarts: If True, those slots start a new episode, and their flags are cleared. If
                False, they idle and keep their flags. Either way their reward is 0.

        Returns:
            Each slot's reward, terminated flag and truncated flag.
        """
        self.require_start()
        outcomes = self._step(actions, ended, restarts)
        if self._window:
            self._show(self._window)
        return outcomes

    def step_one(self, action: Any) -> Step:
        """Play one step of a simulation with one slot, and return what `Env.step` returns."""
        if not self.in_play:
            self.require_play()
        result = self._step_one(action)
        if result[2] or result[3]:
            self.in_play = self.idles_after_end
        if self._window:
            self._show(self._window)
        return result

    def require_start(self) -> None:
        """Raise Gymnasium's `ResetNeeded` unless there has been a reset."""
        if not self._started:
            raise ResetNeeded("there is no episode yet: call reset() first")

    def require_play(self) -> None:
        """Raise Gymnasium's `ResetNeeded` unless `step_one` may be called."""
        if not self.in_play:
            raise ResetNeeded("no episode is in play: call reset() before step()")

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._window:
            self._window.close()

    def _show(self, window: Window) -> None:
        """Show the latest frames, and drop the window if the user closes it."""
        if not all(map(window.show, self.latest_frames())):
            window.close()
            self._window = None  # The user closed the window, so play goes on without it.

    # Methods that a simulation must implement.

    @abstractmethod
    def spaces(self) -> tuple[Space[Any], Space[Any]]:
        """Return new copies of one slot's observation space and action space."""

    @abstractmethod
    def restart(self, chosen: Flags) -> None:
        """Start the next episode in the slots that the (count,) mask `chosen` marks."""

    @abstractmethod
    def _step(self, actions: Any, ended: Flags, restarts: bool) -> Outcomes:
        """Implement `step`. A bad action must raise a ValueError, and change nothing."""

    @abstractmethod
    def _step_one(self, action: Any) -> Step:
        """Implement `step_one`. Use scalars, since arrays of one value cost more than a step."""

    @abstractmethod
    def observe(self) -> Any:
        """Return a fresh batch of observations, one for each slot."""

    @abstractmethod
    def observe_one(self) -> tuple[Any, Info]:
        """Return the observation and the info of a simulation with one slot."""

    @abstractmethod
    def results(self, ended: Flags) -> Info:
        """Return the entries that an episode's last `info` adds, as arrays with a row per slot.

        The rows of slots that `ended` does not mark are 0.
        """

    @abstractmethod
    def draw(self, slot: int) -> Frame:
        """Return a (height, width, 3) picture of a slot."""

    # Methods that a simulation may override.

    def seed(self, slot: int, seed: int) -> None:  # noqa: B027
        """Seed the episodes that a slot plays from its next restart on."""

    def draw_from(self, generator: np.random.Generator) -> None:  # noqa: B027
        """Reseed every slot from `generator`, for the rest of its episode and for later ones."""

    def _apply_options(self, chosen: Flags, options: Info) -> None:  # noqa: B027
        """Apply a reset's `options` to the `chosen` slots. Every key is in `reset_options`."""

    def info(self) -> Info:
        """Return the `info` of every reset and step, as fresh arrays with a row for each slot."""
        return {}

    def latest_frames(self) -> Iterable[Frame]:
        """Return the pictures that the window shows of the last reset or step."""
        return [self.draw(0)]
