"""A review: one model's assessment, with what the chart said before the clinician's entries."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from feature_catalogue import CATALOGUE, BedsideError, Entries, Feature, Snapshot
from fhir_mapping.chart import Chart
from fhir_mapping.snapshot import snapshot
from modeling.assessor import Assessment, assess
from modeling.bundle import Bundle
from modeling.card import Card
from webapp.assessing import model_for_setting
from webapp.current import current_models, current_site
from webapp.launches import Launch


@dataclass(frozen=True)
class Review:
    bundle: Bundle
    patient: Chart | None  # its heading alone; None in the calculator
    charted: Snapshot  # as the model takes it
    latest: Snapshot  # as it is now, which a model of admission does not see
    entries: Entries
    threshold: float

    @property
    def card(self) -> Card:
        return self.bundle.card

    @property
    def model(self) -> str:
        return self.card.name

    @cached_property
    def snapshot(self) -> Snapshot:
        return self.charted.with_entries(self.entries)

    @cached_property
    def assessment(self) -> Assessment:
        return assess(self.bundle, self.snapshot)


def review_launch(
    launch: Launch, model: str | None = None, threshold: float | None = None
) -> Review:
    """Without a model's name: the one last on screen, or else the one that suits the setting."""
    models = current_models()
    if model:
        bundle = offered_model(model)
    elif launch.choices.get("model") in models:
        bundle = models[launch.choices["model"]]
    else:
        bundle = model_for_setting(models, launch.snapshot)
    charted = launch.snapshot(bundle)
    latest = charted if bundle.card.timing == "now" else _latest(launch)
    threshold = threshold or default_threshold(bundle.card)
    return Review(bundle, launch.patient, charted, latest, launch.entries, threshold)


def _latest(launch: Launch) -> Snapshot:
    usual = next((each for each in current_models().values() if each.card.timing == "now"), None)
    return launch.snapshot(usual) if usual else snapshot(launch.chart, launch.at)


def review_entries(bundle: Bundle, entries: Entries, threshold: float | None = None) -> Review:
    """A review with no chart, in which everything but the entries is unknown."""
    nobody = Snapshot(None, datetime.now().astimezone())
    return Review(
        bundle, None, nobody, nobody, entries, threshold or default_threshold(bundle.card)
    )


def offered_model(name: str | None) -> Bundle:
    """The model of this name, or without one the site's first."""
    models = current_models()
    if name is None:
        return next(iter(models.values()))
    if name not in models:
        raise BedsideError(f"There is no model {name[:40]!r}. On offer: {', '.join(models)}.")
    return models[name]


def default_threshold(card: Card) -> float:
    return current_site().thresholds.get(card.name, card.performance.thresholds.presets.balanced)


def enterable_features() -> Mapping[str, Feature]:
    own = {each.name: each for bundle in current_models().values() for each in bundle.features}
    return {**CATALOGUE, **own}
