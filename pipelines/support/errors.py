"""Errors and warnings about what users hand in."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator


class FormatError(ValueError):
    """A file cannot be read. The message names the file, the place in it and the cause."""


class DefinitionError(FormatError):
    """The fault is in the definitions or the number of blocks, not in the chunk that shows it."""


class UnsupportedError(FormatError):
    """A file may be sound, but it is beyond one of our limits or of a kind that is not read."""


class NewerVersionError(UnsupportedError):
    """A game that is newer than voxjax wrote a file. That is no damage, so nothing skips it."""


class CutShortError(FormatError):
    """A file ends before what its own index places in it."""


class DamageWarning(UserWarning):
    """A part of a world is damaged. The message names it, and says what became of it."""


class UnknownBlocksWarning(UserWarning):
    """A world holds blocks or fluids that have no definition."""


class DarkLampWarning(UserWarning):
    """A block emits light, but its opacity lets none of that out of its cell."""


class LossWarning(UserWarning):
    """Something of a build could not be carried over as it was turned or written out."""


class AssetWarning(UserWarning):
    """Packs of interactions refer to what they lack, or hold what is not known here."""


def some_of(names: Collection[str], most: int = 12) -> str:
    """Lists names for a message, in order."""
    others = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(sorted(names)[:most]) + others


def placed(place: object, error: FormatError) -> FormatError:
    """Returns the error with `place` in front of its message, so that places nest."""
    return type(error)(f"{place}: {error}")


@contextlib.contextmanager
def reading(place: object) -> Iterator[None]:
    """Gives any `FormatError` its place. Hot loops catch the error and call `placed`."""
    try:
        yield
    except FormatError as error:
        raise placed(place, error) from error.__cause__
