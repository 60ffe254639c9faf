"""What the checks by playing again cost, and whether they raise a false alarm. Prints Markdown.

Each environment gets NEAT at its default population. It is run on one core, opened again, and
extended on two worker processes with a callback. It is then run on an executor's two threads with
a callback, which has the workers checked in every generation, where their time can be counted too.
Any warning ends the script. It needs `pip install box2d mujoco imageio mpe2`.
"""

import argparse
import contextlib
import functools
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest import mock

import stepstones
from stepstones.search.evaluators.pool import PooledEvaluator
from stepstones.search.probes import Probes

ENVS = {
    "Pendulum-v1": {"name": "gym", "id": "Pendulum-v1"},
    "LunarLander-v3": {"name": "gym", "id": "LunarLander-v3"},
    "Hopper-v5": {"name": "gym", "id": "Hopper-v5"},
    "simple_spread": {"name": "pettingzoo", "id": "mpe2.simple_spread_v4"},
}


@contextlib.contextmanager
def share_in_checks(shares: list[str]) -> Iterator[None]:
    """Append the share of the block's CPU time that went on probes and on looking for changes."""
    spent: list[float] = []

    def clocked(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = time.thread_time()
            result = method(*arguments)
            spent.append(time.thread_time() - start)
            return result

        return call

    with (
        mock.patch.object(Probes, "played", clocked(Probes.played)),
        mock.patch.object(PooledEvaluator, "_snapshot", clocked(PooledEvaluator._snapshot)),
    ):
        start = time.process_time()
        yield
        shares.append(f"{100 * sum(spent) / (time.process_time() - start):.1f} %")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", default=list(ENVS), help=", ".join(ENVS))
    parser.add_argument("--generations", type=int, default=3)
    parser.add_argument("--population", type=int, default=150)
    options = parser.parse_args()
    warnings.simplefilter("error", UserWarning)
    print("| Environment | One core | Two workers, with a callback |\n|---|---|---|")
    for name in options.envs:
        shares, size = list[str](), options.generations
        with tempfile.TemporaryDirectory() as output, ThreadPoolExecutor(2) as threads:
            chosen = {"env": ENVS[name], "population": options.population, "progress": False}
            run = functools.partial(stepstones.run, output=output, generations=size, **chosen)
            shared = {"jobs": 2, "callbacks": [lambda search: None]}
            with share_in_checks(shares):
                run(jobs=1)
            run(jobs=1)
            run(generations=size + 1, **shared)
            with share_in_checks(shares):
                run(seed=1, executor=threads, **shared)
        print("|", " | ".join([name, *shares]), "|", flush=True)


if __name__ == "__main__":
    main()
