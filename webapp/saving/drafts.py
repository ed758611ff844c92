"""What a save would write: the review as it is on the clinician's screen, or nothing."""

from typing import Annotated

from pydantic import Field

from fhir_mapping.note_resources import Note
from modeling import wording
from webapp.edits import Body
from webapp.errors import Refusal
from webapp.launches import Launch
from webapp.note import note_digest, note_text
from webapp.reviewing import Review, review_launch


class Shown(Body):
    """What the page says that it shows. The digest covers the whole note, and so the risk."""

    model: str
    risk: float | None
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None
    digest: str


def may_save(launch: Launch) -> bool:
    """Searching is needed too: it is how a retry finds that the note is already there."""
    return bool(launch.ehr and launch.ehr.save_to_chart) and launch.allows(
        "DocumentReference", "cs"
    )


def may_add_risk_assessment(launch: Launch) -> bool:
    turned_on = bool(launch.ehr and launch.ehr.save_risk_assessment)
    return turned_on and launch.allows("RiskAssessment", "cs")


def recomputed(launch: Launch, shown: Shown) -> Review:
    review = review_launch(launch, shown.model, shown.threshold)
    if (note_digest(review), review.assessment.risk) != (shown.digest, shown.risk):
        raise Refusal(
            409,
            "The review has changed",
            "The review changed after it was shown, so nothing was saved. "
            "Close this, check the risk, and save again.",
        )
    return review


def draft_note(launch: Launch, review: Review) -> Note:
    assessment, card = review.assessment, review.assessment.card
    low, high = assessment.range or (None, None)
    sources = (assessment.snapshot[name].source for name in card.input_names)
    return Note(
        patient_id=launch.patient_id,
        key=f"{launch.id}/{note_digest(review)}",
        at=launch.at,
        title=f"COVID-19 assessment: {card.title}",
        text=note_text(review),
        model=f"Bedside {card.name}, version {card.version}",
        outcome=wording.capitalised(wording.outcome(card)),
        risk=assessment.risk,
        low=low,
        high=high,
        basis=[source for source in sources if source],
        author=launch.user,
        encounter=launch.encounter,
    )
