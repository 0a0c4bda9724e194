"""All that changes in a world, and the one transaction through which every edit goes."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import jax
import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore import BlockTable, Grid
from jaxcore.rays.cast import KINDS
from jaxcore.rays.types import MarchOptions
from jaxcore.sections import SIDE, UNLOADED
from pipelines.device.arrays import was_donated
from pipelines.device.executor import Executor, executor_for
from pipelines.device.snapshot import Snapshot
from pipelines.formats.arrays import checked_array, checked_ids, define_block, spellings_of
from pipelines.formats.drafts import Edited
from pipelines.formats.patterns import Wanted, flags_of, refuse_misspelt, replacements
from pipelines.lighting.heights import Heights
from pipelines.lighting.state import LightState
from pipelines.lighting.steps import Stepper
from pipelines.rays.caster import Caster
from pipelines.rays.grid import GridBuilder, Grids
from pipelines.rays.stops import Stops, refuse_misspelt_kinds, stop_mask, with_stops
from pipelines.rays.surface import find_surface
from pipelines.saves.provenance import Provenance
from pipelines.support.interrupts import run_or_clean_up
from pipelines.support.work import silent
from pipelines.support.world_locks import WorldLocks
from pipelines.voxels.block import Block
from pipelines.voxels.block_table import as_shared
from pipelines.voxels.boxes import (
    NOWHERE,
    Cell,
    CellBox,
    Column,
    Key,
    ScatteredCells,
    Section,
    box_at,
    column_box,
    pieces,
    section_box,
)
from pipelines.voxels.carrying import (
    Carrier,
    Intent,
    IntentOf,
    clearing,
    loading_blind,
    no_intent,
    setting_air,
)
from pipelines.voxels.colours import shown_name
from pipelines.voxels.contents import Contents
from pipelines.voxels.palette import Additions, Definition, Palette
from pipelines.voxels.pasting import Clipping, paste_into
from pipelines.voxels.store import Transaction

_FormerHeights = dict[Column, Heights]


class WorldState:
    """The blocks, what is derived from them, and the light. `locks.lock` guards all of it."""

    def __init__(self, contents: Contents) -> None:
        self.contents, self.store = contents, contents.store
        self.palette = Palette(contents.blocks, contents.unknown, contents.rules)
        self.palette.light_table  # noqa: B018  (packing it refuses a table that light cannot take)
        self.light = LightState(contents, self.palette)
        self.locks = WorldLocks()
        self.provenance: Provenance | None = None
        self._grid = Snapshot[GridBuilder, Key, Grids](GridBuilder)
        self._table = Snapshot[object, int, BlockTable](object)
        self._unknown: dict[str, int] | None = None
        self._surface: dict[tuple[CellBox, bool, bytes], NDArray[np.int32]] = {}

    def __getstate__(self) -> dict[str, object]:
        """Returns a copy, since other threads may edit while that is being pickled."""
        with self.locks.lock:
            return copy.deepcopy(vars(self))

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self.light.dirty.requeue(self.light.dirty.in_flight)

    def __deepcopy__(self, memo: dict[int, object]) -> "WorldState":
        twin = object.__new__(WorldState)
        twin.__setstate__(self.__getstate__())
        return twin

    @property
    def bounds(self) -> CellBox:
        with self.locks.lock:
            return self.store.bounds or NOWHERE

    def unknown_blocks(self) -> dict[str, int]:
        with self.locks.lock:
            if self._unknown is None:
                self._unknown = dict(self.contents.count_unknown().most_common())
            return self._unknown

    def grid(self) -> Grid:
        with self.locks.lock:
            return self._grid.get(self._build_grids).device

    def caster(
        self, executor: Executor, options: MarchOptions, stops: Stops = None, shapes: bool = True
    ) -> Caster:
        """Returns all of a query but its rays. One with the default stops is kept until an edit."""
        with self.locks.lock:
            grids, is_usual = self._grid.get(self._build_grids), stops is None and shapes
            kept = grids.casters.get((executor, options)) if is_usual else None
            if kept and not (executor.compiles and was_donated(kept.grid)):
                return kept
            grid, table = grids.for_executor(executor), self.palette.table
            blocks = () if stops is None else self.palette.blocks
            caster = Caster(
                executor, *with_stops(grid, table, blocks, self.as_flags(stops), shapes), options
            )
            if is_usual:
                grids.casters[executor, options] = caster
            return caster

    def camera_caster(
        self, executor: Executor, backend: str | None, stops: Stops, shapes: bool
    ) -> Caster:
        """Returns a camera's caster, whose rays cross unloaded space and stop at what is drawn."""
        options = MarchOptions(through_unloaded=True, backend=backend)
        with self.locks.lock:
            caster = self.caster(executor, options, stops, shapes)
            if stops is not None:
                return caster
            seen = np.asarray(self.palette.table.seen_stops)
            return dataclasses.replace(caster, stops=seen if shapes else np.minimum(seen, 1))

    def refresh_light(self) -> None:
        """Lights what edits have put out of date, unless that is a manager's task."""
        light, locks = self.light, self.locks
        if not light.is_stale or locks.managers or locks.is_calling_back:
            return
        with locks.lock:
            if light.dirty.calculation is None:
                light.relight(light.default, backend=None, progress=silent)
            light.dirty.enqueue(light.dirty.parts)
            most_steps = len(light.dirty.queue)  # another thread may edit for ever
        stepper = Stepper(light, locks, executor_for(backend=None), waits=False)
        for _ in range(most_steps):
            if not stepper.step(None):
                break

    def device_table(self) -> BlockTable:
        with self.locks.lock:
            return self._table.get(lambda *_: as_shared(self.palette.table, len(self.palette)))

    def surface(self, box: CellBox, covered: bool, stops: Stops) -> NDArray[np.int32]:
        """Returns the floors in a box. That costs more than a viewshed, so the last is kept."""
        with self.locks.lock:
            is_ground = stop_mask(self.palette.blocks, self.as_flags(stops))
            if (key := (box, covered, is_ground.tobytes())) not in self._surface:
                cells = find_surface(self.store, is_ground, box, covered)
                cells.flags.writeable = False  # surveys share it
                self._surface = {key: cells}
            return self._surface[key]

    def edits(self) -> tuple[Provenance, Edited, list[CellBox]]:
        """Returns the world's save, what may differ from it, and the boxes that have been relit."""
        if (provenance := self.provenance) is None:
            raise ValueError(
                "write_back writes into the Minecraft save that a world was opened from, and this "
                "one is not from such a save; `export` it as a .schem or a .prefab.json file, and "
                "paste that in the game"
            )
        with self.locks.lock:
            contents, keys = self.contents, provenance.edited
            edited = Edited(
                sections={key: copy.copy(self.store.section(key)) for key in keys},
                unread={key: contents.unread.of(key) for key in keys},
                payloads={key: contents.payloads.in_section(key) for key in keys},
                blocks=self.palette.blocks,
                states_read=contents.states_read,
            )
            lit = self.store.columns if self.light.was_asked_for else ()
            return provenance, edited, [column_box(at, SIDE).overlap(self.bounds) for at in lit]

    def id_of(self, given: Block | str) -> int:
        rules = self.palette.rules
        with self.locks.lock:
            if isinstance(given, str) and (named := self.palette.id_named(given)) is not None:
                return named
            names = spellings_of(given, rules) if isinstance(given, str) else []
            block, unknown_name = define_block(self.palette.find_named(names) or given, rules)
            (block_id,), new = self.palette.plan([(block, unknown_name)])
            if new.ids:
                self.locks.refuse_edit()
                self._grid.invalidate()
                self._add_blocks(new)
            return block_id

    def set_blocks(self, given: ArrayLike, ids: ArrayLike) -> None:
        if np.shape(given) == (0,):  # an empty list
            return
        cells, new = ScatteredCells(given), checked_ids(ids, self.palette.stored_ids)
        if cells.shape == new.shape == () and (new or not self.contents.unread):
            self._set_block(cells, int(new))  # air may have to settle an unread cell as well
            return
        try:
            new = np.broadcast_to(new, cells.shape).ravel()[cells.order].astype(np.uint16)
        except ValueError:
            raise ValueError(
                f"ids of shape {new.shape} do not fit cells of shape {np.shape(given)}"
            ) from None
        with self.locks.lock:
            old = self.store.read_cells(cells)
            if old.max(initial=0) == UNLOADED:
                cell = np.reshape(given, (-1, 3))[cells.order[old == UNLOADED].min()]
                raise _not_loaded(tuple(cell.tolist()))
            last = cells.last_mentions()
            # Air that is set on purpose stands for air from then on.
            is_confirmed = (new == 0) & self._are_unread(cells)
            changes = last[((old != new) | is_confirmed)[last]]
            if len(changes):
                cells.keep(changes)
                self._edit(
                    cells.keys,
                    write=lambda: self.store.write_cells(cells, new[changes]),
                    follow=lambda former: self.light.after_set_blocks(former, cells, new[changes]),
                    intent_of=setting_air(cells, new[changes])
                    if self.contents.unread
                    else no_intent,
                )

    def load(self, ids: ArrayLike, origin: ArrayLike) -> None:
        low, cells = checked_array(ids, origin, self.palette.stored_ids)
        box = box_at(low, cells.shape)
        self._load(_sections_of(box), lambda: self.store.write(low, cells), self._loading_blind())

    def fill(self, box: CellBox, block_id: int) -> None:
        stored_id = int(checked_ids(block_id, self.palette.stored_ids))
        if not box.is_empty:
            intent_of = self._loading_blind() if stored_id else clearing(box)
            self._load(_sections_of(box), lambda: self.store.fill(box, stored_id), intent_of)

    def paste(self, clipping: Clipping) -> None:
        keys = clipping.sections.keys()
        with self.locks.lock:
            clipping = clipping.around_blocks_of(self.contents)
            ids, new = self.palette.plan(clipping.blocks.values())

            def follow(former: _FormerHeights) -> None:
                self._add_blocks(new)
                self.light.after_load(former, keys)

            write = functools.partial(paste_into, self.store, clipping, ids)
            self._edit(
                keys,
                write,
                follow,
                may_load=True,
                intent_of=clipping.intent,
                new_blocks=list(new.ids),
            )

    def find(self, wanted: Wanted, box: CellBox) -> NDArray[np.int32]:
        with self.locks.lock:
            return self.contents.find_cells(self._flags_of(wanted), box)[0]

    def as_flags(self, given: Stops, kinds: Collection[str] = KINDS) -> Stops:
        """Turns names of blocks into a flag per id, and leaves the other forms of `stops` be."""
        is_numbers = isinstance(given, np.ndarray | jax.Array) and given.dtype.kind not in "UO"
        if is_numbers or not isinstance(given, Iterable):
            return given
        names = [given] if isinstance(given, str) else list(given)
        if not all(isinstance(name, str) for name in names):
            return np.asarray(names)
        if names and all(name in kinds for name in names):
            return tuple(map(str, names))
        with self.locks.lock:
            refuse_misspelt_kinds(map(str, names), kinds)
            flags = self._flags_of(list(map(str, names)))[: len(self.palette)]
        # Only Minecraft has a list that tells an absent block from a word that means nothing.
        if kinds and not flags.any() and not self.palette.rules.reads_block_states:
            listed = ", ".join(kinds)
            raise ValueError(f"stops must be {listed} or blocks of this world, not {given!r}")
        return flags

    def _flags_of(self, wanted: Wanted) -> NDArray[np.bool_]:
        blocks, rules = self.palette.blocks, self.palette.rules
        refuse_misspelt(wanted, map(shown_name, blocks), rules, self.contents.format.game)
        return flags_of(wanted, blocks, rules)

    def replace(self, swaps: Mapping[str | Block, str | Block], box: CellBox) -> int:
        with self.locks.lock:
            wanted = replacements(
                swaps, self.palette.blocks, self.palette.rules, self.contents.format.game
            )
            ids, new = self.palette.plan(map(self._as_in_table, wanted.values()))
            translation = np.arange(UNLOADED + 1, dtype=np.uint16)
            translation[list(wanted)] = ids
            found = dict(self.contents.find(translation != np.arange(UNLOADED + 1), box))
            found = {key: flags for key, flags in found.items() if flags.any()}

            def write() -> None:
                for key, flags in found.items():
                    old = np.asarray(self.store.section(key), np.uint16)
                    self.store.write_sparse(
                        section_box(key).low, np.where(flags, translation[old], old)
                    )

            def follow(former: _FormerHeights) -> None:
                self._add_blocks(new)
                self.light.after_load(former, found.keys())

            def intent_of(key: Key, former: Section) -> Intent:
                return Intent(known=found[key] & (translation[former] == 0))

            if found:
                self._edit(
                    found.keys(), write, follow, intent_of=intent_of, new_blocks=list(new.ids)
                )
            return int(sum(map(np.count_nonzero, found.values())))

    def _as_in_table(self, definition: Definition) -> Definition:
        """Returns the table's own definition of a state that it has, or else the given one.

        A state that the table has keeps its row, which a user's table may have defined.
        """
        block, _ = definition
        known = self.palette.rules.reads_block_states and self.palette.find_named([str(block)])
        return (known, None) if known else definition

    def unload(self, box: CellBox) -> None:
        def follow(former: _FormerHeights) -> None:
            self.light.after_unload(former, keys)
            self._grid.forget(
                [key for key in keys if key not in self.store.slots], GridBuilder.knows
            )

        with self.locks.lock:
            keys = self.store.sections_in(box)
            intent_of = clearing(box) if self.contents.unread else no_intent
            self._edit(keys, lambda: self.store.erase(box), follow, intent_of=intent_of)

    def _set_block(self, cell: ScatteredCells, block_id: int) -> None:
        """Does `set_blocks` for one cell, for which NumPy's calls would take most of the time."""
        (key,), inner = cell.keys, cell.inner.item()
        with self.locks.lock:
            section = self.store.section(key)
            former_id = section if isinstance(section, int) else section.item(inner)
            if former_id == UNLOADED:
                raise _not_loaded(cell.boxes()[0].low)
            if former_id != block_id:
                ids = np.array([block_id], np.uint16)
                self._edit(
                    cell.keys,
                    write=lambda: self.store.write_cell(key, inner, block_id),
                    follow=lambda former: self.light.after_set_blocks(former, cell, ids),
                    intent_of=no_intent if self._has_payload(cell, [former_id, block_id]) else None,
                )

    def _has_payload(self, cell: ScatteredCells, ids: list[int]) -> bool:
        """Parses the cell's column only if one of these blocks could have a payload."""
        payloads, ((x, _, z),) = self.contents.payloads, cell.keys
        if not payloads.may_lie_in((x, z), lambda: [self.contents.blocks[n] for n in ids]):
            return False
        return cell.boxes()[0].low in payloads.of_column((x, z))

    def _are_unread(self, cells: ScatteredCells) -> bool | NDArray[np.bool_]:
        """Returns flags in the order of `cells.inner`."""
        unread = self.contents.unread
        return bool(unread) and cells.read(unread.of).ravel()[cells.order] > 0

    def _loading_blind(self) -> IntentOf:
        return loading_blind if self.contents.format.is_read_from_files else no_intent

    def _build_grids(self, builder: GridBuilder, changed: Collection[Key]) -> Grids:
        return builder.build(self.store, self.bounds, self.palette.table, changed)

    def _add_blocks(self, new: Additions) -> None:
        self._table.invalidate()
        self.palette.add(new)

    def _load(self, keys: Collection[Key], write: Callable[[], None], intent_of: IntentOf) -> None:
        with self.locks.lock:
            follow = functools.partial(self.light.after_load, keys=keys)
            self._edit(keys, write, follow, may_load=True, intent_of=intent_of)

    def _edit(
        self,
        keys: Collection[Key],
        write: Callable[[], None],
        follow: Callable[[_FormerHeights], None],
        *,
        may_load: bool = False,
        intent_of: IntentOf | None = no_intent,
        new_blocks: Sequence[Block] = (),
    ) -> None:
        """Makes an edit happen whole or not at all, wherever it is interrupted.

        What is derived from the blocks is dropped first, which is harmless if nothing follows. An
        interrupt before the commit undoes the writes, and one after it waits for `follow`.

        Args:
            keys: The sections that may change.
            write: Changes them in the store.
            follow: Brings the light up to date, given the former heights. It may run twice.
            may_load: Whether cells may become loaded.
            intent_of: What the edit means for payloads and unread cells, beyond the new ids.
                None says that it touches none of those.
            new_blocks: Those that `follow` adds to the table.
        """
        self.locks.refuse_edit()
        self._unknown, self._surface = None, {}
        self._grid.invalidate(keys)
        if self.provenance:
            self.provenance.edited.update(keys)
        former_heights, transaction = self.light.before_edit(keys, may_load), Transaction()

        contents = self.contents
        carrier = Carrier(
            contents, [*contents.blocks, *new_blocks] if new_blocks else contents.blocks
        )

        def finish() -> None:
            self.store.end(transaction)
            if transaction.is_committed:
                carrier.apply()
                follow(former_heights)
                self.locks.changed.send()

        def attempt() -> None:
            self.store.begin(transaction)
            write()
            if intent_of and (contents.payloads or intent_of is not no_intent):
                carrier.plan(keys, intent_of)
            transaction.is_committed = True
            finish()

        run_or_clean_up(attempt, finish)


def _not_loaded(cell: Cell) -> ValueError:
    return ValueError(f"the cell {cell} is not loaded; load it first")


def _sections_of(box: CellBox) -> list[Key]:
    return [key for key, *_ in pieces(box)]
