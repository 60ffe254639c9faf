"""Measure speed against baselines, and print Markdown."""

import argparse
import os
import platform
import re
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks import earlier, generations, outside, processes, rates, simulations

PARTS = {
    "rates": rates.table,
    "kheperax": rates.against_kheperax,
    "vmas": rates.against_vmas,
    "earlier": earlier.table,
    "first": processes.first_result,
    "generation": generations.table,
    "start": processes.start_up,
    "scaling": processes.scaling,
    "teams": rates.team_sizes,
    "cores": processes.two_cores,
    "outside": outside.table,
    "envpool": outside.envpool_table,
    "neat-python": outside.against_neat_python,
    "simulation": simulations.against_gym,
    "gymnax": simulations.against_gymnax,
    "growth": simulations.growth,
    "avx2": processes.avx2,
}
ON_TWO_CORES = ("first", "cores", "outside", "neat-python")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; or all")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--commit", help=f"for `earlier`; by default {earlier.RELEASE}")
    arguments = parser.parse_args()
    if arguments.commit:
        if "earlier" not in (arguments.parts or PARTS):
            parser.error("--commit goes with the part `earlier`")
        PARTS["earlier"] = partial(earlier.table, commit=arguments.commit)
    if arguments.repeats < 1 or set(arguments.parts) - set(PARTS):
        parser.error(f"give 1 or more repeats, and parts among {', '.join(PARTS)}")

    cpu = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1]
    print(f"{cpu}; Python {platform.python_version()}; numba {version('numba')}")
    cores = sorted(os.sched_getaffinity(0))
    for name in arguments.parts or PARTS:
        os.sched_setaffinity(0, cores[: 2 if name in ON_TWO_CORES else 1])
        print(f"\n## {name}\n")
        for line in PARTS[name](arguments.repeats):
            print(line, flush=True)


main()
