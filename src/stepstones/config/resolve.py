"""Turns a config, which holds only the values that the user chose, into complete settings."""

from collections.abc import Mapping
from typing import Any, cast

from pydantic_core import PydanticSerializationError

from stepstones.config.run_settings import MAX_GENERATIONS, RunSettings
from stepstones.contracts import Environment, PartSettings
from stepstones.contracts.registrar import VARIANT_PARTS, Entry
from stepstones.contracts.settings import merged, preset_values, validated
from stepstones.errors import UserError, refusals, unknown
from stepstones.registry import Registry
from stepstones.registry import registry as process_registry


def resolve(
    config: Mapping[str, Any], envs: dict[str, Environment], registry: Registry
) -> RunSettings:
    """Return a config's settings, with every default filled in and every value checked.

    Args:
        config: The values that the user chose. They override the `_presets`, which override the
            defaults of the settings classes.
        envs: A cache of completed environments, which are slow to make. Runs may share one cache.
        registry: The registry in which names are looked up.

    Raises:
        UserError: If a setting is wrong. The message says what is allowed.
    """
    for key in config.keys() - RunSettings.model_fields.keys():
        raise UserError(unknown("setting", key, RunSettings.model_fields))
    env = env_settings(_section(config, "env"), registry)
    algorithm_entry = registry.find("algorithm", _section(config, "algorithm").get("name"))
    chosen_variant = _with_inherited(_section(config, "variant"), registry)
    presets = _presets(env, algorithm_entry, chosen_variant, registry)

    algorithm = _part_settings("algorithm", _section(config, "algorithm"), presets, registry)
    observation = algorithm_entry.load().observation(algorithm)
    key = repr([config["env"], observation, recorded := _measures_among(config.get("objectives"))])
    with refusals():
        env = envs[key] = envs.get(key) or env.recording(recorded).completed(observation)
    variant = _variant(chosen_variant, env, presets, registry)
    parts = {"env": env, "algorithm": algorithm, "variant": variant}
    settings = validated(RunSettings, merged(presets.get("run", {}), config) | parts, "", registry)
    if settings.evaluations is not None:
        settings = _within_evaluations(settings, "generations" in config)
    try:
        settings.identity()
    except PydanticSerializationError as error:
        raise UserError(
            f"a run stores its settings, so they may hold only numbers, text, lists and dicts: "
            f"{error}. To give an environment other arguments, pass a function that makes it"
        ) from None
    return settings


def _measures_among(objectives: Any) -> list[str]:
    """Return the measures that unchecked `objectives` name, without a minus sign or an index."""
    names = objectives if isinstance(objectives, list | tuple) else ()
    return [str(name).removeprefix("-").partition("[")[0] for name in names if name != "objective"]


