"""The broad phase for trigger volumes, made for volumes that move often."""

from __future__ import annotations

import itertools
import math
import threading
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore import VolumeGrid, volumes_at
from jaxcore.reprs import readable
from jaxcore.results import by_rows
from jaxcore.sections import BELOW_ONE, COORDINATE_LIMIT
from jaxcore.volumes import bucket_of
from pipelines.combat.volumes.buckets import Buckets
from pipelines.combat.volumes.volume import ROUND_AXES, Point, Volume, as_point
from pipelines.device.arrays import capacity, padded, upload
from pipelines.device.inputs import Positions, call_on_rows

_FEWEST_BUCKETS, _FEWEST_SLOTS = 1 << 12, 1 << 10
_FIRST_ROOM = 4
_FURTHEST = 1e30  # a sum of a few such bounds still fits float32

Footprint = tuple[range, range, range]


@readable()
@by_rows
class Matches(NamedTuple):
    """A row for each volume that holds a point, in the order of the points.

    Attributes:
        point: The point's place among the flattened points.
        volume: The `Volume`, in an array of objects.
    """

    point: NDArray[np.intp]
    volume: NDArray[np.object_]


class _Entered(NamedTuple):
    """The snapshot of a volume as the grid holds it, which is what an edit must take out."""

    slot: int
    footprint: Footprint
    buckets: frozenset[int]


