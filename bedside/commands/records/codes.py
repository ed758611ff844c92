"""`bedside codes`: a sheet of all that an export holds and no feature uses."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from bedside.options.chart import mapping_options
from bedside.options.files import PATH, output_option
from bedside.running.workers import scheduler_option, workers

if TYPE_CHECKING:
    from fhir_mapping.records.site_mapping import SiteMapping


@click.command()
@click.argument("export_dir", type=PATH)
@output_option("FILE", "A CSV file.")
@mapping_options
@scheduler_option
def command(export_dir: Path, output: Path, mapping: "SiteMapping", scheduler: str | None) -> None:
    """List an export's unused codes, units and encounter classes, and suggest what they mean.

    Local codes that have a suggestion come first. Check them, and give the file to bedside mapping.

    \b
    Example:
      bedside codes export/ -o codes.csv
    """
    from rich.console import Console

    from fhir_mapping.bulk.code_sheet import COLUMNS, sheet_row
    from fhir_mapping.bulk.unused import find_unused
    from modeling.csv_files import cell, check_output, write_cells

    check_output(output)
    with (
        workers(scheduler, may_fork=True) as executor,  # before the status starts its thread
        Console(stderr=True).status("Reading") as status,
    ):
        unused, survey, unread = find_unused(
            export_dir, executor, mapping, lambda lines: status.update(f"Read {lines:,} lines")
        )
    write_cells(COLUMNS, ([*map(cell, sheet_row(each))] for each in unused), output)

    local = [each for each in unused if each.is_local]
    click.echo(
        f"Wrote {output}. Unused codes, units and classes: {len(unused):,}. Local: {len(local):,}. "
        f"Local with a suggestion: {sum(bool(each.suggested) for each in local):,}."
    )
    if unused:
        click.echo(
            "Suggestions come from wording alone. Correct each that is wrong, write yes under "
            f"checked, and run: bedside mapping {output}"
        )
    for reason in dict.fromkeys(each.reason for each in unread):
        click.echo(f"{reason} Some codes may be missing from the list.", err=True)
    if survey.fault_count:
        counted = f"Lines that are malformed or name no patient: {survey.fault_count:,}."
        click.echo(counted + survey.first_fault(), err=True)
