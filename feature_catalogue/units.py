"""Unit spellings.

General UCUM libraries misread EHR text (`K/uL` as kelvin, FEU as DDU), so each feature lists the
units that it accepts, and `units.toml` lists the ways that each is written.
"""

import re
import tomllib
import unicodedata
from functools import lru_cache
from importlib.resources import files


def _fold(text: str) -> str:
    # NFKC would turn 10³ into 103, which is ambiguous, so the power sign goes in first.
    text = re.sub(r"10(?=[³⁶⁹])", "10^", text)
    text = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"\s", "", text).replace("μ", "u").replace("×", "x")


_SPELLINGS: dict[str, str] = {
    _fold(spelling): _fold(unit)
    for unit, spellings in tomllib.loads(
        files(__package__).joinpath("units.toml").read_text("utf-8")
    ).items()
    for spelling in spellings
}


@lru_cache(maxsize=1024)
def unit_key(text: str) -> str:
    """One key for all the spellings of a unit."""
    folded = _fold(text)
    return _SPELLINGS.get(folded, folded)
