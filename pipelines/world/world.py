"""The world: what every source becomes, and what every query starts from."""

import math
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore import Grid, Hits, LightGrid, LightRules
from jaxcore.rays.types import MarchOptions
from jaxcore.sections import SIDE, UNLOADED
from pipelines.errors import UnknownBlocksWarning
from pipelines.formats.opening import BlockSources, open_source, read_world
from pipelines.formats.zarr.writer import writing_store
from pipelines.lighting.calculations import is_built_in
from pipelines.lighting.check import LightReport, compare_light
from pipelines.lighting.rules import as_rules
from pipelines.lighting.stored import StoredLight
from pipelines.progress import Progress, silent
from pipelines.queries.aiming import AimingQueries
from pipelines.queries.movers import MoverQueries
from pipelines.queries.surveys import SurveyQueries
from pipelines.rays import queries
from pipelines.rays.stops import Stops, pack_stops, stop_mask
from pipelines.world.arrays import contents_of_array
from pipelines.world.block import Block
from pipelines.world.boxes import (
    Box,
    ScatteredCells,
    as_box,
    as_cell,
    as_corners,
    box_at,
    read_box,
    read_columns,
)
from pipelines.world.contents import Contents, warn_of_damage, warn_of_unknown
from pipelines.world.pasting import clip
from pipelines.world.state import WorldState
from pipelines.world.store import MOST_SECTIONS_AT_ONCE, count_cut_sections

_MOST_CUT_SECTIONS = 1 << 16


