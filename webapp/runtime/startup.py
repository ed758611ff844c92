"""What must be right before the first request. Each refusal names its setting."""

from collections.abc import Mapping

from feature_catalogue import BedsideError
from feature_catalogue.toml_files import SettingError
from modeling.bundle import Bundle, load_bundle
from modeling.labs.bundle import LabsBundle, load_labs
from webapp.audit.log import check_writable
from webapp.config import Site


def load_models(site: Site) -> dict[str, Bundle]:
    models: dict[str, Bundle] = {}
    for location in site.models:
        try:
            bundle = load_bundle(location)
        except BedsideError as error:
            raise SettingError(f"models: {error}") from error
        if models.setdefault(bundle.card.name, bundle) is not bundle:
            raise SettingError(f"models: two of them are named {bundle.card.name}.")
    diseases = {d.name for bundle in models.values() if (d := bundle.card.study.disease)}
    for name, bundle in models.items():
        if clash := diseases & {each.name for each in bundle.features if each.kind == "other"}:
            raise SettingError(f"models: {min(clash)} is both a disease and an input of {name}.")
    if strays := sorted(site.thresholds.keys() - models.keys()):
        raise SettingError(f"thresholds.{strays[0]} is not one of the models: {', '.join(models)}.")
    return models


def load_lab_model(site: Site) -> LabsBundle:
    try:
        labs = load_labs(site.lab_model)
    except BedsideError as error:
        raise SettingError(f"lab_model: {error}") from error
    if labs.card.synthetic:
        raise SettingError(f"lab_model: {site.lab_model} was made from synthetic data.")
    return labs


def refuse_synthetic(models: Mapping[str, Bundle]) -> None:
    for name, bundle in models.items():
        if bundle.card.synthetic:
            raise SettingError(
                f"models: {name} was made from synthetic data, so only `bedside demo` offers it."
            )


def require_audit_log(site: Site) -> None:
    try:
        check_writable(site.audit_path)
    except OSError as error:
        raise SettingError(f"audit_log: {site.audit_path}: {error.strerror}") from error
