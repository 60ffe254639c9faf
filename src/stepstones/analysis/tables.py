"""Formats a table as cells for a page, as CSV and as LaTeX.

A user's text is never read as a formula or as markup. The LaTeX fits an A4 `article`, and needs
only the package booktabs. This module does not run LaTeX, so its widths are upper estimates, in
points at `footnotesize`.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

LOW, HIGH, INTERVAL = "95 % from", "95 % to", "95 % interval"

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
_TEXT_WIDTH, _GAP = 343.0, 6.0  # The width of the page's text, and the gap between columns.
_WIDEST_COLUMNS = (math.inf, 280, 220, 160, 110, 75)  # Tried in turn, until the table fits.
_MOST_LINES = 40  # In one `table` environment.
_MOST_CHARACTERS = 400  # In one cell.
_WIDTHS = (  # Character widths of Computer Modern at 8 points, rounded up.
    dict.fromkeys("il.,:;'![]", 2.4)
    | dict.fromkeys(" jf-", 2.9)
    | dict.fromkeys("rst()I", 3.4)
    | dict.fromkeys("cez", 3.8)
    | dict.fromkeys("0123456789ago/_$–", 4.3)
    | dict.fromkeys("bdhknpquvxy", 4.8)
    | dict.fromkeys("ABCDEFGHJKLNOPQRSTUVXYZw=+−±×<>&", 6.7)
)
_WIDEST_CHARACTER = 8.8


def cell_text(value: Any) -> str:
    """Return a value as text: a number with at least three digits, or a dash if it is missing."""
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
    """Return each row's values as text. A column of whole numbers shows no decimals."""
    columns = []
    for _, column in frame.items():
        values = column.tolist()
        finite = [value for value in values if isinstance(value, float) and math.isfinite(value)]
        if all(value.is_integer() for value in finite) and any(abs(v) > 1 for v in finite):
            values = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
        columns.append([cell_text(value) for value in values])
    return [list(row) for row in zip(*columns, strict=True)]


