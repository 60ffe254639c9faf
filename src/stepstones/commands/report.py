"""`stepstones report`."""

import sys
from argparse import Namespace
from pathlib import Path

from stepstones.analysis.report import Tree
from stepstones.sweeps.notices import compile_notice


def main(arguments: Namespace) -> int:
    tree = Tree(Path(arguments.folder))
    if tree.problems:
        print(f"warning: {tree.left_out}", file=sys.stderr)
    with compile_notice():
        print(f"Report: {tree.write(trust=arguments.trust)}")
    return 0
