"""What all figures share. Nothing here touches pyplot or matplotlib's global settings."""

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
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from numpy.typing import NDArray

Palette = Mapping[str, str]

INK, MUTED, GRID = "#222222", "#666666", "#e6e6e6"
OBJECTIVE_COLOURS = "viridis"


def conf_values(name: str) -> dict[str, Any]:
    """The content of `conf/NAME.yaml`."""
    return dict(
        yaml.safe_load(files("stepstones.conf").joinpath(f"{name}.yaml").read_text("utf-8"))
    )


VARIANT_COLOURS: dict[str, str] = conf_values("colours")
_OTHER_COLOURS = ("#999933", "#cc6677", "#aa4499", "#661100")


def colours(names: Sequence[str]) -> dict[str, str]:
    """A different colour for each name. A built-in variant always gets the same one."""
    others = [name for name in dict.fromkeys(names) if name not in VARIANT_COLOURS]
    spare = list(_OTHER_COLOURS)
    spare += [colour for name, colour in VARIANT_COLOURS.items() if name not in names]
    if len(others) > len(spare):
        spare = [to_hex(rgba) for rgba in colormaps["viridis"](np.linspace(0, 0.9, len(others)))]
    known = VARIANT_COLOURS | dict(zip(others, spare, strict=False))
    return {name: known[name] for name in names}


def colours_for(groups: Sequence[Any], palette: Palette | None) -> dict[Any, str]:
    """Each group's colour: from `palette` if it is there, or else from `colours`."""
    known = {**colours([str(group) for group in groups]), **(palette or {})}
    return {group: known.get(group, known[str(group)]) for group in groups}


def natural_order(name: object) -> list[str | float]:
    """Return a key that sorts names with the numbers in them by value, so k=3 before k=10."""
    pieces = re.split(r"((?:(?<![^=])-)?[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?)", str(name))
    return [float(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def plain(text: object, width: int | None = None) -> str:
    """Text that matplotlib shows as it is and never as mathematics, wrapped at `width`."""
    return (textwrap.fill(str(text), width) if width else str(text)).replace("$", r"\$")


def new_figure(
    rows: int = 1, columns: int = 1, **subplots_kwargs: Any
) -> tuple[Figure, NDArray[Any]]:
    """A figure and its (rows, columns) array of axes. Beside `subplots`' keywords, `figsize`."""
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
    """A figure of `count` panels, each `size` inches, in even rows of at most `columns`."""
    rows = math.ceil(count / columns)
    columns = math.ceil(count / rows)
    figsize = (size[0] * columns + 0.9, size[1] * rows + 0.3)
    figure, panels = new_figure(rows, columns, figsize=figsize, **subplots_kwargs)
    for unused in panels.flat[count:]:
        unused.remove()
    return figure, list(panels.flat[:count])


def figure_and_axes(ax: Axes | None, **subplots_kwargs: Any) -> tuple[Figure, Axes]:
    """`ax` and its figure, or new ones."""
    if ax is None:
        figure, panels = new_figure(**subplots_kwargs)
        return figure, panels[0, 0]
    owner = ax.get_figure(root=True)
    if owner is None:
        raise ValueError("ax must belong to a figure")
    return owner, ax
