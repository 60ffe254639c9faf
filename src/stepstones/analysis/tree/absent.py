"""Detects runs whose folders are missing, by inferring which seeds their sweep had."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from stepstones.analysis.tree.comparisons import EnvRuns
from stepstones.analysis.tree.records import Problem, Record

_SEEDS = re.compile(r"(?<![\w.])seed=(?:range\((?P<range>[\d, ]+)\)|(?P<list>\d+(?:,\d+)+))")
_RUN_FOLDER = re.compile(r"seed\d+(-[0-9a-f]{10})")
_MOST_SEEDS = 10_000  # A longer range of seeds in a command is cut to this many.


def absent_runs(comparisons: Sequence[EnvRuns], problems: Sequence[Problem]) -> list[Problem]:
    """Return a problem for each seed that a variant lacks, unless `problems` already has that run.

    A variant is expected to have the seeds that its command swept. Without such a command, it is
    expected to have the seeds of every variant with which it shares one, and any that fill small
    gaps between its seeds.
    """
    found, listed = [], [PurePosixPath(problem.folder) for problem in problems]
    for comparison in comparisons:
        every = [{record.seed for record in runs} for runs in comparison.variants.values()]
        for (label, records), seeds in zip(comparison.variants.items(), every, strict=True):
            expected, reason = _swept_seeds(records), "its command swept"
            if not expected:
                expected = _gaps(seeds).union(*(others for others in every if others & seeds))
                reason = "the other runs lead one to expect"
            is_whole_tree = records[0].folder == "."  # The user asked for this one run.
            for seed in () if is_whole_tree else sorted(expected - seeds):
                folder, is_exact = _folder_of(seed, records[0])
                if not any(
                    path.name == folder.name if is_exact else path.name.startswith(folder.name[:-1])
                    for path in listed
                    if path.parent.name == folder.parent.name
                ):
                    detail = f"{label} has no folder for seed {seed}, which {reason}"
                    found.append(Problem(str(folder), "missing", detail))
    return found


def _swept_seeds(records: Sequence[Record]) -> set[int]:
    """Return the seeds in a `seed=range(...)` or `seed=1,2,3` of these runs' commands, if any."""
    seeds: set[int] = set()
    for command in {record.summary["command"] or "" for record in records}:
        for match in list(_SEEDS.finditer(command))[-1:]:
            numbers = [int(n) for n in re.findall(r"\d{1,18}", match["range"] or match["list"])]
            if match["list"]:
                seeds.update(numbers)
            elif 0 < len(numbers) <= 3 and numbers[2:] != [0]:
                seeds.update(range(*numbers)[:_MOST_SEEDS])
    # Runs that were copied and given other seeds still have the command of their original.
    return seeds if any(record.seed in seeds for record in records) else set()


def _gaps(seeds: set[int]) -> set[int]:
    """Return the whole range of the seeds if two thirds of it are present, and otherwise none."""
    span = range(min(seeds), max(seeds) + 1)
    return set(span) if 2 * (span.stop - span.start) <= 3 * len(seeds) else set()


def _folder_of(seed: int, sibling: Record) -> tuple[PurePosixPath, bool]:
    """Return the folder that `sibling` would have with another seed, and whether that is exact.

    The folders of one variant all end in the same digest. If the sibling's has been renamed, the
    digest is unknown, and the result has `*` in its place.
    """
    path = PurePosixPath(sibling.folder)
    match = _RUN_FOLDER.fullmatch(path.name)
    return path.parent / f"seed{seed}{match[1] if match else '-*'}", bool(match)
