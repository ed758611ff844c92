"""Writes the figures in models.md from the shipped cards: python docs/write_models.py"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from modeling.bundle import load_bundle
from modeling.card import Card
from modeling.evaluation.performance import Performance

PAGE = Path(__file__).with_name("models.md")
BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
COHORTS = {"diagnosis": "Mexico, 2023", "admission": "Montefiore, cross-validated"}


def page() -> str:
    def block(match: re.Match[str]) -> str:
        parts = "\n\n".join(_figures(load_bundle(match[2]).card))
        return f"{match[1]}\n{parts}\n\n{match[3]}"

    return BLOCK.sub(block, PAGE.read_text("utf-8"))


def _figures(card: Card) -> Iterator[str]:
    tests = {COHORTS[card.name]: card.performance}
    tests |= {each.title: each.performance for each in card.evaluations}
    columns = [_overall(each) for each in tests.values()]
    rows = ([name, *(column[name] for column in columns)] for name in columns[0])
    yield _table([f"Version `{card.version}`", *tests], rows)
    yield from (f"**{heading}.** {text}" for heading, text in card.findings.items())
    grouped = {COHORTS[card.name]: card.performance}
    grouped |= {each.title: each.performance for each in card.evaluations if each.external}
    for title, figures in grouped.items():
        yield _table(
            [title, "Patients", "Events", "AUROC", "Observed ÷ expected", "Caught"],
            _groups(figures),
        )
    yield "### Limits"
    yield "\n".join(f"- {limit}" for limit in card.facts.limits)


def _overall(figures: Performance) -> dict[str, str]:
    table = figures.thresholds
    points = {"Balanced": table.presets.balanced, "Sensitive": table.presets.sensitive}
    return {
        "Patients, events": f"{figures.n:,}, {figures.events:,}",
        "AUROC": f"{figures.auroc:.3f}",
        "AUROC of age alone": f"{figures.age_alone.auroc:.3f}",
        "Observed ÷ expected": f"{figures.observed_expected:.2f}",
        "Calibration slope": f"{figures.slope:.2f}",
        "Brier score": f"{figures.brier:.4f}",
        **{
            f"{name} threshold: sensitivity, specificity": (
                f"{100 * at:.2g}%: {table.at(at).sensitivity:.1%}, {table.at(at).specificity:.1%}"
            )
            for name, at in points.items()
        },
    }


def _groups(figures: Performance) -> Iterator[list[str]]:
    """Without the groups that are nearly everyone, or whose label is not known."""
    for breakdown in figures.breakdowns:
        for group in breakdown.groups:
            if group.label not in ("No", "Unknown", "Anyone else"):
                yield [
                    breakdown.name if group.label == "Yes" else f"{breakdown.name}: {group.label}",
                    f"{group.n:,}",
                    f"{group.events:,}",
                    f"{group.auroc:.2f}" if group.auroc else "",
                    f"{group.observed_expected:.2f}",
                    f"{group.sensitivity.value:.0%}" if group.sensitivity else "",
                ]


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
