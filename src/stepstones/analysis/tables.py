"""A table as cells for a page, as CSV and as LaTeX. In each, text stays text."""

import math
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
        "ρ": r"$\rho$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
    }
)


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
    """A `table` environment with the label `tab:NAME`. It needs the package booktabs."""
    text = pd.DataFrame([[c.translate(_LATEX) for c in row] for row in cells(frame)])
    style = text.reindex(columns=range(frame.shape[1])).style.hide(axis="index")
    style.relabel_index([_header(column) for column in frame.columns], axis="columns")
    return style.to_latex(
        column_format="".join("r" if numeric else "l" for numeric in numeric_columns(frame)),
        caption=caption.translate(_LATEX),
        label=f"tab:{name}",
        position_float="centering",
        hrules=True,
    )


def _header(column: object) -> str:
    """Pandas reads a label as a format string, so its braces are doubled."""
    return str(column).translate(_LATEX).replace("{", "{{").replace("}", "}}")
