"""Short-lived values that every worker shares, encrypted, in SQLite or Redis."""

from webapp.store.encrypted import Store, open_store
from webapp.store.errors import StoreError

__all__ = ["Store", "StoreError", "open_store"]
