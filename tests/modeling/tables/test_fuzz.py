"""No table gives a traceback or an impossible value, and what is written can be read back."""

import csv
import io
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from feature_catalogue import CATALOGUE, BedsideError
from modeling.tables import read_table, write_table
from tests.modeling.tables.test_reading import SAME_AS_CLEAN

HEADERS = ["age", "sex", "copd", "CRP (mg/dL)", "temp °F", "gcs", "at", "", "x", "synthetic"]
CELLS = st.one_of(
    st.text(max_size=8),
    st.text("0123456789.,-+<e /:", max_size=12),
    st.floats().map(str),
    st.dates().map(str),
    st.sampled_from(["1", "0", "M", "NA", "98.6", "1,234", "1.234", "1e999", "1/2/24", "٣"]),
)


def as_csv(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def read_everything(saved, content):
    with suppress(BedsideError):
        table = saved(content)
        for name in table.names:
            for read in (table.times, table.groups, table.outcome):
                with suppress(BedsideError):
                    assert len(read(name)) == len(table)
            with suppress(BedsideError):
                feature = table.feature(name)
                values = table.values(feature).dropna()
                if feature.type == "number":
                    assert values.between(feature.low, feature.high).all()
                else:
                    assert set(values) <= set(feature.choices or (0, 1))


@given(
    st.lists(st.sampled_from(HEADERS) | st.text(max_size=5), min_size=2, max_size=2),
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
)
def test_any_cells(saved, header, rows, delimiter):
    read_everything(saved, as_csv([header, *rows], delimiter))


@given(
    st.sampled_from(["excel", "parquet", "Unicode text"]),
    st.floats(0, 1),
    st.binary(min_size=1, max_size=8),
)
def test_any_damage(saved, form, where, noise):
    content = SAME_AS_CLEAN[form]
    place = int(where * len(content))
    with suppress(BedsideError):
        assert len(saved(content[:place] + noise + content[place + len(noise) :])) > 0


@given(st.sampled_from(["crp", "age", "temperature", "gcs"]), CELLS)
def test_a_cell_means_what_it_would_if_typed_in_the_app(saved, name, cell):
    feature = CATALOGUE[name]
    with suppress(BedsideError):
        typed = feature.parse(cell)
        assert saved(as_csv([["id", name], [1, cell]])).values(feature)[2] == pytest.approx(typed)


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1, max_size=5)
)
@example(["a\r=1", "\x91"])
def test_text_comes_back_unchanged_and_never_as_a_formula(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_table(pd.DataFrame({"id": 1, "note": texts}), path)
    for text, back in zip(texts, read_table(path).cells["note"], strict=True):
        assert back == text or (back == f"'{text}" and text.lstrip()[0] in "=+-@")
        assert not back.startswith(("=", "@"))
