"""What `assess` would say of each row of a table, shared out among workers."""

from collections.abc import Collection
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa

from feature_catalogue.phrases import in_sentence
from modeling.assess.assessor import is_capped
from modeling.assess.notices import AVERAGED, REFUSING, cautions, refusals
from modeling.assess.standing import model_notices
from modeling.bundle import Bundle
from modeling.bundle.card import Card
from modeling.prediction.facts import (
    ABOUT_OXYGEN,
    Counted,
    Facts,
    at_one_time,
    count_rows,
    fact,
)
from modeling.prediction.risks import Risks, with_the_same_gaps
from modeling.scores import state
from modeling.tables import Table
from modeling.tables.matrix import input_matrix, readable_facts, table_facts

# Work is counted in complete rows. A row with gaps is scored once for each way to fill them.
WORK_OF_A_TASK = 1_000_000  # enough to outweigh sending the model with it
FEWEST_TASKS_TO_SHARE = 20  # fewer take about two seconds, and a worker half of one to start
ROWS_REMEMBERED = 200_000


@dataclass(frozen=True)
class Scores:
    matrix: np.ndarray
    counted: Counted  # the matrix as the model takes it
    risks: Risks  # NaN where the model does not apply
    reasons: pd.Categorical  # why not, or ""
    notices: pd.Categorical  # all that is said of each patient, their reason included

    @property
    def applies(self) -> np.ndarray:
        return ~np.isnan(self.risks.risk)