def with_joined_intervals(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the table with its neighbouring `LOW` and `HIGH` columns joined into one of text.

    If no row has an interval, both columns are dropped.
    """
    names = list(frame.columns)
    if names.count(LOW) != 1 or names[(place := names.index(LOW)) + 1 : place + 2] != [HIGH]:
        return frame
    ends = cells(frame.iloc[:, place : place + 2])
    joined = frame.drop(columns=[LOW, HIGH])
    if any(pair != ["–", "–"] for pair in ends):
        texts = ["–" if pair == ["–", "–"] else " to ".join(pair) for pair in ends]
        joined.insert(place, INTERVAL, texts, allow_duplicates=True)
    return joined


def numeric_columns(frame: pd.DataFrame) -> list[bool]:
    """Return whether each column holds numbers, and so is aligned on the right."""
    return [pd.api.types.is_numeric_dtype(c) or name == INTERVAL for name, c in frame.items()]


def to_csv(frame: pd.DataFrame) -> str:
    """Return CSV with numbers in full, and an apostrophe before text that could be a formula."""

    def escaped(value: Any) -> Any:
        risky = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
        return f"'{value}" if risky else value

    return frame.astype(object).map(escaped).rename(columns=escaped).to_csv(index=False)


def to_latex(frame: pd.DataFrame, caption: str, name: str) -> str:
    """Return the table as LaTeX `table` environments, of which the first is labelled `tab:NAME`.

    Headers and long cells are wrapped. A table that is still too wide or too long is split into
    several, each of which repeats the first columns. A cell's text is cut at 400 characters.
    """
    frame = with_joined_intervals(frame)
    numeric = numeric_columns(frame)
    rows = [[_cut(cell) for cell in row] for row in [list(map(str, frame.columns)), *cells(frame)]]
    for most in _WIDEST_COLUMNS:
        widths = [_column_width(column, most) for column in zip(*rows, strict=True)]
        if sum(widths) + _GAP * len(widths) <= _TEXT_WIDTH:
            break
    floats: list[str] = []
    for columns in _split_columns(widths, numeric):
        shown = [[(row[c], widths[c], numeric[c]) for c in columns] for row in rows]
        header = _header_rows(shown[0])
        for body in _split_rows(shown[1:], _MOST_LINES - sum(map(_lines, header))):
            title = f"\\caption{{{_escaped(caption, 200)}}}\n\\label{{tab:{name}}}"
            lines = [
                "\\begin{table}\n\\centering",
                f"Table~\\ref{{tab:{name}}}, continued.\\par\\medskip" if floats else title,
                f"\\footnotesize\n\\setlength{{\\tabcolsep}}{{{_GAP / 2:g}pt}}",
                f"\\begin{{tabular}}{{{''.join('lr'[numeric[c]] for c in columns) or 'l'}}}",
                *("\\toprule", *map(_row, header), "\\midrule", *map(_row, body)),
                "\\bottomrule\n\\end{tabular}\n\\end{table}",
            ]
            # LaTeX fails if too many floats are waiting to be placed, so flush every ten.
            floats.append("\n".join(lines) + "\n\\clearpage" * (len(floats) % 10 == 9))
    return "\n".join(floats) + "\n"


Cell = tuple[str, float, bool]  # Its text, its column's width, and whether that holds numbers.


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}..."


@functools.lru_cache(maxsize=4096)
def _width(text: str) -> float:
    """Estimate the width of typeset text, in points."""
    return sum(_WIDTHS.get(character, _WIDEST_CHARACTER) for character in text)


def _column_width(column: Sequence[str], most: float) -> float:
    """Return a column's width, up to `most`. If `most` is finite, the header may be wrapped."""
    header, *values = column
    return min(
        most,
        max(map(_width, [*values, *([header] if most == math.inf else header.split())]), default=0),
    )


def _split_columns(widths: Sequence[float], numeric: Sequence[bool]) -> Iterator[list[int]]:
    """Split the columns into parts that fit the page, and yield the indices of each part.

    The first column identifies a row, as does the second if it is text, so every part has them.
    """
    keys = [0, 1][: 1 + (len(widths) > 1 and not numeric[1])][: len(widths)]
    part = list(keys)
    for column in range(len(keys), len(widths)):
        if sum(widths[c] + _GAP for c in (*part, column)) > _TEXT_WIDTH:
            yield part
            part = list(keys)
        part.append(column)
    yield part


def _lines(row: Sequence[Cell]) -> int:
    """Estimate the lines that a row needs, with half as many again for a cell that wraps."""
    needs = (_width(text) / width for text, width, _ in row if width)
    return max((math.ceil(1.5 * need) if need > 1 else 1 for need in needs), default=1)


def _split_rows(rows: Sequence[list[Cell]], room: int) -> Iterator[list[list[Cell]]]:
    """Split the rows into groups of at most `room` lines."""
    page: list[list[Cell]] = []
    used = 0
    for row in rows:
        if page and used + _lines(row) > room:
            yield page
            page, used = [], 0
        page.append(row)
        used += _lines(row)
    yield page


def _header_rows(header: Sequence[Cell]) -> list[list[Cell]]:
    """Wrap each header to its column's width, and return the lines as rows, aligned at the end."""
    columns = []
    for text, width, is_numeric in header:
        lines: list[str] = []
        for word in text.split():
            fits = lines and _width(f"{lines[-1]} {word}") <= width
            lines.append(f"{lines.pop()} {word}" if fits else word)
        columns.append([(line, width, is_numeric) for line in lines])
    height = max([1, *map(len, columns)])
    padded = [[("", 0.0, False)] * (height - len(column)) + column for column in columns]
    return [[column[line] for column in padded] for line in range(height)]


def _row(row: Sequence[Cell]) -> str:
    """Return one row as LaTeX. A cell that is wider than its column becomes a wrapped paragraph."""
    typeset = []
    for text, width, is_numeric in row:
        cell = _escaped(text, width)
        if _width(text) > width:
            side = "raggedleft" if is_numeric else "raggedright"
            cell = f"\\parbox[t]{{{width:.1f}pt}}{{\\{side}\\strut {cell}\\strut}}"
        typeset.append(cell)
    return " & ".join(typeset) + " \\\\"


@functools.lru_cache(maxsize=4096)
def _escaped(text: str, width: float) -> str:
    """Return text as LaTeX, in which a word that is wider than `width` may be broken anywhere."""
    words = (
        ("\\hspace{0pt}" * (_width(word) > width)).join(each.translate(_LATEX) for each in word)
        for word in text.split(" ")
    )
    return " ".join(words)