class World(MoverQueries, AimingQueries, SurveyQueries):
    """Sparse sections of ids into one table of block states, and their light.

    Make one with `from_array` or `open`. Arrays are indexed `[x, y, z]` with y up, and a box runs
    from `low` up to, and without, `high`. Any thread may read and edit it.
    """

    def __init__(self, contents: Contents) -> None:
        if not isinstance(contents, Contents):
            raise TypeError("make a world with World.open(path) or World.from_array(ids, blocks)")
        if contents.store.bounds is None:
            raise ValueError("a world needs at least one loaded cell")
        self._contents, self._store = contents, contents.store
        self._state = WorldState(contents)
        warn_of_unknown(self.unknown_blocks, stacklevel=3, lacks=contents.lacks)

    @classmethod
    def from_array(
        cls,
        ids: ArrayLike,
        blocks: Sequence[Block | str],
        origin: ArrayLike = (0, 0, 0),
        rules: str | LightRules = "hytale",
    ) -> "World":
        """Makes a world from a copy of a dense array.

        Args:
            ids: `[x, y, z]` integers into `blocks`, of any size.
            blocks: The table. Id 0 must be air. A plain name is a solid cube, or under Minecraft's
                rules a state of that game, such as `"oak_slab[type=top]"`.
            origin: The cell at `ids[0, 0, 0]`.
            rules: `"hytale"`, `"minecraft"` or your own.
        """
        return cls(contents_of_array(ids, blocks, origin, as_rules(rules)))

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        blocks: BlockSources = None,
        *,
        box: tuple[ArrayLike, ArrayLike] | None = None,
        rules: str | LightRules | None = None,
        skip_damaged: bool = False,
        progress: Progress = silent,
    ) -> "World":
        """Reads a saved world or a build. It changes no file.

        Args:
            path: A Hytale or Minecraft Java world, a folder of its regions or one region; a `.vox`,
                `.schem`, `.schematic`, `.litematic`, `.nbt`, `.prefab.json` or `.lpf` file; a
                LegacyShell map; or what `save` wrote.
            blocks: Block definitions: a JSON table, and for Hytale also an asset folder or
                `Assets.zip`. For a map, a `.babylon` model file. In a list of these, later ones
                override earlier ones.
            box: `(low, high)`, to load only these cells.
            rules: Light rules in place of the game's.
            skip_damaged: Leaves out each chunk that cannot be read, and names it in a warning.
                Minecraft's chunks that the game itself would discard are always left out so.
            progress: Is called with the number of chunks or shards read and their total.

        Raises:
            FormatError: If a file is damaged, or of a version that is not supported.
        """
        source = open_source(path, blocks, skip_damaged)
        contents = read_world(source, path, as_corners(box), progress)
        warn_of_damage(contents.warnings, stacklevel=2)
        if rules is not None:
            contents.light = contents.light if as_rules(rules) == contents.rules else None
            contents.rules = as_rules(rules)
            if contents.rules.name == "minecraft":
                contents.calculation = "seamless"
        return cls(contents)

    def save(self, path: str | os.PathLike[str], *, progress: Progress = silent) -> None:
        """Writes the blocks, their table, the rules and the light as a zarr v3 folder.

        A store that is there already is replaced once the new one is whole. Anything else at
        `path` is an error.

        Args:
            path: The folder, for `World.open` or any zarr client.
            progress: Is called with the number of shards written and their total.
        """
        state = self._state
        with state.calling_back(), writing_store(Path(path).expanduser()) as writer, state.lock:
            writer.add(self._contents, state.light_section, progress)
            writer.light_record = state.light_record()

    def __repr__(self) -> str:
        low, high = self.bounds
        return f"<World {self.format}, {low} to {high}, {len(self.blocks)} block states>"

    def _repr_html_(self) -> str:
        from pipelines.pictures.summary import summary_html  # which builds on this module

        return summary_html(self)

    @property
    def format(self) -> str:
        """The kind of source that it came from, such as `"array"`, `"minecraft"` or `"schem"`."""
        return self._contents.format

    @property
    def blocks(self) -> tuple[Block, ...]:
        """The table of states, indexed by id."""
        return self._state.blocks

    @property
    def rules(self) -> LightRules:
        return self._contents.rules

    @property
    def bounds(self) -> Box:
        """`(low, high)` of the smallest box around all loaded cells. It is empty if none is."""
        return self._state.bounds

    @property
    def stored(self) -> StoredLight | None:
        """The light in the files that the world was opened from. An array or a build has None."""
        return self._contents.stored

    @property
    def unknown_blocks(self) -> dict[str, int]:
        """The names that have no definition and their numbers of cells, commonest first."""
        return self._state.unknown_blocks()

    @property
    def grid(self) -> Grid:
        """The blocks on the device, for the kernels of `jaxcore`. Later edits do not change it."""
        return self._state.grid()

    @property
    def light_grid(self) -> LightGrid:
        """The light on the device, for `jaxcore.light_at`. Later changes do not change it."""
        return self._state.light_grid()

    def block_ids(self, low: ArrayLike, high: ArrayLike) -> NDArray[np.uint16]:
        """Returns the ids in a box. Cells that are not loaded give 0, as air does."""
        with self._state.lock:
            ids = self._store.read(as_box(low, high))
        ids[ids == UNLOADED] = 0
        return ids

    def loaded(self, low: ArrayLike, high: ArrayLike) -> NDArray[np.bool_]:
        """Returns which cells of a box are loaded."""
        with self._state.lock:
            return self._store.read(as_box(low, high)) != UNLOADED

    def block_counts(self) -> NDArray[np.int64]:
        """Returns how many loaded cells hold each id."""
        with self._state.lock:
            return self._store.count_ids()[: len(self.blocks)]

    def heights(self, low: ArrayLike, high: ArrayLike) -> NDArray[np.int32]:
        """Returns the y of the highest cell that shades the sky, over a box, indexed `[x, z]`.

        Where none does, it is -2**30. The box's own y is not used.
        """
        with self._state.lock:
            return read_columns(as_box(low, high), self._state.heights.of, np.int32)

    def id_of(self, block: Block | str) -> int:
        """Returns the id of a block or a name, and adds it to the table if it is new."""
        block_id = self._state.id_of(block)
        if block_id in self._contents.unknown:
            name = self._contents.unknown[block_id]
            warnings.warn(
                f"no definition for {name}; it is solid and dark", UnknownBlocksWarning, 2
            )
        return block_id

    def set_blocks(self, cells: ArrayLike, ids: ArrayLike) -> None:
        """Replaces the whole state of some loaded cells, fluid included.

        Rays see the change at once. The light around it is out of date until a `LightingManager`
        or `relight` comes to it. If any cell or id is wrong, nothing changes.

        Args:
            cells: `[..., 3]` integers. If a cell is named twice, the later id holds.
            ids: `[...]`, or one for all.
        """
        self._state.set_blocks(cells, ids)

    def load(self, ids: ArrayLike, origin: ArrayLike) -> None:
        """Copies an `[x, y, z]` array of ids in at `origin`, over whatever is loaded there."""
        self._state.load(ids, origin)

    def fill(self, low: ArrayLike, high: ArrayLike, block: int | Block | str) -> None:
        """Sets every cell of a box, loaded or not, to an id, a block or a name. See `id_of`."""
        box = as_box(low, high)
        if box.section_count > MOST_SECTIONS_AT_ONCE:
            raise ValueError(
                f"a box of {box.shape} cells has over {MOST_SECTIONS_AT_ONCE:,} sections"
            )
        if count_cut_sections(box) > _MOST_CUT_SECTIONS:
            raise ValueError(
                f"a box of {box.shape} cells cuts over {_MOST_CUT_SECTIONS:,} sections of 64 kB"
            )
        if not isinstance(block, int | np.integer | Block | str):
            raise TypeError(f"fill takes one id, Block or name, not {type(block).__name__}")
        self._state.fill(box, self.id_of(block) if isinstance(block, Block | str) else int(block))

    def paste(self, other: "World", origin: ArrayLike | None = None, *, air: bool = True) -> None:
        """Copies another world's loaded cells in, and adds their blocks to this table.

        Cells that were not loaded here become so. If a block is refused, nothing changes.

        Args:
            other: It may be this world itself.
            origin: Where the low corner of its bounds goes. By default its cells keep their places.
            air: Whether its air replaces blocks. A prefab's does only where the file lists it.
        """
        if not isinstance(other, World):
            raise TypeError(f"paste takes a World, not {type(other).__name__}")
        with other._state.lock:
            if other.bounds.is_empty:
                return
            low = other.bounds.low if origin is None else as_cell(origin, "origin")
            as_cell(box_at(low, other.bounds.shape).high, "the pasted world's far corner")
            shift = tuple(np.subtract(low, other.bounds.low).tolist())
            clipping = clip(other._contents, shift, bool(air))
        self._state.paste(clipping)

    def unload(self, low: ArrayLike, high: ArrayLike) -> None:
        """Forgets the blocks and the light in a box."""
        self._state.unload(as_box(low, high))

    def stop_mask(self, stops: Stops) -> NDArray[np.bool_]:
        """Returns a flag per id for any form of `stops` that `raycast` takes."""
        return stop_mask(self.blocks, stops)

    def raycast(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        max_distance: ArrayLike = math.inf,
        stops: Stops = None,
        shapes: bool = True,
        *,
        through_unloaded: bool = False,
        seal_diagonals: bool = False,
        backend: str | None = None,
    ) -> Hits:
        """Finds the first block on each ray.

        NumPy in gives NumPy out, and a ray that is not valid raises. Device arrays in give device
        arrays out, and such a ray is reported in `status`.

        Args:
            origins: `[..., 3]`. The leading axes of all per-ray arguments broadcast.
            directions: `[..., 3]`, of any length.
            max_distance: `[...]`, in blocks. A block entered at just this distance is hit.
            stops: What stops a ray: `"blocks"` (the default), `"fluids"`, a tuple of both, a
                function from `Block` to bool, or a flag per id. Air never does.
            shapes: Whether blocks have their own shapes. Ladders, verysoft blocks and the shape
                `none` then do not count as `"blocks"`. Otherwise every block is a full cube.
            through_unloaded: Treats unloaded space as air, where it would otherwise end the ray.
            seal_diagonals: Stops a ray that passes exactly between blocks that meet at an edge
                or a corner.
            backend: One of `jaxcore.available_backends()`. The default is the fastest.
        """
        options = MarchOptions(through_unloaded, seal_diagonals, backend=backend)
        return queries.cast_rays(
            self._scene(stops, shapes, options), origins, directions, max_distance
        )

    def cast_segments(
        self,
        starts: ArrayLike,
        ends: ArrayLike,
        stops: Stops = None,
        shapes: bool = True,
        *,
        through_unloaded: bool = False,
        seal_diagonals: bool = False,
        backend: str | None = None,
    ) -> Hits:
        """Finds the first block between each start and end, both included. See `raycast`."""
        options = MarchOptions(through_unloaded, seal_diagonals, backend=backend)
        return queries.cast_segments(self._scene(stops, shapes, options), starts, ends)

    def line_of_sight(
        self,
        starts: ArrayLike,
        ends: ArrayLike,
        stops: Stops = None,
        shapes: bool = True,
        *,
        through_unloaded: bool = False,
        seal_diagonals: bool = False,
        backend: str | None = None,
    ) -> Any:
        """Returns whether each end can be seen from its start. See `raycast` for the options.

        A point on a block's face can be seen, and a point sees itself unless it is inside a block.
        Unloaded space hides what lies behind it.
        """
        options = MarchOptions(through_unloaded, seal_diagonals, backend=backend)
        return queries.line_of_sight(self._scene(stops, shapes, options), starts, ends)

    def relight(
        self,
        calculation: str | None = None,
        *,
        backend: str | None = None,
        progress: Progress = silent,
    ) -> None:
        """Computes all light afresh from the blocks alone. It is done when this returns.

        A `LightingManager` goes on with the same calculation.

        Args:
            calculation: `"flood"` for the Hytale server's two phases, `"seamless"` for one exact
                flood over the whole world, or `"fullbright"` for full sky light everywhere. The
                default is `"flood"` for Hytale's regions and otherwise `"seamless"`.
            backend: One of `jaxcore.available_backends()`. The default is the fastest.
            progress: Is called with the number of sections lit and their total.
        """
        self._state.relight(calculation, backend, progress)

    def light(self, low: ArrayLike, high: ArrayLike) -> NDArray[np.uint16]:
        """Returns the light in a box: red in bits 0-3, green 4-7, blue 8-11 and sky 12-15.

        Until a section is first lit, this is the light in the files, and darkness in a world made
        from an array. Cells that are not loaded give 0.
        """
        return read_box(as_box(low, high), self._state.light_section)

    def light_at(self, cells: ArrayLike) -> NDArray[np.uint16]:
        """Returns the light of single cells, given as `[..., 3]` integers. See `light`."""
        return ScatteredCells(cells).read(self._state.light_section)

    def check_light(self, progress: Progress = silent) -> LightReport:
        """Compares the light that the game stored with the light of the last `relight`.

        A world whose light is not all fresh is relit first.
        """
        if self.stored is None:
            raise ValueError("this world has no stored light to check: its source holds none")
        if not self._state.is_lit:
            current = self._state.calculation
            self.relight(current.name if is_built_in(current) else None)
        return compare_light(self.stored, self.light, self.loaded, progress)

    def _has_chunk_at(self, point: Sequence[float]) -> bool:
        return (point[0] // SIDE, point[2] // SIDE) in self._store.columns

    def _snapshot(self) -> tuple[Grid, tuple[Block, ...]]:
        with self._state.lock:
            return self.grid, self.blocks

    def _scene(self, stops: Stops, shapes: bool, options: MarchOptions) -> queries.Scene:
        grid, blocks = self._snapshot()
        return queries.Scene(grid, pack_stops(grid, blocks, stops, shapes), options)
