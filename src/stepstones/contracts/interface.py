"""`Interface`, which translates between an environment's spaces and a policy's flat arrays."""

from typing import Any, Self

from gymnasium import spaces
from pydantic import Field, model_validator

from stepstones.contracts.acting import MASK_KEYS, PlainInterface
from stepstones.contracts.settings import Settings, optional
from stepstones.contracts.spaces import MAX_INPUTS, Piece

__all__ = ["MAX_INPUTS", "MAX_OUTPUTS", "ActionFeatures", "Interface", "Piece"]

MAX_OUTPUTS = 10_000
"""The most outputs that a policy may have."""
MASK = MASK_KEYS[0]


class ActionFeatures(Settings):
    """The inputs that describe one discrete action.

    A task may list one for each action in `Interface.action_features`. An algorithm such as
    `cma_es_shared` can then score every action of a kind with the same small network.

    Example:
        ```python
        # Holding is described by input 0. Each pass is described by two inputs of its own.
        features = (
            stepstones.ActionFeatures(kind="hold", inputs=(0,)),
            stepstones.ActionFeatures(kind="pass", inputs=(1, 2)),
            stepstones.ActionFeatures(kind="pass", inputs=(3, 4)),
        )
        spaces = gym.spaces.Box(0, 1, (5,)), gym.spaces.Discrete(3)
        interface = stepstones.Interface.of(*spaces, scale=False)
        interface = interface.model_copy(update={"action_features": features}).checked()
        ```
    """

    kind: str
    """The kind of action. All actions of one kind have the same features, in the same order."""
    inputs: tuple[int, ...] = ()
    """The features' indices in the flattened observation. An action with none scores 0."""


class Interface(Settings, PlainInterface):
    """A translation between an environment's spaces and a policy's flat inputs and outputs.

    Make one with `Interface.of`. Most parts need only `inputs` and `outputs`, the two sizes.

    The inputs are the observation, flattened in the order of `gymnasium.spaces.flatten`, so each
    discrete value is one-hot. The outputs stand for an action, in the same order:

    - For a Box, each output is one entry, and -1 to 1 spans that entry's range.
    - For a Discrete space, and each entry of a MultiDiscrete one, the highest output wins.
    - For a MultiBinary space, an entry is 1 if its output is above 0.

    Example:
        ```python
        spaces = gym.spaces.Box(0, 10, (2,)), gym.spaces.Discrete(3)
        interface = stepstones.Interface.of(*spaces, scale=True)
        assert (interface.inputs, interface.outputs) == (2, 3)
        assert interface.flatten_each([np.array([0.0, 10.0])]).tolist() == [[-1, 1]]
        assert interface.actions(np.array([[0.1, 0.9, -0.5]])).tolist() == [1]
        ```
    """

    observation: tuple[Piece, ...] = Field(min_length=1)
    """The observation space: one piece for each part of a Dict or a Tuple, or else just one."""
    action: Piece
    """The action space."""
    whole_range: bool = optional(False)
    """Whether outputs span every Box of actions fully. It is False for a genome of 0.1.0."""
    mask_in_info: bool = optional(False)
    """Whether the environment's `info` has an `action_mask`."""
    action_features: tuple[ActionFeatures, ...] = optional(())
    """The features of each action of a Discrete space, or nothing if the task names none."""

    @classmethod
    def of(cls, observation: spaces.Space[Any], action: spaces.Space[Any], *, scale: bool) -> Self:
        """Build the interface of an environment's spaces.

        Args:
            observation: One agent's observation space.
            action: One agent's action space.
            scale: Whether to scale each bounded entry of an observation to [-1, 1].

        Returns:
            The interface.

        Raises:
            ValueError: if a space is too large, or is of a kind that `Piece` does not support.
        """
        whole = Piece.of(observation, scale=scale)
        pieces, actions = whole.parts or (whole,), Piece.of_actions(action)
        return cls.model_construct(observation=pieces, action=actions, whole_range=True).checked()

    @model_validator(mode="after")
    def _check(self) -> Self:
        return self.checked()

    def checked(self) -> Self:
        """Return this interface, after checking its size and its `action_features`.

        Raises:
            ValueError: if it has too many inputs or outputs, or the features do not fit them.
        """
        if not (0 < self.inputs <= MAX_INPUTS and 0 < self.outputs <= MAX_OUTPUTS):
            raise ValueError(
                f"a policy may have 1 to {MAX_INPUTS:,} inputs and 1 to {MAX_OUTPUTS:,} outputs, "
                f"not {self.inputs:,} and {self.outputs:,}"
            )
        if self.action_features:
            sizes = {(each.kind, len(each.inputs)) for each in self.action_features}
            named = {index for each in self.action_features for index in each.inputs}
            covers_actions = len(self.action_features) == self.action.choices
            kinds_agree = len(sizes) == len(dict(sizes))
            if not (covers_actions and kinds_agree and named <= {*range(self.inputs)}):
                raise ValueError(
                    "action_features must have an entry for each action of a Discrete space, with "
                    f"inputs from 0 to {self.inputs - 1}, as many for each action of a kind"
                )
        return self

    def as_released(self) -> Self:
        """Return a copy that scales actions as release 0.1.0 did, to play its genomes."""
        return self.model_copy(update={"action": self.action.as_released(), "whole_range": False})
