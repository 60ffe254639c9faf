import io
import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

from stepstones.analysis import map_plots, plots
from stepstones.analysis.pictures import cloud, networks
from stepstones.analysis.style import INK, VARIANT_COLOURS, colours, new_figure
from stepstones.contracts import Diagram, View
from stepstones.contracts.task import Axis

AXES = {"a": Axis(low=0, high=2, unit="m"), "b": Axis(low=0, high=99, log=True)}
ELITES = pd.DataFrame(
    [("os", 0, 0.5, 0, 1.0), ("os", 0, 0.2, 0, 3.0), ("os", 1, 0.5, 9, 2.0), ("ns", 5, 2, 99, 9.0)],
    columns=["variant", "cell", "a", "b", "objective"],
)


def test_built_in_variants_keep_their_colours_and_all_colours_differ():
    assert colours(["mine", "ns"])["ns"] == colours(list(VARIANT_COLOURS))["ns"]
    for count in (3, 7, 30):
        names = [*VARIANT_COLOURS, *map(str, range(count))]
        assert len(set(colours(names).values())) == len(names)


def test_a_box_plot_shows_each_run_and_ranks_unsolved_ones_last():
    table = pd.DataFrame({"variant": [*"aaabb"], "value": [1, 2, 11, 5, np.inf]})
    (ax,) = plots.box_plot(table, "value", label="size (m)", palette={"a": "#123456"}).axes
    never = ax.get_yticks()[-1]
    assert never > 11
    assert ax.get_yticklabels()[-1].get_text() == "never"
    assert [dots.get_offsets()[:, 1].tolist() for dots in ax.collections] == [
        [1, 2, 11],
        [5, never],
    ]
    assert [line.get_ydata()[0] for line in ax.lines if line.get_color() == INK] == [2, never]
    assert set(ax.patches[0].get_path().vertices[:, 1]) == {1.5, 6.5}
    assert to_hex(ax.collections[0].get_facecolor()[0]) == "#123456"
    assert ax.get_ylabel() == "size (m)"


def test_curves_are_medians_between_quartiles():
    table = pd.DataFrame({"variant": "os", "x": [0, 0, 0, 1, 1, 1], "y": [0, 2, 10, 4, 8, 6]})
    figure, panels = new_figure(1, 2)
    assert plots.curves(table, "x", "y", label="y", ax=panels[0, 1]) is figure
    (line,), (band,) = panels[0, 1].lines, panels[0, 1].collections
    assert line.get_xydata().tolist() == [[0, 2], [1, 6]]
    assert set(map(tuple, band.get_paths()[0].vertices)) == {(0, 1), (0, 6), (1, 5), (1, 7)}
    assert line.get_color() == VARIANT_COLOURS["os"]


def test_unsolved_runs_count_in_the_share_solved():
    table = pd.DataFrame({"variant": "os", "solved_at": [30, None, 10, np.inf, 99]})
    (line,) = plots.solved_by_budget(table, budget=50).axes[0].lines
    assert line.get_xydata().tolist() == [[0, 0], [10, 0.2], [30, 0.4], [50, 0.4]]


def test_heat_maps_hold_each_groups_best_on_one_scale():
    first, second, _ = map_plots.heat_maps(ELITES, AXES, (2, 3), label="score").axes
    assert first.images[0].get_array().tolist() == [[3, None], [2, None], [None, None]]
    assert second.images[0].get_array().tolist() == [[None, None], [None, None], [None, 9]]
    assert first.images[0].get_clim() == second.images[0].get_clim() == (1, 9)
    assert (first.get_xlabel(), first.get_ylabel()) == ("a (m)", "b (log scale)")
    assert first.get_yticks() == pytest.approx(
        [0, np.log(2) / np.log(100), np.log(11) / np.log(100)]
    )


@pytest.mark.parametrize(("measures", "pairs"), [(1, 1), (3, 3)])
@pytest.mark.parametrize("draw", [map_plots.heat_maps, map_plots.surfaces])
def test_maps_have_a_panel_per_group_and_pair(draw, measures, pairs):
    axes = dict.fromkeys("abc"[:measures], AXES["a"])
    *panels, _ = draw(ELITES, axes, [6] * measures, label="score").axes
    assert [panel.get_title() for panel in panels] == ["os"] * pairs + ["ns"] * pairs


def test_a_scene_has_each_cells_best_elite_in_the_unit_cube():
    scene = cloud.scene(ELITES, AXES, label="score")
    points = [group["points"] for group in scene["groups"]]
    assert points == [[(0.25, 0.5, 0.125, 8), (0.1, 0, 0.25, 16)], [(1, 1, 1, 63)]]


