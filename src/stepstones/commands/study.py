"""`stepstones study`."""

import pkgutil
from argparse import Namespace
from typing import Any

from omegaconf import OmegaConf

from stepstones.commands.run import report_errors
from stepstones.config.composer import Composer
from stepstones.contracts.settings import merged, validated
from stepstones.errors import unknown
from stepstones.studies.base import Study
from stepstones.sweeps.launch import Launcher

_KINDS = {
    "maze_deception": "lehman_stanley.protocol:MazeDeception",
    "maze_transfer": "velez_clune.protocol:MazeTransfer",
    "keepaway": "breytenbach.protocol:Keepaway",
    "keepaway_select": "breytenbach.protocol:KeepawaySelect",
    "keepaway_transfer": "breytenbach.larger_teams:KeepawayTransfer",
    "maze_generalisation": "velez_clune.other_mazes:MazeGeneralisation",
}
_SCALES = ("quick", "paper")


def build(
    composer: Composer, name: str, overrides: list[str], command: str | None = None
) -> Study[Any]:
    """The study in `study/NAME.yaml`: its common keys, then its scale's, then the overrides."""
    if name not in composer.options("study"):
        raise ValueError(unknown("study", name, composer.options("study")))
    file: Any = OmegaConf.to_container(composer.compose([f"+study={name}"]).study, resolve=True)
    chosen = composer.values(overrides)
    scale, kind = chosen.get("scale", "quick"), file.pop("kind", None)
    if scale not in _SCALES:
        raise ValueError(unknown("scale", scale, _SCALES))
    if kind not in _KINDS:
        raise ValueError(unknown("kind of study", kind, _KINDS))
    scales = {each: file.pop(each, {}) for each in _SCALES}
    defaults = {"name": name, "scale": scale, "output": f"runs/{name}_{scale}"}
    study_type = pkgutil.resolve_name(f"stepstones.studies.{_KINDS[kind]}")
    protocol = validated(study_type.protocol_type, merged(defaults, file, scales[scale], chosen))
    study: Study[Any] = study_type(protocol, composer, command)
    return study


def main(arguments: Namespace) -> int:
    composer = Composer(arguments.config_dir)
    overrides = composer.expand(arguments.overrides, multirun=False)[0]
    study = build(composer, arguments.name, overrides, arguments.command_line)
    if arguments.redraw:
        study.adopt_stored_protocol()
    else:
        study.run(Launcher(composer, overrides, study.folder, study.protocol.jobs))
    code = report_errors(study.errors, "The tables have the rest")
    if code and not study.ledger.finished():
        return code

    from stepstones.studies.report import write

    print(f"Report: {write(study)}")
    return code
