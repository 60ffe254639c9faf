"""The base of all typed settings, and their error messages."""

import copy
import functools
from collections.abc import Mapping
from importlib.resources import files
from typing import Annotated, Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from stepstones.errors import UserError, unknown

MAX_POPULATION = 100_000

Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """Typed, frozen settings. A string under a field is its documentation."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """In a worker the class may not be built yet, and pydantic 2.12 then cannot dump it."""
        type(self).model_rebuild(raise_errors=False)
        super().__setstate__(state)


class PartSettings(Settings):
    """The settings of an algorithm, a scorer, a map or a descriptor: a frozen pydantic model.

    Each field of a subclass becomes a key, such as `algorithm.sigma`, that is checked before any
    work. A string under a field is its documentation, which `stepstones list NAME` shows.
    """

    name: str
    """The name that it is registered under."""


def optional(default: Any, **constraints: Any) -> Any:
    """A field that a run stores only if it differs from `default`.

    Every setting added after the first release is one, so that runs from before and after it have
    the same `config.yaml`, and a report sees them as seeds of one variant.
    """
    return Field(default=default, exclude_if=lambda value: value == default, **constraints)


@functools.cache
def _presets(name: str) -> dict[str, Any]:
    file = files("stepstones.conf").joinpath("presets", f"{name}.yaml")
    return dict(yaml.safe_load(file.read_text("utf-8"))) if file.is_file() else {}


def preset_values(name: str) -> dict[str, Any]:
    """What `conf/presets/NAME.yaml` holds; nothing if there is no such file."""
    return copy.deepcopy(_presets(name))


Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], values: Any, prefix: str = "", registry: Any = None) -> Model:
    """Build settings, or raise one UserError that names each wrong key under `prefix`.

    Settings that hold the name of a registered object look it up in `registry`, which pydantic
    hands to their `model_post_init`. Without one, they use this process's.
    """
    try:
        return model.model_validate(values, context=registry)
    except ValidationError as error:
        problems = [_describe(model, problem, prefix) for problem in error.errors()]
        raise UserError("\n".join(problems[:10])) from None


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Nested dicts laid over each other; the last one wins."""
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            both = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
            result[key] = merged(result[key], value) if both else value
    return result


def flattened(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        nested = isinstance(value, dict)
        flat |= flattened(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def _describe(model: type[BaseModel], problem: Mapping[str, Any], prefix: str) -> str:
    key = ".".join(filter(None, [prefix, *map(str, problem["loc"])]))
    for step in problem["loc"][:-1]:
        field = model.model_fields.get(step)
        kinds = (field.annotation, *get_args(field.annotation)) if field else ()
        model = next((k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)), model)
    if problem["type"] == "extra_forbidden":
        return unknown("setting", key, model.model_fields)
    if problem["type"] == "missing":
        return f"{key} must be given"
    if problem["type"] == "value_error":
        return ": ".join(filter(None, [key, str(problem["ctx"]["error"])]))
    expected = problem["msg"].removeprefix("Input ")
    return f"{key}={repr(problem['input'])[:80]} {expected[0].lower()}{expected[1:]}"
