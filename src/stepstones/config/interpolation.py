"""Resolves `${...}` against all of a run's settings, including those left at their defaults."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from stepstones.contracts.settings import merged
from stepstones.errors import UserError

Path = tuple[Any, ...]
_ROUNDS = 3  # A default may itself follow from an interpolated value.


class Interpolated(str):
    """A string with `${...}` to resolve, from a config file or the command line.

    Strings that are passed from Python never have this type, and so are taken literally.
    """


def marked(value: Any) -> Any:
    """Return `value` with each string that contains `${` turned into an `Interpolated`."""
    return _with_texts(value, lambda text: Interpolated(text) if "${" in text else text)


def escaped(value: Any) -> Any:
    """Return `value` with `${` escaped for OmegaConf in every string that is not `Interpolated`."""
    return _with_texts(
        value,
        lambda text: str(text) if isinstance(text, Interpolated) else text.replace("${", "\\${"),
    )


def has_interpolation(config: Mapping[str, Any]) -> bool:
    return any(_paths(config))


def interpolate(
    config: Mapping[str, Any],
    hydra: DictConfig,
    defaults_for: Callable[[Mapping[str, Any]], Mapping[str, Any]],
) -> dict[str, Any]:
    """Return the config with each interpolation replaced by its value.

    Args:
        config: The values that the user chose.
        hydra: The `hydra` node, which an interpolation may refer to.
        defaults_for: A function from a config without interpolations to all of its settings,
            defaults included.
    """
    paths = list(_paths(config))
    values, problem = _values(config, {}, hydra, paths)
    for _ in range(_ROUNDS if problem else 0):
        defaults: Mapping[str, Any] = {}
        with contextlib.suppress(UserError):  # A required setting may still be unresolved.
            defaults = defaults_for(_filled(config, paths, values))
        before, (values, problem) = values, _values(config, defaults, hydra, paths)
        if values == before:
            break
    if problem:
        raise UserError(problem)
    return dict(_filled(config, paths, values))


def _values(
    config: Mapping[str, Any], defaults: Mapping[str, Any], hydra: DictConfig, paths: list[Path]
) -> tuple[dict[Path, Any], str]:
    """Return the value at each path that resolves, and an error message if some path does not."""
    tree = DictConfig(escaped(merged(defaults, config)), flags={"allow_objects": True})
    tree.hydra, values, problem = hydra, {}, ""
    for path in paths:
        try:
            value = functools.reduce(lambda node, key: node[key], path, tree)
            is_container = OmegaConf.is_config(value)
            values[path] = OmegaConf.to_container(value, resolve=True) if is_container else value
        except (OmegaConfBaseException, RecursionError) as error:
            problem = f"{'.'.join(map(str, path))}: {str(error).splitlines()[0]}"
    return values, problem


def _filled(config: Mapping[str, Any], paths: list[Path], values: Mapping[Path, Any]) -> Any:
    """Return the config with each of `paths` set to its value, or removed if it has none."""

    def fill(node: Any, at: Path) -> Any:
        if at in values or not isinstance(node, Mapping):
            return values.get(at, node)
        known = (key for key in node if (*at, key) in values or (*at, key) not in paths)
        return {key: fill(node[key], (*at, key)) for key in known}

    return fill(config, ())


def _paths(node: Any, at: Path = ()) -> Iterator[Path]:
    """Yield the path of each value that has an interpolation. A list counts as one value."""
    if isinstance(node, Mapping):
        for key, value in node.items():
            yield from _paths(value, (*at, key))
    elif isinstance(node, Interpolated) or (
        isinstance(node, list) and any(_paths(dict(enumerate(node))))
    ):
        yield at


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Return nested dicts and lists with `change` applied to every string in them."""
    if isinstance(value, Mapping):
        return {key: _with_texts(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
