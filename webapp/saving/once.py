"""Sends a note to the EHR once, however many clicks, workers and retries ask for it."""

from collections.abc import Iterator
from contextlib import contextmanager

from fhir_mapping.note_resources import Note
from fhir_mapping.writeback import Saved, save_note
from webapp.current import current_store
from webapp.errors import Refusal
from webapp.launches import Launch, ehr_server

# Longer than a save's deadline, and short enough to outwait if its worker dies.
LOCK_SECONDS = 60
# How long an EHR may take to finish, and to show, a create that it never confirmed.
DOUBT_MINUTES = 5


@contextmanager
def one_at_a_time(note: Note) -> Iterator[None]:
    store, lock = current_store(), f"saving:{note.key}"
    if not store.add(lock, b"", LOCK_SECONDS):
        raise Refusal(409, "Already saving", "This note is being saved. Check again in a moment.")
    try:
        yield
    finally:
        store.delete(lock)


def send(launch: Launch, note: Note, with_risk_assessment: bool) -> Saved:
    """For a while after a create that may have taken effect, a retry only looks in the chart."""
    store, sent = current_store(), f"sent:{note.key}"
    # Marked before sending, so that the mark outlives a worker that dies while it waits.
    is_first = store.add(sent, b"", DOUBT_MINUTES * 60)
    saved = save_note(ehr_server(launch), note, with_risk_assessment, look_only=not is_first)
    written = [each for each in (saved.note, saved.risk_assessment) if each]
    if is_first and any(each.problem and not each.uncertain for each in written):
        store.delete(sent)
    return saved
