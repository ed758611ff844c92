"""Dates and times as people write them. One with no zone is taken as UTC."""

import re
from datetime import datetime
from typing import Literal

import pandas as pd
from dateutil import parser

Order = Literal["day-first", "month-first"]

_ISO = r"[0-9]{4}-[0-9]{2}-[0-9]{2}.*|[0-9]{8}"
_YEAR_LAST = r"^([0-9]{1,2})[-/.] ?([0-9]{1,2})[-/.] ?[0-9]{2}"
# The parser fills in whatever a cell lacks. A whole date is the same whatever it is filled from.
_FILLERS = pd.to_datetime(["2000-01-01", "2004-03-03"]).to_pydatetime()


def order_evidence(cells: pd.Series) -> tuple[dict[Order, pd.Series], pd.Series]:
    """The cells that rule out each order of day and month, and those that could be in either."""
    first, second = (part for _, part in cells.str.extract(_YEAR_LAST).astype(float).items())
    against: dict[Order, pd.Series] = {"day-first": second > 12, "month-first": first > 12}
    return against, (first <= 12) & (second <= 12) & (first != second)


def parse_times(cells: pd.Series, order: Order) -> pd.Series:
    """NaT for a cell that is not a whole date."""
    iso = cells.where(cells.str.fullmatch(_ISO))
    times = pd.to_datetime(iso, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    others = times.isna()
    parsed = [_parse(cell, order) for cell in cells[others]]
    times[others] = pd.to_datetime(parsed, utc=True, errors="coerce")
    return times.where(times.dt.year.between(1900, 2260))


def _parse(cell: str, order: Order) -> datetime | None:
    if len(cell) > 60 or cell.isdigit():
        return None
    day_first = order == "day-first" and bool(re.match(_YEAR_LAST, cell))
    try:
        one, other = (
            parser.parse(cell, default=filler, dayfirst=day_first, tzinfos=_offset)
            for filler in _FILLERS
        )
        return one if one == other else None
    except (ValueError, ArithmeticError):
        return None


def _offset(name: str | None, seconds: int | None) -> int | None:
    """Refuses a zone's name, such as CST, which means different things in different countries."""
    if name and seconds is None:
        raise ValueError(name)
    return seconds
