"""Draws a genome's network from the `Diagram` that its encoding provides."""

import graphlib
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from stepstones.analysis.map_plots import add_colour_bar, name_panel
from stepstones.analysis.style import INK, Palette, colours_for, new_figure, new_panels, plain
from stepstones.contracts import Diagram

MOST_LINKS = 150  # Only the strongest links of a larger network are drawn.
_MOST_NAMED = 20  # A column with more nodes has no room for their names.
_MOST_NAMED_COLUMNS = 5
_NEGATIVE = "#bb5566"


def networks(diagrams: Mapping[str, Diagram], *, palette: Palette | None = None) -> Figure:
    """Draw a panel per diagram, with inputs on the left and outputs on the right."""
    named = [len(each.inputs) for each in diagrams.values() if len(each.inputs) <= _MOST_NAMED]
    height = max(2.0, 0.5 + 0.135 * max(named, default=0))
    figure, panels = new_panels(len(diagrams), (3.6, height), columns=1 + (len(diagrams) > 4))
    colour_of = colours_for(list(diagrams), palette)
    for panel, (name, diagram) in zip(panels, diagrams.items(), strict=True):
        _draw_network(panel, diagram, colour_of[name])
        count = len(diagram.links)
        links = f"{count:,}" if count <= MOST_LINKS else f"{MOST_LINKS} of {count:,}"
        name_panel(
            panel, name, colour_of[name], f": {diagram.title}, {links} links", width=56, size=9
        )
    return figure


def weight_patterns(diagrams: Mapping[str, Diagram], *, palette: Palette | None = None) -> Figure:
    """Draw the weight matrices of each diagram that has any, as a row with one colour scale."""
    rows = {name: diagram.patterns for name, diagram in diagrams.items() if diagram.patterns}
    if not rows:
        raise ValueError("none of these diagrams has weight patterns")
    columns = max(map(len, rows.values()))
    size = (max(3.4, 0.95 * columns + 1), 1.5 * len(rows) + 0.3)
    figure, panels = new_figure(len(rows), columns, figsize=size)
    colour_of = colours_for(list(rows), palette)
    for row, (name, patterns) in zip(panels, rows.items(), strict=True):
        every = np.concatenate([weights.ravel() for weights in patterns.values()])
        scale = Normalize(every.min(), every.max())
        add_colour_bar(figure, list(row), ScalarMappable(scale, "cividis"), "weight")
        for panel, (title, weights) in zip(row, patterns.items(), strict=False):
            panel.imshow(weights, "cividis", scale, aspect="auto", interpolation="none")
            panel.invert_yaxis()
            is_like_the_first = weights.shape == next(iter(patterns.values())).shape
            panel.tick_params(labelsize=8, labelleft=panel is row[0] or not is_like_the_first)
            panel.locator_params(integer=True, nbins=2, min_n_ticks=1)
            panel.grid(False)
            name_panel(panel, name, colour_of[name], f": {title}", width=15, size=8)
        row[0].set_ylabel("row", fontsize=8)
        for unused in row[len(patterns) :]:
            unused.set_axis_off()
    figure.supxlabel("column", fontsize=8)
    return figure


def columns_of(diagram: Diagram) -> list[list[int]]:
    """Return the nodes in columns, from the inputs to the outputs.

    A hidden node is to the right of the nodes that feed it, except where a loop prevents that.
    """
    inputs, outputs = [-1 - i for i in range(len(diagram.inputs))], range(len(diagram.outputs))
    ends = [node for link in diagram.links for node in link[:2]]
    hidden = {*diagram.functions, *ends} - {*inputs, *outputs}
    sources: dict[int, set[int]] = {node: set() for node in sorted(hidden)}
    for source, target, _ in diagram.links:
        if source in hidden and target in hidden:
            sources[target].add(source)
    while True:
        try:
            order = list(graphlib.TopologicalSorter(sources).static_order())
            break
        except graphlib.CycleError as error:
            *_, source, target = error.args[1]
            sources[target].remove(source)
    depths: dict[int, int] = {}
    layers = defaultdict(list)
    for node in order:
        depths[node] = 1 + max((depths[source] for source in sources[node]), default=0)
        layers[depths[node]].append(node)
    return [inputs, *layers.values(), list(outputs)]


def _draw_network(panel: Any, diagram: Diagram, colour: str) -> None:
    columns = columns_of(diagram)
    last, places = len(columns) - 1, dict[int, tuple[float, float]]()
    looped = {source for source, target, _ in diagram.links if source == target}
    for depth, nodes in enumerate(columns):
        # Hidden columns are staggered, or a chain of single nodes would hide its own links.
        stagger = 0.5 + (0.22 * (-1) ** depth if 0 < depth < last else 0)
        x, heights = depth / last, 1 - (np.arange(len(nodes)) + stagger) / len(nodes)
        places |= {node: (x, y) for node, y in zip(nodes, heights, strict=True)}
        size = min(60, 500 / len(nodes))
        fill = "white" if depth == 0 else colour
        panel.scatter([x] * len(nodes), heights, size, fill, edgecolors=INK, lw=0.8, zorder=3)
        for node in nodes:
            if node in looped:
                panel.scatter(*places[node], 3 * size, "none", edgecolors=INK, lw=0.8, zorder=3)
            function = diagram.functions.get(node, "")
            if depth == 0:
                text, offset, side = diagram.inputs[-1 - node], (-9, 0), "right"
            elif depth == last:
                text, offset, side = f"{diagram.outputs[node]}\n{function}", (11, 0), "left"
            else:
                text, offset, side = function, (0, -12), "center"
            roomy = len(nodes) <= _MOST_NAMED // 2 and last <= _MOST_NAMED_COLUMNS
            if roomy or (depth in (0, last) and len(nodes) <= _MOST_NAMED):
                panel.annotate(
                    plain(text[:60]),
                    places[node],
                    offset,
                    textcoords="offset points",
                    ha=side,
                    va="center",
                    fontsize=8 if depth in (0, last) else 7,
                    bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 0.5},
                )

    links = sorted(diagram.links, key=lambda link: -abs(link[2]))[:MOST_LINKS]
    for source, target, weight in links:
        if source != target:
            forward = places[source][0] < places[target][0]
            arrow = FancyArrowPatch(
                places[source],
                places[target],
                arrowstyle="-" if forward else "-|>",
                connectionstyle=f"arc3,rad={0 if forward else 0.25}",
                mutation_scale=9,
                shrinkA=0,
                shrinkB=0 if forward else 6,
                color=INK if weight >= 0 else _NEGATIVE,
                linestyle="-" if weight >= 0 else "--",
                linewidth=0.3 + 1.7 * abs(weight) / (abs(links[0][2]) or 1),
                alpha=0.65,
                in_layout=False,
            )
            panel.add_artist(arrow)
    panel.set(xlim=(-0.04, 1.04), ylim=(-0.03, 1.03))
    panel.set_axis_off()
