"""Checks a JWT: its signature, against the keys that its issuer publishes, and its claims."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson
from joserfc import jws
from joserfc.errors import ClaimError, JoseError
from joserfc.jwk import Key, import_key
from joserfc.jwt import ClaimsOption, JWTClaimsRegistry

from feature_catalogue import BedsideError
from fhir_mapping.client.discovery import fetch_document
from fhir_mapping.client.errors import EhrError
from webapp.runtime.current import services
from webapp.runtime.published import FRESH_SECONDS

ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]
# Issuers add header fields of their own.
REGISTRY = jws.JWSRegistry(algorithms=ALGORITHMS, strict_check_header=False)
MALFORMED = (JoseError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
# A signature that no key fits may mean a new key. Keys are asked for again, but not more often.
ROTATION_SECONDS = 5


class SignatureError(BedsideError):
    """A JWT that is malformed, that none of its issuer's keys signed, or that has a wrong claim."""


def fetch_keys(url: str) -> list[Key]:
    if keys := list(_usable(fetch_document(url).get("keys"))):
        return keys
    raise EhrError("The server's key set holds no RSA or EC key.")


def verified_claims(
    token: str, jwks_url: str, name: str, leeway: int, **expected: ClaimsOption
) -> dict[str, Any]:
    """The claims of a JWT signed by a key at `jwks_url`. An error calls the token by `name`."""
    claims = unverified_claims(token)
    try:
        ages = (FRESH_SECONDS, ROTATION_SECONDS)
        key_sets = (services().published.get(fetch_keys, jwks_url, age) for age in ages)
        if not any(_signed(token, keys) for keys in key_sets):
            raise SignatureError("The token is not signed by one of its issuer's keys.")
        JWTClaimsRegistry(None, leeway, exp={"essential": True}, **expected).validate(claims)
    except EhrError as error:
        raise SignatureError(f"The issuer's keys could not be fetched. {error}") from error
    except ClaimError as error:
        audience = f" It must be {expected['aud']['value']}." if error.claim == "aud" else ""
        raise SignatureError(
            f"The {name}'s {error.claim} is missing or wrong.{audience}"
        ) from error
    return claims


def unverified_claims(token: str) -> dict[str, Any]:
    with suppress(*MALFORMED):
        claims = orjson.loads(jws.extract_compact(token.encode(), registry=REGISTRY).payload)
        if isinstance(claims, dict):
            return claims
    raise SignatureError("The token is not a JWT.")


def _signed(token: str, keys: list[Key]) -> bool:
    """Tries each key, since a token need not name one."""
    for key in keys:
        with suppress(*MALFORMED):
            jws.deserialize_compact(token, key, registry=REGISTRY)
            return True
    return False


def _usable(listed: object) -> Iterator[Key]:
    for jwk in listed if isinstance(listed, list) else []:
        with suppress(*MALFORMED):
            if jwk["kty"] in ("RSA", "EC"):
                yield import_key(jwk)
