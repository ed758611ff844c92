"""`bedside cohort`: a table of a study's episodes from a Bulk Data export."""

import shlex
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bedside.options.chart import Time, mapping_options
from bedside.options.files import PATH, output_option
from bedside.options.study import study_option
from bedside.options.window import window_option
from bedside.running.workers import scheduler_option, workers
from feature_catalogue import BedsideError, Status

if TYPE_CHECKING:
    from feature_catalogue.studies import Study
    from fhir_mapping.bulk.charts import Export
    from fhir_mapping.bulk.cohort import LeftOut, Row
    from fhir_mapping.bulk.survey import Survey
    from fhir_mapping.records.site_mapping import SiteMapping

DAY = click.DateTime(["%Y-%m-%d"])
GAPS_LISTED = 8
_STATUSES = (Status.RECORDED, Status.NOT_RECORDED, Status.STALE, Status.UNREADABLE, Status.UNKNOWN)
_GAP_HEADINGS = {
    "unit": "Units that were refused",
    "Encounter class": "Encounter classes that are not mapped",
    "Observation code": "Commonest Observation codes that no feature uses",
    "Condition code": "Commonest Condition codes that no feature uses",
    "Procedure code": "Commonest Procedure codes that no feature uses",
    "Medication code": "Commonest medicines with no RxNorm code",
    "Immunization code": "Commonest vaccines with no known CVX code",
}


@click.command()
@click.argument("export_dir", type=PATH)
@output_option("FILE", "A CSV file.")
@study_option
@click.option("--since", type=DAY, metavar="DATE", help="Keep episodes from this day on.")
@click.option("--until", type=DAY, metavar="DATE", help="Keep episodes up to and on this day.")
@click.option(
    "--admission",
    is_flag=True,
    help="Without --study: one row for each admission, with death in hospital as its outcome.",
)
@click.option(
    "--export-end",
    type=Time(),
    help="When the records stop. By default, the manifest's time, or else the records' own.",
)
@window_option
@mapping_options
@scheduler_option
def command(
    export_dir: Path,
    output: Path,
    study: "Study | None",
    since: datetime | None,
    until: datetime | None,
    admission: bool,
    export_end: datetime | None,
    windows: dict[str, float],
    mapping: "SiteMapping",
    scheduler: str | None,
) -> None:
    """Make a table of adults' episodes from a folder of NDJSON files.

    Each row has the features at the study's start, as the app reads them, and its outcome. Without
    --study, the table is one for the model named diagnosis.

    \b
    Example:
      bedside cohort export/ --since 2022-01-01 -o cohort.csv
      bedside cohort export/ --study influenza.toml -o influenza.csv
    """
    from rich.console import Console

    from feature_catalogue.studies import STUDY_COLUMN, default_study
    from fhir_mapping.bulk.charts import open_export
    from fhir_mapping.bulk.cohort import (
        Criteria,
        LeftOut,
        Row,
        check_outcomes,
        episode_types,
        outcome_types,
    )
    from fhir_mapping.resources import OPTIONAL_TYPES
    from modeling.csv_files import cell, check_output, write_cells

    first, last = since.date() if since else date.min, until.date() if until else date.max
    if first > last:
        raise BedsideError(f"--since {first} is after --until {last}.")
    if study and admission and study.start != "admission":
        raise BedsideError(f"--admission contradicts the study, which starts at {study.start}.")
    study = study or default_study("admission" if admission else "now")
    check_output(output)
    with (
        workers(scheduler, may_fork=True) as executor,  # before the status starts its thread
        Console(stderr=True).status("Reading") as status,
        open_export(
            export_dir,
            executor,
            mapping.studying([study]),
            lambda lines: status.update(f"Read {lines:,} lines"),
            episode_types(study),
            outcome_types(study),
            OPTIONAL_TYPES,
        ) as export,
    ):
        status.update("Finding episodes")
        end = export_end or export.made or export.survey.extent().end
        spans = {name: timedelta(hours=hours) for name, hours in windows.items()}
        criteria = Criteria(study, end, first, last, spans)
        by_patient = export.map(criteria.rows, criteria.needs_records)
        results = [each for episodes in by_patient for each in episodes]
    rows = sorted((each for each in results if isinstance(each, Row)), key=lambda row: row[:2])
    left_out = Counter(each for each in results if not isinstance(each, Row))
    check_outcomes(export, study, rows, left_out)
    values = ((r.patient, r.at, *r.values, study.summary, r.synthetic, r.outcome) for r in rows)
    header = ["patient", "at", *study.catalogue, STUDY_COLUMN, "synthetic", "outcome"]
    write_cells(header, ([*map(cell, each)] for each in values), output)

    for line in (*_coverage(rows, export.survey, study), *_summary(rows, left_out, study)):
        click.echo(line)
    click.echo(f"The export ends on {end:%Y-%m-%d}. Wrote {output}.")
    last_day = export.survey.extent().last_record.date()
    if left_out[LeftOut.TOO_RECENT] and not (export_end or export.made) and last_day > end.date():
        click.echo(
            f"A few patients have records up to {last_day}, which may be mistyped. "
            "If the export does run that far, say so with --export-end.",
            err=True,
        )
    for line in (*_too_rare(rows, export.survey, study, export_dir), *_warnings(export)):
        click.echo(line, err=True)


