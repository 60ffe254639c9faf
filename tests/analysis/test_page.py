import csv
import io
from functools import partial

import numpy as np
import pandas as pd
import pytest

from stepstones.analysis import plots, tables
from stepstones.analysis.page import (
    Caution,
    Cloud,
    DeferredPlot,
    Heading,
    Plot,
    Section,
    Table,
    write_page,
)
from stepstones.analysis.style import new_figure
from stepstones.analysis.tables import to_latex

pytestmark = pytest.mark.paints

MARKUP = "<b>_50%"
FRAME = pd.DataFrame({"variant": [MARKUP, "=1+1"], "=score {a}": [-1.23456789, np.inf]})


def test_a_page_has_its_figures_and_tables_beside_it(tmp_path):
    figure, _ = new_figure()
    engine = figure.get_layout_engine()
    items = [Plot("empty", figure, "A figure."), Table("scores", FRAME, "A table.")]
    index = write_page(tmp_path / "new", "Title", [Section("Part", items)])

    assert index == tmp_path / "new" / "index.html"
    starts = {
        "figures/empty.png": b"\x89PNG",
        "figures/empty.pdf": b"%PDF",
        "tables/scores.csv": b"variant,",
        "tables/scores.tex": b"\\begin{table}",
    }
    for name, start in starts.items():
        assert (index.parent / name).read_bytes().startswith(start)
        assert f'href="{name}"' in index.read_text("utf-8")
    assert figure.get_layout_engine() is engine


def test_text_stays_text_everywhere_on_the_page(tmp_path):
    items = [
        MARKUP,
        Heading(MARKUP),
        Caution(MARKUP),
        Table("open", FRAME.rename(columns={"variant": MARKUP}), MARKUP),
        Table("folded", FRAME, MARKUP, folded=True),
        Cloud({"name": f"</script>{MARKUP}"}, f'"{MARKUP}'),
    ]
    page = write_page(tmp_path, MARKUP, [Section(MARKUP, items)]).read_text("utf-8")
    assert "<b>" not in page
    assert "<td>&lt;b&gt;_50%</td>" in page
    assert page.count("</script>") == page.count("<script") == 2


def test_text_stays_text_in_latex():
    latex = to_latex(FRAME, "5 % of $x$", "scores")
    assert r"\caption{5 \% of \$x\$}" in latex
    assert r"variant & =score \{a\} \\" in latex
    assert r"\textless{}b\textgreater{}\_50\% & $-$1.23 \\" in latex
    assert r"=1+1 & $\infty$ \\" in latex
    commands = to_latex(pd.DataFrame({"a": ["[1]\\input{x}\n\n&"]}), "", "a")
    assert r"{[}1{]}\textbackslash{}input\{x\}  \& \\" in commands


def test_a_csv_has_no_formula_and_keeps_numbers_whole():
    assert list(csv.reader(io.StringIO(tables.to_csv(FRAME)))) == [
        ["variant", "'=score {a}"],
        [MARKUP, "-1.23456789"],
        ["'=1+1", "inf"],
    ]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([0.5, 0.0001234, 123.456, 12345.6], ["0.500", "0.000123", "123.5", "12,346"]),
        ([10.0, np.nan, np.inf], ["10", "–", "∞"]),
        ([True, False], ["yes", "no"]),
        (["a", None], ["a", "–"]),
    ],
)
def test_cells(column, expected):
    assert tables.cells(pd.DataFrame({"a": column})) == [[text] for text in expected]


@pytest.mark.parametrize(
    ("names", "message"), [(["../up"], "may hold only"), (["same", "Same"], "used 2 times")]
)
def test_bad_names_are_refused_before_anything_is_written(tmp_path, names, message):
    with pytest.raises(ValueError, match=message):
        write_page(tmp_path, "", [Section("", [Table(name, FRAME, "") for name in names])])
    assert not list(tmp_path.iterdir())


def test_a_new_page_removes_only_the_old_ones_files(tmp_path):
    write_page(tmp_path, "", [Section("", [Table("old", FRAME, "")])])
    (tmp_path / "tables" / "mine.csv").touch()
    write_page(tmp_path, "", [Section("", [Table("new", FRAME.head(0), "")])])
    left = {path.name for path in (tmp_path / "tables").iterdir()}
    assert left == {"mine.csv", "new.csv", "new.tex"}


def test_only_what_has_changed_or_is_damaged_is_drawn_again(tmp_path):
    def write(*values):
        frames = [pd.DataFrame({"variant": ["a"], "score": [value]}) for value in values]
        items = [
            DeferredPlot(name, partial(plots.box_plot, frame, "score", label=""), "")
            for name, frame in zip("ab", frames, strict=True)
        ]
        write_page(tmp_path, "", [Section("", items)])
        return np.array([(tmp_path / f"figures/{n}.png").stat().st_mtime_ns for n in "ab"])

    first, second = write(1.0, 2.0), write(1.0, 3.0)
    assert (first == second).tolist() == [True, False]
    (tmp_path / "figures/a.pdf").write_bytes(b"")
    assert (write(1.0, 3.0) == second).tolist() == [False, True]


def test_a_wide_and_long_latex_table_is_continued_with_every_value():
    frame = pd.DataFrame(np.arange(100_000, 102_000).reshape(100, 20)).astype(str)
    latex = to_latex(frame.add_prefix("column "), "Wide.", "wide")
    assert latex.count("\\begin{table}") == 9 and latex.count("\\label") == 1
    assert all(str(value) in latex for value in range(100_000, 102_000))


def test_latex_has_plain_headers_and_an_interval_in_one_column():
    columns = {"held-out score": 159.6, "95 % from": -1.0, "95 % to": 160.3, "search score": 2.5}
    columns |= {"solved": 6, "solve rate": 0.5, "evaluations to solve": 12345.5}
    frame = pd.DataFrame([{"variant": "me_ns", "runs": 6} | columns])
    header, body = to_latex(frame, "", "results").split("\\toprule\n")[1].split("\\midrule")
    assert header.splitlines() == [
        r" &  & held-out &  & search &  & solve & evaluations \\",
        r"variant & runs & score & 95 \% interval & score & solved & rate & to solve \\",
    ]
    assert "& 159.6 & $-$1.00 to 160.3 & 2.50 &" in body
    assert "95 % from,95 % to" in tables.to_csv(frame)
