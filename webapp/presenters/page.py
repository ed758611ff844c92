"""The review page, whole or as the part that an edit changes."""

from typing import Any

from flask import render_template

from feature_catalogue.phrases import ordinal
from modeling.assess import wording
from patient_review import comparators, note
from patient_review.entries import SCALE
from patient_review.evidence import moment
from patient_review.model_choice import better_model, opening_model
from patient_review.review import Review
from webapp.launch.record import Launch
from webapp.presenters.fields import field_id
from webapp.presenters.figures import bar_lengths, crowd, waterfall_chart, waterfall_steps
from webapp.presenters.patient import identity, time_since_diagnosis
from webapp.presenters.sections import sections
from webapp.presenters.strip import strip
from webapp.presenters.threshold import MEASURES, threshold_panel
from webapp.runtime.current import current_models


def render_page(review: Review, launch: Launch | None = None) -> str:
    return render_template("review.html", **_context(review, launch))


def render_update(review: Review, launch: Launch | None = None) -> str:
    return render_template("review/update.html", **_context(review, launch))


def _context(review: Review, launch: Launch | None) -> dict[str, Any]:
    assessment, chart, models = review.assessment, review.chart, current_models()
    problems = chart.latest.situation.problems
    has_number, opening = assessment.risk is not None, opening_model(models, chart)
    paragraphs = note.note_paragraphs(review)
    return {
        "title": f"{review.card.study.topic} risk {'review' if launch else 'calculator'}",
        "launch": launch,
        "review": review,
        "assessment": assessment,
        "card": review.card,
        "models": models,
        "strip": strip(review),
        "rows": sections(review),
        "problems": problems,
        "notices": [each for each in assessment.other_notices if each.text not in problems],
        "identity": chart.patient and identity(chart.patient, chart.latest),
        "days_ill": chart.patient
        and time_since_diagnosis(review.inputs.charted, review.card.study.disease),
        "announcement": _announcement(review),
        "opened_because": opening.reason if opening.bundle is review.bundle else None,
        "better_model": better_model(models, review),
        "four_c": review.four_c,
        "paragraphs": paragraphs,
        "note": note.as_text(paragraphs),
        "digest": note.digest(note.as_text(paragraphs)),
        "has_number": has_number,
        **(_figures(review) if has_number else {}),
        "wording": wording,
        "moment": moment,
        "field_id": field_id,
        "SCALE": SCALE.name,
        "UNRECOGNIZED": note.UNRECOGNIZED,
    }


def _figures(review: Review) -> dict[str, Any]:
    assessment, steps = review.assessment, waterfall_steps(review.assessment)
    # A picture of people reads as this patient's own outlook, so it needs a checked, current risk.
    pictured = not (
        review.card.leads_with_rank or assessment.heading or review.state.severity.severe
    )
    return {
        "rank": ordinal(assessment.rank or 1),
        "crowd": crowd(assessment.risk or 0) if pictured else None,
        "bars": bar_lengths(assessment),
        "steps": steps,
        "waterfall": waterfall_chart(steps),
        "threshold": threshold_panel(assessment, review.threshold, review.default_threshold),
        "MEASURES": MEASURES,
        "comparators": comparators,
    }


def _announcement(review: Review) -> str:
    """The result in a line, for a screen reader and for a frame too narrow to show it all."""
    assessment, card = review.assessment, review.card
    lead = "Severely ill now. " if review.state.severity.severe else ""
    if assessment.reason:
        return (
            f"{lead}No risk is given." if lead and not review.refused else lead + assessment.reason
        )
    lead += f"{assessment.heading}: " if assessment.heading else ""
    spread = f", range {assessment.range_text}" if assessment.range_text else ""
    if card.leads_with_rank:
        rate = f"{wording.rate_label(card)} was {assessment.risk_text}"
        return f"{lead}{ordinal(assessment.rank or 1)} percentile; {rate}{spread}."
    return f"{lead}Risk {assessment.risk_text}{spread}."
