"""The colours, sizes and layouts that all figures share.

Nothing here uses pyplot or changes matplotlib's global settings. A report's figures are at most 4.8
inches wide, so that their text can be read in one column of a paper. Only those with many panels
need the width of a page.
"""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import numpy as np
import yaml
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from numpy.typing import NDArray

Palette = Mapping[str, str]

INK, MUTED, GRID = "#222222", "#666666", "#e6e6e6"
OBJECTIVE_COLOURS = "viridis"
COLUMN_WIDTH = 3.8  # The width of a figure with one panel, in inches.


def conf_values(name: str) -> dict[str, Any]:
    """Return the content of `conf/NAME.yaml`."""
    return dict(
        yaml.safe_load(files("stepstones.conf").joinpath(f"{name}.yaml").read_text("utf-8"))
    )


VARIANT_COLOURS: dict[str, str] = conf_values("colours")
# Black, and colours from Paul Tol's schemes that no built-in variant has.
_OTHER_COLOURS = (
    *("#004488", "#ddaa33", "#bb5566", "#228833", "#66ccee"),
    *("#000000", "#997700", "#ee99aa", "#6699cc", "#994455"),
)
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (8, 2)), (0, (2, 2)))
_MARKERS = "os^Dv<>"  # Seven markers and six dash patterns give 42 different lines.
_WIDTHS = {1: 3.4, 2: 4.4, 3: 4.8, 4: 7.2}  # Figure widths in inches, by the panels in a row.


def colours(names: Sequence[str]) -> dict[str, str]:
    """Return a different colour for each name. The order of the names does not matter.

    A built-in variant always has the same colour. A label such as `ns, population=100` gets its
    variant's colour if no other name has that variant. Each remaining name gets the spare colour
    that differs most from those already used.
    """
    chosen = {name: VARIANT_COLOURS[name] for name in names if name in VARIANT_COLOURS}
    variants = {name: _variant_in(name) for name in sorted(dict.fromkeys(names), key=natural_order)}
    for name, variant in variants.items():
        if variant in VARIANT_COLOURS and list(variants.values()).count(variant) == 1:
            chosen[name] = VARIANT_COLOURS[variant]
    others = [name for name in variants if name not in chosen]
    spare = list(_OTHER_COLOURS)
    if len(others) > len(spare):
        shades = colormaps["turbo"].resampled(4 * len(others))(np.linspace(0.03, 1, len(others)))
        chosen |= zip(others, map(to_hex, shades), strict=True)
    for name in (name for name in others if name not in chosen):
        chosen[name] = max(spare, key=lambda colour: _contrast(colour, list(chosen.values())))
        spare.remove(chosen[name])
    return {name: chosen[name] for name in names}


def colours_for(groups: Sequence[Any], palette: Palette | None) -> dict[Any, str]:
    """Return each group's colour: from `palette` if it is there, or else from `colours`."""
    known = {**colours([str(group) for group in groups]), **(palette or {})}
    return {group: known.get(group, known[str(group)]) for group in groups}


def lines_for(groups: Sequence[Any], palette: Palette | None) -> dict[Any, dict[str, Any]]:
    """Return each group's colour, dashes and marker, so that lines differ in grey print too.

    Plots with the same palette give a group the same style, whichever other groups they show.
    """
    order = list(VARIANT_COLOURS)
    names = sorted(
        dict.fromkeys(map(str, [*groups, *(palette or ())])),
        key=lambda name: ([*order, name].index(name), natural_order(name)),
    )
    styles = {}
    for group, colour in colours_for(groups, palette).items():
        place = names.index(str(group))
        dashes, marker = _DASHES[place % len(_DASHES)], _MARKERS[place % len(_MARKERS)]
        styles[group] = {"color": colour, "linestyle": dashes, "marker": marker, "markersize": 4}
    return styles


