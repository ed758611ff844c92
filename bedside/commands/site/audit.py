"""`bedside audit`: reads the log of who viewed, changed and saved what."""

import io
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast, get_args

import click

from bedside.options.chart import Time
from bedside.options.files import PATH, output_option, protect
from webapp.audit.events import Action


@click.command()
@click.argument("logs", metavar="[LOG]...", nargs=-1, type=PATH)
@click.option("--config", type=PATH, help="Read the log of this site.toml.")
@click.option("--patient", metavar="ID", help="Only this patient.")
@click.option("--user", metavar="ID", help="Only this clinician, by FHIR id or login id.")
@click.option("--action", type=click.Choice(get_args(Action)), help="Only this action.")
@click.option("--model", metavar="NAME", help="Only this model.")
@click.option("--since", type=Time(), help="Only from this ISO 8601 date or time.")
@click.option("--before", type=Time(), help="Only before this ISO 8601 date or time.")
@click.option("--json", "listing", flag_value="json", help="Print the events as JSON lines.")
@click.option("--fhir", "listing", flag_value="fhir", help="Print FHIR R4 AuditEvents, as NDJSON.")
@click.option(
    "--inputs",
    "listing",
    flag_value="inputs",
    help="Count how often each input was missing or corrected.",
)
@output_option("FILE", "Write to this file.", required=False)
def command(
    logs: tuple[Path, ...],
    config: Path | None,
    listing: str | None,
    output: Path | None,
    **wanted: Any,
) -> None:
    """List, export or summarize the audit log.

    Name the site with --config, which reads its rotated logs too, or name log files.

    \b
    Example:
      bedside audit --config site.toml --patient 123 --since 2027-01-01
      bedside audit --config site.toml --inputs
      bedside audit audit.jsonl --fhir -o events.ndjson
    """
    from webapp.audit.listing import LISTINGS, Filter
    from webapp.audit.log import read_logs

    events = read_logs(_paths(logs, config), _warn)
    _write(LISTINGS[listing or "table"](filter(Filter(**wanted), events)), output)


def _paths(logs: tuple[Path, ...], config: Path | None) -> list[Path]:
    if config is None and not logs:
        raise click.UsageError("Name the site with --config, or name a log file.")
    if config is None:
        return list(logs)

    from webapp.audit.log import with_rotated
    from webapp.config import load_site

    own = with_rotated(load_site(config).audit_path)
    for log in own:
        protect(log)
    return [*logs, *own]


def _warn(message: str) -> None:
    click.echo(message, err=True)


def _write(lines: Iterable[str], output: Path | None) -> None:
    from modeling.atomic import atomic_file

    encoded = (f"{line}\n".encode() for line in lines)
    if output is None:
        # Standard output may have no buffer of its own, as in a container.
        buffered = io.BufferedWriter(cast(io.RawIOBase, sys.stdout.buffer), 1 << 16)
        try:
            buffered.writelines(encoded)
        finally:
            buffered.detach().flush()
        return
    with atomic_file(output, private=True) as draft, draft.open("wb") as file:
        file.writelines(encoded)
