"""The Python functions that start runs, sweeps, reports and studies."""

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
    """Run one search to its end and store it, as the command `stepstones run` does.

    The settings determine the run's folder. If that folder holds an unfinished or shorter run, the
    search continues from there.

    Args:
        progress: Whether to show a progress bar.
        config_dir: A folder of your own config files, laid out like `conf/`.
        executor: A `concurrent.futures.Executor` on which to play the episodes, such as Dask's
            `client.get_executor()`. Set `jobs` to its number of workers. It is not shut down
            afterwards, and the results are the same as without it.
        settings: Any key that `stepstones list settings` shows. Dotted keys work too.

            - `env`, `algorithm` and `variant` are names, or dicts of a name and settings, as in
              `env={"name": "keepaway_3v2", "rules": "strict"}`.
            - A class may replace a part's name, as in `algorithm=MyAlgorithm` or
              `variant={"scorer": MyScorer}`. `env` and `env.id` may be a Gymnasium or PettingZoo
              class, or a function that makes such an environment. `env` may also be a `Problem`,
              a `VectorProblem` or a `Simulation`.
            - `callbacks` is a list of names and functions. Each function is called with the
              `Search` after every generation, and can end the run by returning True.

    Returns:
        The finished run. If its folder already held that run, no search was needed.

    Raises:
        ValueError: Before any work, if a setting is wrong or the code behind a stored run has
            changed. During the search, if a part breaks its contract.

    Example:
        ```python
        run = stepstones.run(env="maze_hard", variant="ns", population=50, generations=5)
        print(run.summary["holdout_objective"], run.generations.tail())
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
    """Open a run in a `with` block, so that you can step it one generation at a time.

    Leaving the block tests the champion and stores the run, even if the search is not done. If the
    block raises an exception, only a checkpoint is stored. A stored run continues where it stopped,
    and a finished one is `done` from the start.

    Args:
        progress: Whether to show a progress bar.
        config_dir: A folder of your own config files, laid out like `conf/`.
        executor: An executor on which to play the episodes, as for `run`.
        settings: The run's settings, as for `run`.

    Yields:
        The `Search`, whose `step()` runs one generation.

    Raises:
        ValueError: In the same cases as `run`.

    Example:
        ```python
        with stepstones.start(env="maze_hard", population=50, generations=5) as search:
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
    """Run every combination of some settings' values in parallel, as `stepstones run -m` does.

    Args:
        progress: Whether to show a progress bar.
        config_dir: A folder of your own config files, laid out like `conf/`.
        settings: As for `run`, except that a list, a range or an array gives one run for each of
            its values. Lists inside a dict are not swept, so
            `env={"id": "Acrobot-v1", "measures": [...]}` is one environment. To sweep a nested
            setting, use a dotted key, as in `**{"algorithm.add_node": [0.01, 0.1]}`. `objectives`,
            `reference` and `callbacks` are never swept. Unless `jobs` is 1, each worker process
            calls its own copy of the callbacks.

    Returns:
        A table with one row for each run of this sweep, and the columns of `results`. A run that
        fails does not stop the others. Its `status` is "failed", and a warning lists it.

    Raises:
        ValueError: Before any run starts, if a setting of any run is wrong.

    Example:
        ```python
        table = stepstones.sweep(variant=["os", "ns"], seed=range(2), generations=3)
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
    """Write a web page of statistics and figures on stored runs, as `stepstones report` does.

    Args:
        root: A folder with runs anywhere below it.
        trust: Whether to replay champions in a stored environment that would import a module or
            be given `kwargs`. Either can run code, so set this only for runs that you trust.
        metrics: Further scores to compare, by name. Each is a function from a `Run` to one number,
            or the name of a logged column, whose last value is used. Each gets a table, a plot,
            and tests in `tables/tests_NAME.csv`. If the function raises or returns NaN for a run,
            a warning names that run, and it is left out of this metric only.
        labels: New names for variants or environments, as a dict from the name that the page would
            show to the name that you want.
        baseline: The label of one variant. Each other variant is then tested against this one
            only, which keeps more statistical power than testing all pairs.

    Returns:
        The path of `root/report/index.html`. A warning says how many runs were left out, if any.

    Raises:
        ValueError: If there is no run under `root`, or no run has a label or column that you name.

    Example:
        ```python
        stepstones.run(variant="ns", population=20, generations=2, output="runs")
        size = {"champion size": lambda run: run.summary["champion_size"]}
        page = stepstones.report("runs", metrics=size, labels={"ns": "novelty"})
        ```
    """
    from stepstones.analysis.report import Tree

    tree = Tree(root, metrics=metrics, labels=labels, baseline=baseline)
    if tree.problems:
        warnings.warn(tree.left_out, stacklevel=2)
    with compile_notice():
        return tree.write(trust=trust)


def study(name: str, *, config_dir: str | None = None, **settings: Any) -> Path:
    """Run or resume a named study and write its report, as `stepstones study` does.

    Args:
        name: A study that `stepstones list` shows, or that `register` has added.
        config_dir: A folder of your own config files, laid out like `conf/`.
        settings: Keys of the study's protocol, such as `scale`, `seeds`, `output` and `jobs`. The
            key `run` holds settings for every run of the study.

    Returns:
        The path of the report's `index.html`.

    Raises:
        ValueError: Before any work, if a setting is wrong. After the other jobs have finished, if
            some jobs failed.

    Example:
        ```python
        tiny = {"population": 20, "generations": 2}  # Far too small to test the paper's claims.
        page = stepstones.study("maze_deception", seeds=2, run=tiny, output="runs/trial")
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
    """Raise a UserError unless `executor` is None or an instance with a `submit` method."""
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise UserError(f"executor must be a concurrent.futures.Executor, not {kind_of(executor)}")
