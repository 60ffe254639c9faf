"""Checks a user's own config files, and gives a main config its default groups."""

import functools
from pathlib import Path
from typing import Any

import yaml
from omegaconf import DictConfig, OmegaConf

from stepstones.errors import UserError

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000  # With aliases expanded, since a few nested ones can give billions.
_DEFAULT_OPTIONS = {"env": "maze_hard", "algorithm": "neat", "variant": "os"}  # As in config.yaml.


def check(path: Path) -> None:
    """Raise a UserError if a config file is too large, is not UTF-8, or is not valid YAML."""
    if not path.is_file():
        return
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} has over {MAX_BYTES:,} bytes, which is too many for a config file")
    try:
        values = _count(yaml.compose(path.read_text("utf-8"), yaml.SafeLoader))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text, perhaps UTF-16. Save it as UTF-8") from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply, or has an alias inside itself") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if values > MAX_VALUES:
        raise UserError(f"{path} has over {MAX_VALUES:,} values, with its aliases written out")


def with_defaults(config: DictConfig) -> DictConfig:
    """Return a main config with a `defaults` list, adding one if it has none.

    The list chooses an option for each group that the config does not define completely. The
    config may name that option, as in `env: keepaway_3v2` or `env: {name: keepaway_3v2, ...}`.
    """
    values: Any = OmegaConf.to_container(config)
    if "defaults" in values:
        return config
    defaults: list[Any] = []
    for group, option in _DEFAULT_OPTIONS.items():
        chosen = (
            {"name": values.pop(group)} if isinstance(values.get(group), str) else values.get(group)
        )
        chosen = chosen if isinstance(chosen, dict) else {}
        is_complete = "kind" in chosen or ("name" in chosen and "scorer" in chosen)
        if not is_complete:
            defaults.append({group: chosen.pop("name", option)})
    return DictConfig({"defaults": [*defaults, "hydra_settings", "_self_"], **values})


def _count(root: yaml.Node | None) -> int:
    """Return the number of values in a YAML document, counting an alias each time it is used."""

    @functools.cache
    def size(node: yaml.Node) -> int:
        if isinstance(node, yaml.MappingNode):
            return 1 + sum(size(key) + size(value) for key, value in node.value)
        return 1 + (sum(map(size, node.value)) if isinstance(node, yaml.SequenceNode) else 0)

    return size(root) if root else 0
