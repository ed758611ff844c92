"""`bedside validate`: how a model does on a site's own patients."""

import json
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
@output_option(
    "DIR",
    "A folder for report.html and metrics.json.",
    type=click.Path(file_okay=False, path_type=Path),
)
@site_options
def command(
    table: "Table",
    model: str,
    outcome: str,
    output: Path,
    time: str | None,
    since: datetime | None,
    by: tuple[str, ...],
    site: str,
    scheduler: str | None,
) -> None:
    """Test a model on your own patients, and give a verdict.

    The verdict is fit for use, recalibrate, retrain, or too few events to tell. If it is fit for
    use, the folder also gets the model with the validation on its card, to list in site.toml.

    \b
    Example:
      bedside validate cohort.csv --outcome outcome --site "Mercy General" -o validation
    """
    from modeling.atomic import atomic_file
    from modeling.bundle import load_bundle, save_bundle
    from modeling.reports.kit import write_report
    from modeling.validation.report import report_lines, validation_report
    from modeling.validation.result import validate
    from modeling.validation.sample import read_sample

    bundle = load_bundle(model)
    with workers(scheduler) as executor:
        sample = read_sample(bundle, table, executor, outcome, time, by)
    result = validate(bundle, sample.since(since.date()) if since else sample, site)
    report, validated = validation_report(result), output / "model"
    with (
        atomic_file(output / "metrics.json") as metrics,
        atomic_file(output / "report.html") as page,
    ):
        metrics.write_text(json.dumps(result.metrics(), indent=1) + "\n", "utf-8")
        write_report(report, page)
        if result.validates:
            save_bundle(result.bundle(), validated)

    click.echo("\n".join(report_lines(report)))
    click.echo(f"Wrote {output / 'report.html'} and {output / 'metrics.json'}.")
    if result.validates:
        click.echo(f"To serve the model as validated, list {validated} under models in site.toml.")
    elif validated.exists():
        click.echo(f"{validated} is from an earlier run, which this one does not confirm.")
    click.echo(f"{report.verdict}. {report.summary}")
