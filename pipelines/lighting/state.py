"""A world's light: what is published, what is out of date, and how edits bear on both."""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from jaxcore import LightGrid, Sky
from jaxcore.sections import UNLOADED
from pipelines.device.snapshot import Snapshot
from pipelines.lighting.calculations import (
    Calculation,
    Seamless,
    as_calculation,
    by_name,
    floor_of,
    innermost,
    is_built_in,
)
from pipelines.lighting.dirty import MOST_CHANGED_CELLS, WHOLE, DirtySections
from pipelines.lighting.grid import LightGridBuilder
from pipelines.lighting.heights import Heightmap, Heights
from pipelines.lighting.relight import relight
from pipelines.support.interrupts import run_whole
from pipelines.support.work import Progress
from pipelines.voxels.boxes import CellBox, Column, Key, ScatteredCells, Section, section_box
from pipelines.voxels.contents import Contents, LightRecord
from pipelines.voxels.palette import Palette

_FEW_SECTIONS = 32  # of an edit, up to which it is worth noting just where their cells are


class LightState:
    """The light of one world. The world's lock guards it.

    The methods that follow an edit can run twice, so that an interrupted one can be finished.

    Attributes:
        published: Light by section. Sections are replaced whole and never written to, so this
            may be read without the lock.
        floor: As in `LightBatch`.
        was_asked_for: Whether a relight or a manager has lit it, and not just a read after an edit.
    """

    def __init__(self, contents: Contents, palette: Palette) -> None:
        self.store, self.palette = contents.store, palette
        self.default = by_name(contents.calculation, contents.rules)
        self.published: dict[Key, Section] = {}
        self.dirty = DirtySections(self.store)
        self.heights = Heightmap(self.store, palette, contents.roof)
        self.floor = floor_of(self.store.bounds)
        self.was_asked_for = self._is_edited = False
        self._stored = contents.stored  # what shows in a section until that is lit
        self._is_from_files = contents.stored is not None
        self._grid = Snapshot[LightGridBuilder, Key, LightGrid](LightGridBuilder)
        if record := contents.light:
            outdated = [key for key in record.outdated if key in self.store.slots]
            self.dirty.calculation = self.resolve(record.calculation)
            self.dirty.parts = dict.fromkeys(outdated, WHOLE)
            self.dirty.lacking_local = set(outdated)

    @property
    def calculation(self) -> Calculation:
        return self.dirty.calculation or self.default

    @property
    def is_current(self) -> bool:
        """Whether all the light is a calculation's, for these blocks. A store's can be."""
        return self.dirty.calculation is not None and not self.dirty.parts

    @property
    def is_fresh(self) -> bool:
        """Whether all the light is current, and neither what the files held nor set by hand."""
        return self.is_current and not (self._is_from_files or self.dirty.overridden)

    @property
    def is_stale(self) -> bool:
        """Whether an edit has put any of the light out of date."""
        return self._is_edited if self.dirty.calculation is None else bool(self.dirty.parts)

    def section(self, key: Key) -> Section:
        if key in self.published or self._stored is None or key not in self.store.slots:
            return self.published.get(key, 0)
        return _where_loaded(self._stored._read(section_box(key)), self.store.section(key))

    def grid(self) -> LightGrid:
        return self._grid.get_on_device(
            lambda builder, changed: builder.build(self.store, self.section, changed)
        )

    def record(self) -> LightRecord | None:
        """Returns what a store says of this light."""
        calculation = self.dirty.calculation
        if calculation is None or not is_built_in(calculation):
            return None
        return LightRecord(calculation.name, sorted({*self.dirty.parts, *self.dirty.overridden}))

    def resolve(self, given: str | Calculation) -> Calculation:
        return as_calculation(given, self.calculation, self.palette.rules)

    def publish(self, key: Key, light: Section) -> None:
        if self.published.get(key) is not light:
            self._grid.invalidate([key])
            self.published[key] = light

    def override(self, key: Key, light: Section) -> None:
        self.publish(key, _where_loaded(light, self.store.section(key)))
        self.dirty.override(key)

    def use(self, calculation: Calculation) -> None:
        """Switches to a calculation. If it is another one, every section is out of date."""

        def switch() -> None:
            self.floor, self._is_from_files = floor_of(self.store.bounds), False
            self.dirty.switch(calculation)

        self.was_asked_for = True
        if calculation != self.dirty.calculation:
            run_whole(switch)

    def relight(self, calculation: Calculation, backend: str | None, progress: Progress) -> None:
        """Lights all sections, and only then replaces the published light."""
        table, roof = self.palette.light_table, self.heights.roof
        light = relight(self.store, table, calculation, backend, progress, roof=roof)

        def install() -> None:
            self._grid.discard()
            self.published, self.heights.known = light.sections, light.heights
            self._stored, self._is_from_files = None, False
            self.floor = floor_of(self.store.bounds)
            self.dirty.all_lit(calculation)

        run_whole(install)

    def before_edit(self, keys: Collection[Key], may_load: bool) -> dict[Column, Heights]:
        """Prepares for a write to these sections, and returns the heights that they had."""
        for key in keys if may_load and self._stored else ():
            if key in self.store.slots:  # so that new cells are dark, whatever the files held
                self.publish(key, self.section(key))
        follows_sky = self.dirty.calculation is not None and self.palette.rules.sky != Sky.NONE
        return self.heights.take({(x, z) for x, _, z in keys}, find_missing=follows_sky)

    def after_set_blocks(
        self, former: dict[Column, Heights], cells: ScatteredCells, ids: NDArray[np.uint16]
    ) -> None:
        self._is_edited = True
        self.heights.after_edits(former, cells, ids)
        if self.dirty.calculation is not None:
            skies = list(self.heights.boxes_between(former))
            changed = {*cells.keys, *self._sections_in(skies)}
            if len(cells.keys) <= _FEW_SECTIONS and len(ids) <= MOST_CHANGED_CELLS:
                self.dirty.invalidate(changed, [*cells.boxes(), *skies], cells.as_list())
            else:
                self.dirty.invalidate(changed)

    def after_load(self, former: dict[Column, Heights], keys: Collection[Key]) -> None:
        self._is_edited = True
        self.heights.after_load(keys)
        for key in keys:
            if key in self.store.slots:
                self.published.setdefault(key, 0)
        self._after_extent_changed(former, keys)
        chunks = {(x, z) for x, _, z in keys}
        self.dirty.not_coming -= chunks
        self.dirty.wake(chunks)

    def after_unload(self, former: dict[Column, Heights], keys: Collection[Key]) -> None:
        gone = [key for key in keys if key not in self.store.slots]
        for key in keys:
            self.publish(key, _where_loaded(self.section(key), self.store.section(key)))
        for key in gone:
            del self.published[key]
        self.dirty.forget(gone)
        self._after_extent_changed(former, keys)
        self._grid.forget(gone, LightGridBuilder.knows)

    def _sections_in(self, boxes: Iterable[CellBox]) -> list[Key]:
        return [key for box in boxes for key in self.store.sections_in(box)]

    def _after_extent_changed(self, former: dict[Column, Heights], keys: Collection[Key]) -> None:
        self._grid.invalidate(keys)
        if self.dirty.calculation is None:
            return
        self.dirty.invalidate({*keys, *self._sections_in(self.heights.boxes_between(former))})
        needs_floor = not isinstance(innermost(self.calculation), Seamless)
        if needs_floor and (floor := floor_of(self.store.bounds)) != self.floor:
            self.dirty.invalidate(self.store.slots.keys())  # it is the height of each empty column
            self.floor = floor


def _where_loaded(light: Section, ids: Section) -> Section:
    if isinstance(ids, int):
        return 0 if ids == UNLOADED else light
    masked: NDArray[np.uint16] = np.where(ids == UNLOADED, 0, light).astype(np.uint16, copy=False)
    return masked
