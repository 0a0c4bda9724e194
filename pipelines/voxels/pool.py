"""Rows of one array, which snapshots share with their owner without a copy."""

import bisect
import weakref

import jax
import numpy as np
from numpy.typing import DTypeLike, NDArray

from pipelines.device.arrays import aligned_zeros, capacity
from pipelines.device.devices import require_room
from pipelines.device.leases import Lease
from pipelines.device.mirror import Mirror, affordable_spare

_ROOMY = 2048  # rows


class Pool:
    """Hands out rows. One that a living snapshot may name is not handed out again.

    Time is counted in snapshots. An interrupt in any method can at worst waste a row.

    Attributes:
        rows: Those that have not been claimed hold arbitrary values.
    """

    def __init__(self, row_shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.rows = aligned_zeros((capacity(0), *row_shape), dtype)
        self._claimed_at: list[int] = []  # for each row that was ever claimed
        self._vacant: list[int] = []
        self._retired: list[tuple[int, int]] = []  # a row, and when it was released
        self._leases: dict[int, weakref.ref[Lease]] = {}  # by their times, in order
        self._now = self._mirrored_at = self._snapshot_size = 0
        self._mirror = Mirror()

    def __getstate__(self) -> dict[str, object]:
        rows = self.rows[: capacity(self.used)]
        return vars(self) | {"_leases": {}, "_mirror": None, "rows": rows}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._move(len(self.rows))

    @property
    def used(self) -> int:
        return len(self._claimed_at)

    def reserve(self, rows: int) -> None:
        """Makes room for this many rows. Room that stays unused takes no memory."""
        if rows > len(self.rows):
            self._move(capacity(rows))

    def claim(self) -> int:
        if self._vacant:
            self._claimed_at[self._vacant[-1]] = self._now
            return self._vacant.pop()
        if self.used == len(self.rows):
            self.reserve(4 * self.used)  # a copy doubles the memory in use, so make few of them
        self._claimed_at.append(self._now)
        return self.used - 1

    def claim_next(self, count: int) -> None:
        """Claims the rows that follow all that were ever used. There must be room for them."""
        self._claimed_at += [self._now] * count

    def release(self, row: int) -> None:
        if self.is_shared(row):
            self._retired.append((row, self._now))
        else:
            self._vacant.append(row)

    def is_shared(self, row: int) -> bool:
        return self._was_leased(row, before=self._now)

    def collect(self) -> None:
        """Notes which snapshots have died, and frees the rows that only they named."""
        living = {time: lease for time, lease in self._leases.items() if lease() is not None}
        if len(living) < len(self._leases):
            self._leases = living
            self._free_retired()

    def snapshot_bytes(self, most: int) -> int:
        """Settles the size of the next `snapshot`, and returns it."""
        if self.used > self._snapshot_size or not self._snapshot_size:
            spare = affordable_spare(max(self.used // 4, _ROOMY - self.used))
            self._snapshot_size = capacity(max(self.used, min(self.used + spare, 2 * most)))
        return self._snapshot_size * self.rows[0].nbytes

    def lend(self, most: int) -> np.ndarray:
        """Returns the rows, padded so that the shape seldom changes. Those in use stay as they are.

        Args:
            most: How many rows the owner could come to use.
        """
        self.snapshot_bytes(most)
        self.reserve(self._snapshot_size)
        lease = Lease(self.rows[: self._snapshot_size])
        self._leases[self._now] = weakref.ref(lease)
        self._now += 1
        return np.asarray(lease)

    def snapshot(self, most: int) -> jax.Array:
        """Does `lend` for the device.

        A mirror keeps the last snapshot alive, so the rows that have changed since are those that
        were claimed since.
        """
        require_room(self.snapshot_bytes(most), "the world", "load a part of it")
        rows = self._mirror.follow(self.lend(most), self._claimed_since_mirrored)
        self._mirrored_at = self._now
        return rows

    def _claimed_since_mirrored(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.array(self._claimed_at) >= self._mirrored_at)

    def _was_leased(self, row: int, before: int) -> bool:
        times = list(self._leases)
        first = bisect.bisect_left(times, self._claimed_at[row])
        return first < len(times) and times[first] < before

    def _free_retired(self) -> None:
        retired, self._retired = self._retired, []
        for row, released in retired:
            if self._was_leased(row, before=released):
                self._retired.append((row, released))
            else:
                self._vacant.append(row)

    def _move(self, size: int) -> None:
        rows = aligned_zeros((size, *self.rows.shape[1:]), self.rows.dtype)
        rows[: self.used] = self.rows[: self.used]
        self._mirror = Mirror()
        self.rows = rows
        self._leases = {}  # they keep the old array
        self._free_retired()
