"""Composes configs with Hydra, from the command line's overrides or from Python's arguments."""

import copy
import datetime
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from stepstones.config import hydra_keys, interpolation
from stepstones.config import overrides as arguments
from stepstones.config.hydra_internals import IsolatedHydra, new_loader
from stepstones.config.objects import Objects
from stepstones.contracts.registrar import VARIANT_PARTS, Entry
from stepstones.contracts.settings import merged
from stepstones.errors import UserError, unknown
from stepstones.registry import OURS, YIELDING, registry

GROUPS = ("env", "algorithm", "variant")
_PLAIN = re.compile(r"\+\+([A-Za-z_]\w*(\.[A-Za-z_]\w*)*)=")


def option_config(entry: Entry) -> dict[str, Any]:
    """Return the config values that choosing this registered algorithm, env or variant sets."""
    if entry.kind == "environment":
        return {"kind": entry.name}
    return {"name": entry.name} if entry.kind == "algorithm" else nested(entry.config)


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return `values` with dotted keys as nested dicts, paths as text and NumPy values as plain."""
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
    """Return the arguments with each bare name or class of a group or part as `{"name": ...}`.

    A group whose value is None is dropped.
    """
    keys = (*GROUPS, *(f"variant.{kind}" for kind in VARIANT_PARTS))
    return {
        key: {"name": value} if key in keys and not isinstance(value, Mapping | None) else value
        for key, value in values.items()
        if not (key in GROUPS and value is None)
    }


def _is_plain(override: str) -> bool:
    """Return True if an override only sets one ordinary value, as `++population=50` does.

    Such overrides are merged into an already composed config, since composing is slow.
    """
    return bool(_PLAIN.match(override)) and not arguments.is_for_hydra(override)


class Composer:
    """Composes run configs from our config groups, those of plugins, and the user's own files.

    Args:
        config_dir: A folder of the user's config files. If only `config_name` is given, the folder
            that holds that file.
        config_name: The name or path of the main config file.
        started: The time that `${now:...}` gives. By default, the present.

    Attributes:
        multirun: Whether the configs are for a sweep, as opposed to a single run.
        registry: A copy of the process's registry, plus the classes and functions of this call.
    """

    def __init__(
        self,
        config_dir: str | os.PathLike[str] | None = None,
        config_name: str = "config",
        started: datetime.datetime | None = None,
    ) -> None:
        folder = Path(config_dir).expanduser() if config_dir else None
        file = Path(config_name).expanduser()
        if folder and not folder.is_dir():
            raise UserError(f"--config-dir {config_dir} is not a folder")
        if config_name != "config" and not folder:
            folder, config_name = file.parent, file.name
        self.config_dir, self.config_name = folder, config_name
        self.started, self.multirun = started or datetime.datetime.now(), False
        self.registry = registry().copy()
        entries = {group: self.registry.options(group) for group in GROUPS}
        files = {
            g: [n for n, e in group_entries.items() if e.package == OURS]
            for g, group_entries in entries.items()
        }
        hidden = [
            f"{group}/{name}"
            for group in ("env", "variant", "study")
            for name, entry in self.registry.entries[group].items()
            if name in YIELDING and entry.package != OURS
        ]
        self.hydra = IsolatedHydra(self.started, files, hidden)
        with self._composing():
            for group, group_entries in entries.items():
                for name, entry in group_entries.items():
                    if group == "algorithm" or name not in files[group]:
                        ConfigStore.instance().store(name, option_config(entry), group=group)
            self.loader = new_loader(self.config_dir)
        self._parser = OverridesParser.create(config_loader=self.loader)
        self._objects = Objects(self.registry, self.options)
        self._options: dict[str, list[str]] = {}
        self._values: dict[str, dict[str, Any]] = {}
        self._configs: dict[tuple[str, ...], tuple[dict[str, Any], DictConfig]] = {}

    def options(self, group: str) -> list[str]:
        """Return the sorted names of a config group's options."""
        if group not in self._options:
            with self._composing():
                self._options[group] = sorted(self.loader.get_group_options(group))
        return self._options[group]

    def compose(self, overrides: Sequence[str], name: str | None = None) -> DictConfig:
        """Return the config as Hydra composes it, for overrides in the form that `expand` gives."""
        for override in overrides:
            group, _, option = override.partition("=")
            if group in GROUPS and option not in self.options(group):
                problem = unknown(group, option, self.options(group))
                raise UserError("\n".join([problem, *registry().problems]))
        with self._composing():
            return self.loader.load_configuration(
                name or self.config_name, list(overrides), RunMode.RUN
            )

    @staticmethod
    def structural(overrides: Sequence[str]) -> list[str]:
        """Return the overrides that Hydra handles.

        Plain values and `~variant.map` are applied afterwards.
        """
        return [each for each in overrides if not _is_plain(each) and each != "~variant.map"]

    def compose_for_hydra(self, overrides: Sequence[str]) -> DictConfig:
        """Return Hydra's config for these overrides, after checking its `hydra` node."""
        self.config(overrides)
        return self._last_composed

    def config(self, overrides: Sequence[str]) -> dict[str, Any]:
        """Return one run's config as plain dicts. `interpolated` resolves any `${...}` in it."""
        others = tuple(override for override in overrides if not _is_plain(override))
        values = self.values(list(filter(_is_plain, overrides)))
        config, self._last_composed = self._composed(others, "output" in values)
        config = copy.deepcopy(config)
        if isinstance(config.get("env"), dict) and isinstance(values.get("env"), dict):
            # The config file may be a run's `config.yaml`, which holds its input files.
            config["env"] = arguments.without_replaced_files(config["env"], values["env"])
        return merged(config, interpolation.marked(values))

    def config_from_python(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return one run's config, from the arguments of `stepstones.run`.

        `env`, `algorithm` and `variant` are each a name, a class, or a dict that may have either
        under "name".
        """
        chosen = nested(with_groups_as_dicts(values))
        options: dict[str, str | None] = {}
        for group in GROUPS:
            options[group], chosen[group] = getattr(self._objects, group)(chosen.get(group, {}))
        config = self.config([f"{group}={option}" for group, option in options.items() if option])
        return merged({k: v for k, v in config.items() if options.get(k, "") is not None}, chosen)

    def interpolated(
        self, config: dict[str, Any], defaults_for: Callable[[Mapping[str, Any]], Mapping[str, Any]]
    ) -> dict[str, Any]:
        """Return `config` with its `${...}` resolved. It must be the last that this composer gave.

        `defaults_for` is as in `interpolation.interpolate`.
        """
        if not interpolation.has_interpolation(config):
            return config
        with self._composing():
            HydraConfig.instance().set_config(self._last_composed)
            return interpolation.interpolate(config, self._last_composed.hydra, defaults_for)

    def values(self, overrides: Sequence[str]) -> dict[str, Any]:
        """Return the values that the overrides set, as nested dicts, leaving out Hydra's own."""
        ordinary = [override for override in overrides if not arguments.is_for_hydra(override)]
        for override in set(ordinary) - self._values.keys():
            parsed = self._parser.parse_overrides([override])[0]
            self._values[override] = nested({parsed.key_or_group: parsed.value()})
        return merged(*(self._values[override] for override in ordinary))

    def parse(self, typed: Sequence[str], *, multirun: bool) -> list[Override]:
        """Parse the command line's `key=value` arguments into Hydra's overrides."""
        return [arguments.parse(self._parser, argument, multirun=multirun) for argument in typed]

    def expand(self, typed: Sequence[str], *, multirun: bool) -> list[list[str]]:
        """Return a list of overrides for each run that the command line's arguments ask for."""
        parsed = self.parse(typed, multirun=multirun)
        with self._composing():
            return arguments.expand(parsed, lambda key: bool(self.options(key)), multirun=multirun)

    def _composed(
        self, overrides: tuple[str, ...], has_output: bool
    ) -> tuple[dict[str, Any], DictConfig]:
        """Return the config for these overrides twice: as plain dicts, and as Hydra composed it."""
        typed = [override for override in overrides if arguments.is_for_hydra(override)]
        key = "sweep" if self.multirun else "run"
        is_typed = any(override.lstrip("+").startswith(f"hydra.{key}.dir=") for override in typed)
        if is_typed and has_output:
            raise UserError(f"hydra.{key}.dir and output are the same setting; give only one")
        if overrides not in self._configs:
            composed = self.compose(self.structural(overrides))
            config: Any = interpolation.marked(OmegaConf.to_container(composed))
            hydra, choices = config.pop("hydra"), composed.hydra.runtime.choices
            if typed or self.config_dir:
                usual: Any = OmegaConf.to_container(self.compose([], "hydra_settings").hydra)
                hydra_keys.check(hydra, usual, typed, multirun=self.multirun)
            if (root := hydra[key]["dir"]) not in (*hydra_keys.UNSET_FOLDERS, config.get("output")):
                if "output" in config and not is_typed:
                    raise UserError(f"{self.config_name} sets both hydra.{key}.dir and output")
                config["output"] = root
            if "~variant.map" in overrides:
                config = merged(config, {"variant": {"map": None}})
            names = {group: {"name": choices.get(group) or group} for group in GROUPS}
            self._configs[overrides] = merged(names, config), composed
        return self._configs[overrides]

    @contextmanager
    def _composing(self) -> Iterator[None]:
        """Activate our Hydra state for the block, and turn Hydra's errors into UserErrors."""
        try:
            with self.hydra.active():
                yield
        except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
            message = str(error) or str(error.__cause__)
            raise UserError(message.split("\n\nConfig search path")[0].strip()) from error
