"""The cells of an occupancy map, in bricks of 8 x 8 x 8."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.kernel import Kernel
from jaxcore.scans import OCTOMAP_RULE
from pipelines.device.arrays import capacity
from pipelines.scenes.rows import distinct_rows
from pipelines.scenes.tracing import BRICK_SHAPE, BRICK_SIDE, Keys, TracedScan, check_bricks
from pipelines.support.interrupts import run_whole

_MOST_COUNT = np.iinfo(np.int32).max


class BrickFields(NamedTuple):
    """The log-odds and counts of a map's cells, each as `[brick, 8, 8, 8]`."""

    log_odds: NDArray[np.float32]
    passes: NDArray[np.int32]
    hits: NDArray[np.int32]

    @property
    def is_known(self) -> NDArray[np.bool_]:
        """Whether some beam has passed or hit each cell."""
        return (self.passes | self.hits) != 0

    def at(self, index: slice | NDArray[np.bool_]) -> "BrickFields":
        return BrickFields(self.log_odds[index], self.passes[index], self.hits[index])


class _ScanRows(NamedTuple):
    rows: NDArray[np.int32]  # of the map, for each of the scan's slots
    ends: NDArray[np.int32]
    rule: NDArray[np.float32] = np.array(OCTOMAP_RULE, np.float32)


class _Written(NamedTuple):
    passed: NDArray[np.int32]
    log_odds: NDArray[np.float32]
    passes: NDArray[np.int32]
    hits: NDArray[np.int32]


_ADD_SCAN = Kernel("add_scan", result=_Written)


class BrickStore:
    """Bricks by their keys. An interrupt can at worst leave one whose cells are all unknown."""

    def __init__(self) -> None:
        self._rows: dict[tuple[int, ...], int] = {}
        self._fields = _empty_fields(1)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def keys(self) -> Keys:
        return np.array(list(self._rows), np.int64).reshape(-1, 3)

    @property
    def fields(self) -> BrickFields:
        return self._fields.at(slice(len(self)))

    def claim(self, keys: Keys) -> NDArray[np.int32]:
        """Returns the rows of some bricks, and adds those that are new."""
        named, used = list(zip(*keys.T.tolist(), strict=True)), len(self)
        new = dict.fromkeys(itertools.filterfalse(self._rows.__contains__, named))
        check_bricks(count := used + len(new))
        if count > len(self._fields.hits):
            larger = _empty_fields(capacity(count))
            for field, old in zip(larger, self.fields, strict=True):
                field[:used] = old
            self._fields = larger
        for field in self._fields:
            field[used:count] = 0
        self._rows.update(zip(new, itertools.count(used)))
        return np.fromiter(map(self._rows.__getitem__, named), np.int32, len(named))

    def read(self, cells: NDArray[np.int64]) -> BrickFields:
        """Returns what `[..., 3]` cells hold."""
        keys, inner = np.divmod(cells.reshape(-1, 3), BRICK_SIDE)
        firsts, kinds = distinct_rows(keys)
        found = [self._rows.get(key, -1) for key in map(tuple, keys[firsts].tolist())]
        rows = np.array(found, np.intp)[kinds]
        held = (np.where(rows < 0, 0, field[rows, *inner.T]) for field in self._fields)
        return BrickFields(*(values.reshape(cells.shape[:-1]) for values in held))

    def add(self, scan: TracedScan) -> None:
        """Adds a scan, whole or not at all."""
        placed = _ScanRows(self.claim(scan.keys)[scan.bricks], scan.ends)
        if _ADD_SCAN.is_built:
            written = _Written(scan.passed, *self._fields)
            _ADD_SCAN.bind("native", rows="scan", **written._asdict())(placed, written)
        else:
            add_scan_in_numpy(self._fields, scan.passed, placed)


def _empty_fields(rows: int) -> BrickFields:
    """Makes room in one array, which NumPy is then more likely to give huge pages."""
    log_odds, passes, hits = np.empty((3, rows, *BRICK_SHAPE), np.int32)
    return BrickFields(log_odds.view(np.float32), passes, hits)


def add_scan_in_numpy(fields: BrickFields, passed: NDArray[np.int32], scan: _ScanRows) -> None:
    """Adds a scan to a map's log-odds and counts. Each of its bricks must have one slot."""
    hit, miss, least, most = scan.rule
    ended = np.bincount(scan.ends[scan.ends >= 0], minlength=passed.size).reshape(passed.shape)
    change = np.where(ended > 0, hit, np.where(passed > 0, miss, np.float32(0)))
    log_odds, passes, hits = (field[scan.rows] for field in fields)
    counts = (
        np.minimum(np.add(old, new, dtype=np.int64), _MOST_COUNT)
        for old, new in ((passes, passed), (hits, ended))
    )
    updated = (log_odds + change).clip(least, most), *counts

    def write() -> None:
        for field, rows in zip(fields, updated, strict=True):
            field[scan.rows] = rows

    run_whole(write)
