"""What the running app was made from, for its views."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from flask import current_app

from fhir_mapping.authorization import Credential
from fhir_mapping.keys import PrivateKey
from modeling.bundle import Bundle
from modeling.labs.bundle import LabsBundle
from webapp.config import Ehr, Site
from webapp.secret import Secret
from webapp.smart.published import Published
from webapp.store import Store


@dataclass(frozen=True)
class Parts:
    site: Site
    models: Mapping[str, Bundle]
    labs: LabsBundle
    store: Store
    secret: Secret
    keys: Mapping[Path, PrivateKey]
    published: Published = field(default_factory=Published)


def _parts() -> Parts:
    return current_app.extensions["bedside"]


def current_site() -> Site:
    return _parts().site


def current_models() -> Mapping[str, Bundle]:
    """The models on offer by their cards' names, in the order of site.toml."""
    return _parts().models


def current_labs() -> LabsBundle:
    return _parts().labs


def current_store() -> Store:
    return _parts().store


def current_secret() -> Secret:
    return _parts().secret


def current_published() -> Published:
    return _parts().published


def current_keys() -> list[PrivateKey]:
    return list(_parts().keys.values())


def current_credential(ehr: Ehr) -> Credential:
    return _parts().keys[ehr.private_key] if ehr.private_key else ehr.client_secret()
