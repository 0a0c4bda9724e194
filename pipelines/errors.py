"""Errors and warnings about what users hand in."""

import contextlib
from collections.abc import Iterator


class FormatError(ValueError):
    """A file cannot be read. The message names the file, the place in it and the cause."""


class UnknownBlocksWarning(UserWarning):
    """A world holds blocks or fluids that have no definition."""


@contextlib.contextmanager
def reading(place: object) -> Iterator[None]:
    """Puts `place` in front of the message of any `FormatError`, so that places nest."""
    try:
        yield
    except FormatError as error:
        raise FormatError(f"{place}: {error}") from error.__cause__