def natural_order(name: object) -> list[str | float]:
    """Return a sort key that compares the numbers in a name by value, so k=3 comes before k=10."""
    pieces = re.split(r"((?:(?<![^=])-)?[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?)", str(name))
    return [float(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def plain(text: object, width: int | None = None) -> str:
    """Return text escaped so that matplotlib never reads it as mathematics, and wrapped at `width`.

    A short unit in brackets is not broken across lines.
    """
    text = str(text)
    if width:
        joined = re.sub(r"\([^()]{1,14}\)", lambda unit: unit[0].replace(" ", "\0"), text)
        text = textwrap.fill(joined, width).replace("\0", " ")
    return text.replace("$", r"\$")


def new_figure(
    rows: int = 1, columns: int = 1, **subplots_kwargs: Any
) -> tuple[Figure, NDArray[Any]]:
    """Return a styled figure and its (rows, columns) axes.

    The keywords may be `figsize` and those of matplotlib's `Figure.subplots`.
    """
    default = (6.4, 3.8) if rows == columns == 1 else (max(6.4, 3.7 * columns), 3.1 * rows + 0.2)
    figure = Figure(subplots_kwargs.pop("figsize", default), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False, **subplots_kwargs)
    for ax in panels.flat:
        ax.tick_params(labelsize=9, color=MUTED)
        if ax.name == "rectilinear":
            ax.spines[["top", "right"]].set_visible(False)
            ax.spines[:].set_color(MUTED)
            ax.grid(color=GRID)
            ax.set_axisbelow(True)
    return figure, panels


def new_panels(
    count: int, size: tuple[float, float], columns: int = 3, **subplots_kwargs: Any
) -> tuple[Figure, list[Any]]:
    """Return a figure of `count` panels, each `size` inches, in even rows of at most `columns`."""
    rows = math.ceil(count / columns)
    columns = math.ceil(count / rows)
    figsize = (size[0] * columns + 0.9, size[1] * rows + 0.3)
    figure, panels = new_figure(rows, columns, figsize=figsize, **subplots_kwargs)
    for unused in panels.flat[count:]:
        unused.remove()
    return figure, list(panels.flat[:count])


def column_panels(
    count: int, aspect: float, *, columns: int | None = None, key_height: float = 0.6
) -> tuple[Figure, list[Any]]:
    """Return a figure and its `count` small panels. With up to three in a row, it fits a column.

    Args:
        count: The number of panels.
        aspect: A panel's height divided by its width, with its title and labels included.
        columns: The number of panels in a row, from 1 to 4. The default depends on `count`.
        key_height: The height in inches to add for a legend or a colour bar.
    """
    columns = columns or panels_in_a_row(count)
    width = _WIDTHS[columns]
    figure, panels = new_panels(count, (1, 1), columns)
    rows = math.ceil(count / columns)
    figure.set_size_inches(width, rows * aspect * width / columns + key_height)
    for panel in panels:
        panel.tick_params(labelsize=8, length=2, pad=2)
    return figure, panels


def panels_in_a_row(count: int) -> int:
    """Return how many of `count` small panels go side by side."""
    return count if count <= 3 else 2 if count <= 6 else 4


def figure_and_axes(ax: Axes | None, height: float = 2.6) -> tuple[Figure, Axes]:
    """Return `ax` and its figure, or new ones that are a column wide and `height` inches high."""
    if ax is None:
        figure, panels = new_figure(figsize=(COLUMN_WIDTH, height))
        return figure, panels[0, 0]
    owner = ax.get_figure(root=True)
    if owner is None:
        raise ValueError("ax must belong to a figure")
    return owner, ax


def _variant_in(label: str) -> str:
    """Return the variant's name in a label such as `neat ns, population=100`."""
    return label.partition(",")[0].rpartition(" ")[2]


def _contrast(colour: str, taken: Sequence[str]) -> float:
    """Return the distance to the nearest taken colour, with lightness counting the most."""
    if not taken:
        return 0.0
    differences = np.array([to_rgb(other) for other in taken]) - to_rgb(colour)
    lightness = differences @ [0.3, 0.59, 0.11]
    return float((np.linalg.norm(differences, axis=1) + np.abs(lightness)).min())
