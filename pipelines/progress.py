"""How long work reports how far it has come."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Is called with the amount of work done so far, and the total."""


def silent(done: int, total: int) -> None:
    """Reports nothing."""
