"""`stepstones study`: runs a named study and writes its report."""

from argparse import Namespace

from stepstones.commands.run import report_errors
from stepstones.config.composer import Composer
from stepstones.config.overrides import is_for_hydra
from stepstones.errors import UserError
from stepstones.studies.choice import build


def main(arguments: Namespace) -> int:
    composer = Composer(arguments.config_dir)
    composer.multirun = True
    if any(
        "hydra.sweep.dir" in override or "hydra.sweeper.params" in override
        for override in arguments.overrides
    ):
        raise UserError(
            "hydra.sweep.dir and hydra.sweeper.params do not apply to a study; set output"
        )
    overrides = composer.expand(arguments.overrides, multirun=False)[0]
    study = build(composer, arguments.name, composer.values(overrides), arguments.command_line)
    if arguments.redraw:
        study.adopt_stored_protocol()
    else:
        study.run(list(filter(is_for_hydra, overrides)))
    code = report_errors(study.errors, "The tables have the rest")
    if code and not study.ledger.finished():
        return code

    from stepstones.studies.report import write

    print(f"Report: {write(study)}")
    return code
