"""The review page without a chart. The browser keeps the entries, and sends them all each time."""

from flask import Blueprint

from webapp.edits import Edit, parse_changes, read_body
from webapp.presenters.page import render_page, render_update
from webapp.reviewing import enterable_features, offered_model, review_entries

blueprint = Blueprint("calculator", __name__)


@blueprint.get("/calculator")
def show() -> str:
    return render_page(review_entries(offered_model(None), {}))


@blueprint.post("/calculator")
def edit() -> str:
    asked = read_body(Edit)
    bundle = offered_model(asked.model)
    changes = parse_changes(asked, enterable_features(bundle))
    review = review_entries(bundle, changes.entries, asked.threshold)
    return render_update(review, asked.units, changes.refused)
