"""A review as a note. Copy, Print and Save all give this, and `bedside assess` prints it."""

from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

from feature_catalogue import Feature, Status
from modeling.assess.wording import NOT_CAUSAL, exact_percent, value_text
from modeling.scores.state import READINGS
from patient_review.comparators import verdict
from patient_review.entries import Values
from patient_review.evidence import is_stale_in_use, moment, recorded_when, status_word
from patient_review.review import Review

UNRECOGNIZED = "In the chart with no code that Bedside knows, and so not counted"


class Paragraph(NamedTuple):
    lines: list[str]
    items: list[str]  # a list under the lines

    @property
    def text(self) -> str:
        return "\n".join([*self.lines, *(f"- {item}" for item in self.items)])


def note_paragraphs(review: Review) -> list[Paragraph]:
    inputs = "Inputs, first values of the stay:" if review.takes_first_values else "Inputs:"
    lists = {
        "Notices:": notice_lines(review),
        inputs: [_line(review.inputs, feature) for feature in review.bundle.features],
        "Also entered:": list(_entries(review)),
    }
    model = f"Model: {review.card.title} ({review.model}, version {review.card.version})."
    return [
        Paragraph(list(_title(review)), []),
        state_paragraph(review),
        Paragraph(list(_result(review)), []),
        *four_c_paragraphs(review),
        *treatment_paragraphs(review),
        *(Paragraph([heading], items) for heading, items in lists.items() if items),
        *unrecognized_paragraphs(review),
        Paragraph([model], []),
    ]


def note_text(review: Review) -> str:
    return as_text(note_paragraphs(review))


def as_text(paragraphs: list[Paragraph]) -> str:
    return "\n\n".join(paragraph.text for paragraph in paragraphs) + "\n"


def digest(text: str) -> str:
    """Changes with anything that the note says, so that only what was shown can be saved."""
    return sha256(text.encode()).hexdigest()


def content_digest(review: Review) -> str:
    """Leaves out the time of reading, which a refresh changes even if nothing else does."""
    title, *rest = note_paragraphs(review)
    return digest(as_text([Paragraph(title.lines[1:], []), *rest]))


def state_paragraph(review: Review) -> Paragraph:
    return Paragraph([review.now.headline], list(review.now.details()))


def risk_lines(review: Review) -> Iterator[str]:
    assessment = review.assessment
    if assessment.heading:
        yield f"{assessment.heading}."
    yield assessment.risk_sentence
    if assessment.range_text:
        yield f"Range, given what is not known: {assessment.range_text}."


def notice_lines(review: Review) -> list[str]:
    return [notice.text for notice in review.assessment.other_notices]


def four_c_paragraphs(review: Review) -> Iterator[Paragraph]:
    if score := review.four_c:
        when = ", from the first values of the stay" if review.takes_first_values else ""
        line = f"4C Mortality Score{when}: {score.points.text} points of 21. {score.sentence}"
        yield Paragraph(
            [line], [f"{label}: {text} ({points})" for label, text, points in score.items]
        )


def treatment_paragraphs(review: Review) -> Iterator[Paragraph]:
    if review.treatment:
        yield Paragraph(["Facts for treatment:"], review.treatment.note_lines())


def unrecognized_paragraphs(review: Review) -> Iterator[Paragraph]:
    if problems := review.chart.latest.situation.unrecognized:
        yield Paragraph([f"{UNRECOGNIZED}:"], list(problems))


def _title(review: Review) -> Iterator[str]:
    yield f"{review.card.study.topic} risk assessment (Bedside), {moment(review.snapshot.at)}"
    # A note that is pasted into the wrong chart then shows it.
    if (chart := review.chart.patient) and chart.name:
        yield f"Patient: {chart.name}" + (f", MRN {chart.mrn}" if chart.mrn else "")


def _result(review: Review) -> Iterator[str]:
    yield from risk_lines(review)
    if review.assessment.risk is not None:
        side = verdict(review.assessment, review.threshold)
        yield f"Threshold: {exact_percent(review.threshold)}. {side}"
        yield f"{review.assessment.why} {NOT_CAUSAL}"


def _entries(review: Review) -> Iterator[str]:
    """What the clinician said that is no input, and that the state's lines do not show."""
    for name, feature in review.features.items():
        if review.inputs.is_edited(name) and name not in review.card.input_names:
            first = review.takes_first_values and name in READINGS and name != "ventilated"
            yield _line(review.inputs, feature, ", first of the stay" * first)
        elif review.takes_first_values and review.present.entries.get(name, ...) is None:
            yield _line(review.present, feature, ", now")


def _line(values: Values, feature: Feature, when: str = "") -> str:
    snapshot, found = values.snapshot, values.snapshot[feature.name]
    line = f"{feature.label}{when}: {value_text(feature, snapshot)}"
    if found.status is Status.ESTIMATED:
        return line
    if values.is_edited(feature.name) and not is_stale_in_use(found):
        return f"{line} (entered by the clinician)"
    if found.status == Status.UNKNOWN:
        return line
    origin = [status_word(found).lower(), recorded_when(feature, found, snapshot.at)]
    return f"{line} ({', '.join(filter(None, origin))})"
