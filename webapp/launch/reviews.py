"""Reviews with this site's models and thresholds, of a launch or of entries alone."""

from feature_catalogue import BedsideError
from modeling.bundle import Bundle
from patient_review.entries import Entries
from patient_review.model_choice import opening_model
from patient_review.review import Review
from patient_review.summary import ChartSummary
from webapp.launch.record import Launch, summarize
from webapp.runtime.current import current_models, current_site


def review_launch(launch: Launch, model: str | None = None) -> Review:
    """Without a name: the model last on screen, or else the one that suits the setting."""
    models, summary = current_models(), launch.summary
    if not all(summary.serves(bundle.card) for bundle in models.values()):
        # A restart has brought another model.
        summary = summarize(launch.last_good_chart())
    chosen = offered_model(model) if model else models.get(launch.entries.model or "")
    return review_of(chosen or opening_model(models, summary).bundle, summary, launch.entries)


def review_of(bundle: Bundle, chart: ChartSummary, entries: Entries) -> Review:
    site = current_site()
    return Review(bundle, chart, entries, site.thresholds.get(bundle.card.name), site.interactions)


def offered_model(name: str | None) -> Bundle:
    """The model of this name, or without one the site's first."""
    models = current_models()
    if name is None:
        return next(iter(models.values()))
    if name not in models:
        raise BedsideError(f"There is no model {name[:40]!r}. On offer: {', '.join(models)}.")
    return models[name]
