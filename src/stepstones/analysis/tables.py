"""Turns a table into text: cells for a page, CSV, and LaTeX. In each, a user's text stays text.

The LaTeX fits an A4 `article`, and needs no package but booktabs. Nothing is typeset here, so its
widths are upper estimates, in points at the size of a footnote.
"""

import math
from collections.abc import Iterator, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # At the start of a row, these would be read as arguments of the line break before it.
    | {character: f"{{{character}}}" for character in "[]*"}
    | dict.fromkeys(map(chr, range(32)), " ")
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "−": "$-$",
        "±": r"$\pm$",
        "×": r"$\times$",
        "∞": r"$\infty$",
        "°": r"$^\circ$",
        "ρ": r"$\rho$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
    }
)
_TEXT_WIDTH, _GAP = 343.0, 6.0  # The page's, and that between two columns.
_WIDEST_COLUMNS = (math.inf, 280, 220, 160, 110, 75)  # Tried in turn, until the table fits.
_MOST_LINES = 40  # In one float.
_MOST_CHARACTERS = 400  # In one cell.
_WIDTHS = (
    dict.fromkeys(" ijlft.,:;'!()[]-I", 3.4)
    | dict.fromkeys("0123456789abcdeghknopqrsuvxyz/_$", 4.8)
    | dict.fromkeys("ABCDEFGHJKLNOPQRSTUVXYZw=+−±×<>&", 6.7)
)
_WIDEST_CHARACTER = 8.8


def cell_text(value: Any) -> str:
    """A value as a reader sees it: numbers to three figures or more, and a dash for none."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, Real):
        return "–" if value is None or value is pd.NA else str(value)
    number = float(value)
    if math.isnan(number):
        return "–"
    if math.isinf(number):
        text = "∞"
    elif isinstance(value, Integral):
        text = f"{abs(int(value)):,}"
    elif abs(number) >= 999.5 or number == 0:
        text = f"{abs(number):,.0f}"
    else:
        text = f"{abs(number):.1f}" if abs(number) >= 99.95 else f"{abs(number):#.3g}"
    return f"−{text}" if number < 0 else text


def cells(frame: pd.DataFrame) -> list[list[str]]:
    """Each row's values as text. A column of whole numbers shows no decimals, gaps or not."""
    columns = []
    for _, column in frame.items():
        values = column.tolist()
        finite = [value for value in values if isinstance(value, float) and math.isfinite(value)]
        if all(value.is_integer() for value in finite) and any(abs(v) > 1 for v in finite):
            values = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
        columns.append([cell_text(value) for value in values])
    return [list(row) for row in zip(*columns, strict=True)]


def numeric_columns(frame: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes]


def to_csv(frame: pd.DataFrame) -> str:
    """Numbers in full. Text that a spreadsheet would run as a formula gets an apostrophe first."""

    def defused(value: Any) -> Any:
        risky = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
        return f"'{value}" if risky else value

    return frame.astype(object).map(defused).rename(columns=defused).to_csv(index=False)


def to_latex(frame: pd.DataFrame, caption: str, name: str) -> str:
    """One or more `table` environments, of which the first has the label `tab:NAME`.

    Text is wrapped as needed. A table that is still too wide, or too long, is continued in further
    ones, each of which repeats the first columns. A cell's text is cut at 400 characters.
    """
    numeric = numeric_columns(frame)
    rows = [[_cut(cell) for cell in row] for row in [list(map(str, frame.columns)), *cells(frame)]]
    for most in _WIDEST_COLUMNS:
        widths = [_column_width(column, most) for column in zip(*rows, strict=True)]
        if sum(widths) + _GAP * len(widths) <= _TEXT_WIDTH:
            break
    floats: list[str] = []
    for columns in _side_by_side(widths, numeric):
        shown = [[(row[c], widths[c], numeric[c]) for c in columns] for row in rows]
        for body in _pages(shown[1:], _MOST_LINES - _lines(shown[0])):
            title = f"\\caption{{{_escaped(caption, 200)}}}\n\\label{{tab:{name}}}"
            lines = [
                "\\begin{table}\n\\centering",
                f"Table~\\ref{{tab:{name}}}, continued.\\par\\medskip" if floats else title,
                f"\\footnotesize\n\\setlength{{\\tabcolsep}}{{{_GAP / 2:g}pt}}",
                f"\\begin{{tabular}}{{{''.join('lr'[numeric[c]] for c in columns) or 'l'}}}",
                f"\\toprule\n{_row(shown[0], 'b')}\n\\midrule",
                *(_row(row, "t") for row in body),
                "\\bottomrule\n\\end{tabular}\n\\end{table}",
            ]
            # LaTeX can keep only so many floats waiting.
            floats.append("\n".join(lines) + "\n\\clearpage" * (len(floats) % 10 == 9))
    return "\n".join(floats) + "\n"


Cell = tuple[str, float, bool]  # Its text, its column's width, and whether that holds numbers.


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}..."


def _width(text: str) -> float:
    return sum(_WIDTHS.get(character, _WIDEST_CHARACTER) for character in text)


def _column_width(column: Sequence[str], most: float) -> float:
    """Unless there is room for all, a header is wrapped between its words."""
    header, *values = column
    return min(
        most,
        max(map(_width, [*values, *([header] if most == math.inf else header.split())]), default=0),
    )


def _side_by_side(widths: Sequence[float], numeric: Sequence[bool]) -> Iterator[list[int]]:
    """The columns of each part. The first one or two name a row, and so are in all of them."""
    keys = [0, 1][: 1 + (len(widths) > 1 and not numeric[1])][: len(widths)]
    part = list(keys)
    for column in range(len(keys), len(widths)):
        if sum(widths[c] + _GAP for c in (*part, column)) > _TEXT_WIDTH:
            yield part
            part = list(keys)
        part.append(column)
    yield part


def _lines(row: Sequence[Cell]) -> int:
    """Wrapping leaves up to half of a line empty."""
    needs = (_width(text) / width for text, width, _ in row if width)
    return max((math.ceil(1.5 * need) if need > 1 else 1 for need in needs), default=1)


def _pages(rows: Sequence[list[Cell]], room: int) -> Iterator[list[list[Cell]]]:
    page: list[list[Cell]] = []
    used = 0
    for row in rows:
        if page and used + _lines(row) > room:
            yield page
            page, used = [], 0
        page.append(row)
        used += _lines(row)
    yield page


def _row(row: Sequence[Cell], anchor: str) -> str:
    typeset = []
    for text, width, is_numeric in row:
        own = _escaped(text, width)
        if _width(text) > width:
            side = "raggedleft" if is_numeric else "raggedright"
            own = f"\\parbox[{anchor}]{{{width:.1f}pt}}{{\\{side}\\strut {own}\\strut}}"
        typeset.append(own)
    return " & ".join(typeset) + " \\\\"


def _escaped(text: str, width: float) -> str:
    """A word that is wider than `width` may be broken anywhere."""
    words = (
        ("\\hspace{0pt}" * (_width(word) > width)).join(each.translate(_LATEX) for each in word)
        for word in text.split(" ")
    )
    return " ".join(words)
