"""The addresses of an open review: its page or JSON, its trends, its clock and its end."""

from contextlib import suppress
from typing import Literal

from flask import (
    Blueprint,
    Response,
    jsonify,
    make_response,
    redirect,
    render_template,
    request,
    url_for,
)

from webapp.launch.lifecycle import end_launch, find_launch, load_launch, reread_chart
from webapp.launch.reviews import offered_model, review_launch
from webapp.presenters.page import render_page, render_update
from webapp.presenters.trends import present_trends
from webapp.review.edits import Body, Edit, read_body
from webapp.review.recording import record
from webapp.runtime.current import services
from webapp.runtime.errors import Refusal, wants_json

blueprint = Blueprint("review", __name__)


@blueprint.get("/review/<launch_id>")
def show(launch_id: str) -> Response | str:
    launch = load_launch(launch_id)
    review = review_launch(launch)
    record("view", launch, review)
    return jsonify(review.as_json()) if wants_json() else render_page(review, launch)


@blueprint.post("/review/<launch_id>")
def edit(launch_id: str) -> str:
    before = load_launch(launch_id)
    asked = read_body(Edit)
    on_screen = review_launch(before).model
    shown = offered_model(asked.model or on_screen).card.name
    typed_for = review_launch(before, asked.typed_for or shown)
    today = before.time_to_read().date()
    # Merged into what is stored now, so that edits made at the same moment all count.
    launch = before.change(
        lambda now: {"entries": asked.applied(now.entries.advanced_to(today), typed_for, shown)}
    )
    timing = typed_for.card.timing
    # A value sent twice, as typing pauses and then ends, changes once.
    changed = {
        name: change
        for name, change in asked.changes.items()
        if before.entries.advanced_to(today).get(name, timing) != launch.entries.get(name, timing)
    }
    review = review_launch(launch, shown)
    if changed:
        edited = review if typed_for.model == shown else review_launch(launch, typed_for.model)
        record("change", launch, edited, changed)
    if asked.reread:
        launch = reread_chart(launch)
        review = review_launch(launch)  # with the edits that were made while it waited
    if asked.reread or shown != on_screen:
        record("view", launch, review)
    return render_update(review, launch)


class CopyOrPrint(Body):
    action: Literal["copy", "print"]
    model: str | None = None


@blueprint.post("/review/<launch_id>/events")
def report(launch_id: str) -> tuple[str, int]:
    """The page reports what the server cannot see: that the review was copied or printed."""
    launch, done = find_launch(launch_id), read_body(CopyOrPrint)
    record(done.action, launch, review_launch(launch, done.model))
    return "", 204


@blueprint.get("/review/<launch_id>/clock")
def clock(launch_id: str) -> dict[str, float]:
    return {"seconds_left": find_launch(launch_id).clock.seconds_left()}


@blueprint.post("/review/<launch_id>/clock")
def in_use(launch_id: str) -> dict[str, float]:
    """Reading, scrolling and pointing are uses too."""
    return {"seconds_left": load_launch(launch_id).clock.seconds_left()}


@blueprint.post("/review/<launch_id>/logout")
def end(launch_id: str) -> Response:
    """Needs neither the EHR nor the audit log: a clinician can always take a patient away."""
    launch = find_launch(launch_id)
    response = make_response(redirect(url_for(".ended"), 303))
    try:
        with suppress(Refusal):
            record("end", launch, review_launch(launch))
    finally:
        end_launch(launch, response)
    return response


@blueprint.get("/ended")
def ended() -> str:
    message = "Bedside no longer holds any chart that it showed, or your entries. You can close it."
    return render_template("error.html", title="Review ended", message=message)


@blueprint.get("/review/<launch_id>/trends")
def trends(launch_id: str) -> str:
    """The Trends panel's content. The page asks for it once the risk is on screen."""
    held = load_launch(launch_id).last_good_chart()
    shown = present_trends(held.chart, held.at, services().labs, "estimates" in request.args)
    return render_template("trends.html", trends=shown)
