"""Parses the command line and calls the chosen command, importing only what that needs."""

import argparse
import shlex
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module

from stepstones import __version__
from stepstones.errors import describe, is_bug
from stepstones.garbage import seldom_collected

_EXAMPLES = """examples:
  stepstones run env=maze_hard algorithm=neat variant=ns seed=1 output=runs/first
  stepstones run -m env=maze_medium,maze_hard variant=os,ns,me_ns 'seed=range(10)' output=runs/sweep
  stepstones report runs/sweep
  stepstones list settings
"""


class _Parser(argparse.ArgumentParser):
    """An argument parser whose help can end with the installed envs, algorithms and variants.

    Those are looked up only when help is printed, since loading the plugins takes time.
    """

    lists_options = False

    def format_help(self) -> str:
        if not self.lists_options:
            return super().format_help()
        from stepstones.commands.listing import overview

        return f"{super().format_help()}\n{overview()}\n\n{_EXAMPLES}"


def _parsers() -> tuple[_Parser, dict[str, _Parser]]:
    """Return the main parser, and each command's parser by the command's name."""
    parser = _Parser(prog="stepstones", description="Neuroevolution studies on a laptop.")
    parser.add_argument("--version", action="version", version=__version__)
    group = parser.add_subparsers(dest="command", metavar="COMMAND")
    commands = {}

    def add(name: str, purpose: str, module: str | None = None) -> _Parser:
        commands[name] = group.add_parser(name, help=purpose, description=purpose)
        commands[name].set_defaults(module=module or name)
        commands[name].add_argument(
            "--traceback", action="store_true", help="print the traceback of any error"
        )
        return commands[name]

    run = add("run", "run, resume or extend a search, or with -m a sweep of many")
    run.add_argument(
        "-m",
        "--multirun",
        action="store_true",
        help="run every combination of values, as in seed=1,2",
    )
    run.add_argument(
        "-cn",
        "--config-name",
        default="config",
        help="the name or path of your own main config file",
    )
    run.add_argument(
        "-c",
        "--cfg",
        nargs="?",
        const="job",
        choices=["job"],
        help="print the settings, and run nothing",
    )
    parser.lists_options = run.lists_options = True

    study = add("study", "run a named study and write its report")
    study.add_argument("name", help="a study that `stepstones list` shows")
    study.add_argument(
        "--redraw", action="store_true", help="run nothing; rewrite the report from stored results"
    )

    report = add("report", "write statistics and figures on runs to DIR/report/index.html")
    report.add_argument("folder", metavar="DIR", help="a folder with runs anywhere below it")
    report.add_argument(
        "--metric",
        action="append",
        default=[],
        metavar="COLUMN",
        help="also compare the last value of this logged column; may be repeated",
    )
    report.add_argument(
        "--baseline", metavar="LABEL", help="test each variant against this one, not all pairs"
    )

    replay = add("replay", "show an episode of a run's champion, in a window or as a GIF")
    replay.add_argument("folder", metavar="RUN", help="a run's folder")
    replay.add_argument(
        "--out", metavar="FILE.gif", help="write this GIF instead of opening a window"
    )
    replay.add_argument("--cell", type=int, help="play the elite of this cell of elites.csv")
    replay.add_argument(
        "--seconds", type=float, default=60, help="show at most this many seconds (default: 60)"
    )

    evaluate = add("evaluate", "test a run's champion on fresh episodes")
    evaluate.add_argument("folder", metavar="RUN", help="a run's folder")
    evaluate.add_argument(
        "--episodes",
        type=int,
        metavar="N",
        help="episodes to play (default: 500, or 1 if the task has no noise)",
    )
    evaluate.add_argument("--json", action="store_true", help="print the result as JSON")

    export = add("export", "write a run's champion as a Python file that needs only NumPy")
    export.add_argument("folder", metavar="RUN", help="a run's folder, or a champion.json")
    export.add_argument(
        "--out",
        metavar="FILE.py",
        default="policy.py",
        help="the file to write (default: policy.py)",
    )
    export.add_argument("--cell", type=int, help="export the elite of this cell of elites.csv")

    compiling = add(
        "compile", "compile and cache the numba kernels, so that later runs start at once"
    )
    compiling.add_argument(
        "names", nargs="*", metavar="NAME", help="envs and algorithms to compile (default: all)"
    )
    compiling.add_argument(
        "--jobs", type=int, metavar="N", help="processes to use (default: one per core)"
    )

    listing = add(
        "list", "list the installed envs, parts and studies, or their settings", "listing"
    )
    listing.add_argument(
        "topic",
        nargs="?",
        help="`settings` for a run's keys, or the name of an env or a part for its keys",
    )

    for command in (replay, export):
        command.add_argument(
            "--front",
            type=int,
            metavar="ROW",
            help="use the genome in this row of front.csv, counted from 0",
        )
    for command in (replay, evaluate):
        command.add_argument(
            "--env", metavar="NAME", help="play in this env instead of the run's own"
        )
        command.add_argument(
            "--seed", type=int, default=0, help="the seed that chooses the episodes (default: 0)"
        )
    for command in (replay, evaluate, report):
        command.add_argument(
            "--trust",
            action="store_true",
            help="allow a stored env to import its module or take kwargs, which can run any code",
        )
    for command in (run, study, listing):
        command.add_argument("-cd", "--config-dir", help="a folder with your own config files")
    for command, meaning in (
        (run, "settings, which `stepstones list settings` shows"),
        (study, "settings of the study, such as scale=paper"),
        (replay, "changes to the env, such as env.max_steps=200"),
        (evaluate, "changes to the env, such as env.max_steps=200"),
    ):
        command.add_argument("overrides", nargs="*", metavar="key=value", help=meaning)
    return parser, commands


def _one_line(message: object, *place: object, **line: object) -> str:
    """Format a warning as one line, without its source location."""
    return f"warning: {message}\n"


@seldom_collected()
def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, or else in `sys.argv`, and return its exit code.

    The code is 0 for success, 1 if something failed or was refused, 2 for bad usage, and 130 if
    the command was interrupted.
    """
    argv = list(sys.argv[1:] if argv is None else argv)
    parser, commands = _parsers()
    if not argv or argv[0] not in commands:
        parser.parse_args(argv)
        parser.print_help()
        return 2
    arguments = commands[argv[0]].parse_intermixed_args(argv[1:])
    arguments.command_line = shlex.join(["stepstones", *argv])
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
    plain_warnings, warnings.formatwarning = warnings.formatwarning, _one_line
    try:
        return int(import_module(f"stepstones.commands.{arguments.module}").main(arguments))
    except KeyboardInterrupt:
        kept = "what is compiled" if argv[0] == "compile" else "the last checkpoint"
        print(f"\nInterrupted. The same command goes on from {kept}.", file=sys.stderr)
        return 130
    except Exception as error:
        if arguments.traceback or is_bug(error):
            traceback.print_exc()
        print(f"error: {describe(error)}", file=sys.stderr)
        return 1
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
        warnings.formatwarning = plain_warnings
