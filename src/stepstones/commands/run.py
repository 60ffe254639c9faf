"""`stepstones run`."""

import sys
from argparse import Namespace
from pathlib import Path

import yaml
from hydra.types import RunMode
from omegaconf import DictConfig

from stepstones.config.composer import Composer
from stepstones.config.overrides import is_for_hydra
from stepstones.errors import UserError, is_bug
from stepstones.registry import registry
from stepstones.runs.folder import RunFolder
from stepstones.runs.stored import LOG
from stepstones.sweeps.hydra_jobs import run_single
from stepstones.sweeps.job import Described
from stepstones.sweeps.launch import Launcher
from stepstones.sweeps.plan import Planned, plan
from stepstones.sweeps.run_jobs import RunJob, run_all
from stepstones.sweeps.single import run_here
from stepstones.sweeps.table import summary_table
from stepstones.sweeps.tuning import tune


def main(arguments: Namespace) -> int:
    composer, typed = Composer(arguments.config_dir, arguments.config_name), arguments.overrides
    for problem in registry().problems:
        print(f"warning: {problem}", file=sys.stderr)
    hydra = _hydra_settings(composer, typed)
    if arguments.multirun and hydra.mode == RunMode.RUN and any("hydra.mode" in a for a in typed):
        raise UserError("hydra.mode=RUN cannot go with -m")
    composer.multirun = multirun = arguments.multirun or hydra.mode == RunMode.MULTIRUN
    if multirun and "BasicSweeper" not in hydra.sweeper._target_:
        return _tune(composer, arguments)
    params = [f"{key}={value}" for key, value in (hydra.sweeper.get("params") or {}).items()]
    runs = plan(composer, composer.expand([*params, *typed], multirun=multirun))
    every = [run.settings for run in runs]
    if arguments.cfg:
        print(yaml.safe_dump_all([run.model_dump(mode="json") for run in every], sort_keys=False))
        return 0
    errors: dict[str, str] = {}
    if multirun:
        with _launcher(composer, runs[0]) as launcher:
            errors = run_all(launcher, runs, "Runs", arguments.command_line)
    else:
        _run_one(composer, runs[0], arguments.command_line)
    roots = dict.fromkeys(str(Path(run.output).expanduser()) for run in every)
    print(f"{summary_table(every)}\nResults: {', '.join(roots) if multirun else every[0].folder}")
    return report_errors(errors, f"A run that started has the details in its {LOG}")


def _hydra_settings(composer: Composer, typed: list[str]) -> DictConfig:
    """Hydra's own node, which says whether this is a sweep and who chooses its runs."""
    parsed = composer.parse(typed, multirun=True)
    fixed = [str(each.input_line) for each in parsed if not each.is_sweep_override()]
    overrides = composer.expand([*fixed, *filter(is_for_hydra, typed)], multirun=False)[0]
    hydra: DictConfig = composer.compose(composer.structural(overrides)).hydra
    return hydra


def _launcher(composer: Composer, first: Planned) -> Launcher:
    settings = first.settings
    sweep = Described(settings.model_dump(mode="json"), (), Path(settings.output).expanduser())
    return Launcher(composer, first.overrides, sweep, settings.jobs)


def _run_one(composer: Composer, run: Planned, command: str) -> None:
    job = RunJob(RunFolder(run.settings), command, run.overrides).described()
    master, log = composer.compose_for_hydra(run.overrides), run.settings.folder / LOG
    try:
        run_single(composer, master, job, lambda: run_here(run.settings, command=command).summary)
    except Exception as error:
        if is_bug(error) and log.exists():
            error.add_note(f"the traceback is also in {log}")
        raise


def _tune(composer: Composer, arguments: Namespace) -> int:
    if arguments.cfg:
        raise UserError("--cfg cannot list the runs that a sweeper plugin is yet to choose")
    parsed = composer.parse(arguments.overrides, multirun=True)
    # The first value of each list stands in for it, to find the output and check the rest.
    firsts = [
        f"{each.get_key_element()}={next(each.sweep_string_iterator())}"
        if each.is_sweep_override()
        else str(each.input_line)
        for each in parsed
        if not each.is_sweep_override() or each.is_choice_sweep()
    ]
    first = plan(composer, composer.expand(firsts, multirun=False))[0]
    with _launcher(composer, first) as launcher:
        tune(composer, launcher, [str(each.input_line) for each in parsed], arguments.command_line)
    print(f"Results: {launcher.root}")
    return 0


def report_errors(errors: dict[str, str], advice: str) -> int:
    """List failed jobs. Returns the exit code."""
    if errors:
        lines = [f"  {label}: {error}" for label, error in errors.items()]
        heading = f"error: {len(errors)} failed. {advice}, and the same command tries them again."
        print(heading, *lines, sep="\n", file=sys.stderr)
    return int(bool(errors))
