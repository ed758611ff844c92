"""From a chart to an assessment, the same way for the page, CDS Hooks and the commands."""

from collections.abc import Callable, Mapping
from datetime import datetime

from feature_catalogue import Entries, Snapshot
from fhir_mapping.chart import Chart
from fhir_mapping.snapshot import snapshot
from modeling.assessor import Assessment, assess, holding_rules
from modeling.bundle import Bundle


def chart_snapshot(bundle: Bundle, chart: Chart, at: datetime) -> Snapshot:
    """The chart's values as this model takes them, before any entries."""
    return snapshot(chart, at, bundle.card.timing, bundle.card.windows)


def assess_chart(
    bundle: Bundle, chart: Chart, at: datetime, entries: Entries | None = None
) -> Assessment:
    return assess(bundle, chart_snapshot(bundle, chart, at).with_entries(entries or {}))


def first_model(bundles: Mapping[str, Bundle], chart: Chart, at: datetime) -> Bundle:
    return model_for_setting(bundles, lambda bundle: chart_snapshot(bundle, chart, at))


def model_for_setting(
    bundles: Mapping[str, Bundle], snapshot_for: Callable[[Bundle], Snapshot]
) -> Bundle:
    """A patient who is admitted, or too ill for the usual model, gets one for admission."""
    firsts = {bundle.card.timing: bundle for bundle in reversed(list(bundles.values()))}
    if len(firsts) == 1:
        return next(iter(bundles.values()))
    usual = firsts["now"]
    values = snapshot_for(usual)
    too_ill = any(rule.kind == "severe" for rule in holding_rules(usual.card, values))
    return firsts["admission"] if values.situation.admitted or too_ill else usual
