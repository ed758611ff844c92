"""The store as the app sees it. A backend is given neither a real key nor a readable value."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from feature_catalogue.toml_files import SettingError
from webapp.config import Site
from webapp.store.errors import StoreError
from webapp.store.secret import Secret
from webapp.store.sqlite import SqliteBackend


class Backend(Protocol):
    """Each call is atomic, and treats an expired key as absent."""

    def get(self, key: str) -> bytes | None: ...
    def take(self, key: str) -> bytes | None: ...
    def put(self, key: str, value: bytes, seconds: float) -> None: ...
    def add(self, key: str, value: bytes, seconds: float) -> bool: ...
    def swap(self, key: str, old: bytes, new: bytes) -> bool: ...
    def keep(self, keys: list[str], seconds: float) -> None: ...
    def seconds_left(self, key: str) -> float: ...
    def delete(self, keys: list[str]) -> None: ...


class Store:
    def __init__(self, backend: Backend, secret: Secret) -> None:
        self._backend = backend
        self._secret = secret

    def get(self, key: str) -> bytes | None:
        name = self._name(key)
        return self._open(name, self._backend.get(name))

    def take(self, key: str) -> bytes | None:
        """Gets and deletes, so that of several callers only one has the value."""
        name = self._name(key)
        return self._open(name, self._backend.take(name))

    def put(self, key: str, value: bytes, seconds: float) -> None:
        name = self._name(key)
        self._backend.put(name, self._secret.encrypt(name, value), seconds)

    def add(self, key: str, value: bytes, seconds: float) -> bool:
        """Sets the key if it is absent. Of several callers, exactly one is told True."""
        name = self._name(key)
        return self._backend.add(name, self._secret.encrypt(name, value), seconds)

    def update(self, key: str, change: Callable[[bytes], bytes]) -> bytes | None:
        """Changes a value, again from the start if another worker changed it meanwhile."""
        name = self._name(key)
        while (sealed := self._backend.get(name)) and (old := self._open(name, sealed)) is not None:
            new = change(old)
            if self._backend.swap(name, sealed, self._secret.encrypt(name, new)):
                return new
        return None

    def keep(self, keys: list[str], seconds: float) -> None:
        """Gives a new life to those keys that are still there."""
        self._backend.keep([self._name(key) for key in keys], seconds)

    def seconds_left(self, key: str) -> float:
        """0 if the key is absent."""
        return max(0, self._backend.seconds_left(self._name(key)))

    def delete(self, *keys: str) -> None:
        self._backend.delete([self._name(key) for key in keys])

    @contextmanager
    def lock(self, key: str, seconds: float, busy: Exception, wait: float = 0) -> Iterator[None]:
        """Raises `busy` if another still holds it after `wait`. It frees itself after `seconds`."""
        deadline = time.monotonic() + wait
        while not self.add(key, b"", seconds):
            if time.monotonic() >= deadline:
                raise busy
            time.sleep(0.05)
        try:
            yield
        finally:
            self.delete(key)

    def check(self) -> None:
        self.put("health", b"ok", 1)

    def wake(self) -> None:
        """Connects a new worker, so that what expires is removed even if no request comes."""
        with suppress(StoreError):
            self.check()

    def _name(self, key: str) -> str:
        return f"bedside:{self._secret.sign('store', key)}"

    def _open(self, name: str, sealed: bytes | None) -> bytes | None:
        return None if sealed is None else self._secret.decrypt(name, sealed)


def open_store(site: Site, secret: Secret) -> Store:
    try:
        return Store(_backend(site), secret)
    except (StoreError, OSError, ValueError) as error:
        setting = "redis_url" if site.redis_url else "state_dir"
        raise SettingError(f"{setting}: launches cannot be stored there ({error})") from error


def _backend(site: Site) -> Backend:
    if site.redis_url is None:
        return SqliteBackend(site.state_dir / "launches.sqlite3")

    from webapp.store.redis import RedisBackend

    return RedisBackend(site.redis_url)
