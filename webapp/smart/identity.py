"""Who signed in, from the id_token."""

from dataclasses import dataclass

from fhir_mapping.client.addresses import origin, require_private_transport
from fhir_mapping.client.discovery import SmartConfiguration, fetch_document
from fhir_mapping.client.errors import EhrError
from webapp.config import Ehr
from webapp.runtime.current import services
from webapp.smart.signatures import SignatureError, unverified_claims, verified_claims

CLOCK_LEEWAY_SECONDS = 120


@dataclass(frozen=True)
class Identity:
    user: str | None = None  # as "Practitioner/123", or in full if it is on another server
    subject: str | None = None


def identify(id_token: str, ehr: Ehr, configuration: SmartConfiguration, nonce: str) -> Identity:
    issuer = configuration.issuer or _issuer_named_in(id_token, ehr, configuration)
    jwks_url = configuration.jwks_uri or services().published.get(_key_address, issuer)
    claims = verified_claims(
        id_token,
        jwks_url,
        "id_token",
        CLOCK_LEEWAY_SECONDS,
        iss={"essential": True, "value": issuer},
        aud={"essential": True, "value": ehr.client_id},
        sub={"essential": True},
        azp={"value": ehr.client_id},
        # SMART does not oblige a server to return the nonce; PKCE binds the code in any case.
        nonce={"value": nonce},
    )
    user = claims.get("fhirUser")
    return Identity(
        user.removeprefix(f"{ehr.issuer}/") if isinstance(user, str) else None, str(claims["sub"])
    )


def _issuer_named_in(id_token: str, ehr: Ehr, configuration: SmartConfiguration) -> str:
    """SMART 1 names the issuer only in the token. It is believed on the EHR's own origins."""
    issuer = str(unverified_claims(id_token).get("iss"))
    known = (ehr.issuer, configuration.token_endpoint, configuration.authorization_endpoint)
    if origin(issuer) not in {origin(url) for url in known if url}:
        raise SignatureError("The id_token's iss is on a host that the EHR's discovery omits.")
    return issuer


def _key_address(issuer: str) -> str:
    document = fetch_document(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
    try:
        return require_private_transport(str(document.get("jwks_uri")))
    except ValueError as error:
        raise EhrError(f"The OpenID configuration's jwks_uri {error}.") from error
