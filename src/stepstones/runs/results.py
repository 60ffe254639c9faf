"""A tree of runs as one table."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from stepstones.contracts.settings import flattened
from stepstones.errors import UserError
from stepstones.runs.stored import SUMMARY, Run, find_runs

if TYPE_CHECKING:
    import pandas as pd


def results(root: str | os.PathLike[str]) -> "pd.DataFrame":
    """Read every run under a folder into a table.

    Args:
        root: Any tree of run folders.

    Returns:
        A row per run: its `folder`, the entries of its summary such as `status` and
        `holdout_objective`, and its settings under dotted keys such as `algorithm.add_node`. Runs
        that have not started are left out; so are damaged ones, with a warning.

    Raises:
        ValueError: if `root` is no folder.

    Example:
        ```python
        table = stepstones.results("runs").query("status == 'finished'")
        print(table.groupby("variant")["holdout_objective"].median())
        ```
    """
    if not Path(root).expanduser().is_dir():
        raise UserError(f"{root} is not a folder")
    return table_of(find_runs(root))


def table_of(folders: Iterable[Path]) -> "pd.DataFrame":
    """As `results`, for these run folders."""
    import pandas as pd

    rows = []
    for folder in folders:
        if os.path.lexists(folder / SUMMARY):
            try:
                run = Run(folder)
                figures = {k: v for k, v in run.summary.items() if not isinstance(v, dict)}
                settings = {k: v for k, v in flattened(run.config).items() if k not in figures}
                rows.append({"folder": str(folder), **figures, **settings})
            except UserError as error:
                warnings.warn(str(error), stacklevel=3)
    return pd.DataFrame(rows)
