"""What a page is made of."""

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
    """Becomes `tables/NAME.csv` and `.tex`, without the index. If `folded`, a click opens it.

    `headers` renames columns for readers, and leaves the CSV file's as they are.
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
    """Becomes `figures/NAME.png` and `.pdf`. Two that are `half` stand side by side."""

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
    """Becomes `figures/NAME.gif`."""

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
    """A 3-D scatter that the reader can turn. `pictures.cloud` makes its `scene`."""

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