def _coverage(rows: list["Row"], survey: "Survey", study: "Study") -> Iterator[str]:
    """How well the records were mapped, for whoever maps a site's codes."""
    if rows:
        width = max(map(len, study.catalogue))
        yield f"{'How often each feature was found':<{width + 2}}" + "".join(
            f"{s:>14}" for s in _STATUSES
        )
        for place, name in enumerate(study.catalogue):
            counts = Counter(row.statuses[place] for row in rows)
            yield f"  {name:<{width}}" + "".join(
                f"{counts[s] / len(rows):>14.1%}" for s in _STATUSES
            )
    for kind, heading in _GAP_HEADINGS.items():
        named: Counter[str] = Counter()
        for gap, count in survey.gaps.items():
            if gap.kind == kind:
                named[f"{gap.token}  {gap.about}".rstrip()] += count
        if named:
            yield f"\n{heading}"
        for name in sorted(named, key=lambda name: (-named[name], name))[:GAPS_LISTED]:
            yield f"{named[name]:>11,}  {name}"


def _too_rare(rows: list["Row"], survey: "Survey", study: "Study", export: Path) -> Iterator[str]:
    from fhir_mapping.bulk.unused import is_too_rare, local_codes_by_feature

    local, lines = local_codes_by_feature(survey.gaps), []
    for place, (name, feature) in enumerate(study.catalogue.items()):
        # A measurement that is too old to use still shows that its code is mapped.
        found = sum(
            bool(row.values[place]) or (feature.is_measured and row.statuses[place] == Status.STALE)
            for row in rows
        )
        line = f"  {name} is found in {found:,} of {len(rows):,} episodes"
        if codes := local.get(name):
            more = f" and {len(codes) - 1:,} more" if len(codes) > 1 else ""
            named = f"{codes[0].system}|{codes[0].code} ({codes[0].display}){more}"
            lines.append(f"{line}, and may be under {named}.")
        elif is_too_rare(name, found, len(rows)):
            lines.append(f"{line}, which is implausibly few.")
    if lines:
        yield from ("Some features may be under codes that are not mapped:", *lines)
        yield f"To map them, run: bedside codes {shlex.quote(str(export))} -o codes.csv"


def _summary(rows: list["Row"], left_out: Counter["LeftOut"], study: "Study") -> Iterator[str]:
    from feature_catalogue.studies.disease import CURRENT
    from fhir_mapping.bulk.cohort import LeftOut
    from fhir_mapping.rules.disease import EPISODE

    if left_out:
        yield "\nLeft out"
    yield from (
        f"{left_out[each]:>11,}  {each.worded(study)}" for each in LeftOut if left_out[each]
    )
    within = study.horizon.removesuffix(f" of {study.start}")
    outcome = f"died {within}" if study.events == ("death",) else f"ended in {study.event} {within}"
    yield f"\nThe study is of {study.summary}."
    yield (
        f"{len(rows):,} episodes in {len({row.patient for row in rows}):,} patients; "
        f"{sum(row.outcome for row in rows):,} {outcome}."
    )
    if (disease := study.disease) and not (disease.is_chronic or disease.is_built_in):
        yield (
            f"It takes {disease.label} to be acute: current for {CURRENT.days} days or a stay, and "
            f"one episode for {EPISODE.days}. If it lasts, add chronic = true under [disease]."
        )
    if "death" in study.events and study.span:
        yield "Deaths outside the hospital may be missing from its records."
    if "admission" in study.events:
        yield "Planned admissions count, and those to other hospitals may be missing."


def _warnings(export: "Export") -> Iterator[str]:
    from fhir_mapping.chart import DRUGS

    survey = export.survey
    for lacking in export.lacking:
        yield f"{lacking.reason} No outcome can be taken from this export."
    for absent in export.amendments.absent:
        history = " History is from diagnoses alone." * ("MedicationRequest" in absent.types)
        yield f"{absent.reason} The features that rest on them are blank.{history}"
    held = {each.source for each in survey.drugs.current().series[DRUGS]}
    if missing := set().union(*survey.drugs_named.values()) - held:
        yield (
            f"Orders refer to Medications that the export lacks: {len(missing):,}. While one may "
            "be current, diabetes, immunosuppression and the drug classes are true or blank."
        )
    if survey.fault_count:
        yield f"Lines that are malformed or name no patient: {survey.fault_count:,}"
        yield from (f"  {place}" for place in survey.faults)
        if more := survey.fault_count - len(survey.faults):
            yield f"  and {more:,} more"
