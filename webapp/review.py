"""The review of a launch's patient, as a page or as JSON."""

from flask import Blueprint, Response, jsonify

from fhir_mapping.session import EhrError
from webapp.audit.recording import record
from webapp.edits import Changes, Edit, parse_changes, read_body
from webapp.errors import wants_json
from webapp.launches import Launch, load_launch, reread_chart, update_launch
from webapp.presenters.page import render_page, render_update
from webapp.reviewing import enterable_features, launch_model, review_launch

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
    changes = parse_changes(asked, enterable_features(bundle))
    launch = update_launch(before, changes.entries, changes.undone, {"model": bundle.card.name})
    launch, problem = _reread(launch) if asked.reread else (launch, None)
    review = review_launch(launch, bundle.card.name, asked.threshold)
    if changed := _changed(before, launch, changes):
        record("change", launch, review.assessment, changed)
    elif asked.reread or bundle is not launch_model(before, None):
        record("view", launch, review.assessment)
    return render_update(review, asked.units, changes.refused, launch, problem)


def _reread(launch: Launch) -> tuple[Launch, str | None]:
    try:
        return reread_chart(launch), None
    except EhrError as error:
        return launch, f"The chart could not be read again, so this is the earlier reading. {error}"


def _changed(before: Launch, after: Launch, changes: Changes) -> list[str]:
    """A value that is sent twice, as typing pauses and then ends, is one change."""
    names = [*changes.entries, *changes.undone]
    return [name for name in names if before.entries.get(name, ...) != after.entries.get(name, ...)]
