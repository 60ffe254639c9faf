"""`stepstones run`: does a single run, a sweep or a tuning."""

import sys
from argparse import Namespace
from pathlib import Path

import yaml

from stepstones.config.composer import Composer
from stepstones.errors import UserError, is_bug
from stepstones.registry import registry
from stepstones.runs.folder import RunFolder
from stepstones.runs.stored import LOG
from stepstones.sweeps.hydra_adapter import as_single_run, mode_of
from stepstones.sweeps.job import Job
from stepstones.sweeps.launch import Errors, Launcher, run_alone
from stepstones.sweeps.plan import Planned, plan
from stepstones.sweeps.table import summary_table
from stepstones.sweeps.tuning import tune


def main(arguments: Namespace) -> int:
    """Do the runs that the arguments ask for, print their results, and return the exit code."""
    composer = Composer(arguments.config_dir, arguments.config_name)
    typed, command = arguments.overrides, arguments.command_line
    for problem in registry().problems:
        print(f"warning: {problem}", file=sys.stderr)
    mode = mode_of(composer, typed, multirun=arguments.multirun)
    composer.multirun = mode.multirun
    if mode.is_tuning:
        if arguments.cfg:
            raise UserError("--cfg cannot list the runs that a sweeper plugin is yet to choose")
        print(f"Results: {tune(composer, typed, mode.params, command)}")
        return 0

    runs = plan(composer, composer.expand([*mode.params, *typed], multirun=mode.multirun))
    every = [run.settings for run in runs]
    if arguments.cfg:
        print(yaml.safe_dump_all([run.model_dump(mode="json") for run in every], sort_keys=False))
        return 0
    if mode.multirun:
        with Launcher.for_runs(composer, runs[0]) as launcher:
            errors = launcher.finish(runs, "Runs", command)
        place = ", ".join(dict.fromkeys(str(Path(run.output).expanduser()) for run in every))
    else:
        _run_one(composer, runs[0], command)
        errors, place = {}, str(every[0].folder)
    print(f"{summary_table(every)}\nResults: {place}")
    return report_errors(errors, f"A run that started has the details in its {LOG}")


def _run_one(composer: Composer, run: Planned, command: str) -> None:
    """Do a single run in this process, with Hydra's callbacks and logging."""
    job, log = (
        Job.of_run(RunFolder(run.settings), command, run.overrides),
        run.settings.folder / LOG,
    )
    try:
        as_single_run(composer, job, lambda: run_alone(run.settings, command=command).summary)
    except Exception as error:
        if is_bug(error) and log.exists():
            error.add_note(f"the traceback is also in {log}")
        raise


def report_errors(errors: Errors, advice: str) -> int:
    """Print `advice` and the failed jobs on standard error, and return 1; or return 0 if none."""
    if errors:
        lines = [f"  {key}: {error}" for key, error in errors.items()]
        heading = f"error: {len(errors)} failed. {advice}, and the same command tries them again."
        print(heading, *lines, sep="\n", file=sys.stderr)
    return int(bool(errors))
