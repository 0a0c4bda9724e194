"""All that changes in a world, and the edits that change it."""

import contextlib
import threading
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore import Grid, LightGrid, Sky
from jaxcore.sections import UNLOADED
from pipelines.lighting.calculations import (
    Calculation,
    Seamless,
    as_calculation,
    innermost,
    is_built_in,
)
from pipelines.lighting.field import LightField
from pipelines.lighting.grid import LightGridBuilder
from pipelines.lighting.heights import Heightmap
from pipelines.lighting.ledger import WHOLE, Ledger
from pipelines.lighting.relight import relight
from pipelines.lighting.table import pack_light_table
from pipelines.progress import Progress
from pipelines.rays.grid import GridBuilder
from pipelines.rays.stops import stop_mask
from pipelines.surveys.surface import find_surface
from pipelines.world.arrays import checked_array, checked_ids, define_block, plain_ids
from pipelines.world.block import Block
from pipelines.world.boxes import Box, Key, ScatteredCells, Section, box_at, pieces, section_box
from pipelines.world.contents import Contents, LightRecord, check_room
from pipelines.world.pasting import Clipping, paste_into

_NOT_COPIED = ("lock", "_one_at_a_time", "_calling_back", "_rays", "_light_lookup", "_surface")
_NOWHERE = Box((0, 0, 0), (0, 0, 0))


