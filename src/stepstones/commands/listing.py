"""`stepstones list`: prints the installed options, or their settings. `--help` uses it too."""

import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from stepstones.contracts import Variant
from stepstones.contracts.registrar import VARIANT_PARTS
from stepstones.errors import UserError, unknown
from stepstones.registry import registry

_GROUPS = ("env", "algorithm", "variant", "study")
# The prefix of the keys of each kind of part.
PREFIXES = {
    "environment": "env.",
    "algorithm": "algorithm.",
    **{kind: f"variant.{kind}." for kind in VARIANT_PARTS},
}


def options(config_dir: str | None = None) -> dict[str, dict[str, str]]:
    """Return, for each config group, a dict from each option to its package or folder."""
    found: dict[str, dict[str, str]] = {}
    for group in (*_GROUPS, *VARIANT_PARTS, "callback"):
        entries = registry().options(group)
        found[group] = {name: entry.package for name, entry in entries.items()}
        roots: dict[str, Any] = {"stepstones": files("stepstones.conf")}
        roots |= {config_dir: Path(config_dir)} if config_dir else {}
        for source, root in roots.items():
            for file in (root / group).iterdir() if (root / group).is_dir() else ():
                if file.name.endswith(".yaml"):
                    found[group][file.name.removesuffix(".yaml")] = source
    return {group: dict(sorted(names.items())) for group, names in found.items() if names}


def overview() -> str:
    """Return the lines of `--help` that list each group's options."""
    found = options()
    lines = [f"{group}: {', '.join(found[group])}" for group in _GROUPS]
    lines += [f"warning: {problem}" for problem in registry().problems]
    return "\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in lines)


def keys_of(
    model: type[BaseModel], prefix: str, skip: tuple[str, ...] = ()
) -> Iterator[tuple[str, str, str]]:
    """Yield each setting's dotted key, its default as one would type it, and its description."""
    for name, field in model.model_fields.items():
        if name in ("name", "kind", *skip):
            continue
        default = (
            "(required)" if field.is_required() else field.get_default(call_default_factory=True)
        )
        if isinstance(default, BaseModel):
            yield from keys_of(type(default), f"{prefix}{name}.")
        else:
            shown = list(default) if isinstance(default, tuple) else default
            yield prefix + name, "null" if shown is None else str(shown), field.description or ""


def _describe(model: type[BaseModel], prefix: str, skip: tuple[str, ...] = ()) -> list[str]:
    """Return one printable entry for each setting of a settings class."""
    return [
        f"{key}={default}\n    {meaning}" if meaning else f"{key}={default}"
        for key, default, meaning in keys_of(model, prefix, skip)
    ]


def _settings(topic: str) -> str:
    """Return the text of `stepstones list TOPIC`, for "settings" or the name of an env or part."""
    from stepstones.config.run_settings import RunSettings

    entries = registry().entries
    lines = []
    if topic == "settings":
        lines = _describe(RunSettings, "", _GROUPS) + _describe(Variant, "variant.", VARIANT_PARTS)
    for kind, prefix in PREFIXES.items():
        is_option = kind == "environment" and topic in entries["env"]
        name = entries["env"][topic].config.get("kind", "") if is_option else topic
        if name in entries[kind]:
            lines += _describe(entries[kind][name].settings, prefix) or [
                f"The {kind} {name} has no settings."
            ]
    if not lines:
        raise UserError(
            unknown("topic", topic, ["settings", *(n for k in PREFIXES for n in entries[k])])
        )
    advice = (
        "An env may bring other defaults: `stepstones run --cfg job env=...` prints those in force."
    )
    return "\n".join([*lines, "", advice])


def main(arguments: Namespace) -> int:
    if arguments.topic:
        print(_settings(arguments.topic))
        return 0
    for group, names in options(arguments.config_dir).items():
        print(group, *(f"  {name:<22}{source}" for name, source in names.items()), sep="\n")
    for problem in registry().problems:
        print(f"warning: {problem}", file=sys.stderr)
    return 0
