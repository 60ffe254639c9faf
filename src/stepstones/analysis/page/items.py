"""The things that a page is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd
from matplotlib.figure import Figure

if TYPE_CHECKING:
    from stepstones.analysis.pictures.replay import Film


@dataclass(frozen=True)
class Table:
    """A table on the page, which is also written to `tables/NAME.csv` and `.tex`.

    Attributes:
        name: That of its files.
        frame: Its rows. The index is left out. On the page and in LaTeX, neighbouring columns
            headed "95 % from" and "95 % to" become one.
        caption: What it shows.
        folded: Whether it stays closed until the reader opens it.
        headers: Other names of columns for readers. The CSV file keeps the frame's.
    """

    name: str
    frame: pd.DataFrame
    caption: str
    folded: bool = False
    headers: Mapping[str, str] | None = None

    @property
    def shown(self) -> pd.DataFrame:
        """The frame under its `headers`."""
        return self.frame.rename(columns=self.headers or {})


@dataclass(frozen=True)
class Plot:
    """A figure on the page, which is written to `figures/NAME.png` and `.pdf`.

    Attributes:
        name: That of its files.
        figure: What to show.
        caption: What it shows.
        half: Whether it takes half the page's width, so that two stand side by side.
    """

    name: str
    figure: Figure
    caption: str
    half: bool = False


class DeferredPlot(Plot):
    """A `Plot` whose `figure` is given as a `functools.partial` that draws it.

    A page draws those on all cores, and not again while their arguments stay the same.
    """

    recipe: partial[Figure]

    def __init__(
        self, name: str, figure: partial[Figure] | Figure, caption: str, half: bool = False
    ) -> None:
        key = "figure" if isinstance(figure, Figure) else "recipe"
        vars(self).update({key: figure}, name=name, caption=caption, half=half)

    @cached_property
    def figure(self) -> Figure:
        return self.recipe()


@dataclass(frozen=True)
class Animation:
    """A GIF on the page, which is written to `figures/NAME.gif`."""

    name: str
    gif: bytes
    caption: str


class DeferredAnimation(Animation):
    """An `Animation` that a reader can pause and step through, made when `film` is called.

    It is not made again while its `inputs` stay the same, unless they are None.
    """

    film: Callable[[], "Film"]
    inputs: object

    def __init__(self, name: str, film: Callable[[], "Film"], caption: str, inputs: object) -> None:
        vars(self).update(name=name, film=film, caption=caption, inputs=inputs)

    @cached_property
    def gif(self) -> bytes:
        return self.film().gif


@dataclass(frozen=True)
class Cloud:
    """A 3-D scatter of elites that the reader can turn, as a report's sections hold it."""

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
    """A titled part of the page. No text in it is ever read as markup.

    Attributes:
        title: Its heading.
        items: Its content, in which a `str` is a paragraph.
        summary: If given, the section shows only this line until the reader opens it.
    """

    title: str
    items: list[Item]
    summary: str | None = None
