"""One column's cells as values. Each distinct cell is parsed once, by the catalogue's rules."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NoReturn

import numpy as np
import pandas as pd

from feature_catalogue import BadValueError, BedsideError, Feature, Value, uncatalogued
from feature_catalogue.features import BOOLEAN_WORDS
from modeling.tables import numerals
from modeling.tables.dates import Order, order_evidence, parse_times
from modeling.tables.headers import Header
from modeling.tables.wrong_units import likelier_units

BLANKS = [
    *("", "-", "--", "–", "—", ".", "?", "\\n", "#n/a", "<na>", "na", "n/a", "n.a.", "nan", "nat"),
    *("null", "missing", "unk", "unknown", "not known", "not recorded", "not available"),
]
NO_RESULT = ["none", "nd", "not done", "not measured"]  # of a history or a count, "none" means no
_UNIT = r"[0-9] *([^0-9.,eE ].*)"  # after a cell's number
NEITHER_SEX = ["u", "x", "o", "other", "nonbinary", "non-binary", "intersex"]


@dataclass(frozen=True)
class Conventions:
    """How a table is written, as far as the user or the rest of the table has said."""

    decimal: numerals.Mark | None = None
    dates: Order | None = None
    skip_unreadable: bool = False
    marks_elsewhere: set[numerals.Mark] = field(default_factory=set)
    delimiter: str | None = None  # none in Excel and Parquet, whose numbers have points
    check_units: bool = True


class Column:
    def __init__(self, source: str, header: Header, cells: pd.Series, conventions: Conventions):
        self.header = header
        self.skipped = 0  # unreadable cells that were taken as unknown
        self._where = f"{source}, column {header.written!r}"
        self._cells = cells
        self._conventions = conventions
        self._codes, distinct = pd.factorize(cells)
        self._distinct = pd.Series(distinct).str.strip()

    @cached_property
    def _filled(self) -> pd.Series:
        """The distinct cells that say something, indexed by their code."""
        return self._distinct[~self._distinct.str.lower().isin(BLANKS)]

    def infer(self) -> Feature:
        """What a column outside the catalogue holds. Numbers with a stray word are numbers."""
        cells, name = _without(self._filled, ["none"]), self.header.name
        if len(cells) and cells.str.lower().isin(BOOLEAN_WORDS).all():
            return uncatalogued(name, "boolean")
        rows = np.bincount(self._codes)[cells.index]
        if rows @ cells.str.fullmatch(numerals.NUMBER) >= 0.8 * rows.sum():
            return uncatalogued(name, "number")
        return uncatalogued(name, "category", tuple(sorted(set(self._one_spelling()))))

    def values(self, feature: Feature) -> pd.Series:
        if feature.type == "number":
            return self._spread(self._numbers(feature))
        cells = _without(self._filled, NEITHER_SEX if feature.name == "sex" else [])
        words = self._parse_each(feature, cells)
        return self._spread(words.astype(float if feature.type == "boolean" else "str"))

    def labels(self) -> pd.Series:
        return self._spread(self._filled)

    def groups(self) -> pd.Series:
        """Labels for a report, where "F" and "female" are one group and nothing is refused."""
        feature = self.header.feature or self.infer()
        labels = self._one_spelling()
        for code, cell in labels.items() if feature.type != "number" else ():
            with suppress(BadValueError):
                labels[code] = feature.format(feature.parse(cell))
        return self._spread(labels)

    def times(self) -> pd.Series:
        against, either = order_evidence(self._filled)
        order = self._conventions.dates or min(against, key=lambda each: against[each].sum())
        if against[order].any():
            self._refuse_cells(
                self._filled[against[order]], f"{{}} is not a date in {order} order."
            )
        if either.any() and not (self._conventions.dates or any(map(any, against.values()))):
            self._refuse_cells(
                self._filled[either],
                "{} could be day first or month first. Give --dates day-first or month-first.",
            )
        times = parse_times(self._filled, order)
        if times.isna().any():
            self._refuse_cells(self._filled[times.isna()], "{} is not a date, such as 2024-03-31.")
        return self._spread(times)

    def refuse(self, rows: np.ndarray, why: str) -> NoReturn:
        """Stops at the first of these rows."""
        numbers = self._cells.index[rows]
        more = f" (and {len(numbers) - 1:,} more)" if len(numbers) > 1 else ""
        raise BedsideError(f"{self._where}, row {numbers[0]}{more}: {why}")

    def _refuse_cells(self, cells: pd.Series, why: str) -> NoReturn:
        self.refuse(np.isin(self._codes, cells.index), why.format(repr(cells.iloc[0][:40])))

    def _spread(self, by_code: pd.Series) -> pd.Series:
        every_code = by_code.reindex(self._distinct.index)
        return every_code.take(self._codes).set_axis(self._cells.index).rename(self.header.name)

    def _count(self, by_code: pd.Series) -> int:
        """The rows that these cells fill."""
        return int(np.bincount(self._codes)[by_code.dropna().index].sum())

    def _one_spelling(self) -> pd.Series:
        return self._filled.groupby(self._filled.str.casefold()).transform("first")

    def _numbers(self, feature: Feature) -> pd.Series:
        try:
            factor, offset = feature.conversion(self.header.unit) if self.header.unit else (1, 0)
        except BadValueError as error:
            remedy = self._rename(feature, feature.unit)
            raise BedsideError(
                f"{self._where}: {error} If the header misleads, give {remedy}."
            ) from None
        cells = _without(self._filled, [] if feature.kind == "use_of_care" else NO_RESULT)
        cells = numerals.with_decimal_points(cells, self._decimal_mark(cells))
        written = cells.where(cells.str.fullmatch(numerals.PLAIN)).astype(float)
        units = cells[written.isna()].str.extract(_UNIT)[0]
        if not self.header.unit and 0 < self._count(written) < self._count(units):
            self._check_stated_units(feature, units)
        if self._conventions.check_units and not self.header.unit:
            self._check_unit(feature, self._spread(written).to_numpy())
        numbers = written * factor + offset
        if self.header.unit:
            numbers = numbers.round(9)
        if feature.name == "age":  # often worked out from a date of birth
            numbers = np.floor(numbers)
        settled = numbers.between(feature.low, feature.high)
        if feature.whole:
            settled &= numbers % 1 == 0
        return numbers.where(settled, self._parse_each(feature, cells[~settled]).astype(float))

    def _decimal_mark(self, cells: pd.Series) -> numerals.Mark:
        stated, delimiter = self._conventions.decimal, self._conventions.delimiter
        commas, points = numerals.in_doubt(cells, ","), numerals.in_doubt(cells, ".")
        if stated and (delimiter or stated == "." or not points.any()):
            return stated
        semicolons = delimiter == ";"  # from places that write 1.234 for a thousand
        if not (commas | points).any():
            return "."
        marks = numerals.decimal_marks(cells) or self._conventions.marks_elsewhere
        if marks == {","} and (semicolons or not points.any()):
            return ","
        if marks != {"."} and (commas.any() or semicolons or "," in marks):
            self._refuse_cells(
                cells[commas | points],
                "{} could have decimals or thousands. Give --decimal point or --decimal comma.",
            )
        return "."

    def check_units_column(self, feature: Feature, units: "Column") -> None:
        """Refuses a column beside it, such as crp_unit, that belies the unit it is read in."""
        if feature.unit and not self.header.unit:
            self._check_stated_units(feature, units._filled, f"in {units.header.written!r}")

    def _check_stated_units(
        self, feature: Feature, units: pd.Series, where: str = "in most of its cells"
    ) -> None:
        """A bare number cannot be taken to be in our unit, if the table names another."""
        for unit in units.dropna().unique():
            with suppress(BadValueError):
                if feature.conversion(unit) != (1, 0):
                    raise BedsideError(
                        f"{self._where}: the unit {where} is {unit}, not {feature.unit}. If every "
                        f"bare number is in {unit}, give {self._rename(feature, unit)}."
                    )

    def _check_unit(self, feature: Feature, numbers: np.ndarray) -> None:
        if (units := likelier_units(feature, numbers)) is None:
            return
        low, high = np.quantile(numbers[np.isfinite(numbers)], [0.05, 0.95])
        likelier = f"{' or '.join(units)}, not " if units else "another unit than "
        raise BedsideError(
            f"{self._where}: values of mostly {low:g} to {high:g} look like {likelier}"
            f"{feature.unit}. State the unit in the header, or give "
            f"{self._rename(feature, (units or feature.units)[0])}."
        )

    def _rename(self, feature: Feature, unit: str | None) -> str:
        return f'--rename "{self.header.written}={feature.name}{f" ({unit})" if unit else ""}"'

    def _parse_each(self, feature: Feature, cells: pd.Series) -> pd.Series:
        values: dict[int, Value] = {}
        first_error = None
        for code, cell in cells.items():
            try:
                values[code] = feature.parse(cell, self.header.unit)
            except BadValueError as error:
                first_error = first_error or str(error)
        if first_error:
            rows = np.isin(self._codes, cells.index.difference(list(values)))
            # Where most of a column is unreadable, it is coded another way and must be mended.
            few = rows.sum() <= 0.1 * np.isin(self._codes, self._filled.index).sum()
            if not (few and self._conventions.skip_unreadable):
                hint = " --skip-unreadable takes such cells as unknown." if few else ""
                self.refuse(rows, first_error + hint)
            self.skipped = int(rows.sum())
        return pd.Series(values, dtype=object)


def _without(cells: pd.Series, words: list[str]) -> pd.Series:
    return cells[~cells.str.lower().isin(words)]
