"""A table as cells for a page and as CSV. In each, text stays text."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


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
