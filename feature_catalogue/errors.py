"""Failures that a user can mend. Their messages are shown as they are, without a traceback."""


class BedsideError(Exception):
    """Names the cause in one line."""


class BadValueError(BedsideError):
    """A value that cannot be parsed, is in an unknown unit, or is impossible."""
