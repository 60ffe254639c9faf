"""One HTML page that works offline, with its figures and tables as files beside it."""

import contextlib
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from stepstones.analysis import tables
from stepstones.runs import files

__all__ = [
    "Animation",
    "Caution",
    "Cloud",
    "Heading",
    "Item",
    "Plot",
    "Section",
    "Table",
    "write_page",
]

_DOTS_AN_INCH = 150
_NAME = r"\w[\w.-]{0,199}"
_FILE_LINK = re.compile(rf'(?:href|src)="((?:figures|tables)/{_NAME})"')


@dataclass(frozen=True)
class Table:
    """Becomes `tables/NAME.csv` and `.tex`, without the index. If `folded`, a click opens it."""

    name: str
    frame: pd.DataFrame
    caption: str
    folded: bool = False


@dataclass(frozen=True)
class Plot:
    """Becomes `figures/NAME.png` and `.pdf`. Two that are `half` stand side by side."""

    name: str
    figure: Figure
    caption: str
    half: bool = False


@dataclass(frozen=True)
class Animation:
    """Becomes `figures/NAME.gif`."""

    name: str
    gif: bytes
    caption: str


@dataclass(frozen=True)
class Cloud:
    """A 3-D scatter that the reader can turn. `stepstones.analysis.cloud` makes its `scene`."""

    scene: Mapping[str, Any]
    caption: str


@dataclass(frozen=True)
class Heading:
    """A title within a section."""

    text: str


@dataclass(frozen=True)
class Caution:
    """A paragraph that the reader must not miss."""

    text: str


Item: TypeAlias = str | Table | Plot | Animation | Cloud | Heading | Caution


@dataclass(frozen=True)
class Section:
    """A titled part of the page. A `str` is a paragraph. No text is ever read as markup."""

    title: str
    items: list[Item]


def write_page(folder: Path, title: str, sections: Sequence[Section]) -> Path:
    """Write a page and its files. Those that only an earlier page there linked to are removed.

    Args:
        folder: Where `index.html`, `figures/` and `tables/` go.
        title: The page's heading.
        sections: Its parts, in order.

    Returns:
        The path of `index.html`.

    Raises:
        ValueError: if an item's name is no file name, or is used twice.

    Example:
        ```python
        table = Table("runs", stepstones.results("runs"), "Each run.")
        write_page(Path("page"), "My study", [Section("Results", ["It worked.", table])])
        ```
    """
    items = [item for section in sections for item in section.items]
    _check_names(items)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("stepstones.analysis"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        kind=lambda item: type(item).__name__,
        cells=tables.cells,
        numeric_columns=tables.numeric_columns,
    )
    page = templates.get_template("page.html").render(title=title, sections=sections)

    index = folder / "index.html"
    earlier = ""
    with contextlib.suppress(OSError, ValueError):
        earlier = files.read_text(index)
    for part in ("figures", "tables"):
        files.subfolder(folder, part)
    for stale in set(_FILE_LINK.findall(earlier)) - set(_FILE_LINK.findall(page)):
        (folder / stale).unlink(missing_ok=True)
    for item in items:
        for name, content in _files(item):
            files.write(folder / name, content, durably=False)
    files.write(index, page, durably=False)
    return index


def _check_names(items: Sequence[Item]) -> None:
    named = [item for item in items if isinstance(item, Table | Plot | Animation)]
    uses = Counter((type(item).__name__, item.name.lower()) for item in named)
    for (kind, name), count in uses.items():
        if not re.fullmatch(_NAME, name):
            raise ValueError(f"{kind} name {name!r} may hold only letters, digits, _, - and .")
        if count > 1:
            raise ValueError(f"{kind} name {name!r} is used {count} times; each needs its own file")


def _files(item: Item) -> Iterator[tuple[str, bytes]]:
    if isinstance(item, Table):
        latex = tables.to_latex(item.frame, item.caption, item.name)
        yield f"tables/{item.name}.csv", tables.to_csv(item.frame).encode(errors="replace")
        yield f"tables/{item.name}.tex", latex.encode(errors="replace")
    elif isinstance(item, Plot):
        png, pdf = _drawn(item.figure)
        yield from ((f"figures/{item.name}.png", png), (f"figures/{item.name}.pdf", pdf))
    elif isinstance(item, Animation):
        yield f"figures/{item.name}.gif", item.gif


def _drawn(figure: Figure) -> tuple[bytes, bytes]:
    """As PNG and as PDF."""
    png, pdf = io.BytesIO(), io.BytesIO()
    # Laying a figure out costs more than drawing it, so it is done once for both files.
    engine = figure.get_layout_engine()
    if engine is not None:
        engine.execute(figure)
    figure.set_layout_engine(None)
    try:
        figure.savefig(png, format="png", dpi=_DOTS_AN_INCH)
        with matplotlib.rc_context({"pdf.fonttype": 42}):  # Publishers refuse Type 3 fonts.
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    finally:
        figure.set_layout_engine(engine)
    return png.getvalue(), pdf.getvalue()
