"""What EHRs publish, kept for a while so that a launch does not wait for it."""

import time
from collections import defaultdict
from collections.abc import Callable
from threading import Lock
from typing import Generic, TypeVar

from fhir_mapping.session import EhrError

T = TypeVar("T")

FRESH_SECONDS = 600
# A failure is remembered briefly, so that requests do not queue up to meet it one by one.
FAILURE_SECONDS = 2


class Published(Generic[T]):
    """Documents by address. Only listed addresses come here, so it stays small."""

    def __init__(self, fetch: Callable[[str], T]) -> None:
        self._fetch = fetch
        self._locks: defaultdict[str, Lock] = defaultdict(Lock)
        self._known: dict[str, tuple[float, T]] = {}
        self._failed: dict[str, tuple[float, str]] = {}

    def get(self, url: str, max_age: float = FRESH_SECONDS) -> T:
        if not self._is_fresh(url, max_age):
            with self._locks[url]:
                if not self._is_fresh(url, max_age):
                    self._renew(url)
        return self._known[url][1]

    def _is_fresh(self, url: str, max_age: float) -> bool:
        return url in self._known and time.time() - self._known[url][0] < max_age

    def _renew(self, url: str) -> None:
        when, reason = self._failed.get(url, (0.0, ""))
        if time.time() - when < FAILURE_SECONDS:
            raise EhrError(reason)
        try:
            document = self._fetch(url)
        except EhrError as error:
            self._failed[url] = time.time(), str(error)
            raise
        self._known[url] = time.time(), document
