"""Holds every use of Hydra's and OmegaConf's private API, so that an upgrade affects one file."""

import contextlib
import copy
import dataclasses
import datetime
import re
import threading
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from hydra import version
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins import file_config_source, structured_config_source
from hydra._internal.core_plugins import importlib_resources_config_source as package_source
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn, setup_globals
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import DictConfig, OmegaConf
from omegaconf.basecontainer import BaseContainer

from stepstones.config import hydra_keys, user_files

__all__ = ["Callbacks", "IsolatedHydra", "error_of", "launching_with", "new_loader"]

_lock = threading.RLock()
_FIXED = ("hydra", "main", "schema")  # The providers of Hydra's configs, ours, and stored ones.
_CHOICE = re.compile(r"\+?(env|algorithm|variant|study|hydra/launcher)=(\w+)")


class FileConfigSource(file_config_source.FileConfigSource):
    """A config source that checks the user's files before Hydra reads them.

    Hydra requires the class to have this name.
    """

    def load_config(self, config_path: str) -> ConfigResult:
        user_files.check(Path(self.path, self._normalize_file_name(config_path)))
        result = super().load_config(config_path)
        if "/" in config_path or not isinstance(result.config, DictConfig):
            return result
        return dataclasses.replace(result, config=user_files.with_defaults(result.config))

    def _normalize_file_name(self, filename: str) -> str:  # type: ignore[override]
        stem = filename.removesuffix(".yaml")
        names = (f"{stem}.yaml", filename, f"{stem}.yml")
        yaml_files = (n for n in names if n.lower().endswith((".yaml", ".yml")))
        return next((n for n in yaml_files if Path(self.path, n).is_file()), names[0])


class StructuredConfigSource(structured_config_source.StructuredConfigSource):
    """A config source for plugins' configs, in which sweepers maximise by default.

    If a composed sweeper still minimises, the user asked for it, and a tuning can refuse that.
    Hydra requires the class to have this name.
    """

    def __deepcopy__(self, memo: object) -> "StructuredConfigSource":
        """Return `self`, or each of Hydra's frequent copies would copy all stored configs."""
        return self

    def load_config(self, config_path: str) -> ConfigResult:
        result = super().load_config(config_path)  # A copy of what is stored.
        if config_path.startswith("hydra/sweeper/"):
            for key, value in hydra_keys.MAXIMISING.items():
                if OmegaConf.select(result.config, key) is not None:
                    OmegaConf.update(result.config, key, value)
        return result


def _package_source_without(hidden: Collection[str]) -> type[ConfigSource]:
    """Return a config source for packages' files that ignores our files at the `hidden` paths."""

    class ImportlibResourcesConfigSource(package_source.ImportlibResourcesConfigSource):
        def is_config(self, config_path: str) -> bool:
            is_hidden = self.provider == "main" and config_path.removesuffix(".yaml") in hidden
            return not is_hidden and super().is_config(config_path)

    return ImportlibResourcesConfigSource


class _CachingLoader(ConfigLoaderImpl):
    """A config loader that composes each combination of options only once in a process.

    Composing takes longer than a small run does. This loader is used only when there are no user
    files, which could change between calls.
    """

    _composed: ClassVar[dict[str, DictConfig]] = {}

    def load_configuration(
        self, config_name: str | None, overrides: list[str], *arguments: Any, **options: Any
    ) -> DictConfig:
        choices = [_CHOICE.fullmatch(override) for override in overrides]
        if not all(choices):
            return super().load_configuration(config_name, overrides, *arguments, **options)
        stored = ConfigStore.instance().repo  # What a plugin or a script has registered.
        nodes = [stored.get(each[1], {}).get(f"{each[2]}.yaml") for each in filter(None, choices)]
        key = repr((config_name, overrides, nodes, arguments, options))
        if key not in self._composed:
            config = super().load_configuration(config_name, overrides, *arguments, **options)
            self._composed[key] = config
        config = copy.deepcopy(self._composed[key])
        config.hydra.runtime.cwd = str(Path.cwd())
        return config


class IsolatedHydra:
    """A private copy of Hydra's global state, so that a host application's Hydra is unaffected.

    Args:
        started: The time that `${now:...}` gives.
        ours: For each config group, the options that have files in our package. Configs that the
            host has stored under those names, or outside any group, are left out of the copy.
        hidden: Files of ours to ignore because a user has registered their name, as "env/arm".
    """

    def __init__(
        self, started: datetime.datetime, ours: Mapping[str, list[str]], hidden: Collection[str]
    ) -> None:
        with _lock:
            plugins, stored = Plugins.instance(), ConfigStore.instance().repo
            sources = copy.copy(SourcesRegistry.instance())
            sources.types = sources.types | {
                "file": FileConfigSource,
                "structured": StructuredConfigSource,
            }
            if hidden:
                sources.types["pkg"] = _package_source_without(hidden)
            self._state = (
                {Plugins: plugins, SourcesRegistry: sources},
                dict(BaseContainer._resolvers),
            )
        with self.active():
            for group, options in stored.items():
                if isinstance(options, dict):
                    taken = [f"{name}.yaml" for name in ours.get(group, ())]
                    visible = {name: node for name, node in options.items() if name not in taken}
                    ConfigStore.instance().repo[group] = visible
            version.setbase("1.3")
            setup_globals()
            OmegaConf.register_new_resolver(
                "now", lambda form: started.strftime(form), replace=True
            )

    @contextlib.contextmanager
    def active(self, *, with_store: bool = True) -> Iterator[None]:
        """Swap this state into Hydra's globals for the block, under a lock.

        `with_store=False` leaves out the config store, which a launcher would copy for each job.
        """
        instances, resolvers = self._state
        if not with_store:
            instances = {kind: each for kind, each in instances.items() if kind is not ConfigStore}
        with _lock:
            outside = Singleton._instances, BaseContainer._resolvers
            Singleton._instances, BaseContainer._resolvers = instances, resolvers  # type: ignore[assignment]
            try:
                yield
            finally:
                Singleton._instances, BaseContainer._resolvers = outside


def new_loader(config_dir: Path | None) -> ConfigLoader:
    """Return a loader that looks in the user's folder, and then in ours."""
    search_path = create_config_search_path("pkg://stepstones.conf")
    if config_dir is not None:
        search_path.prepend("command-line", f"file://{config_dir.absolute()}", "main")
    has_only_our_files = all(each.provider in _FIXED for each in search_path.get_path())
    return (_CachingLoader if has_only_our_files else ConfigLoaderImpl)(search_path)


@contextlib.contextmanager
def launching_with(launcher: object) -> Iterator[None]:
    """Make sweepers use `launcher` during the block. Use it inside `IsolatedHydra.active`."""
    plugins: Any = copy.copy(Plugins.instance())
    plugins.instantiate_launcher = lambda *arguments, **options: launcher
    outside = Singleton._instances
    Singleton._instances = outside | {Plugins: plugins}
    try:
        yield
    finally:
        Singleton._instances = outside


def error_of(result: JobReturn) -> Any:
    """Return the exception of a failed job. Hydra's `return_value` would print and raise it."""
    return result._return_value