def _within_evaluations(settings: RunSettings, has_generations: bool) -> RunSettings:
    """Return the settings with enough `generations` to reach `evaluations`.

    If the user also chose `generations`, as `has_generations` says, the smaller number is used.
    """
    needed = -(-(settings.evaluations or 0) // settings.population)
    generations = min(needed, settings.generations) if has_generations else needed
    if generations > MAX_GENERATIONS:
        raise UserError(
            f"evaluations={settings.evaluations} needs {needed:,} generations of population="
            f"{settings.population}, and a run may have at most {MAX_GENERATIONS:,}"
        )
    return settings.model_copy(update={"generations": generations})


def env_settings(config: Mapping[str, Any], registry: Registry | None = None) -> Environment:
    """Return the settings under `env`, checked, but before `Environment.completed` is called."""
    registry = registry or process_registry()
    entry = registry.find("environment", config.get("kind"))
    return cast(Environment, validated(entry.load(), config, "env", registry))


def _presets(
    env: Environment, algorithm: Entry, variant: Mapping[str, Any], registry: Registry
) -> dict[str, Any]:
    """Return all of a run's presets merged into one dict, laid out as `Environment.presets` is."""
    family, name = env.preset_file or env.kind, variant.get("name")
    # A user's variant file that replaces one of ours keeps our presets, unless it has its own.
    namesake = registry.entries["variant"].get(str(name))
    variant = {"presets": namesake.config.get("presets", {}) if namesake else {}, **variant}
    presets = merged(  # From the weakest to the strongest.
        {"variant": {name: preset_values("variant")}},
        algorithm.config,
        env.presets(),
        algorithm.config.get("environments", {}).get(family, {}),
        {"variant": {name: _section(variant, "variant.presets").get(family) or {}}},
    )
    return merged(presets, {"variant": {name: presets.get("every_variant", {})}})


def _section(config: Mapping[str, Any], key: str) -> dict[str, Any]:
    """Return the dict that `config` has under the last part of a dotted key, or raise if none."""
    section = config.get(key.rpartition(".")[2])
    if not isinstance(section, Mapping):
        raise UserError(f"{key}={section!r} should be a group of settings; set {key}.name instead")
    return dict(section)


def _part_settings(
    kind: str, chosen: Mapping[str, Any], presets: Mapping[str, Any], registry: Registry
) -> PartSettings:
    """Return one part's checked settings: the chosen values merged over its presets."""
    entry = registry.find(kind, chosen.get("name"))
    values = merged(presets.get(kind, {}).get(entry.name, {}), chosen)
    key = f"variant.{kind}" if kind in VARIANT_PARTS else kind
    return cast(PartSettings, validated(entry.settings, values, key))


def _variant(
    chosen: Mapping[str, Any], env: Environment, presets: Mapping[str, Any], registry: Registry
) -> dict[str, Any]:
    """Return the fields of a `Variant`, with the settings of its parts checked."""
    name = chosen.get("name")
    variant = merged(presets["variant"][name], chosen)
    variant.pop("presets", None)
    for kind in VARIANT_PARTS:
        if kind == "scorer" or variant.get(kind) is not None:
            part = _section(variant, f"variant.{kind}")
            variant[kind] = _part_settings(kind, part, presets, registry)

    needs_measures = registry.find("scorer", variant["scorer"].name).load().needs_measures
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
        variant["map"] = _map_for(variant["map"], env, is_wanted, registry)
    return variant


def _map_for(
    settings: PartSettings, env: Environment, is_wanted: bool, registry: Registry
) -> PartSettings | None:
    """Return the map's settings, or None to drop a default map that cannot hold the env's axes.

    `is_wanted` is True if the user asked for the map or breeds from it. It is then never dropped.
    """
    axes = env.task_axes()
    unranged = [name.partition("[")[0] for name, axis in axes.items() if not axis.is_ranged]
    if is_wanted and unranged:
        raise UserError(
            f"a map needs each measure's range, so env.axes.{unranged[0]}.low must be given, and "
            f"env.axes.{unranged[0]}.high"
        )
    can_hold = registry.find("map", settings.name).load().can_hold(settings, len(axes))
    return settings if is_wanted or (can_hold and not unranged) else None


def _with_inherited(
    variant: Mapping[str, Any], registry: Registry, visited: tuple[str, ...] = ()
) -> dict[str, Any]:
    """Return a variant's settings merged over those of the variant that its `inherits` names.

    `visited` lists the variants already visited, to detect a cycle.
    """
    keys = dict(variant)
    if (parent := keys.pop("inherits", None)) is None:
        return keys
    if parent in visited:
        raise UserError(f"variant {parent} inherits from itself")
    inherited = _with_inherited(
        registry.find("variant", parent).config, registry, (*visited, parent)
    )
    for kind in VARIANT_PARTS:  # A different scorer or map inherits no settings.
        before, now = inherited.get(kind), keys.get(kind)
        if not (isinstance(before, Mapping) and isinstance(now, Mapping)):
            continue
        if now.get("name", before.get("name")) != before.get("name"):
            del inherited[kind]
    return merged(inherited, keys)
