"""The items that a page is made of: tables, plots, animations, text and sections."""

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
    """A table on the page, which is also written to `tables/NAME.csv` and `tables/NAME.tex`.

    Attributes:
        name: The name of its files, without the extension.
        frame: Its rows. The index is not shown. On the page and in LaTeX, two neighbouring columns
            headed "95 % from" and "95 % to" are joined into one.
        caption: The text above the table.
        folded: Whether only the caption is shown until the reader opens the table.
        headers: Replacements for column names on the page and in LaTeX. The CSV file keeps the
            frame's names.

    Example:
        ```python
        import pandas as pd
        from stepstones.analysis.page import Table

        frame = pd.DataFrame({"variant": ["os", "ns"], "solved": [0, 9]})
        table = Table("solved", frame, "Runs that solved the maze.", headers={"solved": "runs"})
        ```
    """

    name: str
    frame: pd.DataFrame
    caption: str
    folded: bool = False
    headers: Mapping[str, str] | None = None

    @property
    def shown(self) -> pd.DataFrame:
        """The frame with its columns renamed by `headers`."""
        return self.frame.rename(columns=self.headers or {})


@dataclass(frozen=True)
class Plot:
    """A figure on the page, which is written to `figures/NAME.png` and `figures/NAME.pdf`.

    Attributes:
        name: The name of its files, without the extension.
        figure: The matplotlib figure.
        caption: The text below the figure.
        half: Whether it takes half the page's width, so that two fit side by side.

    Example:
        ```python
        from matplotlib.figure import Figure
        from stepstones.analysis.page import Plot

        figure = Figure(figsize=(4, 3))
        figure.subplots().plot([1, 4, 9])
        plot = Plot("growth", figure, "The best score in each generation.")
        ```
    """

    name: str
    figure: Figure
    caption: str
    half: bool = False


class DeferredPlot(Plot):
    """A `Plot` that is drawn only when it is needed.

    `write_page` draws such plots in parallel, and skips one whose files were already drawn by the
    same function from the same arguments.

    Args:
        name: The name of its files, without the extension.
        figure: A `functools.partial` that returns the figure. A finished figure is accepted too.
        caption: The text below the figure.
        half: Whether it takes half the page's width, so that two fit side by side.

    Example:
        ```python
        from functools import partial

        import pandas as pd
        from stepstones.analysis.page import DeferredPlot
        from stepstones.analysis.plots import box_plot

        runs = pd.DataFrame({"variant": ["os", "os", "ns", "ns"], "score": [1, 2, 3, 5]})
        plot = DeferredPlot("scores", partial(box_plot, runs, "score", label="score"), "Scores.")
        ```
    """

    recipe: partial[Figure]

    def __init__(
        self, name: str, figure: partial[Figure] | Figure, caption: str, half: bool = False
    ) -> None:
        key = "figure" if isinstance(figure, Figure) else "recipe"
        vars(self).update({key: figure}, name=name, caption=caption, half=half)

    @cached_property
    def figure(self) -> Figure:
        """The figure, which is drawn when it is first read."""
        return self.recipe()


@dataclass(frozen=True)
class Animation:
    """A GIF on the page, which is written to `figures/NAME.gif`.

    Attributes:
        name: The name of its file, without the extension.
        gif: The content of the GIF file.
        caption: The text below the animation.

    Example:
        ```python
        import io

        from PIL import Image
        from stepstones.analysis.page import Animation

        first, second = (Image.new("RGB", (64, 64), colour) for colour in ("red", "blue"))
        first.save(file := io.BytesIO(), "GIF", save_all=True, append_images=[second], loop=0)
        animation = Animation("blink", file.getvalue(), "Two frames.")
        ```
    """

    name: str
    gif: bytes
    caption: str


class DeferredAnimation(Animation):
    """An `Animation` that is made only when it is needed, and that a reader can pause and step.

    Reports use it for their champions. If making it fails, the page shows the error in its place.

    Args:
        name: The name of its files, without the extension.
        film: A function without arguments that plays the episode. It returns the GIF, a sheet of
            its frames and the sheet's layout, as the attributes `gif`, `sheet` and `layout`.
        caption: The text below the animation.
        inputs: The values that the film depends on. `write_page` reuses its earlier files while
            these stay the same. With None, it makes the film every time.

    Example:
        ```python
        from stepstones.analysis.page import DeferredAnimation
        from stepstones.analysis.report import Tree

        stepstones.run(env="maze_medium", population=20, generations=2, output="runs")
        items = [item for section in Tree("runs").sections() for item in section.items]
        (champion,) = [item for item in items if isinstance(item, DeferredAnimation)]
        print(champion.caption)  # Nothing is drawn until `champion.gif` is read.
        ```
    """

    film: Callable[[], "Film"]
    inputs: object

    def __init__(self, name: str, film: Callable[[], "Film"], caption: str, inputs: object) -> None:
        vars(self).update(name=name, film=film, caption=caption, inputs=inputs)

    @cached_property
    def gif(self) -> bytes:
        """The content of the GIF file, which is made when it is first read."""
        return self.film().gif


@dataclass(frozen=True)
class Cloud:
    """A 3-D scatter plot of elites that the reader can rotate. Take one from a report's sections.

    Attributes:
        scene: The points, axes and colours, as JSON values for the page's script.
        caption: The text on which the reader clicks to open the plot.

    Example:
        ```python
        from stepstones.analysis.page import Cloud, Section
        from stepstones.analysis.report import Tree

        stepstones.run(env="maze_medium", population=20, generations=2, output="runs")
        items = [item for section in Tree("runs").sections() for item in section.items]
        section = Section("Elites", [item for item in items if isinstance(item, Cloud)])
        ```
    """

    scene: Mapping[str, Any]
    caption: str


@dataclass(frozen=True)
class Heading:
    """A subheading within a section.

    Attributes:
        text: The heading's text.

    Example:
        ```python
        from stepstones.analysis.page import Heading, Section

        section = Section("Results", [Heading("The Hard Maze"), "Every run solved it."])
        ```
    """

    text: str


@dataclass(frozen=True)
class Caution:
    """A highlighted paragraph, for a warning that the reader must not miss.

    Attributes:
        text: The paragraph's text.

    Example:
        ```python
        from stepstones.analysis.page import Caution, Section

        section = Section("Results", [Caution("Two runs are not finished.")])
        ```
    """

    text: str


Item: TypeAlias = str | Table | Plot | Animation | Cloud | Heading | Caution


@dataclass(frozen=True)
class Section:
    """A part of the page with a title. All its text is shown as it is, and never read as HTML.

    Attributes:
        title: The section's heading.
        items: The section's content, in order. A `str` is a paragraph.
        summary: If given, the section is folded, and shows this line until the reader opens it.

    Example:
        ```python
        from stepstones.analysis.page import Section

        section = Section("Method", ["Each variant ran ten seeds."], summary="What was run.")
        ```
    """

    title: str
    items: list[Item]
    summary: str | None = None
