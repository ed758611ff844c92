"""The backend for several machines. Redis removes expired keys itself."""

import math
from typing import Any

from redis import Redis, RedisError

from webapp.store.errors import StoreError

SWAP = """
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return false end
return redis.call('SET', KEYS[1], ARGV[2], 'KEEPTTL')
"""
# One round trip, since a ward list has several keys for each patient.
KEEP = "for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, ARGV[1]) end"


class RedisBackend:
    def __init__(self, url: str) -> None:
        self._redis = Redis.from_url(url, socket_timeout=5, socket_connect_timeout=5)
        self._call("PING")

    def get(self, key: str) -> bytes | None:
        return self._call("GET", key)

    def take(self, key: str) -> bytes | None:
        return self._call("GETDEL", key)

    def put(self, key: str, value: bytes, seconds: float) -> None:
        self._call("SET", key, value, "PX", _milliseconds(seconds))

    def add(self, key: str, value: bytes, seconds: float) -> bool:
        return bool(self._call("SET", key, value, "PX", _milliseconds(seconds), "NX"))

    def swap(self, key: str, old: bytes, new: bytes) -> bool:
        return bool(self._call("EVAL", SWAP, 1, key, old, new))

    def keep(self, keys: list[str], seconds: float) -> None:
        self._call("EVAL", KEEP, len(keys), *keys, _milliseconds(seconds))

    def seconds_left(self, key: str) -> float:
        return self._call("PTTL", key) / 1000

    def delete(self, keys: list[str]) -> None:
        self._call("DEL", *keys)

    def _call(self, *command: object) -> Any:
        try:
            return self._redis.execute_command(*command)
        except RedisError as error:
            raise StoreError(str(error)) from error


def _milliseconds(seconds: float) -> int:
    return max(1, math.ceil(seconds * 1000))
