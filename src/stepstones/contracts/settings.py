"""The base classes of all settings, and functions that check, merge and flatten settings."""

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
    """A frozen pydantic model that refuses unknown keys. A string under a field documents it."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """Build the class before unpickling, since pydantic 2.12 cannot dump an unbuilt one."""
        type(self).model_rebuild(raise_errors=False)
        super().__setstate__(state)


class PartSettings(Settings):
    """The base class of the settings of an algorithm, a scorer, a map or a descriptor.

    It is a frozen pydantic model. Each field of a subclass becomes a key, such as
    `algorithm.sigma`, and is checked before any work. A string under a field documents it, and
    `stepstones list NAME` shows that string.

    Example:
        ```python
        class Noise(stepstones.PartSettings):
            sigma: float = 1.0

        class Noisy(stepstones.Scorer[Noise]):
            def score(self, batch):
                return self.rng.normal(batch.objectives, self.settings.sigma)

        variant = {"scorer": {"name": Noisy, "sigma": 5.0}}
        stepstones.run(env="maze_medium", variant=variant, population=20, generations=3)
        ```
    """

    name: str
    """The name that the part is registered under."""


def optional(default: Any, **constraints: Any) -> Any:
    """Return a pydantic field that a run stores only if its value differs from `default`.

    Use it for every setting added after the first release. Older and newer runs then have the
    same `config.yaml`, so a report groups them as seeds of one variant.
    """
    return Field(default=default, exclude_if=lambda value: value == default, **constraints)


@functools.cache
def _presets(name: str) -> dict[str, Any]:
    file = files("stepstones.conf").joinpath("presets", f"{name}.yaml")
    return dict(yaml.safe_load(file.read_text("utf-8"))) if file.is_file() else {}


def preset_values(name: str) -> dict[str, Any]:
    """Return a copy of the content of `conf/presets/NAME.yaml`, or {} if there is no such file."""
    return copy.deepcopy(_presets(name))


Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], values: Any, prefix: str = "", registry: Any = None) -> Model:
    """Build a `model` from `values`, or raise one UserError that names each wrong key.

    Args:
        model: The settings class.
        values: The values of its fields.
        prefix: What the message puts before each key, such as "algorithm".
        registry: Where the settings look up registered names. Pydantic passes it to their
            `model_post_init`. With None they use this process's registry.
    """
    try:
        return model.model_validate(values, context=registry)
    except ValidationError as error:
        problems = [_describe(model, problem, prefix) for problem in error.errors()]
        raise UserError("\n".join(problems[:10])) from None


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge nested dicts into a new one. Where they share a key, the last value wins."""
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            both = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
            result[key] = merged(result[key], value) if both else value
    return result


def flattened(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested settings as one flat dict, with dotted keys such as "env.name"."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        nested = isinstance(value, dict)
        flat |= flattened(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def _describe(model: type[BaseModel], problem: Mapping[str, Any], prefix: str) -> str:
    """Return a one-line message for one of pydantic's validation errors."""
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
