"""Says what a save did and did not put in the chart."""

from typing import Any

from fhir_mapping.writeback import Saved, Written
from webapp.saving.once import DOUBT_MINUTES


def references(saved: Saved) -> list[str]:
    return [each.reference for each in _parts(saved).values() if each.reference]


def problems(saved: Saved) -> list[str]:
    return [_sentence(name, each) for name, each in _parts(saved).items() if not each.reference]


def report(saved: Saved) -> dict[str, Any]:
    parts = _parts(saved)
    lines = [_sentence(name, each) for name, each in parts.items()]
    if any(each.uncertain for each in parts.values()):
        lines.append(f"For {DOUBT_MINUTES} minutes, trying again only looks for it in the chart.")
    if problems(saved):
        lines.append("Your entries are kept.")
    return {"complete": not problems(saved), "saved": references(saved), "lines": lines}


def _parts(saved: Saved) -> dict[str, Written]:
    parts = {"note": saved.note, "structured risk": saved.risk_assessment}
    return {name: written for name, written in parts.items() if written}


def _sentence(name: str, written: Written) -> str:
    if written.reference:
        return f"The {name} is saved in the chart."
    verdict = "may not have been saved" if written.uncertain else "was not saved"
    return f"The {name} {verdict}. {written.problem}"
