"""The client's side of FHIR Bulk Data: start a group's export, wait for it, fetch its files."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, urljoin, urlsplit

import requests
from pydantic import BaseModel, Field, ValidationError

from fhir_mapping.addresses import require_private_transport
from fhir_mapping.elements import plain
from fhir_mapping.search import query
from fhir_mapping.server import RESOURCE_TYPES
from fhir_mapping.session import (
    CONNECT_SECONDS,
    EhrError,
    NoAnswerError,
    PooledSession,
    call,
    connect,
    origin,
    refusal,
    retry_after,
)

REQUEST_SECONDS = 300
MAX_WAIT_SECONDS = 7 * 24 * 3600
PAUSES = (1, 5, 30)
# HAPI asks for two minutes between polls however soon it will be done. So this one pause is kept
# to only as the wait itself grows long, or once the server has answered 429.
STOCK_PAUSE = 120
EARLY_POLL_SECONDS = 5

T = TypeVar("T")


class ExportFile(BaseModel):
    type: str = ""
    url: str
    count: int | None = None


class Manifest(BaseModel):
    transaction_time: str = Field(alias="transactionTime")
    requires_access_token: bool = Field(alias="requiresAccessToken", default=False)
    output: list[ExportFile] = []
    error: list[ExportFile] = []


class BulkClient:
    """An export outlasts its tokens, so this signs in again whenever one is refused."""

    def __init__(self, base_url: str, sign_in: Callable[[], str] | None) -> None:
        self.base_url = base_url
        self._sign_in = sign_in
        self._token = sign_in() if sign_in else None

    def start(self, group: str) -> str:
        """Asks for the export, and gives the address of its status."""
        path = query(f"Group/{quote(group, safe='')}/$export", _type=",".join(RESOURCE_TYPES))
        try:
            response = _patiently(partial(self._call, "GET", path, {"Prefer": "respond-async"}))
        except EhrError as error:
            raise EhrError(f"The export of group {group!r} did not start. {error}") from error
        if response.status_code != 202 or "Content-Location" not in response.headers:
            raise EhrError("The server did not start an export. It may not support Bulk Data.")
        return urljoin(response.url, response.headers["Content-Location"])

    def wait(self, status_url: str, say: Callable[[str], None]) -> Manifest:
        started = time.monotonic()
        poll = partial(self._call, "GET", status_url, {"Accept": "application/json"})
        throttled, said = False, None
        while (waited := time.monotonic() - started) < MAX_WAIT_SECONDS:
            try:
                response = _patiently(poll, unless=429)
            except EhrError as error:
                if error.status != 429:
                    raise
                asked, throttled = error.pause, True
            else:
                if response.status_code != 202:
                    return _manifest(response)
                if said != (said := plain(response.headers.get("X-Progress")) or ""):
                    say(f"The server is preparing the export. {said}")
                asked = retry_after(response)
            if asked == STOCK_PAUSE and not throttled:
                asked = min(asked, max(EARLY_POLL_SECONDS, waited / 2))
            time.sleep(min(asked, MAX_WAIT_SECONDS) or min(60, max(1, waited / 2)))
        raise EhrError("The export has not ended in a week.")

    def download(self, file: ExportFile, signed: bool, path: Path) -> None:
        fetch = partial(self._download, file, signed, path)
        try:
            _patiently(fetch)
        except EhrError as error:
            if error.status != 401 or not self._renew():
                raise
            _patiently(fetch)

    def release(self, status_url: str) -> None:
        """Tells the server that it may delete the files. It will in time anyway."""
        with suppress(EhrError):
            self._call("DELETE", status_url, {})

    def _call(self, method: str, path: str, headers: dict[str, str]) -> requests.Response:
        server = connect(
            self.base_url, self._token, refresh=self._renew, seconds=REQUEST_SECONDS, pauses=()
        )
        return call(server, method, path, headers=headers)

    def _renew(self) -> str | None:
        if self._sign_in:
            self._token = self._sign_in()
        return self._token

    def _download(self, file: ExportFile, signed: bool, path: Path) -> None:
        # Asked for as FHIR JSON, HAPI wraps a file in a Binary.
        headers = {"Accept": "application/fhir+ndjson"}
        if signed and self._token and origin(file.url) == origin(self.base_url):
            headers["Authorization"] = f"Bearer {self._token}"
        timeout = (CONNECT_SECONDS, REQUEST_SECONDS)
        try:
            with _FileSession(self.base_url).get(
                file.url, headers=headers, stream=True, timeout=timeout
            ) as response:
                lines = _write(response, path)
        except requests.RequestException as error:
            raise NoAnswerError("The connection failed while a file was being fetched.") from error
        if file.count is not None and lines < file.count:
            raise NoAnswerError(f"A file ended after {lines:,} of its {file.count:,} records.")


class _FileSession(PooledSession):
    """Files may be on another host, often behind a redirect. The token never follows them."""

    def __init__(self, base_url: str) -> None:
        super().__init__()
        self._home = origin(base_url)

    def should_strip_auth(self, old_url: str, new_url: str) -> bool:
        return True

    def get_adapter(self, url: str) -> requests.adapters.BaseAdapter:
        try:
            if origin(url) != self._home:
                require_private_transport(urlsplit(url)._replace(path="", query="").geturl())
        except ValueError as error:
            raise EhrError(f"The address of a file {error}.") from error
        return super().get_adapter(url)


def _patiently(request: Callable[[], T], unless: int = 0) -> T:
    """Tries again after a broken connection or a passing fault, other than the status `unless`."""
    for pause in PAUSES:
        try:
            return request()
        except EhrError as error:
            if not error.may_pass or error.status == unless or error.pause > MAX_WAIT_SECONDS:
                raise
            time.sleep(max(pause, error.pause))
    return request()


def _manifest(response: requests.Response) -> Manifest:
    try:
        manifest = Manifest.model_validate_json(response.content)
        for file in (*manifest.output, *manifest.error):
            file.url = urljoin(response.url, file.url)
    except (ValidationError, ValueError) as error:
        raise EhrError("The server's answer is not a Bulk Data manifest.") from error
    return manifest


def _write(response: requests.Response, path: Path) -> int:
    """Gives the number of lines written."""
    if response.status_code != 200:
        raise refusal(response)
    if "html" in response.headers.get("Content-Type", ""):
        raise EhrError("The server sent a web page in place of a file of records.")
    lines, chunk = 0, b"\n"
    with path.open("wb") as file:
        for chunk in response.iter_content(2**20):
            file.write(chunk)
            lines += chunk.count(b"\n")
        # A later run takes the file as whole, even after a power cut.
        file.flush()
        os.fsync(file.fileno())
    return lines + (not chunk.endswith(b"\n"))
