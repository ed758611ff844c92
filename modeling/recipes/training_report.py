"""The report of `bedside train`: the saved model first, then the recipe's evidence."""

from feature_catalogue.phrases import in_sentence, listed
from modeling.assess.standing import no_discrimination
from modeling.assess.wording import cohort, outcome
from modeling.bundle.card import FEWEST_EVENTS_TO_PROVE, Card
from modeling.bundle.performance import WELL_CALIBRATED, Performance
from modeling.cohort import SplitBy
from modeling.recipes import parts
from modeling.reports.groups import doubtfully_calibrated, miscalibrated
from modeling.reports.kit import Block, Grid, Report, Section, Tile, percent
from modeling.reports.sections import performance_sections
from modeling.training.experiment import Experiment, Proposal


def training_report(experiment: Experiment, proposal: Proposal, card: Card) -> Report:
    performance, method = card.performance, card.performance_method
    beside = {each.title: each.performance for each in card.evaluations}
    return Report(
        f"Training report: {card.title}",
        f"The model estimates the risk of {outcome(card)}, among {cohort(card)}. "
        f"{_table(experiment)} {_ranking(card)} {_against_age(card)}",
        [
            f"How it was tested: {method[:1].lower()}{method[1:]}",
            _calibration(performance),
            _flagging(performance),
            *_equity(performance),
            _inputs(proposal) + _dropped(experiment),
        ],
        [
            *performance_sections(performance, beside),
            *_other_scores(card),
            *proposal.sections,
            _data_section(experiment, card),
        ],
        [*_warnings(card), *experiment.warnings],
        tiles=_tiles(performance),
        verdict="This model does not discriminate" if card.no_better_than_chance else "",
        subtitle=" · ".join(filter(None, [*map(": ".join, card.provenance.items()), card.period])),
        # Which of several models did best by chance is no finding.
        technical=[
            *(f"{heading}: {finding}" for heading, finding in card.findings.items()),
            *([] if card.no_better_than_chance else proposal.findings),
        ],
    )


def data_sentence(experiment: Experiment, split_by: SplitBy) -> str:
    held = (
        "a random fifth of the patients"
        if split_by == "patient"
        else "the latest fifth of the rows"
    )
    return (
        f"Trained on {len(experiment.train):,} rows with {experiment.train.events:,} events. "
        f"Tested on {held}: {len(experiment.test):,} rows with {experiment.test.events:,} events. "
        "No patient is in both."
    )


def method_sentence(proposal: Proposal) -> str:
    labels = [learner.label for learner in proposal.learners]
    model = f"the mean of {listed(labels)}" if len(labels) > 1 else labels[0]
    return (
        f"The saved model is {in_sentence(model)}. It was calibrated by five-fold "
        "cross-validation at the true event rate. No test row took part in any fit or choice."
    )


def _table(experiment: Experiment) -> str:
    parts = experiment.train, experiment.test
    patients = sum(len(set(each.patients)) for each in parts)
    events = sum(each.patients_with_event for each in parts)
    return f"It rests on {patients:,} patients, of whom {events:,} had the outcome."


def _ranking(card: Card) -> str:
    return (
        "Given a new patient who went on to have it and one who did not, it gave the first the "
        f"higher risk {100 * card.performance.auroc.value:.0f} times in 100."
    )


def _tiles(performance: Performance) -> list[Tile]:
    people, ratio = performance.patients, performance.observed_expected
    areas = {"Pairs ranked rightly": performance.auroc}
    if performance.age_alone:
        areas["By age alone"] = performance.age_alone.auroc
    return [
        Tile("Patients tested", f"{people.n:,}", f"{people.events:,} had the outcome"),
        *(Tile(name, f"{area.value:.0%}", f"AUROC {area:.3f}") for name, area in areas.items()),
        Tile(
            "Outcomes per 100 predicted",
            f"{100 * ratio.value:.0f}",
            f"95% interval {100 * ratio.low:.0f} to {100 * ratio.high:.0f}",
        ),
    ]