class Scorer:
    """Scores a table, or its parts in turn. Rows with gaps are costly, so their risks are kept."""

    def __init__(self, bundle: Bundle, executor: Executor) -> None:
        self._bundle, self._executor = bundle, executor
        self._seen = _keys(np.empty((0, 2 * len(bundle.features))))
        self._their_risks = np.empty((3, 0))
        self._ways: dict[bytes, int] = {}
        self._work = 0  # in all parts so far

    def score(self, table: Table, unseen: Collection[str] = ()) -> Scores:
        """The rules do not see the `unseen` columns, unless they are inputs."""
        bundle, card = self._bundle, self._bundle.card
        matrix, known = input_matrix(table, bundle.features), card.study.catalogue
        ruled = (each.fact for rule in bundle.rules for each in rule.when if each.fact in known)
        others = {*ruled, *state.FEATURES} - {*unseen, *card.input_names}
        inputs = dict(zip(card.input_names, matrix.T, strict=True))
        deciding = others & _deciding(card)
        for_cautions, unread = readable_facts(
            table, [known[n] for n in known if n in others - deciding]
        )
        facts = at_one_time({**for_cautions, **table_facts(table, deciding), **inputs})
        reasons, notices = screen(bundle, facts, len(matrix))
        for name, rows in unread.items():
            label = in_sentence(known[name].label)
            notices = _followed(notices, rows, f"Could not be read, and so not checked: {label}.")
        counted = count_rows(matrix, bundle.features, facts, card.spo2_on_oxygen_at_most)
        applies = reasons == ""
        for note in set(np.ravel(counted.notes).tolist()) - {""}:
            notices = _followed(notices, applies & (counted.notes == note), note)
        if counted.far is not None:
            notices = _followed(notices, applies & ~np.isnan(counted.far).all(axis=1), AVERAGED)
        return Scores(matrix, counted, self._risks(counted, applies), reasons, notices)

    def _risks(self, counted: Counted, applies: np.ndarray) -> Risks:
        matrix, far, _ = counted
        risks = np.full((3, len(matrix)), np.nan)
        inexact = np.isnan(matrix).any(axis=1)
        if far is not None:
            inexact |= ~np.isnan(far).all(axis=1)
        rows = matrix[applies & ~inexact]
        ones, repeats = _distinct(rows)
        risks[:, applies & ~inexact] = self._bundle.model.predict(rows[ones])[repeats]
        rows = matrix[inexact := inexact & applies]
        bounds = np.full(rows.shape, np.nan) if far is None else far[inexact]
        risks[:, inexact] = self._remembered(np.hstack([rows, bounds]))
        return Risks(*risks)

    def _remembered(self, rows: np.ndarray) -> np.ndarray:
        """`rows` has the inputs, and then their far bounds."""
        old = len(self._seen)
        coded = pa.concat_arrays([self._seen, _keys(rows)]).dictionary_encode()
        places = coded.indices.to_numpy()[old:]
        new = _one_of_each(places, len(coded.dictionary))[old:]
        risks = np.hstack([self._their_risks, self._shared_out(rows[new])])
        if len(coded.dictionary) <= ROWS_REMEMBERED:
            self._seen, self._their_risks = coded.dictionary, risks
        return risks[:, places]

    def _shared_out(self, rows: np.ndarray) -> np.ndarray:
        """In equal shares of work, with rows that lack the same inputs together."""
        model, (matrix, far) = self._bundle.model, np.hsplit(rows, 2)
        gaps = np.hstack([np.isnan(matrix), ~np.isnan(far)])
        risks = np.empty((3, len(rows)))
        if not (alike := with_the_same_gaps(gaps)):
            return risks
        ways = [self._ways_to_fill(gaps[each[0]]) for each in alike]
        work = np.repeat(ways, [len(each) for each in alike]).cumsum()
        tasks = np.split(np.concatenate(alike), np.flatnonzero(np.diff(work // WORK_OF_A_TASK)) + 1)
        self._work += work[-1]
        is_long = self._work >= FEWEST_TASKS_TO_SHARE * WORK_OF_A_TASK
        run = self._executor.map if is_long and len(tasks) > 1 else map
        answers = run(model.averaged, [matrix[t] for t in tasks], [far[t] for t in tasks])
        for task, answer in zip(tasks, answers, strict=True):
            risks[:, task] = answer
        return risks

    def _ways_to_fill(self, gaps: np.ndarray) -> int:
        if (key := gaps.tobytes()) not in self._ways:
            self._ways[key] = self._bundle.model.population.ways(*np.split(gaps, 2))
        return self._ways[key]


def _deciding(card: Card) -> set[str]:
    """The features, beside its inputs, that can change a model's risk or withhold it."""
    names = {*card.rule_features(*REFUSING), "age"}
    if {"spo2", "fio2"} & {*card.input_names}:
        names.update(ABOUT_OXYGEN)
    return names if card.sees_vital_signs else names | {*state.READINGS}


def screen(bundle: Bundle, facts: Facts, rows: int) -> tuple[pd.Categorical, pd.Categorical]:
    """Each row's reason for no risk and its notices, worded once for each distinct case."""
    card, severities = bundle.card, state.severities(facts, state.news2_points(facts))
    supposed = [rule.when[0].fact for rule in bundle.rules if rule.kind == "conditional"]
    flags = [is_capped(bundle.features, facts), *(rule.holds(facts) for rule in bundle.rules)]
    flags += [fact(facts, name) == 0 for name in supposed]
    cases = np.empty((rows, len(flags) + severities.shape[-1]), np.int8)
    cases[:, len(flags) :] = severities
    cases[:, : len(flags)] = [np.ravel(flag)[0] for flag in flags]
    for place, flag in enumerate(flags):
        if np.ndim(flag):  # most are of a column that the table lacks, and the same in every row
            cases[:, place] = flag
    ones, repeats = _distinct(cases)
    reasons, texts = [], []
    for case in cases[ones].tolist():
        rules = list(compress(bundle.rules, case[1:]))
        severity = state.Severity.of(case[len(flags) :])
        refused = refusals(card, rules, severity)
        denied = list(compress(supposed, case[1 + len(bundle.rules) :]))
        notices = refused or cautions(card, rules, severity, case[0], denied=denied)
        reasons.append(refused[0].text if refused else "")
        texts.append(" ".join(each.text for each in notices))
    return pd.Categorical(reasons).take(repeats), pd.Categorical(texts).take(repeats)


def _followed(notices: pd.Categorical, rows: np.ndarray, text: str) -> pd.Categorical:
    """With one more sentence in these rows."""
    said = notices.categories
    codes, cases = pd.factorize(notices.codes + len(said) * rows)
    return pd.Categorical(said.append(said + f" {text}").take(cases)).take(codes)


def added_columns(name: str) -> list[str]:
    return [name, f"{name}_low", f"{name}_high", f"{name}_model", f"{name}_notice"]


def with_scores(table: Table, bundle: Bundle, scores: Scores, name: str) -> pa.Table:
    """Each row carries the model's notices, since rows get copied out of their file."""
    card, text = bundle.card, table.text
    standing = " ".join(notice.text for notice in model_notices(card))
    notices = [f"{each} {standing}".strip() for each in scores.notices.categories]
    added = [
        *(pa.array(each, from_pandas=True) for each in scores.risks),
        pa.DictionaryArray.from_arrays(np.zeros(len(table), "i1"), [f"{card.name} {card.version}"]),
        pa.DictionaryArray.from_arrays(scores.notices.codes, notices),
    ]
    return pa.table([*text.columns, *added], [*text.column_names, *added_columns(name)])


def _keys(rows: np.ndarray) -> pa.Array:
    """Each row's bytes, which Arrow can hash."""
    kind, content = pa.binary(rows.itemsize * rows.shape[1]), np.ascontiguousarray(rows).ravel()
    return pa.Array.from_buffers(kind, len(rows), [None, pa.py_buffer(content)])


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Like `distinct_rows`, by hashing, which is faster. Serving avoids it, as it needs Arrow."""
    coded = _keys(rows).dictionary_encode()
    repeats = coded.indices.to_numpy()
    return _one_of_each(repeats, len(coded.dictionary)), repeats


def _one_of_each(codes: np.ndarray, count: int) -> np.ndarray:
    """A row that has each code."""
    rows = np.zeros(count, int)
    rows[codes] = np.arange(len(codes))
    return rows
