"""Finds the name that a misspelt one most likely means."""

import difflib
from collections.abc import Iterable


def nearest(name: str, known: Iterable[str], likeness: float = 0.8) -> str | None:
    """Returns the known name that is most like this one in any case, if one is like enough.

    Args:
        name: As it was given.
        known: The right names.
        likeness: The share of their letters that two names must have in common.
    """
    by_lower_case = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name.lower(), by_lower_case, cutoff=likeness)
    close.sort(key=lambda each: each != name.lower() and not is_one_slip_from(name, each))
    return by_lower_case[close[0]] if close else None


def suggestion(name: str, known: Iterable[str], likeness: float = 0.8) -> str:
    """Returns the end of an error's message that names what was most likely meant, or nothing."""
    close = nearest(name, known, likeness)
    return f"; did you mean {close}?" if close else ""


def is_one_slip_from(name: str, right: str) -> bool:
    """Returns whether two names differ just in case, in one letter, or by two that are swapped."""
    if name == right or abs(len(name) - len(right)) > 1:
        return False
    first, second = name.lower(), right.lower()
    while first and second and first[0] == second[0]:
        first, second = first[1:], second[1:]
    while first and second and first[-1] == second[-1]:
        first, second = first[:-1], second[:-1]
    return max(len(first), len(second)) <= 1 or (len(first) == 2 and first == second[::-1])