def test_names_are_not_read_as_mathematics():
    names = [r"$\nosuch{$", "_hidden"]
    table = ELITES.assign(variant=names * 2, solved_at=5)
    figures = [
        plots.solved_by_budget(table, budget=9),
        plots.box_plot(table, "objective", label=names[0]),
        map_plots.heat_maps(table, {names[0]: AXES["a"]}, [6], label=names[0]),
    ]
    for figure in figures:
        figure.savefig(io.BytesIO(), dpi=20)  # Bad mathematics would raise an error here.
    shown = [text.get_text() for text in figures[0].axes[0].get_legend().get_texts()]
    assert shown == [r"\$\nosuch{\$", "_hidden"]


def test_hidden_nodes_follow_their_sources_even_with_loops():
    links = [(-1, 7, 1.0), (7, 5, 1.0), (5, 0, -1.0), (5, 5, 1.0), (0, 7, 1.0)]
    diagram = Diagram("Network", ["in"], ["out"], {0: "tanh", 5: "tanh", 7: "sine"}, links, {})
    assert networks.columns_of(diagram) == [[-1], [7], [5], [0]]
    links.append((5, 7, 1.0))
    assert sorted(networks.columns_of(diagram)) == [[-1], [0], [5], [7]]
    assert len(networks.networks({"os": diagram}).axes[0].patches) == 5


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.box_plot(ELITES, "objectiv", label=""), "Did you mean objective"),
        (lambda: plots.curves(ELITES.head(0), "a", "b", label=""), "no rows"),
        (lambda: plots.solved_by_budget(ELITES, budget=0), "budget must be"),
        (lambda: map_plots.heat_maps(ELITES, AXES, [6], label=""), "an axis per entry"),
    ],
)
def test_bad_input_is_refused(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()


def test_a_label_keeps_its_variants_colour_and_no_colour_depends_on_the_order():
    names = ["neat ns", "os, k=10", "os, k=3", "mine"]
    assert colours(names)["neat ns"] == VARIANT_COLOURS["ns"]
    assert colours(names) == colours(names[::-1])
    assert not {colours(names)[name] for name in names[1:]} & set(VARIANT_COLOURS.values())


def test_curves_differ_without_colour_and_keep_their_look_under_one_palette():
    table = pd.DataFrame({"variant": [*"abcde"] * 2, "x": np.repeat([0, 1], 5), "y": 1})
    palette = colours([*"abcde"])

    def looks(rows):
        lines = plots.curves(rows, "x", "y", label="", palette=palette).axes[0].lines
        return [(line.get_marker(), str(line._unscaled_dash_pattern)) for line in lines]

    assert [len(set(look)) for look in zip(*looks(table), strict=True)] == [5, 5]
    assert looks(table.query("variant > 'c'")) == looks(table)[3:]


@pytest.mark.parametrize(
    ("group", "values", "names", "label"),
    [
        ("algorithm.k", [10.0, np.nan, 1.0, 3.0], ["1", "3", "10", "none"], "algorithm.k"),
        ("variant", ["k=10", "k=-1", "k=3", "k=1e-05"], ["k=-1", "k=1e-05", "k=3", "k=10"], ""),
    ],
)
def test_boxes_of_a_number_are_in_order_and_labelled(group, values, names, label):
    table = pd.DataFrame({group: values, "value": 1})
    (ax,) = plots.box_plot(table, "value", group, label="").axes
    assert [tick.get_text() for tick in ax.get_xticklabels()] == names
    assert ax.get_xlabel() == label


def test_close_numbers_under_boxes_do_not_overprint():
    table = pd.DataFrame(
        {"variant": ["a long name, k=1", "a long name, k=2"], "v": [0.993, 0.9945]}
    )
    figure = plots.box_plots(table.assign(w=table["v"]), {"v": "one", "w": "other"})
    figure.draw_without_rendering()
    boxes = [tick.get_window_extent() for tick in figure.axes[0].get_xticklabels()]
    assert len(boxes) > 1 and all(a.x1 < b.x0 for a, b in itertools.pairwise(boxes))


def test_a_run_that_never_solved_is_drawn_at_never():
    table = pd.DataFrame({"variant": "os", "value": [np.inf] * 2})
    (ax,) = plots.box_plot(table, "value", label="").axes
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["never"]


def test_a_heat_map_is_of_the_median_run_and_has_the_walls():
    elites = pd.DataFrame({"variant": "os", "run": [*"abc"], "cell": 0, "objective": [99, 1, 2]})
    axes = {"x": Axis(low=0, high=2), "y": Axis(low=0, high=4)}
    view = View(np.array([[0, 0], [2, 4]]), np.array([[0, 1, 2, 1]]), (0, 0))
    panel, _ = map_plots.heat_maps(elites, axes, (1, 1), label="", view=view).axes
    assert panel.images[0].get_array().tolist() == [[2]]
    assert panel.get_title() == "os: median of 3 runs"
    assert panel.collections[0].get_segments()[0].tolist() == [[0, 0.25], [1, 0.25]]
    panel, _ = map_plots.heat_maps(elites, axes, (1, 1), label="", runs="best").axes
    assert panel.images[0].get_array().tolist() == [[99]]
