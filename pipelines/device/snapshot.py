"""Keeps something that is derived from a world's sections, and rebuilds it on demand."""

from collections.abc import Callable, Collection, Hashable
from typing import Generic, TypeVar

from pipelines.device.arrays import was_donated

Builder = TypeVar("Builder")
Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Snapshot(Generic[Builder, Key, Value]):
    """The last value that a builder made, and the sections that have changed since.

    A builder keeps state between builds, so that an edit costs only what it touched. One that is
    interrupted may be left in any state, so it is thrown away, and the next build starts afresh.
    A copy starts afresh too.
    """

    def __init__(self, new_builder: Callable[[], Builder]) -> None:
        self._new_builder = new_builder
        self._builder: Builder | None = None
        self._value: Value | None = None
        self._changed: set[Key] = set()

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._new_builder,)

    def get(self, build: Callable[[Builder, Collection[Key]], Value]) -> Value:
        """Returns the value, from `build(builder, changed sections)` if it is out of date."""
        if self._value is None:
            builder, self._builder = self._builder or self._new_builder(), None
            value = build(builder, self._changed)
            self._changed = set()
            self._builder = builder
            self._value = value
        return self._value

    def get_on_device(self, build: Callable[[Builder, Collection[Key]], Value]) -> Value:
        """Does `get` for device arrays, which are built again if a caller has donated them."""
        if was_donated(self._value):
            self.invalidate()
        return self.get(build)

    def invalidate(self, keys: Collection[Key] = ()) -> None:
        """Notes sections that are about to change."""
        self._value = None
        if self._builder is not None:
            self._changed.update(keys)

    def forget(self, gone: Collection[Key], knows: Callable[[Builder, Key], bool]) -> None:
        """Drops the notes of sections that have come and gone since the last build."""
        if (builder := self._builder) is not None:
            self._changed.difference_update([key for key in gone if not knows(builder, key)])

    def discard(self) -> None:
        """Makes the next build start afresh."""
        self._value = self._builder = None
        self._changed = set()
