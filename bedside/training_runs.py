"""What the training commands share: their options, and a runner with progress and resumption."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bedside.workers import scheduler_option, workers

if TYPE_CHECKING:
    from modeling.training.runner import Runner

RECIPES = ("early-fair", "kovidnet", "hybrid-autoencoder")
# Each worker spends seconds importing torch, which a smaller table does not repay.
ROWS_WORTH_WORKERS = 1000


def _names(_ctx: click.Context, _param: click.Parameter, text: str | None) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, (text or "").split(","))))


def study_options(command: Callable[..., None]) -> Callable[..., None]:
    """Passes `outcome`, `inputs`, `ignore`, `trust`, `seed` and `scheduler`."""
    column: dict[str, Any] = {"multiple": True, "metavar": "COLUMN"}
    for option in (
        scheduler_option,
        click.option("--seed", default=0, type=click.IntRange(0, 2**31 - 1), show_default=True),
        click.option(
            "--trust",
            **column,
            help="A real input, though it looks like an identifier or gives the outcome away.",
        ),
        click.option("--ignore", **column, help="A column that must not be an input."),
        click.option(
            "--inputs",
            callback=_names,
            metavar="A,B,...",
            help="Use exactly these columns as inputs. 'paper' names the main paper's ten.",
        ),
        click.option("--outcome", required=True, metavar="COLUMN", help="1 or yes for the event."),
    ):
        command = option(command)
    return command


@contextmanager
def running(job: object, rows: int, output: Path, scheduler: str | None) -> Iterator["Runner"]:
    """A runner that keeps finished tasks beside the output, until the block ends well."""
    import joblib
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TaskID, TimeElapsedColumn

    from modeling.training.runner import Runner

    output = output.resolve()
    folder = output.with_name(f".{output.name}.progress")
    saved = folder / joblib.hash([job, version("bedside-risk")])
    console = Console(stderr=True)
    if saved.exists():
        console.print("Going on from where an earlier run stopped.")
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    steps: dict[str, TaskID] = {}

    def show(title: str, done: int, total: int) -> None:
        if title not in steps:
            steps[title] = bars.add_task(title)
            if not console.is_terminal:  # a log gets a line for each step, not a moving bar
                console.print(f"{title}…")
        bars.update(steps[title], completed=done, total=total)

    with workers(scheduler) as executor:
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)  # it holds patients' rows, as pickles that nobody else may write
        with Progress(*columns, console=console, disable=not console.is_terminal) as bars:
            yield Runner(executor if scheduler or rows >= ROWS_WORTH_WORKERS else None, saved, show)
    shutil.rmtree(folder)
