"""Writes an HTML page that works offline, with its figures and tables as files beside it."""

import contextlib
import re
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files as package_files
from pathlib import Path

import jinja2

from stepstones.analysis import tables
from stepstones.analysis.page import drawing
from stepstones.analysis.page.items import (
    Animation,
    Caution,
    Cloud,
    DeferredAnimation,
    DeferredPlot,
    Heading,
    Item,
    Plot,
    Section,
    Table,
)
from stepstones.runs import files

__all__ = [
    "Animation",
    "Caution",
    "Cloud",
    "DeferredAnimation",
    "DeferredPlot",
    "Heading",
    "Item",
    "Plot",
    "Section",
    "Table",
    "write_page",
]

_KINDS = (Table, Plot, Animation, Cloud, Heading, Caution, object)
_NAME = r"\w[\w.-]{0,199}"
_FILE_LINK = re.compile(rf'(?:href|src)="((?:figures|tables)/{_NAME})"')


def write_page(folder: Path, title: str, sections: Sequence[Section]) -> Path:
    """Write a page, with its figures as PNG and PDF files and its tables as CSV and LaTeX files.

    If the folder already has a page, the files that only the old page linked to are deleted.

    Args:
        folder: The folder to write `index.html`, `figures/` and `tables/` in.
        title: The page's heading.
        sections: The page's sections, in order.

    Returns:
        The path of `index.html`.

    Raises:
        ValueError: if an item's name cannot be a file name, or if two items of one kind share it.

    Example:
        ```python
        from pathlib import Path

        import pandas as pd
        from stepstones.analysis.page import Section, Table, write_page

        table = Table("scores", pd.DataFrame({"seed": [0, 1], "score": [2.5, 3.0]}), "Each run.")
        write_page(Path("page"), "My study", [Section("Results", ["It worked.", table])])
        ```
    """
    items = [item for section in sections for item in section.items]
    _check_names(items)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("stepstones.analysis.page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        kind=_kind,
        cells=tables.cells,
        with_joined_intervals=tables.with_joined_intervals,
        numeric_columns=tables.numeric_columns,
    )
    index, earlier = folder / "index.html", ""
    with contextlib.suppress(OSError, ValueError):
        earlier = files.read_text(index)
    for part in ("figures", "tables"):
        files.subfolder(folder, part)
    drawn = drawing.draw(folder, [item for item in items if isinstance(item, Plot | Animation)])
    for item in (item for item in items if isinstance(item, Table)):
        typeset = tables.to_latex(item.shown, item.caption, item.name)
        files.write(folder / f"tables/{item.name}.csv", tables.to_csv(item.frame), durably=False)
        files.write(folder / f"tables/{item.name}.tex", typeset, durably=False)
    if any(isinstance(item, Cloud) for item in items):
        library = package_files("plotly").joinpath("package_data/plotly.min.js").read_bytes()
        files.write(folder / "figures/plotly.min.js", library, durably=False)
    page = templates.get_template("page.html").render(title=title, sections=sections, drawn=drawn)
    for stale in set(_FILE_LINK.findall(earlier)) - set(_FILE_LINK.findall(page)):
        (folder / stale).unlink(missing_ok=True)
    files.write(index, page, durably=False)
    return index


def _kind(item: Item) -> str:
    """Return the class name by which the template chooses how to show an item."""
    return next(kind.__name__ for kind in _KINDS if isinstance(item, kind))


def _check_names(items: Sequence[Item]) -> None:
    """Raise a ValueError unless each item's name is a valid file name, unique within its kind."""
    named = [item for item in items if isinstance(item, Table | Plot | Animation)]
    uses = Counter((_kind(item), item.name.lower()) for item in named)
    for (kind, name), count in uses.items():
        if not re.fullmatch(_NAME, name):
            raise ValueError(f"{kind} name {name!r} may hold only letters, digits, _, - and .")
        if count > 1:
            raise ValueError(f"{kind} name {name!r} is used {count} times; each needs its own file")
