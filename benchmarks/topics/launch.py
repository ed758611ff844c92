"""From the launch's callback to the page with the risk, with 100 ms on each EHR request.

The EHR gives at most 200 records a page. The floor is the token request, then the pages of
conditions: any of them may hold a diagnosis, and each names the next. No other search needs a
longer chain. The fhirclient baseline is timed until it has its models, with no risk or page.
"""

import secrets
import statistics
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import parse_qs, urlsplit

import orjson
import requests
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from fhirclient.models.condition import Condition
from fhirclient.models.encounter import Encounter
from fhirclient.models.immunization import Immunization
from fhirclient.models.medicationrequest import MedicationRequest
from fhirclient.models.medicationstatement import MedicationStatement
from fhirclient.models.observation import Observation
from fhirclient.models.patient import Patient
from fhirclient.models.procedure import Procedure
from fhirclient.server import FHIRServer

from bedside.demo_ehr.data.records import Records
from bedside.demo_ehr.ehr import CLIENT_ID
from benchmarks.long_stay import long_stay, medicines
from benchmarks.serving import served_with_ehr
from benchmarks.timing import Row
from fhir_mapping.mapper import build_chart
from modeling.bundle import load_bundle
from patient_review.review import Review
from patient_review.summary import ChartSummary

DELAY = 0.1
# Each patient's observations, conditions, orders of medicines and days in hospital.
CHARTS = {
    "usual": (150, 20, 20, 2),
    "large": (5_000, 800, 300, 30),
    "tenfold": (50_000, 8_000, 3_000, 30),
}
# How often Bedside and the floor are timed, and how often the baseline.
REPEATS = {"usual": (9, 3), "large": (5, 1), "tenfold": (1, 1)}
CATEGORIES = ("vital-signs", "laboratory", "social-history", "survey")

Timed = tuple[float, Any]


class Launcher:
    """Each way of launching is timed from the moment that it holds an authorization code."""

    def __init__(self, ehr_url: str, app_url: str) -> None:
        self.ehr_url, self.issuer, self.callback = ehr_url, f"{ehr_url}/fhir", f"{app_url}/callback"
        self.http = requests.Session()

    def to_callback(self, url: str) -> str:
        while not url.startswith(self.callback):
            url = self.http.get(url, allow_redirects=False).headers["Location"]
        return url

    def bedside(self, patient: str) -> Timed:
        url = self.to_callback(f"{self.ehr_url}/patients/{patient}/launch")
        start = time.perf_counter()
        page = self.http.get(url)
        elapsed = time.perf_counter() - start
        page.raise_for_status()
        return elapsed, self.http.get(page.url, headers={"Accept": "application/json"}).json()

    def floor(self, patient: str) -> Timed:
        form = self.code(patient=patient)
        start = time.perf_counter()
        headers = self.token(form)
        url: str | None = f"{self.issuer}/Condition?patient={patient}&_count=1000"
        while url:
            links = orjson.loads(self.http.get(url, headers=headers).content)["link"]
            url = next((link["url"] for link in links if link["relation"] == "next"), None)
        return time.perf_counter() - start, None

    def fhirclient(self, patient: str) -> Timed:
        form, server = self.code(patient=patient), FHIRServer(None, self.issuer)
        start = time.perf_counter()
        server.session.headers.update(self.token(form))
        models = read_with_fhirclient(server, patient)
        return time.perf_counter() - start, models

    def code(self, scope: str = "launch/patient patient/*.read", **context: str) -> dict[str, str]:
        verifier = secrets.token_urlsafe(48)
        client = {"client_id": CLIENT_ID, "redirect_uri": self.callback}
        asked = {
            **client,
            "response_type": "code",
            "aud": self.issuer,
            "state": secrets.token_urlsafe(24),
            "scope": f"openid fhirUser {scope}",
            **context,
            "code_challenge": create_s256_code_challenge(verifier),
            "code_challenge_method": "S256",
        }
        answer = self.http.get(
            f"{self.ehr_url}/auth/authorize", params=asked, allow_redirects=False
        )
        (code,) = parse_qs(urlsplit(answer.headers["Location"]).query)["code"]
        return {
            **client,
            "grant_type": "authorization_code",
            "code": code,
            "code_verifier": verifier,
        }

    def token(self, form: dict[str, str]) -> dict[str, str]:
        token = self.http.post(f"{self.ehr_url}/auth/token", data=form).json()["access_token"]
        return {"Authorization": f"Bearer {token}"}


def read_with_fhirclient(server: FHIRServer, patient: str) -> list[Any]:
    mine = {"patient": patient, "_count": "1000"}
    searches = [kind.where(mine) for kind in (Condition, Encounter, Procedure, Immunization)]
    searches += [
        kind.where({**mine, "_include": f"{kind.resource_type}:medication"})
        for kind in (MedicationRequest, MedicationStatement)
    ]
    searches += [Observation.where({**mine, "category": each}) for each in CATEGORIES]
    models = [Patient.read(patient, server)]
    for search in searches:
        models += search.perform_resources_iter(server)
    return models


def measure() -> Iterator[Row]:
    with served_with_ehr(_records, workers=1, delay=DELAY) as (ehr_url, app):
        launcher = Launcher(ehr_url, app.url)
        for patient, (observations, conditions, orders, _) in CHARTS.items():
            repeats, baseline_repeats = REPEATS[patient]
            launcher.bedside(patient)  # opens the connections that a running app already has
            ours, shown = _median(partial(launcher.bedside, patient), repeats)
            floor, _ = _median(partial(launcher.floor, patient), repeats)
            usual, models = _median(partial(launcher.fhirclient, patient), baseline_repeats)
            _check(shown, models)
            what = (
                f"Launch callback to risk: {observations:,} observations, "
                f"{conditions:,} conditions, {orders:,} orders"
            )
            yield Row(
                what, ours, "s", usual, "fhirclient in turn", "at most 0.25", ours <= usual / 4
            )
            yield Row(what, ours, "s", floor, "the floor", "at most 1.15", ours <= 1.15 * floor)


def _records() -> Records:
    now = datetime.now(UTC)
    return Records(
        resource
        for patient, (observations, conditions, orders, days) in CHARTS.items()
        for resource in (
            *long_stay(patient, observations, conditions, now, days),
            *medicines(patient, orders, now),
        )
    )


def _median(launch: Callable[[], Timed], repeats: int) -> Timed:
    runs = [launch() for _ in range(repeats)]
    return statistics.median(elapsed for elapsed, _ in runs), runs[-1][1]


def _check(shown: dict[str, Any], models: list[Any]) -> None:
    """The baseline's whole chart gives the same inputs and the same risk."""
    chart = build_chart(shown["patient"], [model.as_json() for model in models])
    at = datetime.fromisoformat(shown["at"])
    bundle = load_bundle(shown["model"])
    expected = Review(bundle, ChartSummary.of(chart, at, [bundle.card])).as_json()
    if shown["risk"] is None or any(shown[key] != expected[key] for key in ("risk", "features")):
        raise RuntimeError("Bedside and the baseline do not give the same answer.")
