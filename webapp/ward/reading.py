"""Reads a ward's list and then its charts, in the background, while the page asks for the rows.

So a reload, or a look at one patient, neither stops the reading nor starts it again.
"""

import logging
from contextlib import suppress
from datetime import datetime
from functools import partial
from threading import Thread
from urllib.parse import quote

from flask import Flask, current_app

from fhir_mapping.chart import Chart
from fhir_mapping.client.errors import EhrError
from fhir_mapping.client.session import Turn
from fhir_mapping.sources.ward import IN_PROGRESS, NO_PATIENT, WardList, read_hospital, read_ward
from webapp.config import USER
from webapp.launch.lifecycle import ehr_server, read_row, reread_chart
from webapp.launch.record import EndedError, Launch, Ward
from webapp.runtime.current import current_mapping, current_pace
from webapp.ward.board import Board, Place
from webapp.ward.rows import FAULT, shown

log = logging.getLogger(__name__)

NO_USER = "This list is the clinician's own, and the EHR did not say who has signed in."
LIST_FAULT = "Bedside could not make sense of this list."


def begin_reading(ward: Ward, name: str, after: int) -> None:
    """`after` is the reading that the page has seen, so that a request sent twice begins one."""
    if board := Board.change(ward, after, lambda board: board.begin(name)):
        app = current_app._get_current_object()  # type: ignore[attr-defined]
        Thread(target=_read, args=(app, ward, name, board.reading), daemon=True).start()


def _read(app: Flask, ward: Ward, name: str, reading: int) -> None:
    with app.app_context(), suppress(EndedError):
        pace, at = current_pace(ward.issuer), ward.time_to_read()
        try:
            listed = _read_list(ward, name, at, pace.turn(goes_ahead=True))
        except Exception as error:
            reason = _reason(error, LIST_FAULT)
            Board.change(ward, reading, lambda board: board.give_up(reason))
            return
        if board := Board.change(ward, reading, lambda board: board.fill(listed, at)):
            ward.change(lambda now: {"size": max(now.size, len(board.numbers))})
            pace.map(partial(_read_place, app, ward.id, reading), list(board.places.values()))


def _read_list(ward: Ward, name: str, at: datetime, turn: Turn) -> WardList:
    address, mapping = _address(ward, name), current_mapping(ward.ehr)
    with ehr_server(ward, turn) as server:
        if ward.fixed_at and address == IN_PROGRESS:  # stays of that time may have ended since
            return read_hospital(server, at, mapping)
        return read_ward(server, address, at, mapping)


def _address(ward: Ward, name: str) -> str:
    if USER in ward.lists[name] and not ward.user:
        raise EhrError(NO_USER)
    return ward.lists[name].replace(USER, quote(ward.user or "", safe=""))


def _read_place(app: Flask, ward_id: str, reading: int, place: Place, turn: Turn) -> None:
    with app.app_context():
        ward = Ward.load(ward_id)  # with its latest token
        if Board.load(ward).reading != reading:
            return
        try:
            _read_chart(ward, place, turn)
        except Exception as error:  # one chart must not take the others' rows with it
            place.error = _reason(error, FAULT)
        Board.change(ward, reading, lambda board: board.finish(place))


def _reason(error: Exception, fault: str) -> str:
    """Why something was not read. `fault` is said where the cause is not the EHR's answer."""
    if isinstance(error, EndedError):
        raise error
    if isinstance(error, EhrError):
        return str(error)
    log.error(fault, exc_info=error)
    return fault


def _read_chart(ward: Ward, place: Place, turn: Turn) -> None:
    if place.member.patient_id is None:
        raise EhrError(NO_PATIENT)
    chart: Chart | None
    if not (earlier := shown(ward, place)).row.is_read:
        place.before = {"group": earlier.row.group} if place.was_listed else {}
        chart = read_row(ward, place.number, place.member.patient_id, turn)
    else:
        place.before = earlier.compared if place.was_listed else {}
        chart = reread_chart(Launch.load(ward.row_id(place.number)), turn).summary.patient
    if chart and chart.name:  # to say who has left, since a list need not give names
        place.member = place.member._replace(name=chart.name)
