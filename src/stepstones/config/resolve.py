"""Turns a config, which holds only what somebody chose, into complete and checked settings.

A setting's value is, from weakest to strongest: its class's default, the algorithm's preset, the
environment's preset, the config. Presets are `{"run": {...}, kind: {name: {...}}}`, where the kind
is `algorithm`, `variant`, `scorer` or `map`.
"""

from collections.abc import Mapping
from typing import Any, cast

from stepstones.config.run_settings import RunSettings
from stepstones.contracts.environment import EnvSettings
from stepstones.contracts.settings import PartSettings, merged, validated
from stepstones.errors import unknown
from stepstones.registry import registry


def _section(config: Mapping[str, Any], key: str) -> dict[str, Any]:
    section = config.get(key.rpartition(".")[2])
    if not isinstance(section, Mapping):
        raise ValueError(f"{key}={section!r} should be a group of settings; set {key}.name instead")
    return dict(section)


def env_settings(config: Mapping[str, Any]) -> EnvSettings:
    """The settings under `env`, checked but not yet completed."""
    entry = registry().find("environment", config.get("kind"))
    return cast(EnvSettings, validated(entry.settings, config, "env"))


def part_settings(
    kind: str, config: Mapping[str, Any], key: str, presets: Mapping[str, Any] | None = None
) -> PartSettings:
    """The settings of the algorithm, scorer or map that `config` has under `key`."""
    chosen = _section(config, key)
    entry = registry().find(kind, chosen.get("name"))
    preset = (presets or {}).get(kind, {}).get(chosen["name"], {})
    return cast(PartSettings, validated(entry.settings, merged(preset, chosen), key))


def resolve(config: Mapping[str, Any]) -> RunSettings:
    """Raises a ValueError that names what is wrong and what is allowed."""
    for key in config.keys() - RunSettings.model_fields.keys():
        raise ValueError(unknown("setting", key, RunSettings.model_fields))
    env = env_settings(_section(config, "env"))
    entry = registry().find("algorithm", _section(config, "algorithm").get("name"))
    presets = merged(entry.presets, env.presets())
    algorithm = part_settings("algorithm", config, "algorithm", presets)
    env = env.completed(entry.load().observation(algorithm))

    variant = _section(config, "variant")
    preset = presets.get("variant", {}).get(variant.get("name"), {})
    variant = merged({"scorer": {"name": "objective"}, "map": {"name": "grid"}}, preset, variant)
    variant["scorer"] = part_settings("scorer", variant, "variant.scorer", presets)
    if variant["map"] is not None:
        variant["map"] = part_settings("map", variant, "variant.map", presets)
    needs_measures = registry().find("scorer", variant["scorer"].name).load().needs_measures
    if not env.measures and (needs_measures or variant.get("map_share")):
        raise ValueError(
            f"variant {variant.get('name')} needs measures of behaviour, and env {env.name} has "
            "none. Name some, as in 'env.measures=[observation_0,observation_1]' for entries of "
            "the last observation, or keys of the last info, each with env.axes.NAME.low and .high"
        )
    if variant["map"] is None and variant.get("map_share"):
        raise ValueError("variant.map_share must be 0 when variant.map is null")
    if not env.measures:
        variant["map"] = None

    parts = {"env": env, "algorithm": algorithm, "variant": variant}
    settings = validated(RunSettings, merged(presets.get("run", {}), config) | parts)
    if settings.init_from is not None:
        from stepstones.runs.champion import read_champion

        digest = read_champion(settings.init_from).digest
        settings = settings.model_copy(update={"init_digest": digest})
    return settings
