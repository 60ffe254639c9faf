"""Registers the classes and functions that Python's arguments hold, so that settings hold names."""

import functools
import re
from typing import Any

from stepstones.contracts import Environment, Registrar
from stepstones.contracts.registrar import CONTRACTS, REGISTERED_ID, VARIANT_PARTS, Recipe
from stepstones.contracts.settings import merged
from stepstones.errors import UserError, kind_of
from stepstones.registry import THIS_PROCESS, registry


class Objects:
    """Names the objects of one call. Two that would share a name get numbers, as `lambda_2`."""

    def __init__(self) -> None:
        self._named: dict[tuple[str, str], Any] = {}

    def env(self, group: dict[str, Any], options: list[str]) -> tuple[str | None, dict[str, Any]]:
        """The option to start from, or None for none, and the settings to lay over it."""
        given: Any = group.get("name")
        if isinstance(given, type) and issubclass(given, Environment):
            kind = self.name("environment", given)
            return None, group | {"name": kind, "kind": kind}
        name, given_id = (given, group.get("id")) if _is_name(given) else (None, given)
        if isinstance(given_id, Recipe):
            registered = self.name("env", given_id.function)
            own = {"id": REGISTERED_ID + registered, "name": name or registered}
            return None, merged(given_id.settings, group, own)
        if given_id is not None and not isinstance(given_id, str):
            registered = self.name("env", given_id)
            group = group | {"id": REGISTERED_ID + registered, "name": name or registered}
            return (name if name in options else "gym"), group
        return name or ("gym" if given_id else ""), _without_name(group)

    def algorithm(self, group: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
        """As for `env`. The option "" is the default one."""
        if _is_name(group.get("name")):
            return group.get("name") or "", _without_name(group)
        return None, group | {"name": self.name("algorithm", group["name"])}

    def variant(self, group: dict[str, Any], options: list[str]) -> tuple[str, dict[str, Any]]:
        """As for `algorithm`. Unless it has a name, a variant takes those of its classes."""
        name, group, classes = group.get("name"), _without_name(group), []
        if not _is_name(name):
            raise UserError(
                f"variant must be a name or a dict, not {kind_of(name)}. A scorer or a map goes "
                'inside it: variant={"scorer": MyScorer}'
            )
        for kind in (kind for kind in VARIANT_PARTS if group.get(kind) is not None):
            part = group[kind] if isinstance(group[kind], dict) else {"name": group[kind]}
            if not _is_name(part.get("name")):
                classes.append(self.name(kind, part["name"]))
                part = part | {"name": classes[-1]}
            group[kind] = part
        if classes and name not in options:
            return "", group | {"name": name or "+".join(classes)}
        return name or "", group

    def name(self, kind: str, thing: Any) -> str:
        """The name under which `thing` is registered, registering it if it is not."""
        path = f"{getattr(thing, '__module__', '')}:{getattr(thing, '__qualname__', '')}"
        for name, entry in registry().entries[kind].items():
            if entry.target is thing or entry.target == path:
                self._named[kind, name] = thing
                return name
        name = stem = _label(thing)
        while (kind, name) in self._named:
            name = f"{stem}_{sum(key[1].startswith(stem) for key in self._named) + 1}"
        registrar = Registrar(THIS_PROCESS)
        getattr(registrar, kind)(name, thing)
        registry().put(registrar.entries.values())
        self._named[kind, name] = thing
        return name


def register(*things: Any) -> None:
    """Make parts available by name in this process, and in the workers of its sweeps.

    Registering a name again replaces what it stood for, as when a notebook's cell is run again.

    Args:
        things: Each is a function that takes a `Registrar`, as a plugin's entry point does. Or it
            is the class of a part or an environment, or a `Problem`, to go under its own name.

    Raises:
        ValueError: if a part lacks what its contract requires, or takes a name of ours.

    Example:
        ```python
        def register(registrar):
            registrar.env("corridor", Corridor, measures=["x"], axes={"x": {"low": 0, "high": 9}})

        stepstones.register(register)
        stepstones.run(env="corridor", variant="ns")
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


def _without_name(group: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in group.items() if key != "name"}


def _label(thing: Any) -> str:
    """A name for a folder: a class's or function's own, with a partial's plain arguments."""
    if isinstance(thing, functools.partial):
        values = [*thing.args, *(item for pair in thing.keywords.items() for item in pair)]
        plain = [str(value) for value in values if isinstance(value, str | int | float)]
        name = "_".join([_label(thing.func), *plain])
    else:
        name = getattr(thing, "__name__", type(thing).__name__)
    return re.sub(r"[^\w.-]+", "_", name).strip("_") or "unnamed"
