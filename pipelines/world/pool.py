"""Rows of one array, which snapshots share with their owner without a copy."""

import bisect
import weakref
from typing import Any

import jax
import numpy as np
from numpy.typing import DTypeLike, NDArray

from pipelines.device import aligned_zeros, capacity
from pipelines.placement.memory import require_room
from pipelines.placement.mirror import Mirror, shares_memory

_ROOMY = 2048  # rows


class _Lease:
    """Lives as long as any array that was made from it, on the host or on the device."""

    def __init__(self, rows: NDArray[Any]) -> None:
        self._rows, self.__array_interface__ = rows, rows.__array_interface__


class Pool:
    """A row that a living snapshot may name is neither written nor handed out again.

    Attributes:
        rows: Those that have not been claimed hold arbitrary values.
    """

    def __init__(self, row_shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.rows = aligned_zeros((capacity(0), *row_shape), dtype)
        self._births: list[int] = []  # of each row that was ever claimed, counted in snapshots
        self._vacant: list[int] = []
        self._retired: list[tuple[int, int]] = []  # a row, and when it was released
        self._leases = weakref.WeakValueDictionary[int, _Lease]()
        self._living: list[int] = []
        self._now = self._snapshot_size = 0
        self._mirror = Mirror()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {
            "_leases": None,
            "_mirror": None,
            "rows": self.rows[: capacity(self.used)],
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _leases=weakref.WeakValueDictionary())
        self._move(len(self.rows))

    @property
    def used(self) -> int:
        return len(self._births)

    def reserve(self, rows: int) -> None:
        """Makes room for this many rows. Room that stays unused takes no memory."""
        if rows > len(self.rows):
            self._move(capacity(rows))

    def claim(self) -> int:
        if self._vacant:
            self._births[self._vacant[-1]] = self._now
            return self._vacant.pop()
        if self.used == len(self.rows):
            self.reserve(4 * self.used)  # a copy doubles the memory in use, so make few of them
        self._births.append(self._now)
        return self.used - 1

    def release(self, row: int) -> None:
        if self.is_shared(row):
            self._retired.append((row, self._now))
        else:
            self._vacant.append(row)

    def is_shared(self, row: int) -> bool:
        return self._was_leased(row, self._now)

    def collect(self) -> None:
        """Notes which snapshots have died, and frees the rows that only they named."""
        living = sorted(self._leases)
        if living != self._living:
            self._living, retired, self._retired = living, self._retired, []
            for row, released in retired:
                if self._was_leased(row, released):
                    self._retired.append((row, released))
                else:
                    self._vacant.append(row)

    def snapshot_bytes(self, most: int) -> int:
        """Settles the size of the next `snapshot`, and returns it."""
        if self.used > self._snapshot_size or not self._snapshot_size:
            # On the CPU spare rows are never touched, and so cost nothing.
            spare = max(self.used // 4, _ROOMY - self.used) if shares_memory() else 0
            self._snapshot_size = capacity(max(self.used, min(self.used + spare, 2 * most)))
        return self._snapshot_size * self.rows[0].nbytes

    def snapshot(self, most: int) -> jax.Array:
        """Returns the rows on the device, padded so that the shape seldom changes.

        Those in use stay as they are. A mirror keeps the last snapshot alive, so the rows that
        have changed since are those that were claimed since.

        Args:
            most: How many rows the owner could come to use.
        """
        require_room(self.snapshot_bytes(most), "the world", "load a part of it")
        self.reserve(self._snapshot_size)
        lease = self._leases[self._now] = _Lease(self.rows[: self._snapshot_size])
        self._living.append(self._now)
        since, self._now = self._now, self._now + 1
        return self._mirror.follow(
            np.asarray(lease), lambda: np.flatnonzero(np.array(self._births) == since)
        )

    def _was_leased(self, row: int, before: int) -> bool:
        place = bisect.bisect_left(self._living, self._births[row])
        return place < len(self._living) and self._living[place] < before

    def _move(self, size: int) -> None:
        rows = aligned_zeros((size, *self.rows.shape[1:]), self.rows.dtype)
        rows[: self.used] = self.rows[: self.used]
        self.rows = rows
        self._leases.clear()  # they keep the old array
        self._mirror = Mirror()
        self.collect()
