"""A card's rules: where its model applies, and what must be said beside its number."""

import operator
import tomllib
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import reduce
from importlib.resources import files
from string import Template
from typing import Literal

import numpy as np
from pydantic import Field

from feature_catalogue import CATALOGUE
from feature_catalogue.phrases import in_sentence
from feature_catalogue.studies import Study
from modeling.prediction.facts import Facts, fact
from modeling.prediction.json_model import JsonModel

TESTS: Mapping[str, Callable[..., np.ndarray]] = {
    "yes": lambda fact, _: fact == 1,
    "not_yes": lambda fact, _: fact != 1,
    "known": lambda fact, _: ~np.isnan(fact),
    "unknown": lambda fact, _: np.isnan(fact),
    "below": operator.lt,
    "at_least": operator.ge,
}


class Condition(JsonModel):
    fact: str
    test: Literal["yes", "not_yes", "known", "unknown", "below", "at_least"]
    value: float = 0


class Rule(JsonModel):
    """The text of these kinds is a whole sentence:

    - excluded: why no number is given
    - caution: what to bear in mind
    - as_of: a heading, in which {arrived} and {discharged} stand for those dates

    The texts of each of these are joined into one sentence:

    - severe: signs of an illness too severe for the model, which then gives no number
    - conditional: what the sentence supposes, after "If this patient"
    - too_low: what the patient has and the model does not count
    """

    kind: Literal["excluded", "severe", "conditional", "too_low", "caution", "as_of"]
    when: list[Condition] = Field(min_length=1)
    text: str

    def holds(self, facts: Facts) -> np.ndarray:
        met = (TESTS[each.test](fact(facts, each.fact), each.value) for each in self.when)
        return reduce(operator.and_, met)


def standard_rules(study: Study, inputs: Collection[str]) -> list[Rule]:
    groups = tomllib.loads(files(__package__).joinpath("rules.toml").read_text("utf-8"))["group"]
    traits = {f"start {study.start}", *(f"event {event}" for event in study.events)}
    traits |= {f"input {name}" for name in inputs} | ({"disease"} if study.disease else set())
    words = {"name": study.disease.name, "label": study.disease.label} if study.disease else {}

    def filled(text: str) -> str:
        return Template(text).substitute(words)

    return [
        Rule(
            kind=rule["kind"],
            when=[Condition(**each | {"fact": filled(each["fact"])}) for each in rule["when"]],
            text=filled(rule["text"]),
        )
        for group in groups
        if traits.issuperset(group.get("only_with", ()))
        and traits.isdisjoint(group.get("unless", ()))
        for rule in group["rules"]
    ]


def uncounted_rules(inputs: Collection[str], rules: Sequence[Rule]) -> list[Rule]:
    """One for each condition that raises the risk, and that neither inputs nor rules speak of.

    A condition is not named where a narrower one is, or where a broader input is "yes".
    """
    counted = {*inputs, *(rule.when[0].fact for rule in rules if rule.kind == "too_low")}
    broad = [CATALOGUE[name] for name in inputs if name in CATALOGUE]
    uncounted = []
    for name, feature in CATALOGUE.items():
        if (feature.kind == "history" or name == "pregnancy") and name not in counted:
            others = [*feature.covers, *(each.name for each in broad if name in each.covers)]
            absent = [Condition(fact=each, test="not_yes") for each in others]
            when = [Condition(fact=name, test="yes"), *absent]
            uncounted.append(Rule(kind="too_low", when=when, text=in_sentence(feature.label)))
    return uncounted
