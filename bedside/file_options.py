"""The options that name files and folders."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

config_option = click.option(
    "--config", type=PATH, required=True, metavar="FILE", help="The site's site.toml."
)


def output_option(metavar: str, what: str, **settings: Any) -> Callable[..., Any]:
    settings.setdefault("required", True)
    settings.setdefault("type", PATH)
    return click.option("-o", "--output", metavar=metavar, help=what, **settings)
