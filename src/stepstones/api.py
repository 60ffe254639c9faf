"""Runs, sweeps, reports and studies, from Python."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stepstones.config.composer import Composer
from stepstones.errors import UserError, kind_of
from stepstones.runs.execution import Search, opened
from stepstones.runs.stored import Run
from stepstones.sweeps.launch import Launcher, cores_for, run_alone
from stepstones.sweeps.notices import compile_notice
from stepstones.sweeps.plan import plan_from_python, plan_one, prepared
from stepstones.sweeps.progress import generations_bar

if TYPE_CHECKING:
    import pandas as pd


def run(
    *,
    progress: bool = True,
    config_dir: str | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> Run:
    """Run, resume or extend one run, as `stepstones run` does.

    Args:
        progress: Whether to show a progress bar.
        config_dir: A folder of your own config files, laid out like `conf/`.
        executor: Where to play episodes, such as Dask's `client.get_executor()`. Set `jobs` to
            its number of workers. It is left running, and changes no result.
        settings: Any key that `stepstones list settings` shows; dotted keys work too.

            - `env`, `algorithm` and `variant` are names, or dicts of a name and settings, as in
              `env={"name": "keepaway_3v2", "rules": "strict"}`.
            - A class may stand in place of a part's name, as in `algorithm=MyAlgorithm` or
              `variant={"scorer": MyScorer}`. `env` and `env.id` may be a Gymnasium or PettingZoo
              class, or a function that makes such an environment. `env` may be a `Problem`.
            - `callbacks` is a list of names and functions. Each function is called with the
              `Search` after every generation, and finishes the run by returning True.

    Returns:
        The finished run. If its folder already held all that was asked for, nothing was run.

    Raises:
        ValueError: before any work if a setting is wrong, or if the code behind a stored run has
            changed; during it, if a part breaks its contract.

    Example:
        ```python
        run = stepstones.run(env="maze_hard", variant="ns", seed=1)
        print(run.summary["solved_at"], run.generations.tail())
        ```
    """
    _require_executor(executor)
    resolved = plan_one(Composer(config_dir), settings)
    return run_alone(resolved, progress=progress, executor=executor)


@contextmanager
def start(
    *,
    progress: bool = False,
    config_dir: str | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> Iterator[Search]:
    """Open a run to step it yourself. The arguments are those of `run`, with no bar by default.

    Leaving the `with` block, even before the search is done, tests the champion and stores the
    run. An exception leaves a checkpoint instead. A stored run goes on where it stopped, and a
    finished one is `done` at once.

    Yields:
        The `Search`.

    Example:
        ```python
        with stepstones.start(env="maze_hard", variant="ns") as search:
            while not search.done:
                print(search.step().objectives.max())
        print(search.run.summary["holdout_objective"])
        ```
    """
    _require_executor(executor)
    resolved = plan_one(Composer(config_dir), settings)
    folder, cores = prepared([resolved])[0], cores_for(resolved)
    with (
        generations_bar(resolved, shown=progress) as watcher,
        compile_notice(resolved, cores),
        opened(folder, cores=cores, executor=executor, watcher=watcher) as search,
    ):
        yield search


def sweep(
    *, progress: bool = True, config_dir: str | None = None, **settings: Any
) -> "pd.DataFrame":
    """Run every combination of values on all cores, as `stepstones run -m` does.

    Args:
        progress: Whether to show a progress bar.
        config_dir: As for `run`.
        settings: As for `run`, but a list, a range or an array is swept. A dict holds plain
            values, so `env={"id": "Acrobot-v1", "measures": [...]}` is one environment, while the
            dotted key `**{"algorithm.add_node": [0.01, 0.1]}` is swept. `objectives`,
            `reference` and `callbacks` are never swept. Unless `jobs` is 1, each process calls its
            own copy of the callbacks.

    Returns:
        A row for each of the sweep's runs, as `results` gives it. If some failed, the others are
        still run; their `status` is "failed", and a warning lists them.

    Raises:
        ValueError: before any run starts, if a setting of any is wrong.

    Example:
        ```python
        table = stepstones.sweep(env="maze_hard", variant=["os", "ns"], seed=range(10))
        print(table.groupby("variant")["holdout_objective"].median())
        ```
    """
    from stepstones.analysis.results import table_of

    composer = Composer(config_dir)
    composer.multirun = True
    runs = plan_from_python(composer, settings)
    with Launcher.for_runs(composer, runs[0], progress=progress) as launcher:
        errors = launcher.finish(runs, "Runs", None)
    if errors:
        listed = "".join(f"\n  {folder}: {error}" for folder, error in errors.items())
        warnings.warn(f"{len(errors)} of {len(runs)} runs failed:{listed}", stacklevel=2)
    return table_of(sorted(each.settings.folder for each in runs))


def report(
    root: str | os.PathLike[str],
    *,
    trust: bool = False,
    metrics: Mapping[str, Callable[[Run], float] | str] | None = None,
    labels: Mapping[str, str] | None = None,
    baseline: str | None = None,
) -> Path:
    """Write a page of statistics and figures on the runs under a folder, as `stepstones report`.

    Args:
        root: Any tree of run folders.
        trust: Whether to play a stored environment that imports a module or takes `kwargs`.
        metrics: Scores of your own, by name. Each is a function from a `Run` to one number, or the
            name of a logged column, whose last value is taken. It gets a table, a plot, and tests
            in `tables/tests_NAME.csv`. A run on which it raises or gives NaN is named in a warning,
            and left out of that metric alone.
        labels: New names for variants or environments, under those that the page would give them.
        baseline: A variant's label. The others are then tested against it alone, which costs less
            power than testing all pairs.

    Returns:
        The path of `root/report/index.html`. A warning counts any runs that were left out.

    Raises:
        ValueError: if there is no run under `root`, or a label or column is none of its runs'.

    Example:
        ```python
        size = {"champion size": lambda run: run.summary["champion_size"]}
        page = stepstones.report("runs", metrics=size, labels={"ns": "novelty"}, baseline="os")
        webbrowser.open(page.resolve().as_uri())
        ```
    """
    from stepstones.analysis.report import Tree

    tree = Tree(root, metrics=metrics, labels=labels, baseline=baseline)
    if tree.problems:
        warnings.warn(tree.left_out, stacklevel=2)
    with compile_notice():
        return tree.write(trust=trust)


def study(name: str, *, config_dir: str | None = None, **settings: Any) -> Path:
    """Run or resume a study and write its report, as `stepstones study` does.

    Args:
        name: One that `stepstones list` shows, or that `register` has added.
        config_dir: As for `run`.
        settings: Keys of its protocol, such as `scale`, `seeds`, `output` and `jobs`.

    Returns:
        The path of the report's `index.html`.

    Raises:
        ValueError: if a setting is wrong, or once the other jobs are done if some have failed.

    Example:
        ```python
        page = stepstones.study("maze_deception", seeds=4, output="runs/deception")
        ```
    """
    from stepstones.studies.choice import build
    from stepstones.studies.report import write

    composer = Composer(config_dir)
    chosen = build(composer, name, settings)
    chosen.run()
    if chosen.errors:
        listed = "".join(f"\n  {job}: {error}" for job, error in chosen.errors.items())
        raise UserError(f"{len(chosen.errors)} jobs failed; the same call tries again:{listed}")
    return write(chosen)


def _require_executor(executor: object) -> None:
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise UserError(f"executor must be a concurrent.futures.Executor, not {kind_of(executor)}")
