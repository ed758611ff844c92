"""Search an open server's patients, and pick one. Both are POSTs, to keep names out of URLs."""

from datetime import date, datetime, time

from flask import Blueprint, Response, current_app, render_template, request

from feature_catalogue import BedsideError
from fhir_mapping.server import MAX_PATIENTS_LISTED, find_patients
from fhir_mapping.session import EhrError, connect
from webapp.launches import start_open_launch

blueprint = Blueprint(
    "open_mode",
    __name__,
    template_folder="templates",
    static_folder="static",
    static_url_path="/open/static",
)


@blueprint.post("/")
def search() -> tuple[str, int]:
    return _page()


@blueprint.post("/open")
def pick() -> Response | tuple[str, int]:
    try:
        return start_open_launch(
            _server(), request.form["patient"], _end_of(request.form.get("day"))
        )
    except BedsideError as error:
        return _page(str(error))


def _page(problem: str | None = None) -> tuple[str, int]:
    try:
        patients = find_patients(connect(_server()), request.form.get("text", ""))
        status = 400 if problem else 200
    except EhrError as error:
        patients, problem, status = [], str(error), 502
    page = render_template(
        "open_mode/patients.html",
        server=_server(),
        patients=patients,
        cut_short=len(patients) == MAX_PATIENTS_LISTED,
        problem=problem,
    )
    return page, status


def _server() -> str:
    return current_app.config["OPEN_FHIR_URL"]


def _end_of(day: str | None) -> datetime | None:
    if not day:
        return None
    try:
        return datetime.combine(date.fromisoformat(day), time(23, 59, 59)).astimezone()
    except (ValueError, OverflowError):
        raise BedsideError("The date must be written as 2020-03-31.") from None
