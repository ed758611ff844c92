"""CSV, TSV, Excel and Parquet files as cells of text, with rows numbered as a spreadsheet does."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import chain, islice
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from feature_catalogue import BedsideError

MOST_BYTES = 2**30  # after decompression
MOST_CELLS = 200_000_000
MOST_SHEET_CELLS = 30_000_000  # a sheet is held whole, empty cells and all
MOST_COLUMNS = 2_000
HEADER_WITHIN = 50  # rows

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_WORKBOOK_FAULTS = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
)
_WORKBOOK_SIGNS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Sheet:
    source: str  # how messages name it
    cells: pd.DataFrame
    delimiter: str | None = None


def read_sheet(path: Path) -> Sheet:
    """The format is told by the content, since systems export TSV as .xls and the like."""
    content = _content(path)
    if content.startswith(b"PAR1"):
        sheet = _parquet(content, path.name)
    elif content.startswith(_WORKBOOK_SIGNS):
        sheet = _workbook(content, path.name)
    else:
        sheet = _delimited(content, path.name)
    if sheet.cells.empty:
        raise BedsideError(f"{sheet.source} has no rows under its header.")
    return sheet


def _content(path: Path) -> bytes:
    with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        try:
            content = file.read(MOST_BYTES + 1)
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise BedsideError(f"{path.name} is damaged or cut short: {error}.") from error
    _within(path.name, len(content), MOST_BYTES, "bytes")
    return content


def _within(source: str, size: int, limit: int, what: str) -> None:
    if size > limit:
        raise BedsideError(f"{source} has more than {limit:,} {what}, the limit. Split it.")


def _parquet(content: bytes, source: str) -> Sheet:
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        _within(source, file.metadata.num_columns, MOST_COLUMNS, "columns")
        _within(source, file.metadata.num_rows * file.metadata.num_columns, MOST_CELLS, "cells")
        table = file.read()
        cells = _frame([_parquet_text(column) for column in table.columns], table.column_names)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise BedsideError(f"{source} is not a Parquet file that can be read.") from error
    return Sheet(source, cells.set_axis(cells.index + 1))


def _parquet_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type):
        # pandas saves identifiers with blanks as floats, which Arrow would write as 1.2e+10.
        with suppress(pa.ArrowException):
            column = column.cast(pa.int64())
    try:
        return column.cast(pa.large_string()).fill_null("")
    except pa.ArrowException:  # lists, bytes and UUIDs
        return pa.chunked_array([[_text(cell) for cell in column.to_pylist()]], pa.large_string())


def _workbook(content: bytes, source: str) -> Sheet:
    try:
        if content.startswith(b"PK"):
            _check_workbook(content, source)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [
            each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
        ]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        filled = list(islice((sheet for sheet in sheets if sheet.height), 2))
    except _WORKBOOK_FAULTS as error:
        raise BedsideError(
            f"{source} is not an Excel workbook that can be read. "
            "It may be damaged or have a password."
        ) from error
    if not filled:
        raise BedsideError(f"{source} is empty.")
    if len(filled) > 1:
        source = f"{source} (first sheet, {filled[0].name!r})"
    rows = filled[0].to_python(skip_empty_area=False)
    return Sheet(source, _under_header(([_text(cell) for cell in row] for row in rows), source))


def _check_workbook(content: bytes, source: str) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        _within(source, sum(part.file_size for part in archive.filelist), MOST_BYTES, "bytes")
        for part in archive.filelist:
            with archive.open(part) as file:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', file.read(4096))
            if corner:
                width = sum((byte - 64) * 26**place for place, byte in enumerate(corner[1][::-1]))
                _within(source, width * int(corner[2]), MOST_SHEET_CELLS, "cells in a sheet")


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}" if abs(cell) < 1e15 else f"{cell:.0f}"  # Excel keeps 15 digits
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, date):
        return cell.isoformat()
    if isinstance(cell, bytes):
        return cell.hex()
    return "" if cell is None else str(cell)


def _delimited(content: bytes, source: str) -> Sheet:
    readings = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False, threshold=9
    )
    # Nearly any bytes are valid cp1252, which Excel writes, so it must not win over valid UTF-8.
    text = str(min(readings, key=lambda reading: reading.encoding == "cp1252", default="\0"))
    if "\0" in text:
        raise BedsideError(f"{source} is not a CSV, TSV, Excel or Parquet table.")
    delimiter = max(",;\t|", key=lambda each: _regularity(text[:100_000], each))
    return Sheet(source, _under_header(_records(text, delimiter, source), source), delimiter)


def _regularity(start: str, delimiter: str) -> tuple[int, int]:
    """How many of the first rows this delimiter splits alike, and into how many cells."""
    rows = islice(csv.reader(io.StringIO(start, newline=""), delimiter=delimiter), HEADER_WITHIN)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _records(text: str, delimiter: str, source: str) -> Iterator[list[str]]:
    # StringIO would hold a second copy of the text, at four bytes a character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    count = 0
    try:
        for count, record in enumerate(csv.reader(lines, delimiter=delimiter, strict=True), 1):  # noqa: B007
            yield record
    except csv.Error as error:
        raise BedsideError(
            f"{source}, row {count + 1}: a quotation mark is unmatched, or a cell is too long "
            f"({error})."
        ) from error


def _under_header(rows: Iterator[list[str]], source: str) -> pd.DataFrame:
    """Drops any title above the header, empty rows, and columns with neither name nor content."""
    start = list(islice(rows, HEADER_WITHIN))
    if not any(cell.strip() for row in start for cell in row):
        raise BedsideError(f"{source} is empty.")
    # The header is the first row with the most distinct words: a title has few, and so has data.
    place = max(range(len(start)), key=lambda index: _distinct_words(start[index]))
    header = start[place]
    _within(source, len(header), MOST_COLUMNS, "columns")
    body = _filled(chain(start[place + 1 :], rows), place + 2, header, source)
    numbers: list[int] = []
    columns: list[list[pa.Array]] = [[] for _ in header]
    while batch := list(islice(body, 2_000)):
        numbers += [number for number, _ in batch]
        _within(source, len(numbers) * len(header), MOST_CELLS, "cells")
        for column, cells in zip(
            columns, zip(*(row for _, row in batch), strict=False), strict=False
        ):
            column.append(pa.array(cells, pa.large_string()))
    frame = _frame([pa.chunked_array(column, pa.large_string()) for column in columns], header)
    kept = [bool(name.strip()) or (cells != "").any() for name, cells in frame.items()]
    return frame.loc[:, kept].set_axis(numbers)


def _distinct_words(row: list[str]) -> int:
    return len({cell for cell in row if any(map(str.isalpha, cell))})


def _filled(
    rows: Iterable[list[str]], first: int, header: list[str], source: str
) -> Iterator[tuple[int, list[str]]]:
    """Numbers the rows that hold anything. In one of another width, values may have shifted."""
    width = len(header)
    named = max((place for place, name in enumerate(header, 1) if name.strip()), default=width)
    spare: int | None = None  # some systems end every row, but not the header, with a delimiter
    for number, row in enumerate(rows, first):
        if not "".join(row).strip():
            continue
        spare = len(row) - width if spare is None else spare
        if len(row) != width:
            if len(row) < named or len(row) - width > max(spare, 0) or "".join(row[width:]).strip():
                raise BedsideError(
                    f"{source}, row {number}: the header has {width} cells, and this row "
                    f"{len(row)}. Mend the row, or delete it if it is a note."
                )
            row = row + [""] * (width - len(row))
        yield number, row


def _frame(columns: list[pa.ChunkedArray], header: list[str]) -> pd.DataFrame:
    series = {place: pd.Series(column, dtype="str") for place, column in enumerate(columns)}
    return pd.DataFrame(series).set_axis(header, axis="columns")
