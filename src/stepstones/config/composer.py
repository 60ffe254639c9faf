"""Composes configs with Hydra, from the command line's overrides or from Python's arguments."""

import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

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

from stepstones.contracts.settings import merged
from stepstones.errors import unknown
from stepstones.registry import registry

GROUPS = ("env", "algorithm", "variant")
MAX_RUNS = 10_000
_PATH_KEYS = ("output", "init_from", "env.path")


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise ValueError(str(error).split("\n\nConfig search path")[0].strip()) from None


def quoted(text: str) -> str:
    """Any text as a value in an override."""
    return QuotedString(text, Quote.single).with_quotes()


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted keys as nested dicts, and paths as text."""
    layers = []
    for key, value in values.items():
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        value = nested(value) if isinstance(value, Mapping) else value
        for step in reversed(key.split(".")):
            value = {step: value}
        layers.append(value)
    return merged(*layers)


class Composer:
    """Our config groups, those of plugins, and those in the user's `config_dir`."""

    def __init__(self, config_dir: str | None = None, config_name: str = "config") -> None:
        version.setbase("1.3")
        setup_globals()
        search_path = create_config_search_path("pkg://stepstones.conf")
        if config_dir is not None:
            if not Path(config_dir).is_dir():
                raise ValueError(f"--config-dir {config_dir} is not a folder")
            search_path.prepend("command-line", f"file://{Path(config_dir).absolute()}", "main")
        self.loader = ConfigLoaderImpl(search_path)
        self._config_name = config_name
        self._parser = OverridesParser.create(config_loader=self.loader)
        store, entries = ConfigStore.instance(), registry().entries
        for name in entries["algorithm"]:
            store.store(name, {"name": name}, group="algorithm")
        for name, entry in entries["variant"].items():
            if entry.target:  # Ours have files instead.
                store.store(name, dict(entry.target), group="variant")

    def options(self, group: str) -> list[str]:
        return sorted(self.loader.get_group_options(group))

    def compose(self, overrides: Sequence[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        """Hydra's whole config, for overrides as `expand` returns them."""
        with _plain_errors():
            return self.loader.load_configuration(self._config_name, list(overrides), mode)

    def config(self, overrides: Sequence[str]) -> dict[str, Any]:
        """One run's config, for `stepstones.resolve`."""
        for override in overrides:
            group, _, option = override.partition("=")
            if group in GROUPS and option not in self.options(group):
                problem = unknown(group, option, self.options(group))
                raise ValueError("\n".join([problem, *registry().problems]))
        composed = self.compose(overrides)
        with _plain_errors():
            own = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
            config = cast(dict[str, Any], OmegaConf.to_container(own, resolve=True))
        choices = composed.hydra.runtime.choices
        return merged({group: {"name": choices.get(group)} for group in GROUPS}, config)

    def config_from_python(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """A group is an option's name, or a dict that may have one under "name"."""
        chosen = {
            k: {"name": v} if k in GROUPS and isinstance(v, str) else v for k, v in values.items()
        }
        chosen = nested(chosen)
        options = {group: chosen.get(group, {}).pop("name", None) for group in GROUPS}
        overrides = [f"{group}={option}" for group, option in options.items() if option]
        return merged(self.config(overrides), chosen)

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
            raise ValueError(f"a sweep may have 1 to {MAX_RUNS:,} runs")
        return [list(overrides) for overrides in itertools.product(*choices.values())]

    def _parse(self, argument: str, multirun: bool) -> Override:
        """Hydra's grammar refuses accents and brackets in bare values, so paths get quotes."""
        key, equals, value = argument.partition("=")
        if not equals and not key.startswith("~"):
            raise ValueError(f"{argument!r} is not a setting; write key=value")

        name, bare = key.lstrip("+"), value[:1] not in ("'", '"') and value != "null"
        if name in _PATH_KEYS and bare:
            several = multirun and name != "output" and not os.path.exists(value)  # noqa: PTH110
            argument = f"{key}=" + ",".join(map(quoted, value.split(",") if several else [value]))
        elif bare and not value.isascii() and not set(value) & set("[{("):
            argument = f"{key}=" + ",".join(map(quoted, value.split(",")))
        try:
            return self._parser.parse_overrides([argument])[0]
        except HydraException as error:
            raise ValueError(f"cannot read {argument!r}: {str(error).splitlines()[0]}") from None

    def _values(self, override: Override, multirun: bool) -> list[str]:
        if not override.is_sweep_override():
            return [override.get_value_element_as_str()]
        if not multirun:
            raise ValueError(f"{override.input_line} has several values; add -m to run them all")
        if not override.is_discrete_sweep():
            raise ValueError(f"{override.input_line} is not a list of values")
        with _plain_errors():
            return list(itertools.islice(override.sweep_string_iterator(), MAX_RUNS + 1))
