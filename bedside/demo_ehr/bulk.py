"""The demo EHR's Bulk Data export, for its one group: all its patients."""

from datetime import UTC, datetime

import orjson
from flask import Blueprint, Response, abort, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from bedside.demo_ehr.ehr import GROUP_ID, current_ehr
from bedside.demo_ehr.fhir import CHART_TYPES, current_grant, outcome, require

blueprint = Blueprint("bulk", __name__, url_prefix="/fhir")
blueprint.register_error_handler(HTTPException, outcome)


@blueprint.before_request
def require_backend_service() -> None:
    if current_grant().patient:
        abort(403, "An export needs a backend service's token.")


@blueprint.get("/Group/<group_id>/$export")
def kick_off(group_id: str) -> ResponseReturnValue:
    if group_id != GROUP_ID:
        abort(404, f"The demo EHR's only group is {GROUP_ID}.")
    if "respond-async" not in request.headers.get("Prefer", ""):
        abort(400, "An export needs the header Prefer: respond-async.")
    if unknown := set(request.args) - {"_type", "_outputFormat"}:
        abort(400, f"This server cannot export by {', '.join(sorted(unknown))}.")
    kinds = ",".join(request.args.getlist("_type") or CHART_TYPES).split(",")
    for kind in kinds:
        require(kind, "r")
    return "", 202, {"Content-Location": _address(current_ehr().exports.issue(kinds, 3600))}


@blueprint.get("/exports/<job>")
def manifest(job: str) -> ResponseReturnValue:
    ehr = current_ehr()
    counts = {kind: len(ehr.records.search(kind)) for kind in _kinds(job)}
    return {
        "transactionTime": datetime.now(UTC).isoformat(),
        "request": f"{ehr.issuer}/Group/{GROUP_ID}/$export?_type={','.join(counts)}",
        "requiresAccessToken": True,
        "output": [
            {"type": kind, "url": f"{_address(job)}/{kind}.ndjson", "count": count}
            for kind, count in counts.items()
            if count
        ],
        "error": [],
    }


@blueprint.delete("/exports/<job>")
def delete(job: str) -> ResponseReturnValue:
    _kinds(job)
    current_ehr().exports.take(job)
    return "", 202


@blueprint.get("/exports/<job>/<kind>.ndjson")
def download(job: str, kind: str) -> Response:
    require(kind, "r")
    if kind not in _kinds(job):
        abort(404, "The export has no such file.")
    lines = (orjson.dumps(resource) + b"\n" for resource in current_ehr().records.search(kind))
    return Response(b"".join(lines), mimetype="application/fhir+ndjson")


def _address(job: str) -> str:
    return f"{current_ehr().issuer}/exports/{job}"


def _kinds(job: str) -> list[str]:
    return current_ehr().exports.get(job) or abort(404, "There is no such export.")
