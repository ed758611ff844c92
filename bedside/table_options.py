"""The TABLE argument, with the options that say how to read it."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click


def _renames(_ctx: click.Context, _param: click.Parameter, pairs: list[str]) -> dict[str, str]:
    renames = {}
    for pair in pairs:
        theirs, _, ours = pair.rpartition("=")
        if not (theirs.strip() and ours.strip()):
            raise click.BadParameter(f"{pair!r} is not THEIRS=OURS, as in 'Edad=age'.")
        renames[theirs] = ours
    return renames


def table_argument(command: Callable[..., None]) -> Callable[..., None]:
    """Hands a command its `table`, already read."""

    @click.argument("table", type=click.Path(exists=True, dir_okay=False, path_type=Path))
    @click.option(
        "--rename",
        multiple=True,
        callback=_renames,
        metavar="THEIRS=OURS",
        help="Read a column under our name, with its unit if need be: 'PCR=crp (mg/dL)'.",
    )
    @click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="The decimal mark, where the table leaves 1,234 in doubt.",
    )
    @click.option(
        "--dates",
        type=click.Choice(["day-first", "month-first"]),
        help="The order in dates, where the table leaves 01/02/2024 in doubt.",
    )
    @click.option(
        "--skip-unreadable",
        is_flag=True,
        help="Take a few unreadable or impossible cells as unknown, and count them.",
    )
    @wraps(command)
    def with_table(
        table: Path,
        rename: dict[str, str],
        decimal: str | None,
        dates: Any,
        skip_unreadable: bool,
        **others: Any,
    ) -> None:
        from modeling.tables import read_table

        read = read_table(
            table,
            rename,
            decimal=None if decimal is None else "," if decimal == "comma" else ".",
            dates=dates,
            skip_unreadable=skip_unreadable,
        )
        command(table=read, **others)
        for column, count in read.skipped.items():
            click.echo(f"Unreadable cells in {column!r}, taken as unknown: {count:,}.", err=True)

    return with_table
