"""Hydra config groups, and the entry point that registers their envs and variants."""

from importlib.resources import files

import yaml

from stepstones.contracts import Registrar


def register(registrar: Registrar) -> None:
    """Register each file in `conf/env` and `conf/variant` as an option of that group."""
    for group, add in (("env", registrar.env), ("variant", registrar.variant)):
        for file in files(__name__).joinpath(group).iterdir():
            add(file.name.removesuffix(".yaml"), **yaml.safe_load(file.read_text("utf-8")))
