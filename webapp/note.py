"""A review as plain text, to paste into a note or to save to the chart."""

from collections.abc import Iterator
from hashlib import sha256

from feature_catalogue import CATALOGUE, Feature, Status
from modeling.rules import on_oxygen
from webapp.presenters.evidence import is_stale_in_use, moment, recorded_when, status_word
from webapp.presenters.people import range_words
from webapp.presenters.threshold import exact_percent, verdict
from webapp.reviewing import Review


def note_text(review: Review) -> str:
    parts = [_title(review), _result(review), _notices(review), _inputs(review), _entries(review)]
    paragraphs = ["\n".join(lines) for lines in parts]
    model = f"Model: {review.card.title} ({review.model}, version {review.card.version})."
    return "\n\n".join([*filter(None, paragraphs), model]) + "\n"


def note_digest(review: Review) -> str:
    """Changes with anything that the note says, so that only what was shown can be saved."""
    return sha256(note_text(review).encode()).hexdigest()


def _title(review: Review) -> Iterator[str]:
    yield f"COVID-19 risk assessment (Bedside), {moment(review.snapshot.at)}"
    # A note that is pasted into the wrong chart then shows it.
    if (chart := review.patient) and chart.name:
        yield f"Patient: {chart.name}" + (f", MRN {chart.mrn}" if chart.mrn else "")


def _result(review: Review) -> Iterator[str]:
    assessment = review.assessment
    if assessment.heading:
        yield f"{assessment.heading}."
    yield assessment.sentence
    if spread := range_words(assessment):
        yield f"Range, given what is not known: {spread}."
    if assessment.risk is not None:
        side = verdict(assessment, review.threshold)
        yield f"Threshold: {exact_percent(review.threshold)}. {side}"


def _notices(review: Review) -> Iterator[str]:
    said = (review.assessment.reason, f"{review.assessment.heading}.")
    if texts := [notice.text for notice in review.assessment.notices if notice.text not in said]:
        yield "Notices:"
        yield from (f"- {text}" for text in texts)


def _inputs(review: Review) -> Iterator[str]:
    yield "Inputs, first values of the stay:" if review.takes_first_values else "Inputs:"
    yield from (_line(review, feature) for feature in review.bundle.features)


def _entries(review: Review) -> Iterator[str]:
    """What the clinician said that is no input, but decides whether the model applies."""
    if names := [name for name in review.card.rule_features() if name in review.entries]:
        yield "Also entered:"
        yield from (_line(review, CATALOGUE[name]) for name in names)


def _line(review: Review, feature: Feature) -> str:
    found = review.snapshot[feature.name]
    value = "unknown" if found.value is None else feature.format(found.value)
    oxygen = ["on oxygen"] if feature.name == "spo2" and on_oxygen(review.snapshot) else []
    if feature.name in review.entries and not is_stale_in_use(found):
        return f"- {feature.label}: {value} ({', '.join(['entered by the clinician', *oxygen])})"
    if found.status == Status.UNKNOWN:
        return f"- {feature.label}: {value}"
    when = recorded_when(feature, found, review.snapshot.at)
    origin = [status_word(found).lower(), when, *oxygen]
    return f"- {feature.label}: {value} ({', '.join(filter(None, origin))})"
