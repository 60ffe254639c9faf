"""The base of all typed settings, and their error messages."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from stepstones.errors import unknown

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


class PartSettings(Settings):
    """The settings of an algorithm, a scorer or a map."""

    name: str
    """The name that it is registered under."""


Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], values: Any, prefix: str = "") -> Model:
    """Build settings, or raise one ValueError that names each wrong key under `prefix`."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = [_describe(model, problem, prefix) for problem in error.errors()]
        raise ValueError("\n".join(problems[:10])) from None


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Nested dicts laid over each other; the last one wins."""
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            both = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
            result[key] = merged(result[key], value) if both else value
    return result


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
