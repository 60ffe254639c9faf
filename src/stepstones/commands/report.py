"""`stepstones report`: writes the report on the runs below a folder."""

import sys
from argparse import Namespace
from pathlib import Path

from stepstones.analysis.report import Tree
from stepstones.sweeps.notices import compile_notice


def main(arguments: Namespace) -> int:
    metrics = {column: column for column in arguments.metric}
    tree = Tree(Path(arguments.folder), metrics=metrics, baseline=arguments.baseline)
    if tree.problems:
        print(f"warning: {tree.left_out}", file=sys.stderr)
    with compile_notice():
        print(f"Report: {tree.write(trust=arguments.trust)}")
    return 0
