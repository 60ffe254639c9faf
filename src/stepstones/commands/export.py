"""`stepstones export`: writes a run's champion as a stand-alone Python file."""

from argparse import Namespace

from stepstones.runs.export import export
from stepstones.sweeps.notices import compile_notice


def main(arguments: Namespace) -> int:
    with compile_notice():
        path = export(arguments.folder, arguments.out, cell=arguments.cell, front=arguments.front)
    print(f"Wrote {path}")
    return 0
