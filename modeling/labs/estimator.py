"""Answers questions with a fitted ensemble. It needs ONNX Runtime, and no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from feature_catalogue import CATALOGUE
from modeling.labs.card import LabModel, Policy
from modeling.labs.encoding import Encoder
from modeling.labs.questions import Naive, Questions, Task, naive
from modeling.labs.series import HOUR, STAY_BREAK, Floats, Ints, Series
from modeling.prediction.members import GRAPH_ROWS, open_session


class Answer(IntEnum):
    """How a question was answered, or why it was not."""

    GAP = 0
    NEXT = 1
    MEASURED = 2  # at that very time
    NO_MODEL = 3
    NOTHING_BEFORE = 4
    TOO_FAR = 5


class Estimates(NamedTuple):
    low: Floats  # NaN where there is no estimate
    value: Floats
    high: Floats
    answer: Ints


@dataclass(frozen=True)
class Estimator:
    part: LabModel
    graph: bytes

    @cached_property
    def _session(self) -> Any:
        return open_session(self.graph)

    def members(self, encoder: Encoder, questions: Questions) -> Floats:
        """Each member's three quantiles of the change from the naive estimate."""
        answers = [np.empty((0, self.part.settings.ensemble, 3))]
        for start in range(0, len(questions), GRAPH_ROWS):
            batch = questions[start : start + GRAPH_ROWS]
            inputs = encoder.encode(batch, naive(encoder.series, batch))
            answers += self._session.run(None, inputs._asdict())
        return np.concatenate(answers)

    def answer(self, encoder: Encoder, questions: Questions, task: Task) -> Floats:
        """The low end, the estimate and the high end. All are NaN beyond the tested gaps."""
        lab, base = questions.lab, naive(encoder.series, questions)
        answers = np.full((len(questions), 3), np.nan)
        if not (rule := self.part.rules[lab].get(task)):
            return answers
        tested = within_reach(base, rule.reach_hours)
        if rule.method == "network":
            quantiles = self.members(encoder, questions[tested]).mean(axis=1)
        else:
            quantiles = no_change(int(tested.sum()))
        scale, feature = self.part.layout.scales[lab], CATALOGUE[lab]
        values = scale.after_change(base.value[tested, None], _widened(quantiles, rule))
        answers[tested] = values.clip(feature.low, feature.high)
        return answers


def within_reach(base: Naive, hours: float) -> np.ndarray:
    return base.length <= round(hours * HOUR)


def no_change(count: int) -> Floats:
    """The naive estimate as quantiles, with an interval of one usual change on each side."""
    return np.tile([-1.0, 0, 1], (count, 1))


def _widened(quantiles: Floats, rule: Policy) -> Floats:
    middle = quantiles[:, 1:2]
    return middle + (quantiles - middle) * [rule.below, 0, rule.above]


def estimate(
    estimators: Sequence[Estimator], series: Series, asked: Mapping[str, Ints]
) -> dict[str, Estimates]:
    """Each lab at its times: as a gap where that was tested, else from the past alone."""
    answerers = {
        lab: (estimator, encoder)
        for estimator in estimators
        for encoder in [Encoder(series, estimator.part.layout)]
        for lab in estimator.part.rules
    }
    results = {}
    for lab, times in asked.items():
        last = naive(series, Questions.asked(lab, times, "next"))
        values = np.where(last.since[:, None] == 0, last.value[:, None], np.full(3, np.nan))
        answers = np.select(
            [last.since == 0, np.full(len(times), lab not in answerers), last.since > STAY_BREAK],
            [Answer.MEASURED, Answer.NO_MODEL, Answer.NOTHING_BEFORE],
            Answer.TOO_FAR,
        )
        tasks: dict[Task, Answer] = {"gap": Answer.GAP, "next": Answer.NEXT}
        for task, answer in tasks.items():
            if len(rows := np.flatnonzero(answers == Answer.TOO_FAR)):
                estimator, encoder = answerers[lab]
                values[rows] = estimator.answer(
                    encoder, Questions.asked(lab, times[rows], task), task
                )
                answers[rows[~np.isnan(values[rows, 1])]] = answer
        results[lab] = Estimates(values[:, 0], values[:, 1], values[:, 2], answers)
    return results
