class StoreError(Exception):
    """The store cannot be reached or written."""