def _flagging(performance: Performance) -> str:
    point = performance.thresholds.at(performance.thresholds.presets.balanced)
    flagged, caught, missed = map(point.per_thousand, (point.flagged, point.caught, point.missed))
    return (
        f"Flagging a risk of {percent(point.threshold)} or more would flag {flagged:.0f} of 1,000 "
        f"patients. Of them {caught:.0f} would have the outcome, and so would {missed:.0f} who "
        "were not flagged."
    )


def _against_age(card: Card) -> str:
    performance = card.performance
    if area := card.no_better_than_chance:
        return (
            "" if area == performance.auroc else "Cross-validation does not bear that out. "
        ) + no_discrimination(area)
    if performance.auroc.low <= 0.5:
        return "That is no clear improvement on chance."
    if not (alone := performance.age_alone):
        return "The table has no ages to compare it with."
    verdict = "clearly better than" if alone.gain.low > 0 else "not clearly better than"
    return f"That is {verdict} age alone, at {100 * alone.auroc.value:.0f} in 100."


def _inputs(proposal: Proposal) -> str:
    labels = [in_sentence(feature.label) for feature in proposal.design.features]
    if len(labels) > 12:
        return (
            f"The saved model takes {len(labels)} inputs, which are listed under Data and method."
        )
    return f"The saved model takes {listed(labels)}."


def _dropped(experiment: Experiment) -> str:
    labels = [
        in_sentence(each.label)
        for each in experiment.train.features
        if each.name in experiment.left_out
    ]
    if len(labels) > 6:
        return f" Quality control left out {len(labels)} features."
    return f" Quality control left out {listed(labels)}." if labels else ""


def _calibration(performance: Performance) -> str:
    ratio, (low, high) = performance.observed_expected, WELL_CALIBRATED
    verdict = "Its risks were about the right size"
    if ratio.low > high or ratio.high < low:
        verdict = f"Its risks were too {'low' if ratio.value > 1 else 'high'}"
    elif not low <= ratio.value <= high or ratio.high > 2 * ratio.low:
        verdict = "It is uncertain whether its risks are the right size"
    return (
        f"{verdict}: it predicted {percent(performance.predicted)} on average, and "
        f"{percent(performance.rate)} had the outcome."
    )


def _equity(performance: Performance) -> list[str]:
    breakdowns = [*performance.breakdowns, *filter(None, [performance.drift])]
    off = {"clearly": miscalibrated(breakdowns), "probably": doubtfully_calibrated(breakdowns)}
    if said := [f"{how} off for {listed(groups)}" for how, groups in off.items() if groups]:
        return [
            f"Its risks were {', and '.join(said)}. In brackets are the outcomes seen for each one "
            "predicted."
        ]
    if names := [in_sentence(each.name).replace("_", " ") for each in performance.breakdowns]:
        return [
            f"Its risks were not clearly off for any group by {listed(names, 'or')}. "
            "Small groups show little."
        ]
    return []


def _warnings(card: Card) -> list[str]:
    warnings = [parts.SYNTHETIC] if card.synthetic else []
    if card.unproven:
        warnings.append(
            f"This model is unproven: it rests on under {FEWEST_EVENTS_TO_PROVE} events."
        )
    elif (events := card.performance.patients.events) < FEWEST_EVENTS_TO_PROVE:
        warnings.append(f"The test rows hold only {events} events, so the intervals are wide.")
    return warnings


def _other_scores(card: Card) -> list[Section]:
    grids: list[Block] = [Grid(each.caption, each.header, each.rows) for each in card.tables]
    return [Section("Other scores", grids)] if grids else []


def _data_section(experiment: Experiment, card: Card) -> Section:
    blocks: list[Block] = [
        card.facts.development,
        card.facts.method,
        *dict.fromkeys(experiment.notes),
    ]
    blocks.append(
        Grid(
            "Features that passed quality control",
            ["Feature", "Blank in training rows", "In the saved model"],
            [
                [
                    feature.label,
                    percent(blanks),
                    "Yes" if feature.name in card.input_names else "No",
                ]
                for feature, blanks in zip(
                    experiment.train.features, experiment.train.blanks, strict=True
                )
                if feature.name not in experiment.left_out
            ],
        )
    )
    if experiment.left_out:
        rows = list(experiment.left_out.items())
        blocks.append(Grid("Columns that are not inputs", ["Column", "Why"], rows, words=True))
    return Section("Data and method", blocks)
