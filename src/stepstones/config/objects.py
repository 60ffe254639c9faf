"""Registers the classes and functions in a Python call by name, since settings store only names."""

import dataclasses
import functools
import re
from collections.abc import Callable
from typing import Any

from stepstones.contracts import Registrar
from stepstones.contracts.registrar import (
    CONTRACTS,
    REGISTERED_ID,
    Recipe,
    env_config,
    variant_config,
)
from stepstones.contracts.settings import merged
from stepstones.errors import UserError, kind_of
from stepstones.registry import OURS, THIS_PROCESS, YIELDING, Registry, registry

# The config option to start from, and the settings to merge over it. The option "" means the
# group's default, and None means that the settings are complete by themselves.
Choice = tuple[str | None, dict[str, Any]]


class Objects:
    """Registers the classes and functions that one call, such as `stepstones.run`, was given.

    Each goes into the call's own registry, so that calls in other threads cannot replace it. It
    also goes into the process's registry, so that the run can later be opened by name. If two
    objects of one call would share a name, the second is numbered, as in `lambda_2`.

    Args:
        call_registry: The call's copy of the registry.
        options: A function that returns the names of a config group's options.
    """

    def __init__(self, call_registry: Registry, options: Callable[[str], list[str]]) -> None:
        self._registry, self._options = call_registry, options
        self._taken: set[tuple[str, str]] = set()

    def env(self, group: dict[str, Any]) -> Choice:
        """Return the `Choice` for `env=`, a dict whose "name" or "id" may be an object."""
        name, given = group.get("name"), group.get("id")
        if not _is_name(name):
            name, given = None, name
        if _is_name(given):
            return name or ("gym" if given else ""), _without(group, "name")
        config = env_config(given, self.name)
        name = name or config.get("id", config["kind"]).removeprefix(REGISTERED_ID)
        if config["kind"] != "gym":
            named = {"name": name} | ({"id": config["id"]} if "id" in config else {})
            return None, merged(config, _without(group, "id"), named)
        option = name if name == group.get("name") and name in self._options("env") else "gym"
        return option, group | {"id": config["id"], "name": name}

    def algorithm(self, group: dict[str, Any]) -> Choice:
        """Return the `Choice` for `algorithm=`, a dict whose "name" may be a class."""
        if _is_name(group.get("name")):
            return group.get("name") or "", _without(group, "name")
        return None, group | {"name": self.name("algorithm", group["name"])}

    def variant(self, group: dict[str, Any]) -> Choice:
        """Return the `Choice` for `variant=`. A variant with no name is named for its classes."""
        name, classes = group.get("name"), list[str]()
        if not _is_name(name):
            raise UserError(
                f"variant must be a name or a dict, not {kind_of(name)}. A scorer or a map goes "
                'inside it: variant={"scorer": MyScorer}'
            )

        def name_of(kind: str, part: Any) -> str:
            classes.append(self.name(kind, part))
            return classes[-1]

        config = variant_config(_without(group, "name"), name_of)
        if classes and name not in self._options("variant"):
            return "", config | {"name": name or "+".join(classes)}
        return name or "", config

    def name(self, kind: str, thing: Any) -> str:
        """Return the name under which `thing` is registered, registering it if it is not."""
        path = f"{getattr(thing, '__module__', '')}:{getattr(thing, '__qualname__', '')}"
        known = self._registry.entries[kind].values()
        entry = next((each for each in known if each.target is thing or each.target == path), None)
        if entry is None:
            stem = _label(thing)
            namesake = self._registry.entries[kind].get(stem)
            if kind == "env" and namesake and namesake.package == OURS and stem not in YIELDING:
                stem = f"my_{stem}"
            name = stem
            while (kind, name) in self._taken:
                name = f"{stem}_{sum(taken.startswith(stem) for _, taken in self._taken) + 1}"
            registrar = Registrar(THIS_PROCESS)
            getattr(registrar, kind)(name, thing)
            entry = registrar.entries[kind, name]
            if kind == "env" and namesake and name in YIELDING:
                # The id "@sphere" means the user's function, but `env=sphere` keeps its config.
                entry = dataclasses.replace(entry, config=namesake.config)
        if entry.package == THIS_PROCESS:
            self._registry.put([entry])
            registry().put([entry])
        self._taken.add((kind, entry.name))
        return entry.name


def register(*things: Any) -> None:
    """Make your own parts available by name, in this process and in the workers of its sweeps.

    Registering a name again replaces the earlier part, so a notebook's cell can be run again.

    Args:
        things: What to register. A function is called with a `Registrar`, as a plugin's entry
            point is. A part's class, an environment's class or a `Problem` is registered under
            its own Python name.

    Raises:
        ValueError: If a part lacks a member that its contract requires, or its name is that of a
            built-in part.

    Example:
        ```python
        def add_envs(registrar):
            registrar.env("short_pole", "CartPole-v1", max_steps=20)

        stepstones.register(add_envs)
        run = stepstones.run(env="short_pole", population=10, generations=2)
        ```
    """
    registrar = Registrar(THIS_PROCESS)
    for thing in things:
        if isinstance(thing, type):
            kinds = (kind for kind, contract in CONTRACTS.items() if issubclass(thing, contract))
            getattr(registrar, next(kinds, "env"))(_label(thing), thing)
        elif isinstance(thing, Recipe):
            registrar.env(_label(thing.function), thing)
        elif callable(thing):
            thing(registrar)
        else:
            raise UserError(
                f"register takes a function of a Registrar, or a class, not {kind_of(thing)}"
            )
    registry().put(registrar.entries.values())


def _is_name(value: Any) -> bool:
    return value is None or isinstance(value, str)


def _without(group: dict[str, Any], dropped: str) -> dict[str, Any]:
    return {key: value for key, value in group.items() if key != dropped}


def _label(thing: Any) -> str:
    """Return a folder-safe name for a class or function, including a partial's simple arguments."""
    if isinstance(thing, functools.partial):
        values = [*thing.args, *(item for pair in thing.keywords.items() for item in pair)]
        plain = [str(value) for value in values if isinstance(value, str | int | float)]
        name = "_".join([_label(thing.func), *plain])
    else:
        name = getattr(thing, "__name__", type(thing).__name__)
    return re.sub(r"[^\w.-]+", "_", name).strip("_") or "unnamed"
