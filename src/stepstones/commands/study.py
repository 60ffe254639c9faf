"""`stepstones study`."""

from argparse import Namespace

from stepstones.commands.run import report_errors
from stepstones.config.composer import Composer
from stepstones.studies.choice import build
from stepstones.sweeps.launch import Launcher


def main(arguments: Namespace) -> int:
    composer = Composer(arguments.config_dir)
    overrides = composer.expand(arguments.overrides, multirun=False)[0]
    study = build(composer, arguments.name, composer.values(overrides), arguments.command_line)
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
