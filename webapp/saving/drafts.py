"""What a save would write: the review as it is on the clinician's screen, or nothing."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated

from pydantic import Field

from feature_catalogue.phrases import capitalised
from fhir_mapping.writeback.note_resources import Note
from modeling.assess import wording
from patient_review.evidence import moment
from patient_review.note import content_digest, digest, note_text
from patient_review.review import Review
from webapp.launch.record import Launch
from webapp.launch.reviews import review_launch
from webapp.review.edits import Body
from webapp.runtime.errors import Refusal
from webapp.saving.history import Save, saves_for

# For this long, a clinician who launches again and changes nothing has saved the note already.
RELAUNCH = timedelta(hours=1)


class Shown(Body):
    """What the page says that it shows. The digest covers the whole note, and so the risk."""

    model: str
    risk: float | None
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None
    digest: str


@dataclass(frozen=True)
class Draft:
    note: Note
    with_risk_assessment: bool
    save: Save  # as it stands in Bedside's own record, or would


def may_save(launch: Launch) -> bool:
    """Searching is needed too: it is how a retry finds that the note is already there."""
    return bool(launch.ehr and launch.ehr.save_to_chart) and launch.allows(
        "DocumentReference", "cs"
    )


def _may_add_risk_assessment(launch: Launch) -> bool:
    turned_on = bool(launch.ehr and launch.ehr.save_risk_assessment)
    return turned_on and launch.allows("RiskAssessment", "cs")


def recomputed(launch: Launch, shown: Shown) -> Review:
    review = review_launch(launch, shown.model)
    held = (digest(note_text(review)), review.assessment.risk, review.threshold)
    if held != (shown.digest, shown.risk, shown.threshold or review.threshold):
        raise Refusal(
            409,
            "The review has changed",
            "The review changed after it was shown, so nothing was saved. "
            "Close this, check the risk, and save again.",
        )
    return review


def draft(launch: Launch, review: Review) -> Draft:
    """The note last saved from this review again, or else a new one that replaces it."""
    content = content_digest(review)
    history = [each for each in saves_for(launch) if each.model == review.card.name]
    own = [each for each in history if launch.id in each.reviews]
    save = Save(
        key=f"{launch.id}/{len(own)}/{content}",
        reviews=frozenset([launch.id]),
        author=launch.user or launch.subject,
        encounter=launch.encounter,
        model=review.card.name,
        title=f"{review.card.study.topic} assessment: {review.card.title}",
        content=content,
        time=datetime.now().astimezone(),
    )
    by_author = [each for each in history if each.author == save.author]
    if own and own[-1].content == content:
        save = own.pop()
    elif not own and by_author and _is_relaunch(by_author[-1], save):
        save = by_author[-1].model_copy(update={"reviews": by_author[-1].reviews | save.reviews})
    note = _note(launch, review, save, own[-1] if own else None)
    return Draft(note, _may_add_risk_assessment(launch) and note.risk is not None, save)


def _is_relaunch(earlier: Save, new: Save) -> bool:
    return (
        earlier.author is not None
        and earlier.encounter == new.encounter
        and earlier.content == new.content
        and new.time - earlier.time < RELAUNCH
    )


def _correction(replaced: Save, date: datetime) -> str:
    which = f" ({replaced.note})" if replaced.note else ", if that reached the chart"
    saved = moment(replaced.time.astimezone())
    return f"Correction, {moment(date)}. It replaces the note of {saved}{which}.\n\n"


def _note(launch: Launch, review: Review, save: Save, replaced: Save | None) -> Note:
    date = datetime.now().astimezone()
    assessment, card = review.assessment, review.assessment.card
    low, high = assessment.range or (None, None)
    sources = (assessment.snapshot[name].source for name in card.input_names)
    return Note(
        patient_id=launch.patient_id,
        key=save.key,
        at=launch.at,
        date=date,
        title=save.title,
        text=(_correction(replaced, date) if replaced else "") + note_text(review),
        model=f"Bedside {card.name}, version {card.version}",
        outcome=capitalised(wording.outcome(card)),
        risk=assessment.risk,
        low=low,
        high=high,
        basis=[source for source in sources if source],
        author=launch.user,
        encounter=launch.encounter,
        replaces=replaced.note if replaced else None,
    )
