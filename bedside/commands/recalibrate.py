"""`bedside recalibrate`: a model whose risks are the right size for a site."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bedside.file_options import output_option
from bedside.site_options import site_options
from bedside.workers import workers

if TYPE_CHECKING:
    from modeling.tables import Table


@click.command()
@output_option("BUNDLE", "A folder for the new bundle. Its report is written beside it.")
@click.option(
    "--period", metavar="YEARS", help="As the app will say it, if the rows have no dates."
)
@site_options
def command(
    table: "Table",
    model: str,
    outcome: str,
    output: Path,
    period: str | None,
    time: str | None,
    since: datetime | None,
    by: tuple[str, ...],
    site: str,
    scheduler: str | None,
) -> None:
    """Give a model your own calibration, thresholds and population.

    Without --since, it uses the most recent months that hold enough events.

    \b
    Example:
      bedside recalibrate cohort.csv --outcome outcome --site "Mercy General" -o mercy
    """
    from modeling import wording
    from modeling.atomic import check_folder
    from modeling.bundle import CARD, load_bundle, save_bundle
    from modeling.reports.kit import report_beside, write_report
    from modeling.validation.recalibration import recalibrate
    from modeling.validation.report import recalibration_report, report_lines
    from modeling.validation.result import validate
    from modeling.validation.sample import read_sample

    check_folder(output, CARD)
    bundle = load_bundle(model)
    with workers(scheduler) as executor:
        sample = read_sample(bundle, table, executor, outcome, time, by)
    sample = sample.since(since.date()) if since else sample.recent()
    result = recalibrate(bundle, sample, site, period or sample.years)
    report = recalibration_report(result, before=validate(bundle, sample, site))
    page = report_beside(output)
    write_report(report, page)
    save_bundle(result.bundle(), output)

    click.echo("\n".join(report_lines(report)))
    click.echo(f"The app will say: among similar {wording.cohort(result.model.card)}.")
    click.echo(f"Wrote {output} and {page}. To serve it, list {output} under models in site.toml.")
    click.echo(f"{report.verdict}. {report.summary}")
