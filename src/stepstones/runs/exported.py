"""The class that every exported file ends with. `runs.export` copies its source."""

from typing import Any

import numpy as np

Network: Any = None  # An exported file defines these two.
GENOME: Any = None


class Policy:
    """Call it with an observation to get an action, and call `reset()` before each episode.

    Pass `info` too if that holds an `action_mask`. For a team, pass PettingZoo's dicts by agent,
    or one agent's observation and `agent=name`: each agent has a memory of its own.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget all earlier observations."""
        self.networks: dict[Any, Any] = {}

    def __call__(self, observation: Any, info: Any = None, *, agent: Any = None) -> Any:
        pieces = GENOME["observation"]
        is_dict = hasattr(observation, "keys")
        is_own = is_dict and all(
            isinstance(p["key"], str) and p["key"] in observation for p in pieces
        )
        if GENOME["agents"] > 1 and is_dict and not is_own:
            infos = info or {}
            return {
                name: self(own, infos.get(name), agent=name) for name, own in observation.items()
            }
        if GENOME["mask_in_info"] and info is None:
            raise ValueError("this environment masks actions: call policy(observation, info)")
        if agent not in self.networks:
            self.networks[agent] = Network(**GENOME["network"])
        inputs = self.inputs({"parts": pieces}, observation).astype(np.float32).astype(float)
        masks = [own.get("action_mask") for own in (observation, info) if hasattr(own, "keys")]
        return self.action(GENOME["action"], self.networks[agent](inputs), masks)

    def inputs(self, space: Any, value: Any) -> Any:
        """A value as a flat row. Discrete entries are one-hot, and bounded ones are scaled."""
        if space["parts"]:
            parts = [(p, value if p["key"] is None else value[p["key"]]) for p in space["parts"]]
            return np.concatenate([self.inputs(*part) for part in parts])
        if list(np.shape(value)) != space["shape"]:
            expected = tuple(space["shape"])
            raise ValueError(f"expected an observation of shape {expected}, not {np.shape(value)}")
        if space["ranges"]:
            entries = zip(np.ravel(value), space["ranges"], strict=True)
            return np.concatenate([start + np.arange(n) == own for own, (start, n) in entries])
        return (np.ravel(value) - np.array(space["centre"])) / np.array(space["half_width"])

    def action(self, space: Any, outputs: Any, masks: Any) -> Any:
        """The action that a flat row of outputs stands for, as far as the masks allow."""
        masks = [mask for mask in masks if mask is not None]
        if space["parts"]:
            actions = {}
            for part in space["parts"]:
                key, (own, outputs) = part["key"], np.split(outputs, [part["size"]])
                own_masks = [
                    mask.get(key) if hasattr(mask, "keys") else mask[key] for mask in masks
                ]
                actions[key] = self.action(part, own, own_masks)
            return tuple(actions.values()) if space["is_tuple"] else actions
        if space["ranges"]:
            for mask in masks:
                outputs = np.where(self.flat(mask), outputs, -np.inf)
            starts, counts = np.transpose(space["ranges"])
            values = starts + [own.argmax() for own in np.split(outputs, counts.cumsum()[:-1])]
        elif space["is_binary"]:
            values = outputs > 0
            for mask in masks:  # As in Gymnasium, 0 and 1 fix an entry, and 2 leaves it free.
                values = np.where(self.flat(mask) == 2, values, self.flat(mask))
        else:
            values = space["centre"] + np.clip(outputs, -1, 1) * space["half_width"]
            values = values if space["dtype"].startswith("float") else np.rint(values)
            values = np.clip(values, *space["bounds"]) if space["bounds"] else values
        values = values.astype(space["dtype"]).reshape(space["shape"])
        return int(values) if space["ranges"] and not space["shape"] else values

    def flat(self, mask: Any) -> Any:
        is_nested = isinstance(mask, tuple | list) and not np.isscalar(mask[0])
        return np.concatenate([self.flat(own) for own in mask]) if is_nested else np.ravel(mask)
