"""Which sections' light is out of date, and in what order they will be lit.

Light travels less than half a section. So a change in one section can alter only the near half, in
each direction, of the 26 around it. A *part* names what is out of date in a section: along each
axis, -1 for its lower half, 1 for its upper half, or 0 for all of it.
"""

import itertools
from collections.abc import Collection, Iterable, Sequence

from pipelines.lighting.calculations import Calculation
from pipelines.voxels.boxes import Cell, CellBox, Column, Key, Section, columns_around
from pipelines.voxels.store import BlockStore

Part = tuple[int, ...]

WHOLE: Part = (0, 0, 0)
PARTS: list[Part] = list(itertools.product((-1, 0, 1), repeat=3))
CHANGE_IDS = 1 << 16

MOST_CHANGED_CELLS = 4096  # beyond which flooding their sections is quicker than a repair

_MOST_CHANGES = 64  # boxes
_FEW = 16  # changed sections, up to which their neighbours' parts are worth working out


class DirtySections:
    """The sections whose light is out of date, and the queue in which they wait.

    It belongs to the world, so edits are remembered while no manager is there.

    Attributes:
        calculation: What the light that is not in `parts` comes from. While it is None, no
            light is known to be right, and nothing is recorded.
        parts: Sections without global light, and the part of each.
        changes: Boxes around all the cells whose blocks or sky have changed, so that no light is
            out of date but within their reach. None if that is not known.
        changed_cells: The cells whose blocks have changed, while `changes` is known.
        lacking_local: Those of them that lack local light too.
        local: The local light that a manager has computed, if its calculation has that phase.
        queue: First in, first out. It is a dict so that it holds a section once.
        waiting: The sections that left the queue for lack of a neighbour.
        not_coming: Absent chunks that nothing is to wait for.
        overridden: Sections whose light was set by hand. It stands until they are invalidated.
        in_flight: The sections being calculated, with the change ids that they had.
    """

    def __init__(self, store: BlockStore) -> None:
        self.calculation: Calculation | None = None
        self.parts: dict[Key, Part] = {}
        self.changes: list[CellBox] | None = None
        self.changed_cells: list[Cell] = []
        self.lacking_local: set[Key] = set()
        self.local: dict[Key, Section] = {}
        self.queue: dict[Key, None] = {}
        self.waiting: set[Key] = set()
        self.not_coming: set[Column] = set()
        self.overridden: set[Key] = set()
        self.in_flight: dict[Key, int] = {}
        self._change_ids: dict[Key, int] = {}
        self._store = store

    def change_id(self, key: Key) -> int:
        return self._change_ids.get(key, 0)

    def enqueue(self, keys: Iterable[Key]) -> None:
        """Queues sections as the server does: by x, then z, then from the top down."""
        self.queue.update(dict.fromkeys(sorted(keys, key=lambda key: (key[0], key[2], -key[1]))))

    def invalidate(
        self,
        changed: Collection[Key],
        within: Sequence[CellBox] | None = None,
        cells: Sequence[Cell] = (),
    ) -> None:
        """Takes all light from these sections, and the global light from those around them.

        Args:
            changed: The sections.
            within: Boxes around the cells that have changed, if they are known.
            cells: With those boxes, the cells whose blocks have changed.
        """
        if self.calculation is None:
            return
        earlier = None if self.overridden else self.changes if self.parts else []
        self.changed_cells = [*(self.changed_cells if earlier else ()), *cells]
        is_known = earlier is not None and within is not None and len(earlier) < _MOST_CHANGES
        is_known &= len(self.changed_cells) <= MOST_CHANGED_CELLS
        self.changes = [*(earlier or ()), *(within or ())] if is_known else None
        loaded = self._store.slots
        parts = (
            _near_parts(changed)
            if len(changed) <= _FEW
            else dict.fromkeys(_with_neighbours(changed), WHOLE)
        )
        touched = [key for key in parts if key in loaded]
        for key in touched:
            former = WHOLE if key in self.overridden else self.parts.get(key)
            self.parts[key] = parts[key] if former is None else _both(former, parts[key])
            self._advance(key)
        self.overridden.difference_update(touched)
        self.lacking_local.update(key for key in changed if key in loaded)
        self.enqueue(touched)

    def override(self, key: Key) -> None:
        """Takes a section's published light for final, whatever was due or under way for it."""
        if key in self.lacking_local:
            self.local.pop(key, None)
            self.lacking_local.discard(key)
        self.parts.pop(key, None)
        self.queue.pop(key, None)
        self.waiting.discard(key)
        self.overridden.add(key)
        self.changes = None  # a window would take that light for the truth at its edge
        self._advance(key)

    def forget(self, gone: Collection[Key]) -> None:
        """Drops the records of unloaded sections. Their chunks are not expected back."""
        for key in gone:
            for record in (self.parts, self.local, self.queue):
                record.pop(key, None)
            if key in self.in_flight:
                self._advance(key)
            else:
                self._change_ids.pop(key, None)
        self.lacking_local.difference_update(gone)
        self.waiting.difference_update(gone)
        self.overridden.difference_update(gone)
        loaded = self._store.columns
        emptied = {(x, z) for x, _, z in gone if (x, z) not in loaded}
        self.not_coming |= emptied
        for chunk in {column for own in emptied for column in columns_around(own)}:
            if not any(column in loaded for column in columns_around(chunk)):
                self.not_coming.discard(chunk)

    def lacks_neighbour(self, chunk: Column) -> bool:
        loaded = self._store.columns
        return any(at not in loaded and at not in self.not_coming for at in columns_around(chunk))

    def wake(self, chunks: Iterable[Column]) -> None:
        """Queues the sections that waited for nothing but these chunks."""
        around = (
            {column for chunk in chunks for column in columns_around(chunk)} if self.waiting else ()
        )
        ready = (chunk for chunk in around if not self.lacks_neighbour(chunk))
        keys = {key for chunk in ready for key in self._store.sections_of(chunk)}
        self.enqueue(keys & self.waiting)

    def switch(self, calculation: Calculation) -> None:
        self.calculation = calculation
        self.local.clear()
        self.invalidate(self._store.slots.keys())

    def all_lit(self, calculation: Calculation) -> None:
        self.calculation, self.changes = calculation, None
        for records in (self.parts, self.lacking_local, self.local, self.queue, self.waiting):
            records.clear()
        self.overridden.clear()
        for key in self.in_flight:
            self._advance(key)

    def requeue(self, keys: Iterable[Key]) -> None:
        """Puts sections back at the head of the queue, as if they had not been taken."""
        self.queue = dict.fromkeys(keys) | self.queue
        self.in_flight.clear()

    def _advance(self, key: Key) -> None:
        """Moves a change id on. One in flight is passed over, so a full lap cannot revive it."""
        change_id = (self._change_ids.get(key, 0) + 1) % CHANGE_IDS
        self._change_ids[key] = (change_id + (change_id == self.in_flight.get(key))) % CHANGE_IDS


def _both(first: Part | None, second: Part) -> Part:
    if first is None or first == second:
        return second
    return tuple(a if a == b else 0 for a, b in zip(first, second, strict=True))


def _near_parts(changed: Iterable[Key]) -> dict[Key, Part]:
    parts: dict[Key, Part] = {}
    for x, y, z in changed:
        own = {(x - part[0], y - part[1], z - part[2]): part for part in PARTS}
        parts |= own | {key: _both(parts[key], own[key]) for key in own.keys() & parts.keys()}
    return parts


def _with_neighbours(keys: Iterable[Key]) -> set[Key]:
    along_y = {(x, y + step, z) for x, y, z in keys for step in (-1, 0, 1)}
    along_z = {(x, y, z + step) for x, y, z in along_y for step in (-1, 0, 1)}
    return {(x + step, y, z) for x, y, z in along_z for step in (-1, 0, 1)}
