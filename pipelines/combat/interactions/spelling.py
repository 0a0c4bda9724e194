"""Notices the keys of assets that are misspelt, and so would be ignored."""

from collections.abc import Callable, Collection

from pipelines.support.typos import is_one_slip_from

_SHORTEST_KEY = 4  # shorter ones, such as X and Y, are all one slip from each other


class SpellingCheck:
    """Compares the keys that readers look for in vain with those that an object has instead.

    Assets hold many keys that we have no use for, so only a near miss is suspect.
    """

    def __init__(self) -> None:
        self._asked: set[str] = set()
        self._suspects: dict[tuple[str, str], str] = {}  # by place and key, what may be meant
        self._reported: set[tuple[str, str]] = set()

    def note(self, key: str, present: Collection[str], place_of: Callable[[str], str]) -> None:
        """Takes a key that a reader looks for, and the keys of the object that it looks in."""
        self._asked.add(key)
        for other in () if key in present else present:
            is_long = len(key) >= _SHORTEST_KEY
            if is_one_slip_from(other, key) if is_long else other.lower() == key.lower():
                self._suspects[place_of(other), other] = key

    def new_findings(self) -> list[str]:
        """Describes the misspelt keys that it has not told of yet."""
        found = [
            at for at in self._suspects if at[1] not in self._asked and at not in self._reported
        ]
        self._reported.update(found)
        return [f"{place} (did you mean {self._suspects[place, key]}?)" for place, key in found]
