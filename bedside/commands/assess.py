"""`bedside assess`: one patient's risk, explained."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from textwrap import fill
from typing import TYPE_CHECKING

import click

from bedside.model_option import model_option
from bedside.sources import open_chart, source_options
from feature_catalogue import BedsideError

if TYPE_CHECKING:
    from fhir_mapping.site_mapping import SiteMapping
    from modeling.assessor import Assessment


@click.command()
@source_options
@model_option
@click.option(
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    help="Enter or correct a value, with its unit if you like. NAME=unknown marks it unknown.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    source: str,
    patient: str | None,
    at: datetime,
    mapping: "SiteMapping",
    model: str,
    settings: tuple[str, ...],
    as_json: bool,
) -> None:
    """Give one patient's risk, with its range, its reasons and its notices.

    SOURCE is a Bundle file, a folder of NDJSON files or an open FHIR base URL.

    \b
    Example:
      bedside assess chart.json --set copd=yes --set spo2=97
      bedside assess export/ --patient 123 --model admission --set "crp=8.5 mg/dL" --json
    """
    from modeling.bundle import load_bundle
    from webapp.assessing import assess_chart
    from webapp.entries import parse_entries

    bundle = load_bundle(model)
    entries = parse_entries(_by_name(settings), bundle.features)
    assessment = assess_chart(bundle, open_chart(source, patient, at, mapping), at, entries)
    if as_json:
        click.echo(json.dumps(assessment.as_json(), indent=2))
    else:
        click.echo("\n\n".join(_paragraphs(assessment)))


def _by_name(settings: Sequence[str]) -> dict[str, str]:
    values = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise BedsideError(f"--set takes NAME=VALUE, not {setting!r}.")
        values[name.strip()] = text.strip()
    return values


def _paragraphs(assessment: "Assessment") -> Iterator[str]:
    from modeling.wording import NOT_CAUSAL, percent

    card, snapshot = assessment.card, assessment.snapshot
    yield (
        f"{card.title} ({card.name} {card.version}): "
        f"patient {snapshot.patient!r}, at {snapshot.at:%Y-%m-%d %H:%M %z}"
    )
    lead = [assessment.sentence]
    if assessment.range_text:
        lead.append(f"Range, for what is missing: {assessment.range_text}.")
    if assessment.risk is not None:
        lead.append(f"The average is {percent(card.average)}.")
    yield fill(" ".join(lead), 100)
    yield "\n".join(_input_lines(assessment))
    if assessment.why:
        yield fill(f"{assessment.why} {NOT_CAUSAL}", 100)
    notices = [each.text for each in assessment.notices if each.text != assessment.sentence]
    yield "\n".join(
        fill(text, 100, initial_indent="- ", subsequent_indent="  ") for text in notices
    )


def _input_lines(assessment: "Assessment") -> Iterator[str]:
    rows = [("Input", "Value", "Points of risk", "Status", "Source")]
    for feature in assessment.features:
        found, share = assessment.snapshot[feature.name], assessment.contributions.get(feature.name)
        value = "" if found.value is None else feature.format(found.value)
        points = f"{100 * share:+z.1f}" if value and share is not None else ""
        source = " ".join([found.source or "", f"{found.time:%Y-%m-%d}" if found.time else ""])
        rows.append((feature.name, value, points, found.status, source.strip()))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
