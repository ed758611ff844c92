"""A risk for values that a program sends. Nothing is stored, so there is no cookie or token."""

from typing import Any

from flask import Blueprint

from webapp.edits import Body, read_body
from webapp.entries import parse_entries
from webapp.reviewing import offered_model, review_entries

blueprint = Blueprint("api", __name__)


class Question(Body):
    model: str | None = None
    values: dict[str, Any]


@blueprint.post("/api/assess")
def assess() -> dict[str, Any]:
    question = read_body(Question)
    bundle = offered_model(question.model)
    entries = parse_entries(question.values, bundle.features)
    return review_entries(bundle, entries).assessment.as_json()
