"""Parses the command line's `key=value` arguments with Hydra's grammar, and expands sweeps."""

import itertools
import math
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import (
    Override,
    Quote,
    QuotedString,
    RangeSweep,
)
from hydra.errors import HydraException

from stepstones.errors import UserError
from stepstones.registry import registry

MAX_RUNS = 10_000
_QUOTES = ("'", '"')
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_WEIGHTS_OF = {"opponent": "opponent_weights"}  # For a list of files, the setting that weights it.


def quoted(text: str) -> str:
    """Return `text` in quotes, so that Hydra reads it as one string value."""
    return QuotedString(text, Quote.single).with_quotes()


def is_for_hydra(override: str) -> bool:
    """Return True if an override sets one of Hydra's own settings."""
    return override.lstrip("+~").startswith(("hydra.", "hydra/", "hydra="))


def parse(parser: OverridesParser, argument: str, *, multirun: bool) -> Override:
    """Return one `key=value` argument as Hydra's `Override`.

    Paths and non-ASCII values are quoted first, since Hydra's grammar refuses accents and brackets
    in a bare value.
    """
    key, equals, value = argument.partition("=")
    if not equals and not key.startswith("~"):
        raise UserError(f"{argument!r} is not a setting; write key=value")
    if _THOUSANDS.fullmatch(value) and (not multirun or ",0" in value):
        raise UserError(
            f"{argument}: commas part the values of a sweep, which needs -m. For one number, write "
            f"{key}={value.replace(',', '')}"
        )
    name, bare = key.lstrip("+"), value[:1] not in _QUOTES and value != "null"
    roots = ("output", "hydra.run.dir", "hydra.sweep.dir")
    if bare and equals and name in (*roots, *_file_keys()):
        several = multirun and name not in roots and not os.path.exists(value)  # noqa: PTH110
        values = re.findall(r"\[.*?\](?=,|$)|[^,]+", value) if several else [value]
        argument = f"{key}=" + ",".join(map(quoted if name in roots else _quoted_paths, values))
    elif bare and not value.isascii() and not set(value) & set("[{("):
        argument = f"{key}=" + ",".join(map(quoted, value.split(",")))
    try:
        return parser.parse_overrides([argument])[0]
    except HydraException as error:
        raise UserError(f"cannot read {argument!r}: {str(error).splitlines()[0]}") from None


def expand(
    overrides: Sequence[Override], is_group: Callable[[str], bool], *, multirun: bool
) -> list[list[str]]:
    """Return a list of override strings for each combination of the overrides' values.

    `is_group` tells whether a key names a config group. Ordinary keys get the prefix `++`.
    """
    choices: dict[str, list[str]] = {}
    for override in overrides:
        key = override.get_key_element()
        if override.is_delete():
            choices[key] = [str(override.input_line)]
            continue
        if not (is_for_hydra(key) or is_group(override.key_or_group)):
            # Configs hold no defaults, so most keys are new to Hydra. `resolve` checks them.
            key = "++" + key.lstrip("+")
        elif override.key_or_group in ("env", "algorithm", "variant"):
            key = key.lstrip("+")
        choices[key] = [f"{key}={value}" for value in _values(override, multirun)]
    if not 0 < math.prod(map(len, choices.values())) <= MAX_RUNS:
        raise UserError(f"a sweep may have 1 to {MAX_RUNS:,} runs")
    return [list(each) for each in itertools.product(*choices.values())]


def without_replaced_files(env: Mapping[str, Any], replaced: Collection[str]) -> dict[str, Any]:
    """Return stored `env` settings, without those about an input file that is being replaced.

    A run stores a file's path, its content and any weights for it, which are only valid together.
    All three are dropped if `replaced` has the key of the path or of the content.
    """
    kind = registry().entries["environment"].get(str(env.get("kind")))
    stale = {
        key
        for path, content in getattr(kind and kind.settings, "file_settings", {}).items()
        if env.get(content) is not None and (path in replaced or content in replaced)
        for key in (path, content, _WEIGHTS_OF.get(path))
    }
    return {key: value for key, value in env.items() if key not in stale}


def _values(override: Override, multirun: bool) -> list[str]:
    """Return the values of an override as strings: one, or all those of its sweep."""
    if not override.is_sweep_override():
        return [override.get_value_element_as_str()]
    if is_for_hydra(override.key_or_group):
        raise UserError(f"{override.input_line}: Hydra's own settings cannot be swept")
    if not multirun:
        raise UserError(f"{override.input_line} has several values; add -m to run them all")
    if not override.is_discrete_sweep():
        raise UserError(f"{override.input_line} is not a list of values")
    sweep = override.value()
    # Check a range's length before iterating, since shuffling would build all of it.
    if isinstance(sweep, RangeSweep) and (
        not sweep.step or ((sweep.stop or 0) - (sweep.start or 0)) / sweep.step > MAX_RUNS
    ):
        raise UserError(f"a sweep may have 1 to {MAX_RUNS:,} runs")
    try:
        return list(override.sweep_string_iterator())
    except HydraException as error:
        raise UserError(f"{override.input_line}: {error}") from None


def _quoted_paths(value: str) -> str:
    """Quote a path, or each path of a list such as `[a,b]`."""
    if not (value.startswith("[") and value.endswith("]")) or os.path.exists(value):  # noqa: PTH110
        return quoted(value)
    paths = re.findall(r"""\s*('[^']*'|"[^"]*"|[^,]+)""", value[1:-1])
    return f"[{','.join(path if path[0] in _QUOTES else quoted(path.strip()) for path in paths)}]"


def _file_keys() -> list[str]:
    """Return the keys of all settings whose values are paths of input files."""
    kinds = (entry.settings for entry in registry().entries["environment"].values())
    return [
        "init_from",
        *(f"env.{n}" for kind in kinds for n in getattr(kind, "file_settings", ())),
    ]
