"""Composes configs with Hydra, from the command line's overrides or from Python's arguments."""

import copy
import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np
import yaml
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from stepstones.config.objects import Objects
from stepstones.contracts.registrar import VARIANT_PARTS, Entry
from stepstones.contracts.settings import merged
from stepstones.errors import UserError, unknown
from stepstones.registry import OURS, registry

GROUPS = ("env", "algorithm", "variant")
MAX_RUNS = 10_000


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise UserError(str(error).split("\n\nConfig search path")[0].strip()) from None


def _path_keys() -> set[str]:
    kinds = (entry.settings for entry in registry().entries["environment"].values())
    files = (name for kind in kinds for name in getattr(kind, "file_settings", ()))
    return {"output", "init_from", *(f"env.{name}" for name in files)}


def option_config(entry: Entry) -> dict[str, Any]:
    """What choosing a registered algorithm, env or variant sets."""
    if entry.kind == "environment":
        return {"kind": entry.name}
    return {"name": entry.name} if entry.kind == "algorithm" else nested(entry.config)


def quoted(text: str) -> str:
    """Any text as a value in an override."""
    return QuotedString(text, Quote.single).with_quotes()


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted keys as nested dicts, paths as text, and NumPy's numbers as Python's."""
    layers = []
    for key, value in values.items():
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        value = nested(value) if isinstance(value, Mapping) else value
        for step in reversed(str(key).split(".")):
            value = {step: value}
        layers.append(value)
    return merged(*layers)


def with_groups_as_dicts(values: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments in which a group or a part that was given as a name or a class has it as "name"."""
    keys = (*GROUPS, *(f"variant.{kind}" for kind in VARIANT_PARTS))
    return {
        key: {"name": value} if key in keys and not isinstance(value, Mapping | None) else value
        for key, value in values.items()
        if not (key in GROUPS and value is None)
    }


class Composer:
    """Our config groups, those of plugins, and those in the user's `config_dir`."""

    def __init__(self, config_dir: str | None = None, config_name: str = "config") -> None:
        version.setbase("1.3")
        setup_globals()
        search_path = create_config_search_path("pkg://stepstones.conf")
        if config_dir is not None:
            if not Path(config_dir).is_dir():
                raise UserError(f"--config-dir {config_dir} is not a folder")
            search_path.prepend("command-line", f"file://{Path(config_dir).absolute()}", "main")
        self.loader = ConfigLoaderImpl(search_path)
        self._config_name = config_name
        self._parser = OverridesParser.create(config_loader=self.loader)
        self._objects = Objects()
        self._configs: dict[tuple[str, ...], dict[str, Any]] = {}
        for group in GROUPS:
            for name, entry in registry().options(group).items():
                if group == "algorithm" or entry.package != OURS:  # Our others have files.
                    with _plain_errors():
                        ConfigStore.instance().store(name, option_config(entry), group=group)

    def options(self, group: str) -> list[str]:
        return sorted(self.loader.get_group_options(group))

    def compose(self, overrides: Sequence[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        """Hydra's whole config, for overrides as `expand` returns them."""
        with _plain_errors():
            return self.loader.load_configuration(self._config_name, list(overrides), mode)

    def config(self, overrides: Sequence[str]) -> dict[str, Any]:
        """One run's config, for `resolve`."""
        for override in overrides:
            group, _, option = override.partition("=")
            if group in GROUPS and option not in self.options(group):
                problem = unknown(group, option, self.options(group))
                raise UserError("\n".join([problem, *registry().problems]))
        composed = self.compose(overrides)
        with _plain_errors():
            own = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
            config = cast(dict[str, Any], OmegaConf.to_container(own, resolve=True))
        choices = composed.hydra.runtime.choices
        return merged({group: {"name": choices.get(group)} for group in GROUPS}, config)

    def config_from_python(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """A group is an option's name or a class, or a dict that may have either under "name"."""
        chosen = nested(with_groups_as_dicts(values))
        options: dict[str, str | None] = {}
        env, algorithm, variant = (chosen.get(group, {}) for group in GROUPS)
        options["env"], chosen["env"] = self._objects.env(env, self.options("env"))
        options["algorithm"], chosen["algorithm"] = self._objects.algorithm(algorithm)
        options["variant"], chosen["variant"] = self._objects.variant(
            variant, self.options("variant")
        )
        overrides = tuple(f"{group}={option}" for group, option in options.items() if option)
        if overrides not in self._configs:
            self._configs[overrides] = self.config(overrides)
        config = copy.deepcopy(self._configs[overrides])
        return merged({k: v for k, v in config.items() if options.get(k, "") is not None}, chosen)

    def values(self, overrides: Sequence[str]) -> dict[str, Any]:
        """What overrides set, other than for Hydra itself, as nested dicts."""
        parsed = self._parser.parse_overrides(list(overrides))
        chosen = {
            o.key_or_group: o.value() for o in parsed if not o.key_or_group.startswith("hydra")
        }
        return nested(chosen)

    def expand(self, arguments: Sequence[str], *, multirun: bool) -> list[list[str]]:
        """The overrides of each run that the arguments ask for."""
        choices: dict[str, list[str]] = {}
        for argument in arguments:
            override = self._parse(argument, multirun)
            key = override.get_key_element()
            if not override.is_delete() and not key.lstrip("+").startswith("hydra"):
                # Configs hold only chosen values, so most keys are new to Hydra. We check them.
                key = key.lstrip("+") if key.lstrip("+") in GROUPS else "++" + key.lstrip("+")
            choices[key] = [f"{key}={value}" for value in self._values(override, multirun)]
            if override.is_delete():
                choices[key] = [argument]
        if not 0 < math.prod(map(len, choices.values())) <= MAX_RUNS:
            raise UserError(f"a sweep may have 1 to {MAX_RUNS:,} runs")
        return [list(overrides) for overrides in itertools.product(*choices.values())]

    def _parse(self, argument: str, multirun: bool) -> Override:
        """Hydra's grammar refuses accents and brackets in bare values, so paths get quotes."""
        key, equals, value = argument.partition("=")
        if not equals and not key.startswith("~"):
            raise UserError(f"{argument!r} is not a setting; write key=value")

        name, bare = key.lstrip("+"), value[:1] not in ("'", '"') and value != "null"
        if name in _path_keys() and bare:
            several = multirun and name != "output" and not os.path.exists(value)  # noqa: PTH110
            argument = f"{key}=" + ",".join(map(quoted, value.split(",") if several else [value]))
        elif bare and not value.isascii() and not set(value) & set("[{("):
            argument = f"{key}=" + ",".join(map(quoted, value.split(",")))
        try:
            return self._parser.parse_overrides([argument])[0]
        except HydraException as error:
            raise UserError(f"cannot read {argument!r}: {str(error).splitlines()[0]}") from None

    def _values(self, override: Override, multirun: bool) -> list[str]:
        if not override.is_sweep_override():
            return [override.get_value_element_as_str()]
        if not multirun:
            raise UserError(f"{override.input_line} has several values; add -m to run them all")
        if not override.is_discrete_sweep():
            raise UserError(f"{override.input_line} is not a list of values")
        with _plain_errors():
            return list(itertools.islice(override.sweep_string_iterator(), MAX_RUNS + 1))
