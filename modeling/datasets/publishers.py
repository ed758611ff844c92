"""What the readers of publishers' files share."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from lzma import LZMAError
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd
from python_calamine import CalamineError

from feature_catalogue import CATALOGUE, BedsideError


@contextmanager
def expecting(path: Path, description: str) -> Iterator[None]:
    """Turns a failure to read a known layout into one line."""
    try:
        yield
    except KeyError as error:
        raise BedsideError(f"{path} is not {description}: it has no column {error}.") from error
    except (ValueError, TypeError, EOFError, BadZipFile, LZMAError, CalamineError) as error:
        cause = str(error).partition("\n")[0][:150].rstrip(".")
        raise BedsideError(f"{path} is not {description}: {cause}.") from error


def read_workbook(path: Path) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The default load_merged_cells")  # pandas omits it
        return pd.read_excel(path, engine="calamine")


def measurements(rows: pd.DataFrame, columns: Mapping[str, tuple[str, str]]) -> pd.DataFrame:
    """Each feature from its (column, unit), in the catalogue's unit. An impossible value is NaN."""
    converted = {}
    for name, (column, unit) in columns.items():
        feature = CATALOGUE[name]
        factor, offset = feature.conversion(unit)
        values = (rows[column].astype(float) * factor + offset).round(6)
        converted[name] = values.where(values.between(feature.low, feature.high))
    return pd.DataFrame(converted)
