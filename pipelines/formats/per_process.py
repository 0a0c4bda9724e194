"""A value that is costly to make, such as a game's block definitions, shared by a job's tasks."""

import functools
import uuid
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class PerProcess(Generic[Value]):
    """It is pickled as its recipe, and all that one worker unpickles are one object again."""

    def __init__(self, make: Callable[[Any], Value], argument: Hashable, token: str = "") -> None:
        self._make, self._argument, self._token = make, argument, token or uuid.uuid4().hex

    @functools.cached_property
    def value(self) -> Value:
        return self._make(self._argument)

    def __reduce__(self) -> tuple[Any, ...]:
        return _revive, (self._make, self._argument, self._token)


@functools.lru_cache(maxsize=2)
def _revive(make: Callable[[Any], Value], argument: Hashable, token: str) -> PerProcess[Value]:
    return PerProcess(make, argument, token)
