"""The one way for the layers above a world to read its insides."""

from collections.abc import Callable
from pathlib import Path

from jaxcore import Grid, LightGrid, LightTable
from jaxcore.rays.types import MarchOptions
from pipelines.device.executor import Executor
from pipelines.formats.build import Build
from pipelines.formats.exports import export
from pipelines.formats.mesh_writer import is_mesh_name, write_mesh
from pipelines.formats.zarr.writer import StoreWriter
from pipelines.lighting.calculations import Calculation
from pipelines.lighting.grid import LightGridBuilder
from pipelines.lighting.relight import relight
from pipelines.rays.caster import Caster
from pipelines.rays.stops import Stops
from pipelines.support.work import Progress
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import Cell, CellBox, Column, Key, Section
from pipelines.voxels.faces import Quads, find_faces
from pipelines.voxels.format import Format
from pipelines.voxels.pasting import Clipping, clip
from pipelines.voxels.payloads import Parsed, Payloads
from pipelines.voxels.turning import Turn
from pipelines.voxels.world_light import WorldLight
from pipelines.world.state import WorldState


class WorldView:
    """Reads a world by sections, and cannot change it. `view_of(world)` gives one.

    Hold `lock` across reads that must agree, and for as long as a section's ids are in use.
    """

    def __init__(self, state: WorldState) -> None:
        self._state, self.lock = state, state.locks.lock

    @property
    def format(self) -> Format:
        return self._state.contents.format

    @property
    def calculation(self) -> Calculation:
        return self._state.light.calculation

    @property
    def light_table(self) -> LightTable:
        with self.lock:
            return self._state.palette.light_table

    @property
    def has_been_lit(self) -> bool:
        """Whether any of the light is known to come from a calculation."""
        return self._state.light.dirty.calculation is not None

    @property
    def is_light_current(self) -> bool:
        return self._state.light.is_current

    def sections(self) -> list[Key]:
        """Returns the sections that have a loaded cell."""
        with self.lock:
            return list(self._state.store.slots)

    def has_chunk(self, chunk: Column) -> bool:
        return chunk in self._state.store.columns

    def ids(self, key: Key) -> Section:
        return _read_only(self._state.store.section(key))

    def light(self, key: Key) -> Section:
        light = self._state.light.published.get(key)  # which needs no lock
        if light is None:
            with self.lock:
                light = self._state.light.section(key)
        return _read_only(light)

    def grid_and_blocks(self) -> tuple[Grid, tuple[Block, ...]]:
        """Returns a grid, and the table that its ids are from."""
        with self.lock:
            return self._state.grid(), self._state.palette.blocks

    def clip(self, turn: Turn, shift: Cell, air: bool) -> Clipping:
        """Returns a copy of all loaded cells, turned and moved, for pasting."""
        with self.lock:
            return clip(self._state.contents, turn, shift, air)

    @property
    def offset(self) -> Cell:
        return self._state.contents.offset

    def payloads(self, take: Callable[[Payloads], Parsed] = Payloads.within) -> Parsed:
        """Returns some of the payloads, or by default all."""
        with self.lock:
            return take(self._state.contents.payloads)

    def export(self, path: Path, box: CellBox, allow_loss: bool) -> None:
        def take_build() -> Build:
            with self.lock:
                return Build.of(self._state.contents, box)

        if is_mesh_name(path):
            write_mesh(path, lambda: self.faces(box))
        else:
            export(path, take_build, allow_loss, stacklevel=3)

    def faces(self, box: CellBox) -> Quads:
        """Returns the faces that can be seen of the blocks in a box."""
        with self.lock:
            return find_faces(self._state.contents, box)

    def fresh_light(self, calculation: Calculation, backend: str | None) -> WorldLight:
        """Returns what a relight would give, without publishing it."""
        with self.lock:
            store, roof = self._state.store, self._state.light.heights.roof
            return relight(store, self.light_table, calculation, backend, roof=roof)

    def light_grid_of(self, light: Callable[[Key], Section]) -> LightGrid:
        """Returns a grid of some light for each of the world's sections."""
        with self.lock:
            return LightGridBuilder().build(self._state.store, light, changed=())

    def caster(self, executor: Executor, options: MarchOptions, stops: Stops) -> Caster:
        return self._state.caster(executor, options, stops)

    def camera_caster(self, executor: Executor, backend: str | None) -> Caster:
        return self._state.camera_caster(executor, backend, stops=None, shapes=True)

    def write(self, writer: StoreWriter, progress: Progress) -> None:
        """Hands the blocks and the light to the writer of a store."""

        def write() -> None:
            with self.lock:
                writer.add(self._state.contents, self._state.light.section, progress)
                writer.light_record = self._state.light.record()

        self._state.locks.calling_back(write)


def _read_only(section: Section) -> Section:
    if isinstance(section, int):
        return section
    view = section.view()
    view.flags.writeable = False
    return view
