"""The command line. It imports only what the chosen command needs."""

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
    """Its help ends with what is installed, which is looked up only if help is asked for."""

    lists_options = False

    def format_help(self) -> str:
        if not self.lists_options:
            return super().format_help()
        from stepstones.commands.listing import overview

        return f"{super().format_help()}\n{overview()}\n\n{_EXAMPLES}"


def _parsers() -> tuple[_Parser, dict[str, _Parser]]:
    parser = _Parser(prog="stepstones", description="Neuroevolution studies on a laptop.")
    parser.add_argument("--version", action="version", version=__version__)
    group = parser.add_subparsers(dest="command", metavar="COMMAND")
    commands = {}

    def add(name: str, purpose: str, module: str | None = None) -> _Parser:
        commands[name] = group.add_parser(name, help=purpose, description=purpose)
        commands[name].set_defaults(module=module or name)
        commands[name].add_argument(
            "--traceback", action="store_true", help="show where an error was raised"
        )
        return commands[name]

    run = add("run", "run, resume or extend a search; with -m, a sweep")
    run.add_argument(
        "-m", "--multirun", action="store_true", help="run every combination of values"
    )
    run.add_argument("-cn", "--config-name", default="config", help="your own main config file")
    run.add_argument(
        "-c", "--cfg", nargs="?", const="job", choices=["job"], help="only print the settings"
    )
    parser.lists_options = run.lists_options = True

    study = add("study", "run a named study and write its report")
    study.add_argument("name", help="see `stepstones list`")
    study.add_argument(
        "--redraw", action="store_true", help="only redraw from the tables in output"
    )

    report = add("report", "write DIR/report/index.html, with figures and tables")
    report.add_argument("folder", metavar="DIR", help="any tree of runs")
    report.add_argument(
        "--metric",
        action="append",
        default=[],
        metavar="COLUMN",
        help="also compare the last value of this logged column; may be repeated",
    )
    report.add_argument("--baseline", metavar="LABEL", help="test the others against this variant")

    replay = add("replay", "play a run's champion to a GIF or a window")
    replay.add_argument("folder", metavar="RUN")
    replay.add_argument("--out", metavar="FILE.gif", help="without it, a window opens")
    replay.add_argument("--cell", type=int, help="play this cell's elite; see elites.csv")
    replay.add_argument("--seconds", type=float, default=60, help="the most play to show (60)")

    evaluate = add("evaluate", "test a run's champion on fresh episodes")
    evaluate.add_argument("folder", metavar="RUN")
    evaluate.add_argument("--episodes", type=int, metavar="N", help="500, or 1 without noise")
    evaluate.add_argument("--json", action="store_true", help="print JSON")

    export = add("export", "write a run's champion as a Python file that needs only NumPy")
    export.add_argument("folder", metavar="RUN")
    export.add_argument("--out", metavar="FILE.py", default="policy.py", help="policy.py")
    export.add_argument("--cell", type=int, help="export this cell's elite; see elites.csv")

    compiling = add("compile", "compile kernels now, so that no later run has to")
    compiling.add_argument("names", nargs="*", metavar="NAME", help="envs and algorithms; or all")
    compiling.add_argument("--jobs", type=int, metavar="N", help="processes; one a core")

    listing = add("list", "show what is installed, or every setting", "listing")
    listing.add_argument("topic", nargs="?", help="`settings`, or an env or a part")

    for command in (replay, export):
        command.add_argument(
            "--front", type=int, metavar="ROW", help="or this row of front.csv, from 0"
        )
    for command in (replay, evaluate):
        command.add_argument("--env", metavar="NAME", help="play another environment")
        command.add_argument("--seed", type=int, default=0, help="chooses the episodes")
    for command in (replay, evaluate, report):
        command.add_argument(
            "--trust", action="store_true", help="let a stored env.id import its module"
        )
    for command in (run, study, listing):
        command.add_argument("-cd", "--config-dir", help="a folder with your own config files")
    for command in (run, study, replay, evaluate):
        command.add_argument("overrides", nargs="*", metavar="key=value", help="settings")
    return parser, commands


def _one_line(message: object, *place: object, **line: object) -> str:
    return f"warning: {message}\n"


@seldom_collected()
def main(argv: Sequence[str] | None = None) -> int:
    """Exit codes: 0, 1 if something failed or was refused, 2 for bad usage, 130 if interrupted."""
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
