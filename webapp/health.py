"""The address that a load balancer polls."""

from flask import Blueprint

from webapp.current import current_store

blueprint = Blueprint("health", __name__)


@blueprint.get("/health")
def show() -> dict[str, str]:
    """Leaves the EHRs out: one that is down must not take the app out of service for the rest."""
    current_store().check()
    return {"status": "ok"}
