"""What a simulation provides, to be a Gymnasium or a PettingZoo environment.

A *slot* is a place for one episode at a time. A single environment has one slot, and a vector
environment has `num_envs`. `forms.py` has the environments that are built on them.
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

    A simulation writes the abstract methods. This class checks that an episode has begun, says
    when the first one has to wait for the compiler, and keeps the window.

    Args:
        count: How many slots there are.
        render_mode: None, "rgb_array", or "human" to show each step in a window.

    Attributes:
        title: The window's title.
        frames_per_second: The pace of the window.
        reset_options: The keys that the `options` of a reset may have.
        idles_after_end: Whether a single environment may be stepped after its episode's end.
        everyone: (count,), all true.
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

    # What the forms call.

    def reset(self, chosen: Flags, seeds: Sequence[int | None], options: Info | None) -> None:
        """Begin a new episode in the `chosen` slots.

        `seeds` is empty, or has an entry for each slot. A slot without a seed goes on to the next
        episode of its last one. `options` is None for an autoreset, which keeps the last ones.
        """
        if not (self._started or chosen.all()):
            raise ResetNeeded("the first reset() must cover every slot")
        if options is not None:
            self._arrange(chosen, options)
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
        """Play a step in each slot but those that have `ended`, which idle or, if asked, restart.

        An idle slot keeps its flags, and a restarted one has none. Neither gets a reward.
        """
        self.require_start()
        outcomes = self._step(actions, ended, restarts)
        if self._window:
            self._show(self._window)
        return outcomes

    def step_one(self, action: Any) -> Step:
        """Play a step in the only slot."""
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
        if not all(map(window.show, self.latest_frames())):
            window.close()
            self._window = None  # The viewer closed the window, so play goes on unseen.

    # What a simulation must write.

    @abstractmethod
    def spaces(self) -> tuple[Space[Any], Space[Any]]:
        """Return fresh spaces of one slot's observations and of its actions."""

    @abstractmethod
    def restart(self, chosen: Flags) -> None:
        """Begin the next episode in the `chosen` slots."""

    @abstractmethod
    def _step(self, actions: Any, ended: Flags, restarts: bool) -> Outcomes:
        """Do the work of `step`. A bad action raises a ValueError, and changes nothing."""

    @abstractmethod
    def _step_one(self, action: Any) -> Step:
        """Do the work of `step_one`, in plain numbers: arrays of one take longer than the step."""

    @abstractmethod
    def observe(self) -> Any:
        """Return a fresh batch of observations."""

    @abstractmethod
    def observe_one(self) -> tuple[Any, Info]:
        """Return what a single environment's `reset` does: the only slot's observation and info."""

    @abstractmethod
    def results(self, ended: Flags) -> Info:
        """Return what an episode's last `info` adds, as arrays that are 0 but where `ended`."""

    @abstractmethod
    def draw(self, slot: int) -> Frame:
        """Return a (height, width, 3) picture of a slot."""

    # What it may.

    def seed(self, slot: int, seed: int) -> None:  # noqa: B027
        """Fix the episodes that a slot plays from its next restart on."""

    def draw_from(self, generator: np.random.Generator) -> None:  # noqa: B027
        """Take all chance from `generator`: the rest of each slot's episode, and later ones."""

    def _arrange(self, chosen: Flags, options: Info) -> None:  # noqa: B027
        """Obey the options of a reset, which are among `reset_options`."""

    def info(self) -> Info:
        """Return the `info` of every reset and step, as fresh arrays with a row for each slot."""
        return {}

    def latest_frames(self) -> Iterable[Frame]:
        """Return the pictures that the window shows of the last reset or step."""
        return [self.draw(0)]
