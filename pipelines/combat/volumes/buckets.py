"""Lists of slots, kept in the flat arrays that `jaxcore.volumes` reads."""

import collections

import numpy as np

from pipelines.device.arrays import capacity, padded

_SHORTEST_RUN = 2


class Buckets:
    """Each bucket owns a run of `entries`, whose room is a power of two. Free runs are used again.

    Attributes:
        count: The number of hashed buckets. The one of this number holds the overflow.
        size: How many entries there are in all.
    """

    def __init__(self, count: int) -> None:
        self.count, self.size = count, 0
        self.runs = np.zeros((count + 1, 2), np.int32)
        self.entries = np.zeros(count, np.int32)
        self._members: dict[int, set[int]] = collections.defaultdict(set)
        self._rooms: dict[int, tuple[int, int]] = {}  # a bucket's start and room
        self._free: dict[int, list[int]] = collections.defaultdict(list)  # starts, by room
        self._end = 0
        self._changed: set[int] = set()

    def members(self, bucket: int) -> set[int]:
        return self._members.get(bucket, set())

    def move(self, slot: int, former: frozenset[int], buckets: frozenset[int]) -> None:
        for bucket in former - buckets:
            self._members[bucket].remove(slot)
        for bucket in buckets - former:
            self._members[bucket].add(slot)
        self._changed |= former ^ buckets
        self.size += len(buckets) - len(former)

    def flush(self) -> None:
        """Writes the buckets that changed into the arrays."""
        changed, self._changed = list(self._changed), set()
        runs = [(self._start_of(bucket), len(self._members[bucket])) for bucket in changed]
        if self._end > len(self.entries):
            self.entries = padded(self.entries, capacity(self._end))
        places = [place for start, length in runs for place in range(start, start + length)]
        self.entries[places] = [slot for bucket in changed for slot in self._members[bucket]]
        self.runs[changed] = np.reshape(runs, (-1, 2))

    def _start_of(self, bucket: int) -> int:
        """Moves a bucket to another run if its own is too small, or far too large."""
        (start, room), length = self._rooms.get(bucket, (0, 0)), len(self._members[bucket])
        if length <= room <= max(4 * length, _SHORTEST_RUN):
            return start
        if room:
            self._free[room].append(start)
        room = capacity(length, _SHORTEST_RUN)
        if self._free[room]:
            start = self._free[room].pop()
        else:
            start, self._end = self._end, self._end + room
        self._rooms[bucket] = start, room
        return start
