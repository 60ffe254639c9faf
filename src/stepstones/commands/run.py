"""`stepstones run`."""

import sys
from argparse import Namespace
from pathlib import Path

import yaml
from hydra.types import RunMode

from stepstones.config.composer import Composer
from stepstones.errors import is_bug
from stepstones.registry import registry
from stepstones.runs.stored import LOG
from stepstones.sweeps.plan import plan
from stepstones.sweeps.single import run_here
from stepstones.sweeps.table import summary_table


def main(arguments: Namespace) -> int:
    composer = Composer(arguments.config_dir, arguments.config_name)
    overrides, multirun = list(arguments.overrides), arguments.multirun
    if arguments.config_name != "config":  # The user's file may hold a sweep.
        hydra = composer.compose([], RunMode.MULTIRUN).hydra
        overrides[:0] = [f"{key}={value}" for key, value in (hydra.sweeper.params or {}).items()]
        multirun |= hydra.mode == RunMode.MULTIRUN
    jobs = composer.expand(overrides, multirun=multirun)
    runs = plan(composer, jobs)
    for problem in registry().problems:
        print(f"warning: {problem}", file=sys.stderr)
    if arguments.cfg:
        print(yaml.safe_dump_all([run.model_dump(mode="json") for run in runs], sort_keys=False))
        return 0

    errors: dict[str, str] = {}
    if multirun:
        from stepstones.sweeps.jobs import run_all
        from stepstones.sweeps.launch import Launcher

        results = Path(runs[0].output).expanduser()
        launcher = Launcher(composer, jobs[0], results, runs[0].jobs)
        errors = run_all(launcher, runs, "Runs", arguments.command_line)
    else:
        results = runs[0].folder
        try:
            run_here(runs[0], command=arguments.command_line)
        except Exception as error:
            if (results / LOG).exists() and is_bug(error):
                error.add_note(f"the traceback is also in {results / LOG}")
            raise
    print(f"{summary_table(runs)}\nResults: {results}")
    return report_errors(errors, f"A run that started has the details in its {LOG}")


def report_errors(errors: dict[str, str], advice: str) -> int:
    """List failed jobs. Returns the exit code."""
    if errors:
        lines = [f"  {label}: {error}" for label, error in errors.items()]
        heading = f"error: {len(errors)} failed. {advice}, and the same command tries them again."
        print(heading, *lines, sep="\n", file=sys.stderr)
    return int(bool(errors))
