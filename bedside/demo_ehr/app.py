"""Makes the demo EHR's web application."""

import time
from datetime import datetime

from flask import Flask, Response, request

from bedside.demo_ehr import bulk, fhir, oauth, pages
from bedside.demo_ehr.ehr import Ehr


def create_ehr_app(ehr: Ehr) -> Flask:
    app = Flask(__name__)
    app.extensions["ehr"] = ehr
    app.config["MAX_CONTENT_LENGTH"] = 1_000_000
    # Otherwise a web page could reach it by pointing its own name at 127.0.0.1.
    app.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost"]
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.add_template_filter(_when, "when")
    for part in (bulk, fhir, oauth, pages):
        app.register_blueprint(part.blueprint)

    @app.before_request
    def be_as_slow_as_asked() -> None:
        if request.blueprint == "fhir" or request.endpoint == "oauth.token":
            time.sleep(ehr.delay)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.setdefault("Cache-Control", "no-store")
        response.content_security_policy.default_src = "'self'"
        response.content_security_policy.frame_src = f"'self' {ehr.app_url}"
        return response

    return app


def _when(text: str | None) -> str:
    """A FHIR time in this machine's zone, with its hour only while that matters."""
    if not text:
        return ""
    time = datetime.fromisoformat(text).astimezone()
    recent = (datetime.now().astimezone() - time).days < 14
    return f"{time:%b} {time.day}, {time:%H:%M}" if recent else f"{time:%b} {time.day}, {time.year}"
