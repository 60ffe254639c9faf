"""Time `stepstones report` on trees of several sizes, made by copying a few finished runs."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

import stepstones
from stepstones.runs.stored import CONFIG, SUMMARY


def replicate(source: Path, target: Path, count: int) -> None:
    """Fill `target` with `count` runs, shared evenly among the variants under `source`."""
    runs = stepstones.results(source)
    if runs.empty or not (finished := runs["status"] == "finished").any():
        raise SystemExit(f"there is no finished run under {source}")
    variants = runs[finished].groupby("variant")["folder"].agg(list).tolist()
    for index in range(count):
        seed, variant = divmod(index, len(variants))
        folder = target / str(variant) / f"seed{seed}"
        original = variants[variant][seed % len(variants[variant])]
        shutil.copytree(original, folder, ignore=shutil.ignore_patterns("*.npz"))
        for name, read, write in (
            (SUMMARY, json.loads, json.dumps),
            (CONFIG, yaml.safe_load, yaml.safe_dump),
        ):
            content = read((folder / name).read_text("utf-8")) | {"seed": seed}
            (folder / name).write_text(write(content, sort_keys=False), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a tree with finished runs; it is only read")
    parser.add_argument("--runs", type=int, nargs="+", default=[60, 600])
    arguments = parser.parse_args()

    for count in arguments.runs:
        with tempfile.TemporaryDirectory() as folder:
            replicate(arguments.source, Path(folder), count)
            before = os.times()
            command = [sys.executable, "-m", "stepstones", "report", folder]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            *_, user, system, wall = (b - a for a, b in zip(before, os.times(), strict=True))
        print(f"{count} runs: {wall:.1f} s, with {user + system:.1f} s of CPU", flush=True)


if __name__ == "__main__":
    main()