class WorldState:
    """One lock guards all of it. Published light may also be read without the lock.

    Attributes:
        lock: Is notified when the queue grows, and when a step ends.
        has_thread: Whether a manager's thread is running.
    """

    def __init__(self, contents: Contents) -> None:
        self.contents, self.store = contents, contents.store
        self._set_table()
        self.heights = Heightmap(self.store, self.table)
        self.ledger = Ledger(self.store)
        self.floor = self._find_floor()
        self._unknown: dict[str, int] | None = None
        self._light = LightField()
        self._shows_stored = self._is_from_files = contents.stored is not None
        self._start_afresh()
        if record := contents.light:
            self.ledger.calculation = self.resolve(record.calculation)
            self.ledger.outdated = dict.fromkeys(
                filter(self.store.slots.__contains__, record.outdated), WHOLE
            )
            self.ledger.lacking_local = set(self.ledger.outdated)

    def __getstate__(self) -> dict[str, Any]:
        """A copy has its own locks and snapshots."""
        return {name: value for name, value in vars(self).items() if name not in _NOT_COPIED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.ledger.in_flight.clear()
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.lock, self._one_at_a_time = threading.Condition(), threading.Lock()
        self._calling_back: set[int] = set()  # threads that hold a lock while users' code runs
        self.has_thread = False
        self._rays = _Snapshot(GridBuilder(self.store))
        self._light_lookup = _Snapshot(LightGridBuilder())
        self._surface: dict[tuple[Box, bool], NDArray[np.int32]] = {}

    @property
    def bounds(self) -> Box:
        with self.lock:
            return self.store.bounds or _NOWHERE

    @property
    def calculation(self) -> Calculation:
        return self.ledger.calculation or self._default_calculation()

    @property
    def is_current(self) -> bool:
        """Whether all the light is a calculation's, for these blocks. A store's can be."""
        return self.ledger.calculation is not None and not self.ledger.outdated

    @property
    def is_lit(self) -> bool:
        """Whether all the light is fresh, and not merely what the files held."""
        return self.is_current and not self._is_from_files

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        with self.lock:
            yield
            self.lock.notify_all()

    @contextlib.contextmanager
    def calculating(self) -> Iterator[None]:
        """Is held through a whole step, and taken before `lock`."""
        with self.calling_back(), self._one_at_a_time:
            yield

    @contextlib.contextmanager
    def calling_back(self) -> Iterator[None]:
        self.refuse_reentry()
        self._calling_back.add(threading.get_ident())
        try:
            yield
        finally:
            self._calling_back.remove(threading.get_ident())

    def refuse_reentry(self) -> None:
        if threading.get_ident() in self._calling_back:
            raise RuntimeError(
                "a calculation or a progress function cannot light, save or wait for its own world"
            )

    def unknown_blocks(self) -> dict[str, int]:
        with self.lock:
            if self._unknown is None:
                self._unknown = dict(self.contents.count_unknown().most_common())
            return self._unknown

    def grid(self) -> Grid:
        with self.lock:
            return self._rays.get(self.bounds, self.blocks)

    def light_grid(self) -> LightGrid:
        with self.lock:
            return self._light_lookup.get(self.store.index, self.light_section)

    def surface(self, box: Box, covered: bool) -> NDArray[np.int32]:
        """Finding it costs more than a viewshed of it, so the last answer is kept."""
        with self.lock:
            if (box, covered) not in self._surface:
                cells = find_surface(self.store, stop_mask(self.blocks, None), box, covered)
                cells.flags.writeable = False  # surveys share it
                self._surface = {(box, covered): cells}
            return self._surface[box, covered]

    def light_section(self, key: Key) -> Section:
        light = self._light.sections.get(key)
        if light is not None:
            return light
        with self.lock:
            if key in self._light.sections or not (self._shows_stored and key in self.store.slots):
                return self._light.section(key)
            assert self.contents.stored is not None
            return _where_loaded(
                self.contents.stored._read(section_box(key)), self.store.section(key)
            )

    def publish(self, key: Key, light: Section) -> None:
        if self._light.sections.get(key) is not light:
            self._light.sections[key] = light
            self._light_lookup.outdate([key])

    def light_record(self) -> LightRecord | None:
        calculation = self.ledger.calculation
        if calculation is None or not is_built_in(calculation):
            return None
        return LightRecord(calculation.name, sorted(self.ledger.outdated))

    def resolve(self, given: str | Calculation) -> Calculation:
        return as_calculation(given, self.calculation, self.contents.rules)

    def use(self, calculation: Calculation) -> None:
        with self.changing():
            if calculation != self.ledger.calculation:
                self.floor, self._is_from_files = self._find_floor(), False
                self.ledger.switch(calculation)

    def relight(self, name: str | None, backend: str | None, progress: Progress) -> None:
        with self.calling_back(), self.changing():
            name = self.contents.calculation if name is None else name
            self._light = relight(self.store, self.table, name, backend, progress)
            self._shows_stored = self._is_from_files = False
            self.floor = self._find_floor()
            self._light_lookup = _Snapshot(LightGridBuilder())
            self.heights.known, self._light.heights = self._light.heights, {}
            self.ledger.all_lit(self.resolve(name))

    def id_of(self, given: Block | str) -> int:
        block, unknown_name = define_block(given, self.contents.rules)
        with self.lock:
            if isinstance(given, str) and not block.is_air:
                block = next((known for known in self.blocks if str(known) == str(block)), block)
            return self._ids_of([(block, unknown_name)])[0]

    def set_blocks(self, given: ArrayLike, ids: ArrayLike) -> None:
        if np.shape(given) == (0,):  # an empty list
            return
        cells, new = ScatteredCells(given), checked_ids(ids, self._plain_ids)
        try:
            new = np.broadcast_to(new, cells.shape).ravel()[cells.order].astype(np.uint16)
        except ValueError:
            raise ValueError(
                f"ids of shape {new.shape} do not fit cells of shape {np.shape(given)}"
            ) from None
        with self.changing():
            old = self.store.read_cells(cells)
            if old.max(initial=0) == UNLOADED:
                cell = np.reshape(given, (-1, 3))[cells.order[old == UNLOADED].min()]
                raise ValueError(f"the cell {tuple(cell.tolist())} is not loaded; load it first")
            last = cells.last_mentions()
            changes = last[old[last] != new[last]]
            if len(changes):
                cells.keep(changes)
                self._before_change(cells.keys)
                self.store.write_cells(cells, new[changes])
                self.ledger.invalidate(
                    {*cells.keys, *self.heights.after_edits(cells, new[changes])}
                )

    def load(self, ids: ArrayLike, origin: ArrayLike) -> None:
        low, cells = checked_array(ids, origin, self._plain_ids)
        box = box_at(low, cells.shape)
        with self._loading([key for key, *_ in pieces(box)], box):
            self.store.write(low, cells)

    def fill(self, box: Box, block_id: int) -> None:
        plain = int(checked_ids(block_id, self._plain_ids))
        if not box.is_empty:
            with self._loading([key for key, *_ in pieces(box)], box):
                self.store.fill(box, plain)

    def paste(self, clipping: Clipping) -> None:
        with self.lock:
            ids = self._ids_of(clipping.blocks.values())
            with self._loading(clipping.sections.keys(), clipping.bounds):
                paste_into(self.store, clipping, ids)

    def unload(self, box: Box) -> None:
        with self.changing():
            keys = self.store.sections_in(box)
            self._before_change(keys)
            self.store.erase(box)
            gone = [key for key in keys if key not in self.store.slots]
            for key in keys:
                self.publish(key, _where_loaded(self.light_section(key), self.store.section(key)))
            for key in gone:
                del self._light.sections[key]
            self.ledger.forget(gone)
            self._after_loads(keys, box)
            for snapshot in (self._rays, self._light_lookup):
                snapshot.forget(gone)

    def _ids_of(self, defined: Iterable[tuple[Block, str | None]]) -> list[int]:
        """Adds the blocks that are new, with their undefined names: all of them, or none."""
        blocks, unknown, ids = list(self.blocks), {}, []
        known = {block: block_id for block_id, block in reversed(list(enumerate(blocks)))}
        for block, unknown_name in defined:
            ids.append(0 if block.is_air else known.setdefault(block, len(blocks)))
            if ids[-1] == len(blocks):
                check_room(blocks)
                blocks.append(block)
                if unknown_name is not None:
                    unknown[ids[-1]] = unknown_name
        if len(blocks) > len(self.blocks):
            pack_light_table(blocks, self.contents.rules)  # it may refuse a block
            self.contents.unknown.update(unknown)
            self.contents.blocks[:] = blocks
            self._set_table()
            self.heights.set_table(self.table)
            self._rays.outdate([])
        return ids

    @contextlib.contextmanager
    def _loading(self, keys: Collection[Key], box: Box) -> Iterator[None]:
        """Surrounds a write to these sections that may load cells."""
        with self.changing():
            self._before_change(keys)
            for key in keys:  # so that new cells are dark, whatever the files held for them
                self.publish(key, self.light_section(key))
            yield
            self._after_loads(keys, box)
            chunks = {(x, z) for x, _, z in keys}
            self.ledger.not_coming -= chunks
            self.ledger.wake(chunks)

    def _set_table(self) -> None:
        self.table = pack_light_table(self.contents.blocks, self.contents.rules)
        self._plain_ids = plain_ids(self.contents.blocks)
        self.blocks = tuple(self.contents.blocks)

    def _default_calculation(self) -> Calculation:
        return as_calculation(self.contents.calculation, Seamless(), self.contents.rules)

    def _find_floor(self) -> int:
        return min(0, self.store.bounds.low[1]) if self.store.bounds else 0

    def _before_change(self, keys: Collection[Key]) -> None:
        self._unknown, self._surface = None, {}
        self._rays.outdate(keys)
        self.store.pool.collect()
        if self.ledger.calculation is not None and self.table.rules.sky != Sky.NONE:
            for x, _, z in keys:  # to see afterwards where the sky has moved
                self.heights.of((x, z))

    def _after_loads(self, keys: Collection[Key], box: Box) -> None:
        self._light_lookup.outdate(keys)
        self.ledger.invalidate({*keys, *self.heights.after_loads({(x, z) for x, _, z in keys})})
        needs_floor = self.ledger.calculation and not isinstance(
            innermost(self.calculation), Seamless
        )
        if needs_floor and box.low[1] <= min(self.floor, -1) and self._find_floor() != self.floor:
            self.floor = self._find_floor()  # it is the height of every empty column
            self.ledger.invalidate(self.store.slots.keys())


class _Snapshot:
    """What a builder last made, and the sections that have changed since."""

    def __init__(self, builder: GridBuilder | LightGridBuilder) -> None:
        self._builder: Any = builder
        self._value: Any = None
        self._changed: set[Key] | None = None  # None until the first is made

    def get(self, *arguments: Any) -> Any:
        if self._value is None:
            self._value = self._builder.build(*arguments, self._changed or ())
            self._changed = set()
        return self._value

    def outdate(self, keys: Collection[Key]) -> None:
        self._value = None
        if self._changed is not None:
            self._changed.update(keys)

    def forget(self, gone: Collection[Key]) -> None:
        """A builder sees for itself which sections have gone."""
        if self._changed is not None:
            self._changed.difference_update(gone)


def _where_loaded(light: Section, ids: Section) -> Section:
    if isinstance(ids, int):
        return 0 if ids == UNLOADED else light
    masked: NDArray[np.uint16] = np.where(ids == UNLOADED, 0, light).astype(np.uint16, copy=False)
    return masked
