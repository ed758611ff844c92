import pandas as pd
import pytest

from feature_catalogue import BedsideError
from modeling.csv_files import write_cells
from modeling.tables import read_table, write_table


def written(tmp_path, frame, name="out.csv"):
    write_table(pd.DataFrame(frame), tmp_path / name)
    return (tmp_path / name).read_text().splitlines()


def test_values_are_written_plainly(tmp_path):
    frame = {
        "id": ["007", None],
        "copd": [True, None],
        "change": [-2.0, float("nan")],
        "at": pd.to_datetime(["2024-02-01 14:30Z", None]),
    }
    assert written(tmp_path, frame)[1:] == ["007,true,-2,2024-02-01T14:30:00+00:00", ",,,"]


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "+A1", "-2+3", " =A1"])
def test_text_never_becomes_a_formula(tmp_path, text):
    assert written(tmp_path, {text: [text]}) == [f"'{text}"] * 2


@pytest.mark.parametrize("text", ["-5", "-1e-05", "-", "+1 (555) 010-0000", "a=b"])
def test_numbers_and_the_like_are_left_alone(tmp_path, text):
    assert written(tmp_path, {"note": [text]})[1] == text


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_both_writers_quote_line_breaks_so_that_the_table_reads_back(tmp_path, name):
    header, path = ["id", "note"], tmp_path / name
    rows = [["1", "a\rb"], ["2", "a\nb"], ["3", "a\r\nb"], ["4", 'a"\t,b'], ["5", "a\r"]]
    write_cells(header, rows, path)
    assert read_table(path).cells.to_numpy().tolist() == rows
    by_cells = path.read_bytes()
    write_table(pd.DataFrame(rows, columns=header), path)
    assert path.read_bytes() == by_cells


def test_the_name_says_the_format(tmp_path):
    assert written(tmp_path, {"a": [1], "b": [2]}, "out.tsv") == ["a\tb", "1\t2"]
    with pytest.raises(BedsideError, match="CSV or TSV"):
        written(tmp_path, {"a": [1]}, "out.xlsx")
