"""Writes CSV, whole or not at all, with no text that a spreadsheet would run.

It needs no pandas, whose import takes more memory than building a cohort does.
"""

import bz2
import csv
import gzip
import io
import lzma
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

from feature_catalogue import BedsideError
from modeling.atomic import atomic_file, check_file

PLAIN = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
# \s would take a column out of Arrow and into Python, cell by cell.
FORMULA = r"^[ \t\r\n]*[-=+@]"
# A sign before nothing but digits and their punctuation is a number or a telephone number.
HARMLESS = rf" *(?:{PLAIN}|[-+][-0-9.,() ]*)"

_NOT_TEXT = {".xlsx", ".xls", ".ods", ".parquet", ".zip", ".zst", ".tar"}
_OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def check_output(path: Path) -> None:
    """Refuses a path that writing would, for use before the work starts."""
    check_file(path)
    if path.suffix.lower() in _NOT_TEXT:
        raise BedsideError(f"Tables are written as CSV or TSV. Name {path.with_suffix('.csv')}.")


def cell(value: object) -> str:
    """Nulls are blank, booleans are true or false, and times are ISO 8601."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    text = value.isoformat() if hasattr(value, "isoformat") else str(value)
    return f"'{text}" if re.match(FORMULA, text) and not re.fullmatch(HARMLESS, text) else text


def delimiter_of(path: Path) -> str:
    return "\t" if ".tsv" in path.suffixes else ","


@contextmanager
def table_file(path: Path) -> Iterator[IO[bytes]]:
    """The rows are patients', so only the file's owner can read it. Its name may end .gz."""
    check_output(path)
    opener = _OPENERS.get(path.suffix.lower(), open)
    with atomic_file(path, private=True) as draft, opener(draft, "wb") as file:
        yield file


def write_cells(header: Iterable[object], rows: Iterable[Sequence[str]], path: Path) -> None:
    with table_file(path) as file, io.TextIOWrapper(file, "utf-8", newline="") as text:
        # Python 3.11's writer quotes a lone carriage return only if it ends its lines with one.
        lines = SimpleNamespace(write=lambda line: text.write(line.removesuffix("\r\n") + "\n"))
        writer = csv.writer(lines, delimiter=delimiter_of(path), lineterminator="\r\n")
        writer.writerow(map(cell, header))
        writer.writerows(rows)
