"""Builds a study from its name and the user's overrides."""

from collections.abc import Mapping
from typing import Any

from omegaconf import OmegaConf

from stepstones.config.composer import Composer, nested
from stepstones.contracts.registrar import require_subclass, type_argument
from stepstones.contracts.settings import merged, validated
from stepstones.errors import UserError, unknown
from stepstones.registry import registry
from stepstones.studies.base import Protocol, Study

_SCALES = ("quick", "paper")


def build(
    composer: Composer, name: str, chosen: Mapping[str, Any], command: str | None = None
) -> Study[Any]:
    """Return the study of this name, with its settings checked.

    From weakest to strongest, the settings are the study's common keys, the keys of the chosen
    scale, and `chosen`. The first two come from `study/NAME.yaml`, whose `kind` names a registered
    study. Without such a file, they come from the registration itself.
    """
    files, registered = composer.options("study"), registry().entries["study"]
    if not isinstance(name, str) or name not in {*files, *registered}:
        problem = unknown("study", name, sorted({*files, *registered}))
        raise UserError("\n".join([problem, *registry().problems]))
    file: Any = {"kind": name}
    if name in files:
        file = OmegaConf.to_container(composer.compose([f"+study={name}"]).study, resolve=True)
    entry = registry().find("study", file.pop("kind", None))
    study_type, keys = entry.load(), merged(entry.config, file)
    require_subclass(f"study {entry.name}", study_type, Study)

    scale = chosen.get("scale", "quick")
    if scale not in _SCALES:
        raise UserError(unknown("scale", scale, _SCALES))
    scales = {each: keys.pop(each, {}) for each in _SCALES}
    defaults = {"name": name, "scale": scale, "output": f"runs/{name}_{scale}"}
    values = merged(defaults, keys, scales[scale], nested(chosen))
    protocol = validated(type_argument(study_type, Protocol), values)
    study: Study[Any] = study_type(protocol, composer, command)
    return study
