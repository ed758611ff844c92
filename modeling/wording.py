"""How a risk is rounded and put into words, wherever it appears."""

from collections.abc import Mapping, Sequence

from feature_catalogue import Feature, Snapshot
from modeling.card import Card
from modeling.rules import on_oxygen

NOT_CAUSAL = "This explains the model. It is not the effect of treating anything."


def percent(risk: float) -> str:
    """Two digits at most, which is all that a calibration supports."""
    if risk < 0.001:
        return "under 0.1%"
    if risk > 0.95:
        return "over 95%"
    return f"{risk:.1%}" if risk < 0.0995 else f"{risk:.0%}"


def percent_range(low: float, high: float) -> str:
    ends = dict.fromkeys([percent(low), percent(high)])
    return " to ".join(ends)


def listed(phrases: Sequence[str], last: str = "and") -> str:
    *others, final = phrases
    return f"{', '.join(others)} {last} {final}" if others else final


def in_sentence(label: str) -> str:
    """A label without its capital, unless it is an abbreviation or a name."""
    return label[0].lower() + label[1:] if label[1:].islower() and label[1] != "-" else label


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def outcome(card: Card) -> str:
    """Of what, and by when."""
    return _joined(card.outcome, card.horizon)


def cohort(card: Card) -> str:
    """Among whom, and in which years."""
    return _joined(card.population, card.setting, card.period and f"in {card.period}")


def risk_sentence(card: Card, risk: float, suppositions: Sequence[str]) -> str:
    claim = f"the risk of {outcome(card)} is {_about(risk)}, among similar {cohort(card)}"
    return _supposing(suppositions, claim)


def rate_sentence(card: Card, risk: float) -> str:
    """Follows the rank, where the model's period is too unlike today to lead with a percentage."""
    return f"For similar patients, the {card.period} rate was {_about(risk)}; today's may differ."


def rank_sentence(card: Card, rank: int, suppositions: Sequence[str] = ()) -> str:
    place = f"higher than for {rank}%" if rank else "in the lowest 1%"
    return _supposing(suppositions, f"the risk of {outcome(card)} is {place} of {cohort(card)}")


def reasons_sentence(
    features: Sequence[Feature], snapshot: Snapshot, contributions: Mapping[str, float]
) -> str:
    """The few inputs that move the risk most, in each direction."""
    largest = max(map(abs, contributions.values()))
    ranked = sorted(features, key=lambda feature: -abs(contributions[feature.name]))
    clauses = []
    for sign, verb in ((1, "raised"), (-1, "lowered")):
        movers = [each for each in ranked if sign * contributions[each.name] > largest / 10 + 1e-6]
        if movers:
            phrases = [_finding(each, snapshot) for each in movers[:3]]
            clauses.append((ranked.index(movers[0]), f"{verb} by {listed(phrases)}"))
    if not clauses:
        return "No known input moves the risk from the average."
    moves = ", and ".join(clause for _, clause in sorted(clauses))
    return f"Against the average patient, the risk is {moves}."


def _finding(feature: Feature, snapshot: Snapshot) -> str:
    value, label = snapshot[feature.name].value, in_sentence(feature.label)
    if isinstance(value, bool) or value is None:
        return label if value else f"no {label}"
    shown = feature.format(value)
    if feature.name == "spo2" and on_oxygen(snapshot):
        shown += " on oxygen"
    return f"{label} ({in_sentence(shown) if isinstance(value, str) else shown})"


def _about(risk: float) -> str:
    number = percent(risk)
    return f"about {number}" if number[0].isdigit() else number


def _supposing(suppositions: Sequence[str], claim: str) -> str:
    return capitalised(
        f"if this patient {listed(suppositions)}, {claim}." if suppositions else f"{claim}."
    )


def _joined(*parts: str) -> str:
    return " ".join(filter(None, parts))
