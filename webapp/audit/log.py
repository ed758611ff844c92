"""The audit log as a file: one JSON event a line, only ever appended to."""

import errno
import fcntl
import gzip
import heapq
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO

import msgspec

from feature_catalogue import BedsideError
from webapp.audit.events import FORMAT, Event

OWNER_ONLY = 0o600
LONGEST_LINE = 1_000_000
BYTES_AT_A_TIME = 1 << 16  # the default would be a system call for every few events
START = b'{"format":'


def open_log(path: Path) -> BinaryIO:
    """Opened afresh for each event, so that a log can be rotated by renaming it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, OWNER_ONLY)
    log = os.fdopen(descriptor, "ab")
    if os.fstat(descriptor).st_mode & 0o077:
        os.fchmod(descriptor, OWNER_ONLY)
    return log


def check_writable(path: Path) -> None:
    """Raises the OSError that appending an event would, and writes nothing."""
    with open_log(path) as log:
        disk = os.fstatvfs(log.fileno())
    # Some network file systems report no size at all.
    if disk.f_blocks and not disk.f_bavail:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def append(path: Path, *events: Event) -> None:
    """Returns once the events are on disk."""
    lines = "".join(f"{event.as_json()}\n" for event in events)
    with open_log(path) as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        # A power cut or a full disk can leave half a line, which must not swallow this one.
        size = os.fstat(log.fileno()).st_size
        is_cut_short = size and os.pread(log.fileno(), 1, size - 1) != b"\n"
        log.write((b"\n" if is_cut_short else b"") + lines.encode())
        log.flush()
        fcntl.flock(log, fcntl.LOCK_UN)
        os.fsync(log)


def with_rotated(path: Path) -> list[Path]:
    """The log and its numbered or dated copies, such as audit.jsonl.2.gz, oldest first."""
    stem, suffix, mark = re.escape(path.stem), re.escape(path.suffix), r"[._-]\d[\d_-]*"
    rotated = re.compile(rf"{stem}({suffix}{mark}|{mark}{suffix})(\.gz)?")
    copies = [each for each in path.parent.glob("*") if rotated.fullmatch(each.name)]
    copies.sort(key=lambda each: each.stat().st_mtime)
    # Just after a rotation there is no log, until the next event.
    return copies if copies and not path.exists() else [*copies, path]


def read_logs(paths: Iterable[Path], warn: Callable[[str], None]) -> Iterator[Event]:
    """In order of time, also from several machines. A log that is named twice is read once."""
    logs = (_unpacked(path, warn) for path in {path.resolve(): path for path in paths}.values())
    return heapq.merge(*logs, key=attrgetter("time"))


def _unpacked(path: Path, warn: Callable[[str], None]) -> Iterator[Event]:
    try:
        yield from read_log(path, warn)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise BedsideError(f"{path} cannot be unpacked: {error}.") from None


def read_log(path: Path, warn: Callable[[str], None]) -> Iterator[Event]:
    """The events, oldest first. `warn` is told of each line that was cut short."""
    decode = msgspec.json.Decoder(Event).decode
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb", BYTES_AT_A_TIME) as log:
        for number, line in enumerate(iter(partial(log.readline, LONGEST_LINE), b""), start=1):
            try:
                yield decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                if isinstance(error, msgspec.ValidationError) or not _is_cut_short(line):
                    raise BedsideError(f"{path}, line {number}: {_fault(line, error)}") from None
                if line.strip():
                    warn(f"{path}, line {number}: skipped an event that was cut short.")


def _is_cut_short(line: bytes) -> bool:
    # After a power cut, a file system may give zeros for what it had not yet written.
    looks_ours = START.startswith(line.strip()[: len(START)]) or line.startswith(b"\0")
    return looks_ours and len(line) < LONGEST_LINE


def _fault(line: bytes, error: Exception) -> str:
    if (found := re.search(rb'"format": ?(\d{1,9})', line)) and int(found[1]) > FORMAT:
        return f"this event has format {int(found[1])}, which needs a newer Bedside."
    detail = f" ({error})" if isinstance(error, msgspec.ValidationError) else ""
    return f"this is not a Bedside audit event{detail}."
