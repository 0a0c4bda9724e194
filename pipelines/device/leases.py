"""Lends arrays out without a copy, and knows when the last borrower has let go."""

import weakref

import numpy as np
from numpy.typing import DTypeLike

from pipelines.device.arrays import capacity, padded


class Lease:
    """Lives as long as any array that was made from it, on the host or on the device."""

    def __init__(self, rows: np.ndarray) -> None:
        self._rows, self.__array_struct__ = rows, rows.__array_struct__


class SharedArray:
    """An array whose readers never see it change. It is copied only for a write that one would see.

    Args:
        row_shape: Of all its axes but the first, along which it grows.
        dtype: Its number type.
        fill: What a new row holds.
        least: The fewest rows that it is padded to, once it has any.

    Attributes:
        rows: For its owner to look at, until the next write.
    """

    def __init__(
        self, row_shape: tuple[int, ...], dtype: DTypeLike, fill: int = 0, least: int = 64
    ) -> None:
        self.rows: np.ndarray = np.zeros((0, *row_shape), dtype)
        self._fill, self._least = fill, least
        self._lease: weakref.ref[Lease] | None = None

    def lend(self) -> np.ndarray:
        """Returns the rows as they are now, for good."""
        lease = (self._lease and self._lease()) or Lease(self.rows)
        self._lease = weakref.ref(lease)
        return np.asarray(lease)

    def writable(self, count: int = 0) -> np.ndarray:
        """Returns the rows to write to, with room for at least so many. They never shrink."""
        if count > len(self.rows):
            self.rows = padded(self.rows, capacity(count, self._least), self._fill)
        elif self._lease and self._lease():
            self.rows = padded(self.rows, len(self.rows))
        self._lease = None
        return self.rows

    def write(self, start: int, rows: np.ndarray) -> None:
        if len(rows):
            self.writable(start + len(rows))[start : start + len(rows)] = rows

    def clear(self, count: int) -> None:
        """Makes all rows new, with room for at least so many."""
        size = max(len(self.rows), capacity(count, self._least))
        self.rows, self._lease = padded(self.rows[:0], size, self._fill), None
