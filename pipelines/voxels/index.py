"""A world's sections as arrays, for work on all of them at once."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

_OFFSETS = np.stack(np.meshgrid(*[(-1, 0, 1)] * 3, indexing="ij"), axis=-1).reshape(-1, 3)
_SPARSEST_TABLE = 64  # indices per section, up to which a table of the whole box beats a search


class SectionIndex:
    """The sections in order of x, then z, then y, so that each column is one run of them.

    Attributes:
        keys: `[section, 3]`.
        slots: `[section]`, as in `jaxcore.Sections`.
    """

    def __init__(self, keys: NDArray[np.int32], slots: NDArray[np.int32]) -> None:
        order = np.lexsort((keys[:, 1], keys[:, 2], keys[:, 0]))
        self.keys, self.slots = keys[order], slots[order]

    @functools.cached_property
    def positions(self) -> dict[tuple[int, ...], int]:
        """Each section's row in `keys`."""
        return {tuple(key): place for place, key in enumerate(self.keys.tolist())}

    @functools.cached_property
    def column_starts(self) -> NDArray[np.intp]:
        """The place of each column's lowest section."""
        x, _, z = self.keys.T
        is_first = np.ones(len(x), bool)
        is_first[1:] = (x[1:] != x[:-1]) | (z[1:] != z[:-1])
        return is_first.nonzero()[0]

    @functools.cached_property
    def _depths(self) -> NDArray[np.intp]:
        return np.concatenate([self.column_starts[1:], [len(self.keys)]]) - self.column_starts

    @functools.cached_property
    def depth(self) -> int:
        """The most sections in any column."""
        return int(self._depths.max())

    @functools.cached_property
    def chunks(self) -> list[tuple[int, int]]:
        """Each column's x and z."""
        return [(x, z) for x, _, z in self.keys[self.column_starts].tolist()]

    @functools.cached_property
    def columns(self) -> NDArray[np.int32]:
        """The number of each section's column."""
        return np.arange(len(self._depths), dtype=np.int32).repeat(self._depths)

    def positions_in(self, other: "SectionIndex | None") -> NDArray[np.intp]:
        """Returns where each section stands in another index, or -1."""
        if other is None:
            return np.full(len(self.keys), -1)
        return np.array([other.positions.get(key, -1) for key in self.positions], np.intp)

    def stacks(self, depth: int) -> NDArray[np.int32]:
        """Returns each column's sections, top first, padded with -1 to `depth`."""
        tops = self.column_starts + self._depths - 1
        indices = tops[:, None] - np.arange(depth)
        return np.where(indices >= self.column_starts[:, None], indices, -1).astype(np.int32)

    @functools.cached_property
    def neighbours(self) -> NDArray[np.int32]:
        """`[section, 27]`: the indices of the sections around each one and of itself, or -1."""
        ranks = self.keys - self.keys.min(axis=0) + 1
        compact = math.prod((ranks.max(axis=0) + 2).tolist()) <= _SPARSEST_TABLE * len(ranks)
        if not compact:  # closing the gaps keeps the codes small, however far apart keys lie
            ranks = np.stack([_close_gaps(along) for along in self.keys.T], axis=1)
        width, height, length = (ranks.max(axis=0) + 2).tolist()
        strides = np.array([length * height, 1, height])
        codes = ranks @ strides
        wanted = codes[:, None] + _OFFSETS @ strides
        if compact:
            table = np.full(width * height * length, -1, np.int32)
            table[codes] = np.arange(len(codes))
            return table[wanted]
        found = np.minimum(np.searchsorted(codes, wanted), len(codes) - 1)
        return np.where(codes[found] == wanted, found, -1).astype(np.int32)


def _close_gaps(values: NDArray[np.int32]) -> NDArray[np.int64]:
    """Renumbers values from 1, keeping their order and which of them are consecutive."""
    distinct, indices = np.unique(values, return_inverse=True)
    steps = np.minimum(np.diff(distinct, prepend=distinct[0] - 1), 2)
    return np.cumsum(steps, dtype=np.int64)[indices]
