"""The CDS Hooks addresses: discovery, and one service that gives what a review would open on."""

from datetime import datetime
from typing import Any

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from feature_catalogue.phrases import listed
from feature_catalogue.studies.disease import BUILT_IN
from fhir_mapping.chart import Part
from fhir_mapping.sources.server import prefetch_templates
from patient_review.entries import Entries
from patient_review.last_good_chart import LastGoodChart
from patient_review.model_choice import opening_model
from webapp.cds.callers import authenticate
from webapp.cds.cards import card, deserves_card
from webapp.cds.hook import HOOK, Call, listed_ehr, read_chart, require_none
from webapp.config import CdsClient
from webapp.launch.record import summarize
from webapp.launch.reviews import review_of
from webapp.review.edits import read_body
from webapp.review.recording import record_event
from webapp.runtime.current import current_models, current_site, current_studies

blueprint = Blueprint("cds", __name__, url_prefix="/cds-services")

# An EHR registers this address, so it is the same whichever models are on offer.
SERVICE_ID = f"{BUILT_IN[0].name}-risk"
LARGEST_CALL = 64_000_000

DECIDING = (Part.PATIENT, Part.CONDITIONS, Part.LABS)


@blueprint.get("")
def discovery() -> ResponseReturnValue:
    authenticate()
    studies = current_studies()
    topics = [*dict.fromkeys(study.topic for study in studies)]
    whom = [
        *dict.fromkeys(
            f"an adult with {s.disease.label}" if s.disease else s.population for s in studies
        )
    ]
    service = {
        "hook": HOOK,
        "id": SERVICE_ID,
        "title": f"Bedside: {listed(topics)} risk",
        "description": f"For {listed(whom, 'or')}, a risk, its reasons and a link to review it.",
        "prefetch": prefetch_templates(),
        "usageRequirements": "Give fhirAuthorization too: a long chart does not fit in a prefetch.",
    }
    return {"services": [service]}


@blueprint.post(f"/{SERVICE_ID}")
def patient_view() -> ResponseReturnValue:
    client = authenticate()
    request.max_content_length = LARGEST_CALL
    return {"cards": _cards(read_body(Call), client)}


def _cards(call: Call, client: CdsClient) -> list[dict[str, Any]]:
    ehr, at = listed_ehr(call, client), datetime.now().astimezone()
    chart = read_chart(call, ehr, at)
    summary = summarize(LastGoodChart(chart, at))
    review = review_of(opening_model(current_models(), summary).bundle, summary, Entries())
    if not deserves_card(review):
        # Silence would say that the patient is not one whom a model is for.
        of_stays = any(study.disease is None for study in current_studies())
        parts = (*DECIDING, Part.ENCOUNTERS) if of_stays else DECIDING
        deciding = (each for each in chart.failures if each.part in parts)
        require_none(each for each in deciding if each.refused or each.faulty)
        return []
    issuer = ehr.issuer if ehr else client.issuer
    site = current_site()
    record_event("silent" if site.silent else "card", review, ehr=issuer, user=call.context.user_id)
    return [] if site.silent else [card(review, site.url("/launch"))]
