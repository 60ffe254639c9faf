"""Turns a config, which holds only what somebody chose, into complete and checked settings.

A setting's value is, from weakest to strongest: its class's default, the algorithm's preset, the
environment's preset, the algorithm's preset for that environment, the variant's preset for it, the
algorithm's preset for every variant, the config.
"""

from collections.abc import Mapping
from typing import Any, cast

from pydantic_core import PydanticSerializationError

from stepstones.config.run_settings import RunSettings
from stepstones.contracts import Environment, PartSettings
from stepstones.contracts.registrar import VARIANT_PARTS
from stepstones.contracts.settings import merged, preset_values, validated
from stepstones.errors import UserError, refusals, unknown
from stepstones.registry import registry


def _section(config: Mapping[str, Any], key: str) -> dict[str, Any]:
    section = config.get(key.rpartition(".")[2])
    if not isinstance(section, Mapping):
        raise UserError(f"{key}={section!r} should be a group of settings; set {key}.name instead")
    return dict(section)


def env_settings(config: Mapping[str, Any]) -> Environment:
    """The settings under `env`, checked but not yet completed."""
    entry = registry().find("environment", config.get("kind"))
    return cast(Environment, validated(entry.load(), config, "env"))


def part_settings(
    kind: str, config: Mapping[str, Any], key: str, presets: Mapping[str, Any] | None = None
) -> PartSettings:
    """The settings of the part that `config` has under `key`."""
    chosen = _section(config, key)
    entry = registry().find(kind, chosen.get("name"))
    preset = (presets or {}).get(kind, {}).get(chosen["name"], {})
    return cast(PartSettings, validated(entry.settings, merged(preset, chosen), key))


def completed(env: Environment, algorithm: PartSettings) -> Environment:
    """The environment with nothing left open, observed as the algorithm prefers."""
    observation = registry().find("algorithm", algorithm.name).load().observation(algorithm)
    with refusals():
        return env.completed(observation)


def resolve(config: Mapping[str, Any], envs: dict[str, Environment] | None = None) -> RunSettings:
    """Raises a UserError that names what is wrong and what is allowed.

    Runs that are resolved with the same `envs` share each environment, which is slow to complete.
    """
    for key in config.keys() - RunSettings.model_fields.keys():
        raise UserError(unknown("setting", key, RunSettings.model_fields))
    env = env_settings(_section(config, "env"))
    entry = registry().find("algorithm", _section(config, "algorithm").get("name"))
    for_env = entry.config.get("environments", {}).get(env.preset_file or env.kind, {})
    presets = merged(entry.config, env.presets(), for_env)
    algorithm = part_settings("algorithm", config, "algorithm", presets)
    envs = {} if envs is None else envs
    key = repr([config["env"], entry.load().observation(algorithm)])
    env = envs[key] = envs.get(key) or completed(env, algorithm)
    variant = _variant(_section(config, "variant"), env, presets)
    parts = {"env": env, "algorithm": algorithm, "variant": variant}
    settings = validated(RunSettings, merged(presets.get("run", {}), config) | parts)
    try:
        settings.identity()
    except PydanticSerializationError as error:
        raise UserError(
            f"a run stores its settings, so they may hold only numbers, text, lists and dicts: "
            f"{error}. To give an environment other arguments, pass a function that makes it"
        ) from None
    return settings


def _variant(
    chosen: dict[str, Any], env: Environment, presets: Mapping[str, Any]
) -> dict[str, Any]:
    chosen = _with_inherited(chosen)
    name = chosen.get("name")
    # A user's file that takes the place of one of ours keeps our presets unless it has its own.
    namesake = registry().entries["variant"].get(str(name))
    own = {"presets": namesake.config.get("presets", {}) if namesake else {}} | chosen
    chosen.pop("presets", None)
    variant = merged(
        preset_values("variant"),
        presets.get("variant", {}).get(name, {}),
        _section(own, "variant.presets").get(env.preset_file or env.kind) or {},
        presets.get("every_variant", {}),
        chosen,
    )
    for kind in VARIANT_PARTS:
        if kind == "scorer" or variant.get(kind) is not None:
            variant[kind] = part_settings(kind, variant, f"variant.{kind}", presets)

    needs_measures = registry().find("scorer", variant["scorer"].name).load().needs_measures
    needs_measures = needs_measures or variant.get("map_share") or variant.get("descriptor")
    if needs_measures and not env.measures:
        raise UserError(
            f"variant {name} needs measures of behaviour, and env {env.name} has "
            "none. Name some, as in 'env.measures=[observation_0,observation_1]' for entries of "
            "the last observation, or keys of the last info"
        )
    if variant["map"] is None and variant.get("map_share"):
        raise UserError("variant.map_share must be 0 when variant.map is null")
    if not env.measures:
        variant["map"] = None
    elif variant["map"] is not None and not variant.get("descriptor"):
        is_wanted = bool(chosen.get("map") or variant.get("map_share"))
        variant["map"] = _map_for(variant["map"], env, is_wanted)
    return variant


def _map_for(settings: PartSettings, env: Environment, is_wanted: bool) -> PartSettings | None:
    """A map that nobody asked for is dropped if it cannot hold the environment's behaviours."""
    axes = env.task_axes()
    unranged = [name.partition("[")[0] for name, axis in axes.items() if not axis.is_ranged]
    if is_wanted and unranged:
        raise UserError(
            f"a map needs each measure's range, so env.axes.{unranged[0]}.low must be given, and "
            f"env.axes.{unranged[0]}.high"
        )
    can_hold = registry().find("map", settings.name).load().can_hold(settings, len(axes))
    return settings if is_wanted or (can_hold and not unranged) else None


def _with_inherited(variant: Mapping[str, Any], heirs: tuple[str, ...] = ()) -> dict[str, Any]:
    """A variant's keys over those of the one that it `inherits`."""
    own = dict(variant)
    if (parent := own.pop("inherits", None)) is None:
        return own
    if parent in heirs:
        raise UserError(f"variant {parent} inherits from itself")
    inherited = _with_inherited(registry().find("variant", parent).config, (*heirs, parent))
    for kind in VARIANT_PARTS:  # Another scorer or map starts from its own defaults.
        before, now = inherited.get(kind), own.get(kind)
        both = isinstance(before, Mapping) and isinstance(now, Mapping)
        if both and own[kind].get("name", inherited[kind].get("name")) != inherited[kind].get(
            "name"
        ):
            del inherited[kind]
    return merged(inherited, own)
