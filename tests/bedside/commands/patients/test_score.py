import csv
from datetime import UTC, datetime

import pytest

from benchmarks.made_up_tables import made_up_table
from feature_catalogue import CATALOGUE, Snapshot
from modeling.assess import scoring
from modeling.assess.assessor import assess
from modeling.bundle import load_bundle
from modeling.tables import delimited, write_table

ODD_ROWS = [
    {"age": ""},
    {"age": "12"},
    {"sex": "", "diabetes": "", "crp": "", "bun": ""},
    {"spo2": "88"},
    {"spo2": "97", "supplemental_oxygen": "yes"},
    {"ventilated": "yes"},
    {"dementia": "yes"},
]


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def patients(tmp_path):
    def write(model="diagnosis", rows=12):
        table = made_up_table(load_bundle(model), rows).astype(object)
        table.insert(0, "MRN", [f"{number:05}" for number in range(rows)])
        for row, changes in enumerate(ODD_ROWS):
            for name, text in changes.items():
                table[name] = table.get(name, "")
                table.loc[row, name] = text
        write_table(table, tmp_path / "patients.csv")
        return tmp_path / "patients.csv"

    return write


@pytest.mark.parametrize("model", ["diagnosis", "admission"])
def test_each_row_gets_what_assess_gives(bedside, patients, tmp_path, model):
    table, bundle = patients(model), load_bundle(model)
    result = bedside("score", table, "--model", model, "-o", tmp_path / "out.csv")
    assert "not validated here" in result.output

    scored = rows_of(tmp_path / "out.csv")
    assert 2 < sum(not row["risk"] for row in scored) < 6
    for before, row in zip(rows_of(table), scored, strict=True):
        assert list(row.items())[: len(before)] == list(before.items())
        typed = {name: text for name, text in before.items() if name in CATALOGUE and text}
        entries = {name: CATALOGUE[name].parse(text) for name, text in typed.items()}
        expected = assess(bundle, Snapshot(None, datetime.now(UTC)).with_entries(entries))
        numbers = [float(row[name]) for name in ("risk", "risk_low", "risk_high") if row[name]]
        assert numbers == pytest.approx([expected.risk, *expected.range] if expected.range else [])
        said = [each.text for each in expected.notices if each.kind != "missing"]
        assert row["risk_notice"] == " ".join(said)


def test_a_bad_table_leaves_the_earlier_output(bedside, tmp_path):
    table, out = tmp_path / "patients.csv", tmp_path / "out.csv"
    table.write_text("age,sex\n50,m\n")
    out.write_text("earlier")
    result = bedside("score", table, "-o", out)
    assert (result.exit_code, out.read_text()) == (1, "earlier")
    assert "no column for diabetes" in result.output
    assert "add it with blank cells" in result.output


def test_a_column_named_risk_is_never_overwritten(bedside, patients, tmp_path):
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    bedside("score", patients(), "-o", first)
    assert "already has a column risk" in bedside("score", first, "-o", second).output
    bedside("score", first, "-o", second, "--as", "again")
    assert all(row["again"] == row["risk"] for row in rows_of(second))


def test_options_say_how_to_read_the_table(bedside, patients, tmp_path):
    table = patients(rows=30)
    table.write_text(table.read_text().replace("age", "Edad", 1).replace(",12,", ",999,"))
    options = ["--rename", "Edad=age", "--skip-unreadable", "--decimal", "point"]
    result = bedside("score", table, "-o", tmp_path / "out.csv", *options)
    assert "Unreadable cells in 'Edad', taken as unknown: 1." in result.output


