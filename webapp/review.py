"""The review of a launch's patient, as a page or as JSON."""

from flask import Blueprint, Response, jsonify

from fhir_mapping.session import EhrError
from modeling.bundle import Bundle
from webapp.audit.recording import record
from webapp.edits import Changes, Edit, parse_changes, read_body
from webapp.errors import wants_json
from webapp.launches import Launch, load_launch, reread_chart, update_launch
from webapp.presenters.page import render_page, render_update
from webapp.reviewing import enterable_features, kept_entries, launch_model, review_launch

blueprint = Blueprint("review", __name__)


@blueprint.get("/review/<launch_id>")
def show(launch_id: str) -> Response | str:
    launch = load_launch(launch_id)
    review = review_launch(launch)
    record("view", launch, review.assessment)
    return jsonify(review.assessment.as_json()) if wants_json() else render_page(review, launch)


@blueprint.post("/review/<launch_id>")
def edit(launch_id: str) -> str:
    before = load_launch(launch_id)
    asked = read_body(Edit)
    bundle = launch_model(before, asked.model)
    typed_for = launch_model(before, asked.typed_for or bundle.card.name)
    changes = parse_changes(asked, enterable_features(typed_for))
    launch, changed = _apply(before, changes, typed_for, bundle)
    launch, problem = _reread(launch) if asked.reread else (launch, None)
    review = review_launch(launch, bundle.card.name, asked.threshold)
    if changed:
        edited = review if typed_for is bundle else review_launch(launch, typed_for.card.name)
        record("change", launch, edited.assessment, changed)
    if asked.reread or bundle is not launch_model(before, None):
        record("view", launch, review.assessment)
    return render_update(review, asked.units, changes.refused, launch, problem)


def _reread(launch: Launch) -> tuple[Launch, str | None]:
    try:
        return reread_chart(launch), None
    except EhrError as error:
        return launch, f"The chart could not be read again, so this is the earlier reading. {error}"


def _apply(
    before: Launch, changes: Changes, typed_for: Bundle, shown: Bundle
) -> tuple[Launch, list[str]]:
    """Also gives what changed. A value sent twice, as typing pauses and ends, changes once."""
    kept = kept_entries(before, typed_for)
    entries, undone = kept.to_store(changes.entries), kept.to_forget(changes.undone)
    after = update_launch(before, entries, undone, {"model": shown.card.name})
    old, new = kept.seen(), kept_entries(after, typed_for).seen()
    names = [*changes.entries, *changes.undone]
    return after, [name for name in names if old.get(name, ...) != new.get(name, ...)]
