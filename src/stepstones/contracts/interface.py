"""Translates between an environment's spaces and the flat arrays that policies use."""

from typing import Any, Self

from gymnasium import spaces
from pydantic import Field, model_validator

from stepstones.contracts.acting import MASK_KEYS, PlainInterface
from stepstones.contracts.settings import Settings, optional
from stepstones.contracts.spaces import MAX_INPUTS, Piece

__all__ = ["MAX_INPUTS", "MAX_OUTPUTS", "ActionFeatures", "Interface", "Piece"]

MAX_OUTPUTS = 10_000
MASK = MASK_KEYS[0]


class ActionFeatures(Settings):
    """The inputs that describe one discrete action, for a policy that scores each by itself."""

    kind: str
    """Actions of one kind have the same features, in the same order."""
    inputs: tuple[int, ...] = ()
    """Indices into the flattened observation. An action without any scores 0."""


class Interface(Settings, PlainInterface):
    """What a policy takes and gives.

    Inputs are the observation, flattened in the order of `gymnasium.spaces.flatten`, so with each
    discrete value one-hot. Outputs stand for an action in the same order:

    - For a Box, each output is one entry, with [-1, 1] standing for its whole range.
    - For a Discrete space, and each entry of a MultiDiscrete one, the highest output wins.
    - For a MultiBinary space, an entry is 1 if its output is above 0.
    """

    observation: tuple[Piece, ...] = Field(min_length=1)
    """The parts of a Dict or a Tuple, or else the one space."""
    action: Piece
    """The space of actions."""
    whole_range: bool = optional(False)
    """False for a genome of release 0.1.0, which could reach only part of some Boxes of actions."""
    mask_in_info: bool = optional(False)
    """Whether the environment's `info` has an `action_mask`."""
    action_features: tuple[ActionFeatures, ...] = optional(())
    """For each action of a Discrete space, its own features, if the task names them."""

    @classmethod
    def of(cls, observation: spaces.Space[Any], action: spaces.Space[Any], *, scale: bool) -> Self:
        """Describe an environment's spaces.

        Args:
            observation: One agent's observation space.
            action: Its action space.
            scale: Whether each bounded entry of an observation is mapped to [-1, 1].

        Raises:
            ValueError: if a space is of another kind than `Piece` names, or is too large.
        """
        whole = Piece.of(observation, scale=scale)
        pieces, actions = whole.parts or (whole,), Piece.of_actions(action)
        return cls.model_construct(observation=pieces, action=actions, whole_range=True).checked()

    @model_validator(mode="after")
    def _check(self) -> Self:
        return self.checked()

    def checked(self) -> Self:
        """Return the interface, or raise a ValueError if it is too large or at odds with itself."""
        if not (0 < self.inputs <= MAX_INPUTS and 0 < self.outputs <= MAX_OUTPUTS):
            raise ValueError(
                f"a policy may have 1 to {MAX_INPUTS:,} inputs and 1 to {MAX_OUTPUTS:,} outputs, "
                f"not {self.inputs:,} and {self.outputs:,}"
            )
        if self.action_features:
            sizes = {(each.kind, len(each.inputs)) for each in self.action_features}
            named = {index for each in self.action_features for index in each.inputs}
            is_whole = len(self.action_features) == self.action.choices
            if not (is_whole and len(sizes) == len(dict(sizes)) and named <= {*range(self.inputs)}):
                raise ValueError(
                    "action_features must have an entry for each action of a Discrete space, with "
                    f"inputs from 0 to {self.inputs - 1}, as many for each action of a kind"
                )
        return self

    def as_released(self) -> Self:
        """The same spaces, with outputs meaning what they did to a genome of release 0.1.0."""
        return self.model_copy(update={"action": self.action.as_released(), "whole_range": False})
