"""Runs the benchmarks and prints one Markdown table: python -m benchmarks [TOPIC]..."""

import importlib
import pkgutil

import click

from benchmarks import topics
from benchmarks.timing import Row

TOPICS = [module.name for module in pkgutil.iter_modules(topics.__path__)]


def amount(number: float, unit: str) -> str:
    if unit == "s" and number < 1:
        number, unit = number * 1000, "ms"
    return f"{number:,.0f} {unit}" if number >= 100 else f"{number:.3g} {unit}"


def cells(row: Row) -> list[str]:
    baseline = ratio = ""
    if row.baseline is not None:
        baseline = f"{row.baseline_name}: {amount(row.baseline, row.unit)}"
        ratio = f"{row.ours / row.baseline:.2f}"
    verdict = {True: " (met)", False: " (**missed**)", None: ""}[row.met]
    return [row.what, amount(row.ours, row.unit), baseline, ratio, row.target + verdict]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(TOPICS))
def main(names: tuple[str, ...]) -> None:
    """Measure the named topics, or all of them."""
    click.echo("| What | Bedside | Baseline | Bedside ÷ baseline | Target |\n|---|---|---|---|---|")
    for name in names or TOPICS:
        for row in importlib.import_module(f"{topics.__name__}.{name}").measure():
            click.echo(f"| {' | '.join(cells(row))} |")


if __name__ == "__main__":
    main()
