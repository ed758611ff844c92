"""The reports of `validate` and `recalibrate`, and the lines that they print."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from feature_catalogue import SMALLEST_GROUP
from feature_catalogue.phrases import capitalised, listed
from modeling.assess import wording
from modeling.assess.standing import no_discrimination
from modeling.bundle.card import FEWEST_EVENTS_TO_PROVE, LEAST_AUROC, like_chance
from modeling.bundle.performance import WELL_CALIBRATED, Performance
from modeling.reports.groups import miscalibrated
from modeling.reports.kit import Block, Grid, Report, Section, percent
from modeling.reports.sections import performance_sections, performance_tiles
from modeling.validation.result import ValidationResult
from modeling.validation.verdict import Verdict

OFTEN_BLANK = 0.3
NEXT_STEP = {
    Verdict.FIT: "Look over the groups before use, and validate again each quarter.",
    Verdict.RECALIBRATE: "Next, run bedside recalibrate on this table.",
    Verdict.RETRAIN: "Check that the columns mean what the model expects, then run bedside train.",
    Verdict.TOO_FEW: "Gather a longer period, or more sites.",
    Verdict.SEEN: "Test it on later or other patients.",
}
AFTER_RECALIBRATION = NEXT_STEP | {
    Verdict.FIT: "That is no validation: next, run bedside validate on later or other patients.",
    Verdict.RECALIBRATE: "Recalibrate on a later period, with --since.",
    Verdict.SEEN: "Recalibrate on later or other patients.",
}


def validation_report(result: ValidationResult) -> Report:
    card = result.model.card
    on_card = card.performance
    context = (
        f"The model's card gives an AUROC of {on_card.auroc.value:.3f} and an event rate of "
        f"{percent(on_card.rate)}, among {wording.cohort(card)}."
    )
    step = NEXT_STEP[result.judgement.verdict]
    if result.judgement.verdict == Verdict.FIT and not result.validates:
        step = "But synthetic patients cannot validate it."
    title = f"Validation of the {card.name} model"
    return _report(result, title, step, context, {"On its card": on_card})


def recalibration_report(result: ValidationResult, before: Performance) -> Report:
    context = (
        f"Observed over expected was {before.observed_expected:.2f} before "
        "recalibration. Each patient's new risk is from a calibration fitted without them, but on "
        "the same period: only later patients can show that it lasts."
    )
    card, verdict = result.model.card, result.judgement.verdict
    title, step = f"Recalibration of the {card.name} model", AFTER_RECALIBRATION[verdict]
    report = _report(result, title, step, context, {"Before recalibration": before})
    return replace(report, verdict="Verdict: recalibrated") if verdict == Verdict.FIT else report


def report_lines(report: Report) -> list[str]:
    """The report's first screen, for a terminal."""
    tiles = [f"  {tile.label:<24}{tile.value:>9}   {tile.detail}" for tile in report.tiles]
    return [report.subtitle, *tiles, *report.findings, *report.warnings]


def _report(
    result: ValidationResult, title: str, step: str, context: str, beside: Mapping[str, Performance]
) -> Report:
    card, sample, judgement = result.model.card, result.sample, result.judgement
    subtitle = [capitalised(wording.outcome(card)), sample.source, sample.span]
    return Report(
        f"{title} at {result.site}",
        f"{judgement.reason} {step}",
        [context, *_findings(result)],
        [*performance_sections(result.performance, beside), _rows_section(result), _method(result)],
        result.warnings,
        tiles=performance_tiles(result.performance),
        verdict=f"Verdict: {judgement.verdict}",
        subtitle=" · ".join(filter(None, subtitle)),
    )


def _findings(result: ValidationResult) -> list[str]:
    performance, sample = result.performance, result.sample
    point = performance.thresholds.at(performance.thresholds.presets.balanced)
    findings = [
        f"At the balanced preset, {percent(point.threshold)}, it flags "
        f"{percent(point.flagged / point.n)} of patients and catches {percent(point.sensitivity)} "
        "of events."
    ]
    if result.judgement.verdict == Verdict.TOO_FEW and like_chance(performance.auroc):
        findings.insert(0, no_discrimination(performance.auroc))
    if groups := miscalibrated(performance.breakdowns, performance.observed_expected.value):
        findings.append(f"Observed over expected is plainly off for {'; '.join(groups[:6])}.")
    blank = [
        f"{label} ({share:.0%})" for label, share in _blanks(result).items() if share >= OFTEN_BLANK
    ]
    if blank:
        findings.append(f"Often blank, and so averaged over: {listed(blank)}.")
    if sample.excluded:
        ((reason, count),), total = sample.excluded.most_common(1), sample.excluded.total()
        most = "" if count == total else f" ({count:,} of them)"
        findings.append(f"Rows left out: {total:,}. The reason{most}: {reason}")
    if sample.times is None:
        findings.append("Drift was not examined. Name a column of dates with --time.")
    return findings


def _blanks(result: ValidationResult) -> dict[str, float]:
    labels = [feature.label for feature in result.model.features]
    return dict(zip(labels, np.isnan(result.sample.matrix).mean(axis=0).tolist(), strict=True))


def _rows_section(result: ValidationResult) -> Section:
    few = (SMALLEST_GROUP - 0.5) / len(result.sample)
    blanks = [
        [label, f"Under {SMALLEST_GROUP} rows" if 0 < share < few else percent(share)]
        for label, share in _blanks(result).items()
    ]
    blocks: list[Block] = [
        "A model is judged on the rows for which the app would show a number. A blank input is "
        "unknown, and the risk averages over what it could be, as it does in the app.",
        Grid("Inputs", ["Input", "Blank"], blanks),
    ]
    if left_out := result.sample.excluded:
        rows = [[reason, f"{count:,}"] for reason, count in left_out.most_common()]
        blocks.append(Grid("Left out", ["Reason", "Rows"], rows))
    return Section("The rows", blocks)


def _method(result: ValidationResult) -> Section:
    card, limits = result.model.card, "{} to {}".format(*WELL_CALIBRATED)
    rules = {
        Verdict.SEEN: "The rows fitted or calibrated the model, and none came later.",
        Verdict.TOO_FEW: f"Under {FEWEST_EVENTS_TO_PROVE} patients have the outcome, or lack it.",
        Verdict.RETRAIN: f"AUROC is under {LEAST_AUROC}, or below that of age alone beyond chance.",
        Verdict.RECALIBRATE: f"Observed over expected, overall or in the latest quarters, or the "
        f"calibration slope is outside {limits}, with an interval that excludes 1.",
        Verdict.FIT: "None of these holds.",
    }
    return Section(
        "Method",
        [
            f"The model is {card.name}, version {card.version}. Intervals are DeLong's for AUROC, "
            "Wilson's for rates and Wald's otherwise, and allow for a patient's several episodes. "
            "Rates are of episodes. Age alone is a logistic model fitted on these same patients.",
            Grid(
                "The verdict is the first that applies",
                ["Verdict", "When"],
                [[verdict.capitalize(), rule] for verdict, rule in rules.items()],
                words=True,
            ),
        ],
    )