class VolumeIndex:
    """A uniform grid of volumes, in which a point reads one cell. Any thread may use it.

    Edits wait until `apply_pending`, and until then queries see the volumes as they were.

    Args:
        cell_size: The side of a cell in blocks, positive and even. About a volume's width is best.
        max_cells_per_volume: A volume that covers more is on a list that every query scans.
    """

    def __init__(self, cell_size: int = 8, max_cells_per_volume: int = 1024) -> None:
        self._lock, self._pending_lock = threading.RLock(), threading.Lock()
        self._pending: dict[str, Volume | None] = {}
        self._grid: VolumeGrid | None = None
        self.clear()
        self.cell_size, self.max_cells_per_volume = cell_size, max_cells_per_volume

    def __repr__(self) -> str:
        counts = f"volumes: {len(self._volumes):,}, edits waiting: {len(self._pending):,}"
        return f"<VolumeIndex {counts}, cell size: {self.cell_size}>"

    @property
    def cell_size(self) -> int:
        """The side of a cell in blocks. It can be set only while the index is empty."""
        return self._cell_size

    @cell_size.setter
    def cell_size(self, size: int) -> None:
        if not isinstance(size, int | np.integer) or not 0 < size <= 2**30 or size % 2:
            raise ValueError(f"the cell size must be a positive, even integer, not {size!r}")
        with self._lock:
            if not self.is_empty:
                raise ValueError("the cell size can be set only while the index is empty")
            self._cell_size, self._grid = int(size), None

    @property
    def max_cells_per_volume(self) -> int:
        """A new value applies to each volume from its next change."""
        return self._max_cells

    @max_cells_per_volume.setter
    def max_cells_per_volume(self, count: int) -> None:
        if not isinstance(count, int | np.integer) or count < 0:
            raise ValueError(f"max_cells_per_volume must be an integer from 0 up, not {count!r}")
        self._max_cells = int(count)

    @property
    def is_empty(self) -> bool:
        """Whether no volume is in the grid. Disabled ones and waiting edits do not count."""
        return not self._entered

    @property
    def volumes(self) -> Mapping[str, Volume]:
        """All that have been applied so far, by id, disabled ones too."""
        with self._lock:
            return MappingProxyType(self._volumes.copy())

    @property
    def slots(self) -> NDArray[np.object_]:
        """The `Volume` in each slot of the present `grid`, or None."""
        with self._lock:
            return self._slots.copy()

    @property
    def grid(self) -> VolumeGrid:
        """The index on the device, for `jaxcore.volumes_at`. Later edits do not change it."""
        with self._lock:
            if self._grid is None:
                arrays = self._buckets.runs, self._buckets.entries, self._geometry
                fields: list[Any] = [
                    np.int32(self._cell_size),
                    *(padded(a, len(a)) for a in arrays),
                ]
                self._grid = upload(VolumeGrid(*fields))
            return self._grid

    def mark_changed(self, volume: Volume) -> None:
        """Adds a volume, or replaces the one with its id, unless that waits to be removed.

        Args:
            volume: It counts from the next `apply_pending`.
        """
        if not isinstance(volume, Volume):
            raise TypeError(f"the index takes a Volume, not {volume!r}")
        with self._pending_lock:
            if self._pending.get(volume.id, volume) is not None:
                self._pending[volume.id] = volume

    def mark_removed(self, volume: Volume | str) -> None:
        """Removes a volume at the next `apply_pending`. No edit before that puts it back.

        Args:
            volume: The volume, or its id.
        """
        with self._pending_lock:
            self._pending[volume.id if isinstance(volume, Volume) else volume] = None

    def apply_pending(self) -> None:
        """Makes the waiting edits visible. It costs what they touch."""
        with self._lock:
            with self._pending_lock:
                edits, self._pending = self._pending, {}
            self._apply(edits)

    def rebuild(self, volumes: Iterable[Volume]) -> None:
        """Replaces all contents at once, and drops the waiting edits.

        Args:
            volumes: The new contents.
        """
        edits: dict[str, Volume | None] = {volume.id: volume for volume in volumes}
        with self._lock:
            self.clear()
            self._apply(edits)

    def clear(self) -> None:
        """Drops the contents and the waiting edits."""
        with self._lock, self._pending_lock:
            self._pending.clear()
            self._volumes: dict[str, Volume] = {}
            self._entered: dict[str, _Entered] = {}
            self._buckets = Buckets(_FEWEST_BUCKETS)
            self._slots = np.full(_FEWEST_SLOTS, None)
            self._free_slots = list(reversed(range(_FEWEST_SLOTS)))
            self._geometry = padded(_geometry_of([]), _FEWEST_SLOTS)
            self._grid = None

    def candidates(self, point: Iterable[float]) -> list[Volume]:
        """Runs the broad phase for one point.

        Args:
            point: Three numbers.

        Returns:
            The volumes in its cell, and the large ones whose bounds hold it.
        """
        place = as_point(point, "point")
        with self._lock:
            x, y, z = cell = [math.floor(along) // self._cell_size for along in place]
            hashed = self._buckets.members(bucket_of(x, y, z, self._buckets.count))
            in_cell = [
                volume
                for volume in self._slots[sorted(hashed)]
                if all(map(range.__contains__, self._entered[volume.id].footprint, cell))
            ]
            large = self._slots[sorted(self._buckets.members(self._buckets.count))]
        return in_cell + [volume for volume in large if _bounds_hold(volume, place)]

    def query(self, points: ArrayLike) -> Matches:
        """Finds every volume that holds each point, exactly and on the device.

        Args:
            points: `[..., 3]`.

        Returns:
            A row for each pair of a point and a volume.

        Examples:
            >>> index = vx.VolumeIndex()
            >>> index.rebuild([vx.Volume("well", (0, 0, 0), vx.VolumeShape.sphere(2))])
            >>> index.query([(5, 0, 0), (1, 0, 0)]).point.tolist()
            [1]
        """
        places = Positions.of(np.asarray(points), "points")
        offsets, cells = (part.reshape(-1, 3) for part in np.broadcast_arrays(*places[:2]))
        with self._lock:
            grid, volumes = self.grid, self.slots

        def search(rows: Any, room: int) -> Any:
            def kernel(points: Any, cells: Any) -> Any:
                return volumes_at(grid, points, room, origin_cell=cells)

            return call_on_rows(kernel, (offsets[rows], cells[rows]), ())

        counts, slots = search(slice(None), _FIRST_ROOM)
        owners = np.repeat(np.arange(len(counts)), counts)
        found, room = np.empty(len(owners), np.int32), _FIRST_ROOM
        fits = counts <= room
        found[fits[owners]] = slots[(slots >= 0) & fits[:, None]]
        while room < counts.max(initial=0):
            fits, room = (counts > room) & (counts <= 8 * room), 8 * room
            if fits.any():
                slots = search(fits, room).slots
                found[fits[owners]] = slots[slots >= 0]
        return Matches(owners, volumes[found])

    def _apply(self, edits: Mapping[str, Volume | None]) -> None:
        shown = []
        for volume_id, volume in edits.items():
            if volume is None:
                self._volumes.pop(volume_id, None)
            else:
                self._volumes[volume_id] = volume
            if volume is not None and volume.enabled and volume.shape:
                shown.append(self._enter(volume))
            elif entered := self._entered.pop(volume_id, None):
                self._buckets.move(entered.slot, entered.buckets, frozenset())
                self._slots[entered.slot] = None
                self._free_slots.append(entered.slot)
        self._geometry[shown] = _geometry_of(self._slots[shown])
        if self._buckets.size > self._buckets.count:
            self._rehash()
        self._buckets.flush()
        self._grid = None if edits else self._grid

    def _enter(self, volume: Volume) -> int:
        """Returns the volume's slot."""
        former = self._entered.get(volume.id)
        slot, footprint = former.slot if former else self._claim_slot(), self._footprint(volume)
        self._slots[slot] = volume
        is_large = math.prod(cells.stop - cells.start for cells in footprint) > self._max_cells
        was_large = former is not None and self._buckets.count in former.buckets
        if former is None or (footprint, is_large) != (former.footprint, was_large):
            buckets = self._buckets_of(footprint, is_large)
            self._buckets.move(slot, former.buckets if former else frozenset(), buckets)
            self._entered[volume.id] = _Entered(slot, footprint, buckets)
        return slot

    def _footprint(self, volume: Volume) -> Footprint:
        """Returns the cells of the grid that a volume meets.

        The far face belongs to the volume, so the cell that begins there does too.
        """
        size = self._cell_size
        x, y, z = (
            range(math.floor(low) // size, math.floor(high) // size + 1)
            for low, high in zip(*_bounds_of(volume), strict=True)
        )
        return x, y, z

    def _buckets_of(self, footprint: Footprint, is_large: bool) -> frozenset[int]:
        count = self._buckets.count
        if is_large:
            return frozenset([count])
        return frozenset(bucket_of(x, y, z, count) for x, y, z in itertools.product(*footprint))

    def _claim_slot(self) -> int:
        if not self._free_slots:
            count = len(self._slots)
            self._slots = np.concatenate([self._slots, np.full(count, None)])
            self._geometry = padded(self._geometry, 2 * count)
            self._free_slots = list(reversed(range(count, 2 * count)))
        return self._free_slots.pop()

    def _rehash(self) -> None:
        """Enters all volumes in a larger table.

        As for any hash table, this comes only when the contents have doubled.
        """
        overflow, self._buckets = self._buckets.count, Buckets(2 * capacity(self._buckets.size))
        for volume_id, (slot, footprint, former) in self._entered.items():
            buckets = self._buckets_of(footprint, overflow in former)
            self._buckets.move(slot, frozenset(), buckets)
            self._entered[volume_id] = _Entered(slot, footprint, buckets)


def _bounds_of(volume: Volume) -> tuple[Point, Point]:
    assert volume.shape is not None
    (x, y, z), (x0, y0, z0), (x1, y1, z1) = volume.position, volume.shape.low, volume.shape.high
    return (x + x0, y + y0, z + z0), (x + x1, y + y1, z + z1)


def _bounds_hold(volume: Volume, point: Point) -> bool:
    return all(low <= at <= high for low, high, at in zip(*_bounds_of(volume), point, strict=True))


def _geometry_of(volumes: Any) -> NDArray[np.int32]:
    """Returns rows of a `VolumeGrid`'s `geometry`."""
    bounds = np.reshape(list(map(_bounds_of, volumes)), (-1, 2, 3)).clip(-_FURTHEST, _FURTHEST)
    is_round = np.reshape([ROUND_AXES[volume.shape.kind] for volume in volumes], (-1, 3))
    sizes = bounds[:, 1] - bounds[:, 0]
    curvatures = is_round / np.where(sizes > 1e-30, sizes, np.inf)
    cells = np.floor(bounds).clip(-COORDINATE_LIMIT, COORDINATE_LIMIT)
    within = (bounds - cells).astype(np.float32)
    within = np.where(bounds - cells < 1, np.minimum(within, BELOW_ONE), within)
    floats = np.column_stack([within.reshape(-1, 6), curvatures, np.zeros(len(bounds))])
    return np.hstack([cells.reshape(-1, 6).astype(np.int32), floats.astype("f4").view(np.int32)])