def test_cores_and_a_cluster_that_loses_a_worker_agree_with_one_process(
    bedside, patients, tmp_path, cluster, monkeypatch
):
    table = patients(rows=300)
    table.write_text(table.read_text().replace(",male,", ",,"))
    alone, cores, dask = (tmp_path / f"{name}.csv" for name in ("alone", "cores", "dask"))
    bedside("score", table, "-o", alone)
    monkeypatch.setattr(scoring, "WORK_OF_A_TASK", 20)
    monkeypatch.setattr(scoring, "FEWEST_TASKS_TO_SHARE", 3)
    bedside("score", table, "-o", cores)
    with cluster.losing_a_worker():
        bedside("score", table, "-o", dask, "--scheduler", cluster.address)
    assert rows_of(alone) == rows_of(cores) == rows_of(dask)


@pytest.mark.parametrize(
    ("model", "name", "cells", "unread"),
    [
        ("diagnosis", "cancer", ["breast", "no"] * 10, 20),
        ("diagnosis", "pregnancy", ["97", "2"] * 10, 20),
        ("admission", "smoking", ["1"] * 19 + ["2"], 20),
        ("admission", "temperature", ["98.6"] * 20, 20),
        ("admission", "heart_rate", ["irregular"] + ["150"] * 19, 1),
    ],
)
def test_a_column_that_decides_no_risk_stops_nothing(bedside, tmp_path, model, name, cells, unread):
    table, plain, out = (
        made_up_table(load_bundle(model), 20),
        tmp_path / "a.csv",
        tmp_path / "b.csv",
    )
    for each, path in ((table, plain), (table.assign(**{name: cells}), out)):
        write_table(each, tmp_path / "in.csv")
        result = bedside("score", tmp_path / "in.csv", "--model", model, "-o", path)
    assert repr(name) in result.output
    assert [row["risk"] for row in rows_of(out)] == [row["risk"] for row in rows_of(plain)]
    said = ["Could not be read, and so not checked" in row["risk_notice"] for row in rows_of(out)]
    assert said == [True] * unread + [False] * (20 - unread)


@pytest.mark.parametrize(("model", "name"), [("diagnosis", "heart_rate"), ("admission", "fio2")])
def test_a_column_that_could_change_a_risk_must_be_readable(bedside, tmp_path, model, name):
    write_table(made_up_table(load_bundle(model), 20).assign(**{name: "high"}), tmp_path / "in.csv")
    result = bedside("score", tmp_path / "in.csv", "--model", model, "-o", tmp_path / "out.csv")
    assert (result.exit_code, f"column {name!r}, row 2" in result.output) == (1, True)


@pytest.mark.parametrize("model", ["diagnosis", "admission", "inpatient"])
def test_a_table_in_many_parts_is_scored_as_in_one(bedside, patients, tmp_path, monkeypatch, model):
    table, whole, parts = patients(model, rows=60), tmp_path / "whole.csv", tmp_path / "parts.csv"
    header, *rows = table.read_text().splitlines(keepends=True)
    table.write_text("".join([header, *rows, *rows]))
    said = bedside("score", table, "--model", model, "-o", whole).output
    monkeypatch.setattr(delimited, "BYTES_IN_A_PART", 1000)
    again = bedside("score", table, "--model", model, "-o", parts).output
    assert again.replace("parts.csv", "whole.csv") == said
    assert parts.read_bytes() == whole.read_bytes()


@pytest.mark.parametrize(
    ("crp", "message"),
    [
        (["80"] * 99 + ["high"], "row 101: CRP must be a number"),
        (["80"] * 5 + ["4.5"] * 995, "look like mg/dL"),
    ],
)
def test_a_fault_that_only_later_rows_show_leaves_no_output(
    bedside, tmp_path, monkeypatch, crp, message
):
    monkeypatch.setattr(delimited, "BYTES_IN_A_PART", 400)
    write_table(
        made_up_table(load_bundle("admission"), len(crp)).assign(crp=crp), tmp_path / "in.csv"
    )
    result = bedside(
        "score", tmp_path / "in.csv", "--model", "admission", "-o", tmp_path / "out.csv"
    )
    assert message in result.output
    assert [each.name for each in tmp_path.iterdir()] == ["in.csv"]
