"""The world: what every source becomes, and what every query starts from."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from jaxcore import (
    BlockTable,
    Box,
    CellCounts,
    Controls,
    DepthCamera,
    Frames,
    GrenadePhysics,
    Grenades,
    Grid,
    Hits,
    LightGrid,
    LightRules,
    PlayerPhysics,
    Players,
    ProjectilePhysics,
    Projectiles,
    Readings,
)
from jaxcore.aiming.blocks import SetTargets
from jaxcore.aiming.entities import EntityTargets
from jaxcore.aiming.reach import MINECRAFT_REACH, Reaches
from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import device_arrays_in
from jaxcore.camera import BoxCorners
from jaxcore.movers.collide import Collisions
from jaxcore.movers.grenades import Blasts
from jaxcore.rays.types import MarchOptions
from jaxcore.sections import UNLOADED
from jaxcore.sensors import Sensor
from pipelines.device.executor import device_executor, executor_for
from pipelines.device.inputs import require
from pipelines.formats.arrays import contents_of_array, contents_of_grid
from pipelines.formats.minecraft.facts import known_blocks
from pipelines.formats.opening import BlockSources, read_world
from pipelines.formats.patterns import Wanted
from pipelines.formats.zarr.writer import write_store
from pipelines.lighting.calculations import Calculation, Seamless, is_built_in
from pipelines.lighting.check import NO_STORED_LIGHT, LightReport, compare_light
from pipelines.queries import aiming, movers
from pipelines.queries import projectiles as projectile_queries
from pipelines.rays import along, casts, sensors, surveys
from pipelines.rays.caster import Caster
from pipelines.rays.stops import Stops, meets_colliders, stop_mask
from pipelines.rays.surface import Survey
from pipelines.saves.opening import open_source
from pipelines.saves.provenance import Provenance
from pipelines.saves.roof import read_roof
from pipelines.saves.write_back import WriteReport, write_back
from pipelines.support.errors import LossWarning, UnknownBlocksWarning
from pipelines.support.typos import suggestion
from pipelines.support.work import Progress, silent
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import (
    EVERYWHERE,
    Cell,
    CellBox,
    ScatteredCells,
    as_box,
    as_cell,
    as_corners,
    box_at,
    read_box,
    read_columns,
)
from pipelines.voxels.contents import Contents, warn_of_damage, warn_of_unknown
from pipelines.voxels.format import Game
from pipelines.voxels.palette import warn_of_dark_lamps
from pipelines.voxels.payloads import BlockEntities, BlockEntity, Move
from pipelines.voxels.rules import as_rules, still_shining
from pipelines.voxels.store import MOST_SECTIONS_AT_ONCE, count_cut_sections
from pipelines.voxels.stored_light import StoredLight
from pipelines.voxels.turning import Turn
from pipelines.world.state import WorldState
from pipelines.world.turning import with_payloads, with_turned_blocks
from pipelines.world.view import WorldView

_MOST_CUT_SECTIONS = 1 << 16


class World:
    """A voxel world: its blocks, their light, and the queries that can be asked of them.

    Make one with `from_array` or `open`. Arrays are indexed `[x, y, z]` with y up, and a box runs
    from `low` up to, and without, `high`. Any thread may read and edit it.

    Queries share some arguments. `backend` is one of `kernels.available_backends()`, and by default
    the fastest. `stops`, `shapes`, `through_unloaded` and `seal_diagonals` are as for `raycast`.
    """

    def __init__(self, contents: Contents) -> None:
        if not isinstance(contents, Contents):
            raise TypeError("make a world with World.open(path) or World.from_array(ids, blocks)")
        if contents.store.bounds is None:
            raise ValueError("a world needs at least one loaded cell")
        self._state = WorldState(contents)
        warn_of_unknown(self.unknown_blocks, stacklevel=3, lacks=contents.lacks)

    @classmethod
    def from_array(
        cls,
        ids: ArrayLike,
        blocks: Sequence[Block | str],
        origin: ArrayLike = (0, 0, 0),
        rules: str | LightRules = "hytale",
    ) -> World:
        """Makes a world from a copy of a dense array.

        Args:
            ids: `[x, y, z]` integers into `blocks`, of any size.
            blocks: The table. Id 0 must be air. A plain name is a solid cube, or under Minecraft's
                rules a state of that game, such as `"oak_slab[type=top]"`.
            origin: The cell at `ids[0, 0, 0]`.
            rules: `"hytale"`, `"minecraft"` or your own.

        Returns:
            The new world. It is dark until it is lit.

        Examples:
            >>> ids = np.zeros((8, 4, 8), int)
            >>> ids[:, 0] = 1
            >>> vx.World.from_array(ids, ["air", "stone"])
            <World array, (0, 0, 0) to (8, 4, 8), 2 block states>
        """
        world = cls(contents_of_array(ids, blocks, origin, as_rules(rules)))
        warn_of_dark_lamps(blocks, world.rules, stacklevel=2)
        return world

    @classmethod
    def from_grid(cls, grid: Grid, blocks: Sequence[Block | str]) -> World:
        """Makes a world from a copy of one grid, under the rules of its table.

        Args:
            grid: From `kernels.make_grid`, `kernels.set_blocks` or another world.
            blocks: Those that its table was made from, since a table has no names.

        Returns:
            The new world. It is dark until it is lit.

        Examples:
            >>> grid = vx.kernels.make_grid(np.ones((2, 3, 4), int), floor.table, origin=(0, -3, 0))
            >>> vx.World.from_grid(grid, floor.blocks).bounds
            CellBox(low=(0, -3, 0), high=(2, 0, 4))
        """
        return cls(contents_of_grid(grid, blocks))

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
    ) -> World:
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

        Returns:
            The world, with the light that its files hold.

        Raises:
            FormatError: If a file is damaged, or of a version that is not supported.
        """
        source = open_source(path, blocks, skip_damaged)
        provenance = Provenance.of(source, path, blocks, as_corners(box))  # before any is read
        contents = read_world(source, path, as_corners(box), progress)
        warn_of_damage(contents.warnings, stacklevel=2)
        if rules is not None:
            contents.light = contents.light if as_rules(rules) == contents.rules else None
            contents.blocks[:] = [
                still_shining(b, contents.rules, as_rules(rules)) for b in contents.blocks
            ]
            contents.rules = as_rules(rules)
            if not contents.rules.allows_flood:
                contents.calculation = "seamless"
        world = cls(contents)
        world._state.provenance = provenance
        read_roof(source, contents, as_corners(box))
        return world

    def save(self, path: str | os.PathLike[str], *, progress: Progress = silent) -> None:
        """Writes the blocks, their contents and table, the rules and the light as a zarr v3 folder.

        A store that is there already is replaced once the new one is whole. Anything else at
        `path` is an error.

        Args:
            path: The folder, for `World.open` or any zarr client.
            progress: Is called with the number of shards written and their total.

        Examples:
            >>> floor.save(folder / "floor.zarr")
            >>> vx.World.open(folder / "floor.zarr").bounds == floor.bounds
            True
        """
        self._state.locks.refuse_reentry()
        write_store(Path(path).expanduser(), lambda writer: self._view.write(writer, progress))

    def export(
        self,
        path: str | os.PathLike[str],
        box: tuple[ArrayLike, ArrayLike] | None = None,
        *,
        allow_loss: bool = False,
    ) -> None:
        """Writes the blocks as a build for WorldEdit, Hytale or MagicaVoxel, or as a mesh.

        A file that is there is replaced once the new one is whole. Cells that are not loaded are no
        part of the build, so a paste of it leaves them as they are.

        Args:
            path: Its name ends in `.schem`, `.prefab.json` or `.vox`, which chooses the format.
                With `.glb`, `.gltf` or `.ply` it is a mesh of merged, coloured faces.
            box: `(low, high)`, to write only these cells. The default is `bounds`.
            allow_loss: Leaves out contents that the format cannot carry, with a `LossWarning`.

        Raises:
            ValueError: If the format cannot hold some of the blocks, or so many, or would lose
                some of their contents. It names them.

        Examples:
            >>> floor.export(folder / "floor.schem", box=((0, 0, 0), (4, 1, 4)))
            >>> vx.World.open(folder / "floor.schem").block_counts().tolist()
            [0, 16]
        """
        self._view.export(Path(path).expanduser(), as_corners(box), bool(allow_loss))

    def write_back(
        self,
        out: str | os.PathLike[str] | None = None,
        *,
        in_place: bool = False,
        allow_unknown: bool = False,
        allow_loss: bool = False,
        progress: Progress = silent,
    ) -> WriteReport:
        """Writes the edits into a copy of the Minecraft save that this world was opened from.

        The edited chunks and their neighbours get fresh light, and after a `relight` all loaded
        chunks do. All else stays as it was. All is checked before anything is written, and the
        write happens whole or not at all.

        Args:
            out: A new or empty folder, which becomes a complete copy of the save.
            in_place: Replaces the save's own files instead.
            allow_unknown: Lights around blocks without a definition as if they were solid and dark.
                Otherwise such blocks near an edit are an error.
            allow_loss: Leaves out contents that the save cannot take, with a `LossWarning`.
            progress: Is called with the number of regions done and their total.

        Returns:
            How many cells, payloads and chunks were changed, and how many chunks were lit.

        Raises:
            ValueError: If the world is from another kind of source, its files have changed since it
                was opened, an edit lies outside the finished chunks, the game lacks a state, or
                contents would be lost.
        """
        if bool(in_place) == (out is not None):
            raise ValueError("give either out, for an edited copy, or in_place=True")
        provenance, edited, relit = self._state.edits()
        if relit and not isinstance(self._view.calculation, Seamless):
            message = (
                "write_back writes the game's own light, and not this world's calculation; "
                "relight_world(calculation=...) writes another"
            )
            warnings.warn(message, LossWarning, stacklevel=2)
        return write_back(
            provenance,
            edited,
            relit,
            out,
            allow_unknown=bool(allow_unknown),
            allow_loss=bool(allow_loss),
            progress=progress,
        )

    def __repr__(self) -> str:
        low, high = self.bounds
        return f"<World {self.format}, {low} to {high}, {len(self.blocks)} block states>"

    def _repr_html_(self) -> str:
        from pipelines.pictures.summary import summary_html  # which builds on this module

        return summary_html(self)

    @property
    def _view(self) -> WorldView:
        return WorldView(self._state)

    @property
    def format(self) -> str:
        """The kind of source that it came from, such as `"array"`, `"minecraft"` or `"schem"`."""
        return self._state.contents.format.name

    @property
    def blocks(self) -> tuple[Block, ...]:
        """The table of states, indexed by id."""
        return self._state.palette.blocks

    @property
    def block_names(self) -> tuple[str, ...]:
        """A distinct name for each id, which `id_of` takes back. Id 0 has the empty one."""
        return tuple(self._state.palette.names)

    @property
    def rules(self) -> LightRules:
        """How light spreads in this world."""
        return self._state.contents.rules

    @property
    def bounds(self) -> CellBox:
        """`(low, high)` of the smallest box around all loaded cells. It is empty if none is."""
        return self._state.bounds

    @property
    def stored(self) -> StoredLight | None:
        """The light in the files that the world was opened from. An array or a build has None."""
        return self._state.contents.stored

    @property
    def block_entities(self) -> Mapping[Cell, BlockEntity]:
        """A read-only view of what cells hold beside their states, such as items, by cell."""
        return BlockEntities(self._view.payloads)

    @property
    def unknown_blocks(self) -> dict[str, int]:
        """The names that have no definition and their numbers of cells, commonest first."""
        return self._state.unknown_blocks()

    @property
    def data_version(self) -> int | None:
        """The DataVersion of the Minecraft save or build that it is from, if that tells any."""
        contents = self._state.contents
        stated = contents.build.version if contents.build else contents.data_version
        is_minecrafts = (contents.build or contents.format).game is Game.MINECRAFT
        return stated if is_minecrafts and stated else None

    @property
    def grid(self) -> Grid:
        """The blocks on the device, for the kernels of `jaxcore`. Later edits do not change it."""
        return self._state.grid()

    @property
    def table(self) -> BlockTable:
        """Its blocks' table on the device, for `kernels.make_grid`. It has the ids so far."""
        return self._state.device_table()

    @property
    def light_grid(self) -> LightGrid:
        """The light on the device, as `light` reads it. Later changes do not change it."""
        self._state.refresh_light()
        with self._view.lock:
            return self._state.light.grid()

    def block_ids(self, low: ArrayLike, high: ArrayLike) -> NDArray[np.uint16]:
        """Reads the block ids in a box as a dense array.

        Args:
            low: The box's lowest cell.
            high: The corner opposite, which is just outside the box.

        Returns:
            `[x, y, z]` ids into `blocks`. A cell that is not loaded gives 0, as air does.

        Examples:
            >>> floor.block_ids((0, 0, 0), (1, 3, 1)).ravel().tolist()
            [1, 0, 0]
        """
        with self._view.lock:
            ids = self._state.store.read(as_box(low, high))
        ids[ids == UNLOADED] = 0
        return ids

    def blocks_at(self, cells: ArrayLike) -> NDArray[np.uint16]:
        """Reads the ids of single cells.

        Args:
            cells: `[..., 3]` integers.

        Returns:
            `[...]` ids into `blocks`. A cell that is not loaded gives 0, as air does.

        Examples:
            >>> floor.blocks_at([(0, 0, 0), (0, 1, 0), (0, 99, 0)]).tolist()
            [1, 0, 0]
        """
        with self._view.lock:
            ids = ScatteredCells(cells).read(self._view.ids)
        return np.where(ids == UNLOADED, np.uint16(0), ids)

    def loaded(self, low: ArrayLike, high: ArrayLike) -> NDArray[np.bool_]:
        """Finds which cells of a box are loaded.

        Args:
            low: The box's lowest cell.
            high: The corner opposite, which is just outside the box.

        Returns:
            `[x, y, z]` flags.
        """
        with self._view.lock:
            return self._state.store.read(as_box(low, high)) != UNLOADED

    def block_counts(self) -> NDArray[np.int64]:
        """Counts the loaded cells that hold each id.

        Returns:
            A count for each row of `blocks`.
        """
        with self._view.lock:
            return self._state.store.count_ids()[: len(self.blocks)]

    def heights(self, low: ArrayLike, high: ArrayLike) -> NDArray[np.int32]:
        """Reads the heightmap over a box, whose own y is not used.

        Args:
            low: The box's lowest cell.
            high: The corner opposite, which is just outside the box.

        Returns:
            `[x, z]`, the y of the highest cell that shades the sky, or -2**30 where none does.
        """
        with self._view.lock:
            return read_columns(as_box(low, high), self._state.light.heights.of, np.int32)

    def id_of(self, block: Block | str) -> int:
        """Finds the id of a block, and adds the block to the table if it is new.

        Args:
            block: A `Block`, or a name as for `from_array`.

        Returns:
            Its place in `blocks`.

        Examples:
            >>> floor.id_of("stone"), floor.id_of("glass")
            (1, 3)
        """
        states, block_id = len(self._state.palette), self._state.id_of(block)
        if block_id >= states:
            warn_of_dark_lamps([block], self.rules, stacklevel=2)
        if block_id in self._state.contents.unknown:
            name = self._state.contents.unknown[block_id]
            message = (
                f"no definition for {name}; it is solid and dark{suggestion(name, known_blocks())}"
            )
            warnings.warn(message, UnknownBlocksWarning, stacklevel=2)
        return block_id

    def set_blocks(self, cells: ArrayLike, ids: ArrayLike | Block | Sequence[Block | str]) -> None:
        """Replaces the whole state of some loaded cells, fluid included.

        A cell keeps its contents if the new block can hold them, as a sign of another wood can. If
        any cell or id is wrong, nothing changes.

        Args:
            cells: `[..., 3]` integers. If a cell is named twice, the later id holds.
            ids: `[...]` ids, names or `Block` objects, or one for all.

        Examples:
            >>> floor.set_blocks([(2, 1, 2), (2, 2, 2)], "stone")
            >>> float(floor.raycast((2.5, 5, 2.5), (0, -1, 0)).distance)
            2.0
        """
        given = np.asarray(ids)
        if given.dtype.kind in "UO":
            listed = given.ravel().tolist()
            known = {
                b: self.id_of(b) if isinstance(b, Block | str) else b for b in dict.fromkeys(listed)
            }
            given = np.reshape([known[block] for block in listed], given.shape)
        self._state.set_blocks(cells, given)

    def load(self, ids: ArrayLike, origin: ArrayLike) -> None:
        """Copies a dense array of ids into the world, over whatever is loaded there.

        In a world that was opened from files, a 0 on a cell that is not loaded stands for nothing,
        since `block_ids` gives that there. It reads as air, and is never written to a file as air.

        Args:
            ids: `[x, y, z]` integers into `blocks`.
            origin: The cell that gets `ids[0, 0, 0]`.
        """
        self._state.load(ids, origin)

    def fill(self, low: ArrayLike, high: ArrayLike, block: int | Block | str) -> None:
        """Sets every cell of a box to one block, whether it was loaded or not.

        Args:
            low: The box's lowest cell.
            high: The corner opposite, which is just outside the box.
            block: An id, or anything that `id_of` takes.

        Examples:
            >>> floor.fill((0, 1, 0), (4, 3, 1), "brick")
            >>> int(floor.block_counts()[floor.id_of("brick")])
            8
        """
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

    def find(
        self, wanted: Wanted, box: tuple[ArrayLike, ArrayLike] | None = None
    ) -> NDArray[np.int32]:
        """Lists the cells that hold a block.

        Args:
            wanted: A name, which matches all its states unless properties narrow it, as in
                `"oak_log[axis=y]"`; a `Block`; a list of those; or any function of a `Block`.
            box: Two corners, to look only among the cells between them.

        Returns:
            `[cell, 3]` cells, section by section.

        Examples:
            >>> floor.find("stone", box=((0, 0, 0), (1, 1, 2))).tolist()
            [[0, 0, 0], [0, 0, 1]]
        """
        return self._state.find(wanted, as_corners(box))

    def replace(
        self,
        swaps: Mapping[str | Block, str | Block],
        box: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> int:
        """Swaps blocks for others all at once, and keeps the properties that both have.

        Cells keep their contents as in `set_blocks`. If a block is refused, nothing changes.

        Args:
            swaps: The new block for each old one. An old name matches as in `find`, and the first
                that fits a state decides. Properties after a new name override the old ones.
            box: Two corners, to change only the cells between them.

        Returns:
            The number of cells that changed.

        Examples:
            >>> names = ["air", "oak_log[axis=x]"]
            >>> logs = vx.World.from_array([[[1, 1]]], names, rules="minecraft")
            >>> logs.replace({"oak_log": "birch_log"}), len(logs.find("birch_log[axis=x]"))
            (2, 2)
        """
        if not isinstance(swaps, Mapping):
            raise TypeError(f"replace takes a dict of old and new blocks, not {swaps!r}")
        return self._state.replace(swaps, as_corners(box))

    def paste(
        self,
        other: World,
        origin: ArrayLike | None = None,
        *,
        air: bool = True,
        turns: int = 0,
        mirror: str | None = None,
    ) -> None:
        """Copies another world's loaded cells in with their contents, and adds their blocks here.

        Cells that were not loaded here become so. If a block is refused, nothing changes.

        Args:
            other: It may be this world itself.
            origin: Where the low corner of its bounds goes, once they are turned. By default that
                corner stays where it is.
            air: Whether its air replaces blocks. A build's gaps and `structure_void` never do.
            turns: Quarter turns of yaw, not degrees. One takes `(x, z)` to `(z, -x)`, and so
                north to west. Blocks turn with the build; a `LossWarning` names those that cannot.
            mirror: `"x"` or `"z"`, the axis that is reversed before the turns.

        Examples:
            >>> names = ["air", "oak_stairs[facing=north]"]
            >>> stairs = vx.World.from_array([[[1]]], names, rules="minecraft")
            >>> stairs.paste(stairs, turns=1)
            >>> stairs.block_names[stairs.block_ids(*stairs.bounds).item()]
            'oak_stairs[facing=west]'
        """
        if not isinstance(other, World):
            raise TypeError(f"paste takes a World, not {type(other).__name__}")
        turn = Turn.of(turns, mirror)
        with other._view.lock:
            if other.bounds.is_empty:
                return
            low = other.bounds.low if origin is None else as_cell(origin, "origin")
            turned = turn.box(other.bounds)
            as_cell(box_at(low, turned.shape).high, "the pasted world's far corner")
            shift = tuple(np.subtract(low, turned.low).tolist())
            clipping, payloads = other._view.clip(turn, shift, bool(air)), other._view.payloads()
        clipping = with_turned_blocks(
            clipping, turn, other.rules, other._view.format.game, stacklevel=2
        )
        lit = {
            block_id: (still_shining(block, other.rules, self.rules), unknown_name)
            for block_id, (block, unknown_name) in clipping.blocks.items()
        }
        clipping, move = clipping._replace(blocks=lit), Move(turn, shift)
        in_game = move.between(other._view.offset, self._view.offset)
        self._state.paste(with_payloads(clipping, payloads, move, in_game, stacklevel=2))

    def unload(self, low: ArrayLike, high: ArrayLike) -> None:
        """Forgets the blocks and the light in a box.

        Args:
            low: The box's lowest cell.
            high: The corner opposite, which is just outside the box.
        """
        self._state.unload(as_box(low, high))

    def stop_mask(self, stops: Stops) -> NDArray[np.bool_]:
        """Turns any form of `stops` into flags, as the kernels take them.

        Args:
            stops: What stops a ray, as for `raycast`.

        Returns:
            A flag for each row of `blocks`.
        """
        with self._view.lock:
            return stop_mask(self.blocks, self._state.as_flags(stops))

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
            stops: What stops a ray: `"blocks"` by their outlines (the default), `"colliders"`,
                `"fluids"`, a tuple with either of the others, names as for `find`, a function from
                `Block` to bool, or a flag per id. Air never does.
            shapes: Whether blocks have their own shapes. Ladders, verysoft blocks and the shape
                `none` then do not count as `"blocks"`. Otherwise every block is a full cube.
            through_unloaded: Treats unloaded space as air, where it would otherwise end the ray.
            seal_diagonals: Stops a ray that passes exactly between blocks that meet at an edge or a
                corner.

        Returns:
            For each ray its status, distance, point, cell, normal and block.

        Examples:
            >>> hits = floor.raycast((4.5, 3, 4.5), [(0, -1, 0), (0, 1, 0)])
            >>> hits.hit.tolist(), hits.distance.tolist()
            ([True, False], [2.0, inf])
        """
        options = MarchOptions(through_unloaded, seal_diagonals, backend=backend)
        executor = executor_for(backend, origins, directions, max_distance)
        caster = self._state.caster(executor, options, stops, shapes)
        return self._named(casts.cast_rays(caster, origins, directions, max_distance))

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
        """Finds the first block between each start and end, both included.

        Args:
            starts: `[..., 3]`. The leading axes of `starts` and `ends` broadcast.
            ends: `[..., 3]`.

        Returns:
            The same as `raycast`.
        """
        options = MarchOptions(through_unloaded, seal_diagonals, backend=backend)
        caster = self._state.caster(executor_for(backend, starts, ends), options, stops, shapes)
        return self._named(casts.cast_segments(caster, starts, ends))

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
    ) -> AnyArray:
        """Finds whether each end can be seen from its start.

        A point on a block's face can be seen, and a point sees itself unless it is inside a block.
        Unloaded space hides what lies behind it.

        Args:
            starts: `[..., 3]`. The leading axes of `starts` and `ends` broadcast.
            ends: `[..., 3]`.

        Returns:
            `[...]` flags.

        Examples:
            >>> floor.line_of_sight((1, 2, 1), [(6, 2, 6), (6, 0.5, 6)]).tolist()
            [True, False]
        """
        options = MarchOptions(through_unloaded, seal_diagonals, backend=backend)
        caster = self._state.caster(executor_for(backend, starts, ends), options, stops, shapes)
        return casts.line_of_sight(caster, starts, ends)

    def sum_along_rays(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        weights: ArrayLike | Mapping[str, float],
        max_distance: ArrayLike = math.inf,
        *,
        backend: str | None = None,
    ) -> AnyArray:
        """Sums, along each ray, each cell's weight times the length that the ray goes in that cell.

        No block stops a ray, and each counts as its whole cell. Unloaded space weighs nothing.

        Args:
            origins: `[..., 3]`. The leading axes of all per-ray arguments broadcast.
            directions: `[..., 3]`, of any length.
            weights: A number for each of `blocks`, air's included. Or a dict by names as for
                `find`, in which later ones override earlier ones, and all other blocks weigh 0.
            max_distance: `[...]`, in blocks.

        Returns:
            `[...]` sums, in the kind of array that the arguments were.

        Examples:
            >>> thickness = floor.stop_mask("blocks") * 1.0
            >>> round(float(floor.sum_along_rays((4.5, 3, 4.5), (0, -1, 0), thickness)), 5)
            1.0
        """
        if isinstance(weights, Mapping):
            by_name, weights = weights, np.zeros(len(self.blocks))
            for name, weight in by_name.items():
                weights[np.asarray(self._state.as_flags(name, kinds=()))] = weight
        numbers = require(weights, "weights", least=-math.inf, finite=False)
        if numbers.shape != (states := len(self._state.palette),):
            raise ValueError(f"weights must be {states} numbers, one a block, not {numbers.shape}")
        given = origins, directions, numbers, max_distance
        caster = self._state.caster(executor_for(backend, *given), MarchOptions(backend=backend))
        return along.sum_along_rays(caster, *given)

    def count_cells(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        max_distance: ArrayLike = math.inf,
        box: tuple[ArrayLike, ArrayLike] | None = None,
        *,
        stops: Stops = None,
        shapes: bool = True,
        through_unloaded: bool = False,
        backend: str | None = None,
    ) -> CellCounts:
        """Casts rays, and counts for each cell those that pass it and those that end in it.

        Args:
            origins: `[..., 3]`. The leading axes of all per-ray arguments broadcast.
            directions: `[..., 3]`, of any length.
            max_distance: `[...]`, in blocks.
            box: The cells to count in, as `(low, high)`. The default is `bounds`.

        Returns:
            Both counts as `[x, y, z]`, in the kind of array that the rays were.

        Examples:
            >>> floor.count_cells((4.5, 2.5, 4.5), (0, -1, 0)).passed[4, :4, 4].tolist()
            [0, 1, 1, 0]
        """
        options = MarchOptions(through_unloaded, backend=backend)
        rays = origins, directions, max_distance
        caster = self._state.caster(executor_for(backend, *rays), options, stops, shapes)
        return along.count_cells(caster, *rays, self.bounds if box is None else as_corners(box))

    def relight(
        self,
        calculation: str | Calculation | None = None,
        *,
        backend: str | None = None,
        progress: Progress = silent,
    ) -> None:
        """Computes all light afresh from the blocks alone. It is done when this returns.

        A `LightingManager` goes on with the same calculation.

        Args:
            calculation: `"flood"` for the Hytale server's two phases, `"seamless"` for one exact
                flood over the whole world, `"fullbright"` for full sky light everywhere, or a
                `Calculation`. The default is `"flood"` for Hytale's regions and otherwise
                `"seamless"`.
            progress: Is called with the number of sections lit and their total. It may read the
                world, but not edit it.

        Examples:
            >>> floor.set_blocks((4, 1, 4), floor.id_of("lamp"))
            >>> floor.relight()
            >>> [int(level) for level in vx.kernels.unpack_light(floor.light_at((6, 1, 4)))]
            [13, 7, 0, 15]
        """
        light, locks = self._state.light, self._state.locks

        def relight() -> None:
            with locks.lock:
                try:
                    chosen = light.default if calculation is None else light.resolve(calculation)
                    light.relight(chosen, backend, progress)
                    light.was_asked_for = True
                finally:
                    locks.changed.send()  # a manager's `wait` may have nothing left to wait for

        locks.calling_back(relight)

    def light(self, low: ArrayLike, high: ArrayLike) -> NDArray[np.uint16]:
        """Reads the light in a box as a dense array.

        Light that edits have put out of date is computed first, unless a `LightingManager` has it
        in its charge. Before any edit or relight, this is the light in the files, and darkness in
        a world made from an array. Cells that are not loaded give 0.

        Args:
            low: The box's lowest cell.
            high: The corner opposite, which is just outside the box.

        Returns:
            `[x, y, z]` packed light: red in bits 0-3, green in 4-7, blue in 8-11 and sky in 12-15.
        """
        box = as_box(low, high)
        self._state.refresh_light()
        return read_box(box, self._view.light)

    def light_at(self, cells: ArrayLike) -> NDArray[np.uint16]:
        """Reads the light of single cells, as `light` does.

        Args:
            cells: `[..., 3]` integers.

        Returns:
            `[...]` light, packed as by `light`.
        """
        scattered = ScatteredCells(cells)
        self._state.refresh_light()
        return scattered.read(self._view.light)

    def check_light(self, progress: Progress = silent) -> LightReport:
        """Compares the light that the game stored with the light of the last `relight`.

        A world whose light is not all fresh is relit first.

        Args:
            progress: Is called with the amount of work done and the total.

        Returns:
            Which sections match, and for each that differs, a cell where it does.
        """
        if self.stored is None:
            raise ValueError(NO_STORED_LIGHT)
        if not self._state.light.is_fresh:
            current = self._view.calculation
            self.relight(current if is_built_in(current) else None)
        with (view := self._view).lock:
            return compare_light(self.stored, view.light, view.ids, progress)

    def collide_players(
        self,
        feet: ArrayLike,
        scale: ArrayLike = 1.0,
        *,
        size: ArrayLike | None = None,
        backend: str | None = None,
    ) -> Collisions:
        """Tests upright boxes of `scale` times `size` against the blocks.

        The world's sides and unloaded space are walls, while above and below it all is free. Feet
        that rest exactly on a floor do not collide. A position that is not finite does.

        Args:
            feet: `[..., 3]`, the middle of each body's bottom. The leading axes of all per-body
                arguments broadcast.
            scale: `[...]`, by which a player's size is multiplied.
            size: `[..., 3]`, the width, height and depth at scale 1. The default is that of a
                player of the world's game.

        Returns:
            Whether each one collides, and with which cell and block.

        Examples:
            >>> floor.collide_players([(4, 1, 4), (4, 0.9, 4)]).hit.tolist()
            [False, True]
        """
        size = self._player.size if size is None else size
        return movers.collide_players(self.grid, feet, scale, size=size, backend=backend)

    def collide_points(
        self, points: ArrayLike, ignore_soft: ArrayLike = False, *, backend: str | None = None
    ) -> Collisions:
        """Tests points against the blocks that hold them. Ladders and unloaded space are free.

        Args:
            points: `[..., 3]`.
            ignore_soft: `[...]`, whether soft and verysoft blocks are free too.

        Returns:
            Whether each one collides, and with which cell and block.
        """
        return movers.collide_points(self.grid, points, ignore_soft, backend=backend)

    def step_players(
        self,
        players: Players,
        controls: Controls = Controls(),
        scale: ArrayLike = 1.0,
        *,
        size: ArrayLike | None = None,
        physics: PlayerPhysics | None = None,
        ticks: int | None = None,
        backend: str | None = None,
    ) -> Players:
        """Moves players by one tick: walking, ramps, jumps and ladders.

        Args:
            players: Their state. Make the first with `Players.at`.
            controls: Their input. With `ticks`, it broadcasts to `[ticks, ...]`.
            scale: `[...]`, by which a player's size is multiplied.
            size: `[..., 3]`, the width, height and depth at scale 1. The default is that of a
                player of the world's game.
            physics: The constants of the movement. The default follows the world's game too.
            ticks: Runs so many ticks in one `scan`, and returns each along a new first axis.

        Returns:
            Their next state, with positions in the precision that they came in.

        Examples:
            >>> fall = floor.step_players(vx.Players.at((4, 3, 4)), ticks=120)
            >>> round(float(fall.position[-1, 1]), 2)
            1.0
        """
        return movers.step_players(
            self.grid,
            players,
            controls,
            scale,
            size=self._player.size if size is None else size,
            physics=self._player.physics if physics is None else physics,
            ticks=ticks,
            backend=backend,
        )

    def step_grenades(
        self,
        positions: ArrayLike,
        velocities: ArrayLike,
        *,
        physics: GrenadePhysics = GrenadePhysics(),
        ticks: int | None = None,
        backend: str | None = None,
    ) -> Grenades:
        """Moves grenades by one tick, or bounces them.

        Args:
            positions: `[..., 3]`. The leading axes of `positions` and `velocities` broadcast.
            velocities: `[..., 3]`, in blocks per tick.
            physics: The constants of the flight.
            ticks: Runs so many ticks in one `scan`, and returns each along a new first axis.

        Returns:
            Each one's position and velocity, and where it bounced if it did.
        """
        return movers.step_grenades(
            self.grid, positions, velocities, physics=physics, ticks=ticks, backend=backend
        )

    def step_projectiles(
        self,
        projectiles: Projectiles,
        physics: ProjectilePhysics | None = None,
        hitboxes: Box | None = None,
        *,
        entities: ArrayLike | None = None,
        tick_rate: float = 30.0,
        ticks: int | None = None,
        backend: str | None = None,
    ) -> Projectiles:
        """Flies projectiles for one tick, each to the first collider or hitbox that its box meets.

        Args:
            projectiles: Their state. Make the first with `Projectiles.launched`.
            physics: The constants of the flight, for all or for each.
            hitboxes: `[box, 3]` corners, in the world's coordinates.
            entities: `[box]`, whose each hitbox is. A projectile passes through its shooter's.
            tick_rate: Ticks per second.
            ticks: Runs so many ticks in one `scan`, and returns each along a new first axis.

        Returns:
            Their next state, with positions in the precision that they came in.

        Examples:
            >>> arrow = vx.Projectiles.launched((4, 5, 4), (0, -30, 0))
            >>> round(float(floor.step_projectiles(arrow, ticks=9).position[-1, 1]), 3)
            1.075
        """
        return projectile_queries.step_projectiles(
            self.grid,
            projectiles,
            physics,
            hitboxes,
            entities=entities,
            tick_rate=tick_rate,
            ticks=ticks,
            backend=backend,
        )

    def explosion_damage(
        self,
        centres: ArrayLike,
        positions: ArrayLike,
        hitboxes: Box,
        damage: ArrayLike = 10.0,
        radius: ArrayLike = 5.0,
        falloff: ArrayLike = 1.0,
        *,
        backend: str | None = None,
    ) -> AnyArray:
        """Finds the damage that each explosion deals to an entity that colliders may shield.

        Args:
            centres: `[..., 3]`. The leading axes of all per-pair arguments broadcast.
            positions: `[..., 3]`, of the entities, to which the distance d is measured.
            hitboxes: Relative to the positions, as `[..., 3]` corners.
            damage: `[...]`, at the centre.
            radius: `[...]`, from which on there is none.
            falloff: `[...]`, the exponent in `damage * (1 - d / radius) ** falloff`.

        Returns:
            `[...]` amounts.

        Examples:
            >>> body = vx.Box((-0.3, 0, -0.3), (0.3, 1.8, 0.3))
            >>> float(floor.explosion_damage((1, 1, 1), (1, 1, 3), body, damage=20, radius=4))
            10.0
        """
        return projectile_queries.explosion_damage(
            self.grid, centres, positions, hitboxes, damage, radius, falloff, backend=backend
        )

    def blast_players(
        self,
        origins: ArrayLike,
        feet: ArrayLike,
        scale: ArrayLike = 1.0,
        *,
        stops: Stops = None,
        backend: str | None = None,
    ) -> Blasts:
        """Finds which players a blast damages: those in its sight, within `2 + max(1, scale)`.

        Args:
            origins: `[..., 3]`, the centres of the blasts.
            feet: `[..., 3]`, the middle of each body's bottom. The leading axes of all per-body
                arguments broadcast.
            scale: `[...]`, by which a player's size is multiplied.
            stops: What gives shelter, as for `raycast`.

        Returns:
            Whether each player is damaged or sheltered, and how far away it is.
        """
        return movers.blast_players(
            self._device_caster(stops), origins, feet, scale, backend=backend
        )

    def target_block(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        max_distance: ArrayLike = math.inf,
        stops: Stops = None,
        *,
        skip: ArrayLike | None = None,
        backend: str | None = None,
    ) -> Hits:
        """Finds the block that each look ray targets, as the Hytale server does.

        This is `raycast` without shapes, except that the origin's own cell counts even if the ray
        leaves it at once.

        Args:
            origins: `[..., 3]`. The leading axes of all per-ray arguments broadcast.
            directions: `[..., 3]`, of any length.
            max_distance: `[...]`, in blocks. A block entered at just this distance is hit.
            skip: `[..., cell, 3]`, cells that are passed whatever they hold.

        Returns:
            The target block in `cell`, and the target location in `point`.
        """
        with self._view.lock:
            grid, blocks, stops = self.grid, self.blocks, self._state.as_flags(stops)
        hits = aiming.target_block(
            grid, blocks, origins, directions, max_distance, stops, skip=skip, backend=backend
        )
        return self._named(hits)

    def target_in_set(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        max_distance: ArrayLike,
        members: Stops,
        *,
        stops: Stops = None,
        backend: str | None = None,
    ) -> SetTargets:
        """Finds whether the first block on each ray belongs to a set, as Hytale's NPCs do.

        Args:
            origins: `[..., 3]`. The leading axes of all per-ray arguments broadcast.
            directions: `[..., 3]`, of any length.
            max_distance: `[...]`, in blocks. A block entered at just this distance is hit.
            members: Names as for `find`, a set from `read_block_set`, any function of a `Block`,
                or a flag per id.

        Returns:
            Whether it does, and the cell and block that ended the ray.
        """
        with self._view.lock:
            grid, blocks, stops = self.grid, self.blocks, self._state.as_flags(stops)
            members = self._state.as_flags(members, kinds=())
        return aiming.target_in_set(
            grid, blocks, origins, directions, max_distance, members, stops=stops, backend=backend
        )

    def reach_blocks(
        self,
        eyes: ArrayLike,
        cells: ArrayLike,
        reach: ArrayLike = MINECRAFT_REACH,
        *,
        samples: int = 5,
        stops: Stops = None,
        backend: str | None = None,
    ) -> Reaches:
        """Finds whether each eye can see and reach the block in a given cell, and where to aim.

        Rays try the block's middle, its nearest point, and then a lattice on each side that faces
        the eye. So a yes is certain, while a gap that is finer than the lattice can be missed.

        Args:
            eyes: `[..., 3]`. The leading axes of all per-eye arguments broadcast.
            cells: `[..., 3]` integers. A cell whose block stops no ray is never reached.
            reach: `[...]`, the greatest distance to the point that is aimed at.
            samples: The lattice's number of points each way.

        Returns:
            For each pair, whether it can, and the point to look at.

        Examples:
            >>> floor.reach_blocks((0.5, 2.6, 0.5), [(2, 0, 2), (7, 0, 7)]).hit.tolist()
            [True, False]
        """
        caster = self._device_caster(stops)
        return aiming.reach_blocks(caster, eyes, cells, reach, samples=samples, backend=backend)

    def target_entity(
        self,
        feet: ArrayLike,
        eye_height: ArrayLike,
        yaw: ArrayLike,
        pitch: ArrayLike,
        positions: ArrayLike,
        hitboxes: Box,
        radius: ArrayLike = 8.0,
        *,
        own: ArrayLike = -1,
        occlusion: bool = False,
        stops: Stops = None,
        backend: str | None = None,
    ) -> EntityTargets:
        """Finds the nearest entity whose hitbox is on each looker's look ray.

        Args:
            feet: `[..., 3]`, the middle of each body's bottom. The leading axes of all per-body
                arguments broadcast.
            eye_height: `[...]`, above the feet.
            yaw: `[...]`, in radians. 0 faces -z, and a quarter turn faces -x.
            pitch: `[...]`, in radians above the horizon.
            positions: `[entity, 3]`. An entity whose position is not finite is absent.
            hitboxes: Relative to the positions: one for all, or `[entity, 3]` corners.
            radius: `[...]`, how far from the eye an entity's position may be.
            own: `[...]`, each looker's own index among the entities, or -1.
            occlusion: Whether blocks hide entities.
            stops: Which blocks do, as for `raycast`. It implies `occlusion`. Sight in the games is
                `"colliders"`.

        Returns:
            Each looker's target and the distance to it.
        """
        is_hidden = occlusion or stops is not None
        return aiming.target_entity(
            self._device_caster(stops) if is_hidden else None,
            feet,
            eye_height,
            yaw,
            pitch,
            positions,
            hitboxes,
            radius,
            own=own,
            backend=backend,
        )

    def sense(
        self,
        sensor: Sensor,
        positions: ArrayLike,
        yaw: ArrayLike = 0.0,
        pitch: ArrayLike = 0.0,
        roll: ArrayLike = 0.0,
        *,
        max_distance: float | None = None,
        details: bool = False,
        stops: Stops = None,
        shapes: bool = True,
        through_unloaded: bool = False,
        backend: str | None = None,
    ) -> Readings | Hits:
        """Reads a lidar, a depth camera or any array of beams in each pose.

        Args:
            sensor: A `Lidar`, a `DepthCamera`, or `[..., 3]` beams of any length in the sensor's
                own frame, which looks along -z with y up.
            positions: `[..., 3]`. The leading axes of all parts of the pose broadcast.
            yaw: `[...]`, in radians. 0 faces -z, and a quarter turn faces -x.
            pitch: `[...]`, in radians above the horizon.
            roll: `[...]`, in radians, by which the right side rises.
            max_distance: One range for all beams. The default is the sensor's own, or none.
            details: Gives whole `Hits`, with each beam's cell, normal and point.

        Returns:
            Distances and blocks, or else the hits, with the axes of the poses and then those of
            the beams, in the kind of array that the pose was.

        Examples:
            >>> floor.sense(vx.Lidar(columns=90, rows=4), (4, 2, 4)).distance.shape
            (4, 90)
        """
        options = MarchOptions(through_unloaded, backend=backend)
        given = sensor, positions, yaw, pitch, roll
        executor = device_executor(backend) if device_arrays_in(given) else executor_for(backend)
        caster = self._state.caster(executor, options, stops, shapes)
        poses = sensors.CheckedPoses.of(positions, yaw, pitch, roll)
        readings = sensors.sense(caster, sensor, poses, max_distance, bool(details))
        return self._named(readings) if isinstance(readings, Hits) else readings

    def render(
        self,
        camera: DepthCamera,
        positions: ArrayLike,
        yaw: ArrayLike = 0.0,
        pitch: ArrayLike = 0.0,
        roll: ArrayLike = 0.0,
        *,
        boxes: BoxCorners | None = None,
        box_colours: Numbers | None = None,
        daylight: float = 1.0,
        shadows: bool = False,
        dtype: DTypeLike = np.float32,
        stops: Stops = None,
        shapes: bool = True,
        backend: str | None = None,
    ) -> Frames:
        """Renders what a camera sees from each pose, as an agent would.

        It uses the world's light. A world that has none is shown in full sky light.

        Args:
            camera: Its size, range and field of view.
            positions: `[..., 3]`. The pose is as for `sense`.
            boxes: Entities to draw, as for `vx.kernels.render`.
            box_colours: `[..., box, 3]`, or one for all: integers to 255, or floats to 1.
            daylight: From 0 at night to 1 at noon.
            shadows: Whether blocks shade each other from the sun, which takes a second ray a pixel.
            dtype: Of the colours: `float32`, or `uint8` for bytes.
            stops: What is seen, as for `raycast`. By default that is every block and fluid but
                those that a game never draws, such as barriers.

        Returns:
            A frame for each pose, in the kind of array that the pose was.

        Examples:
            >>> frame = floor.render(vx.DepthCamera(8, 6), (4, 3, 4), pitch=-np.pi / 2)
            >>> frame.colour.shape, round(float(frame.depth[0, 0]), 3)
            ((6, 8, 3), 2.0)
        """
        self._state.refresh_light()
        light = self.light_grid if self._view.has_been_lit or self.stored is not None else None
        given = positions, yaw, pitch, roll, boxes, box_colours, daylight
        executor = device_executor(backend) if device_arrays_in(given) else executor_for(backend)
        return sensors.render(
            self._state.camera_caster(executor, backend, stops, shapes),
            camera,
            sensors.CheckedPoses.of(positions, yaw, pitch, roll),
            light=light,
            boxes=boxes,
            box_colours=box_colours,
            daylight=daylight,
            shadows=shadows,
            dtype=dtype,
        )

    def visibility(
        self,
        eyes: ArrayLike,
        targets: ArrayLike | None = None,
        max_distance: float = math.inf,
        *,
        stops: Stops = None,
        shapes: bool = True,
        through_unloaded: bool = False,
        backend: str | None = None,
    ) -> NDArray[np.bool_]:
        """Tests the line of sight from every eye to every target.

        Args:
            eyes: `[..., 3]`.
            targets: `[..., 3]`. By default the eyes look at each other. If all are in loaded space,
                one ray then answers for both directions.
            max_distance: Beyond this, nothing is seen.

        Returns:
            Flags with the eyes' leading axes, and then the targets'.
        """
        caster = self._numpy_caster(stops, shapes, MarchOptions(through_unloaded, backend=backend))
        return surveys.visibility(caster, eyes, targets, max_distance, self._are_loaded)

    def surface(
        self,
        box: tuple[ArrayLike, ArrayLike] | None = None,
        *,
        covered: bool = False,
        stops: Stops = None,
    ) -> NDArray[np.int32]:
        """Lists the highest floor of each column.

        A floor is a block that stops rays, with no such block right above it.

        Args:
            box: `(low, high)`, to look only among these cells.
            covered: Also gives the floors beneath those, as in caves and houses.
            stops: What counts as ground, as for `raycast`. With `"colliders"` a flower does not.

        Returns:
            `[cell, 3]` cells.
        """
        return self._state.surface(as_corners(box), bool(covered), stops).copy()

    def viewshed(
        self,
        eyes: ArrayLike,
        cells: ArrayLike | None = None,
        max_distance: float = math.inf,
        *,
        height: float = 0.5,
        stops: Stops = None,
        shapes: bool = True,
        through_unloaded: bool = False,
        backend: str | None = None,
    ) -> Survey:
        """Finds which cells' tops can be seen from each eye.

        Args:
            eyes: `[..., 3]`. The values are `[..., cell]`.
            cells: `[cell, 3]` integers. The default is the `surface`, or that of the colliders if
                rays meet those.
            max_distance: Beyond this, nothing is seen.
            height: How far above the middle of a cell's top the point lies that must be seen.

        Returns:
            A flag for each eye and cell.
        """
        caster = self._numpy_caster(stops, shapes, MarchOptions(through_unloaded, backend=backend))
        return surveys.viewshed(caster, eyes, self._surveyed(cells, stops), max_distance, height)

    def sun_hours(
        self,
        cells: ArrayLike | None = None,
        *,
        latitude: float = 0.0,
        day: float | None = None,
        samples: int = 48,
        stops: Stops = None,
        shapes: bool = True,
        backend: str | None = None,
    ) -> Survey:
        """Finds for how many of a day's 24 hours the sun shines on the middle of each cell's top.

        North is -z and east is +x. Unloaded space casts no shadow.

        Args:
            cells: `[cell, 3]` integers. The default is the `surface`, or that of the colliders if
                rays meet those.
            latitude: In degrees north. By default the sun passes straight overhead.
            day: Of the year, from 1 to 366. The default is an equinox.
            samples: The number of rays, at even times from sunrise to sunset.

        Returns:
            The hours for each cell.

        Examples:
            >>> float(floor.sun_hours().value.min())
            12.0
        """
        caster = self._numpy_caster(
            stops, shapes, MarchOptions(through_unloaded=True, backend=backend)
        )
        return surveys.sun_hours(caster, self._surveyed(cells, stops), latitude, day, samples)

    def open_sky(
        self,
        cells: ArrayLike | None = None,
        *,
        samples: int = 128,
        stops: Stops = None,
        shapes: bool = True,
        backend: str | None = None,
    ) -> Survey:
        """Finds the share of the sky's solid angle that is seen from the middle of each cell's top.

        Args:
            cells: `[cell, 3]` integers. The default is the `surface`, or that of the colliders if
                rays meet those.
            samples: The number of rays, spread evenly over the sky.

        Returns:
            A share from 0 to 1 for each cell.
        """
        caster = self._numpy_caster(
            stops, shapes, MarchOptions(through_unloaded=True, backend=backend)
        )
        return surveys.open_sky(caster, self._surveyed(cells, stops), samples)

    def _numpy_caster(self, stops: Stops, shapes: bool, options: MarchOptions) -> Caster:
        return self._state.caster(executor_for(options.backend), options, stops, shapes)

    def _device_caster(self, stops: Stops) -> Caster:
        return self._state.caster(device_executor(backend=None), MarchOptions(), stops)

    @property
    def _player(self) -> movers.UsualPlayer:
        return movers.usual_player(self.rules, self._view.format.game)

    def _named(self, hits: Hits) -> Hits:
        return hits.with_names(self._state.palette.names)

    def _surveyed(self, cells: ArrayLike | None, stops: Stops) -> NDArray[np.int32]:
        if cells is None:
            ground = "colliders" if meets_colliders(stops) else None
            return self._state.surface(EVERYWHERE, covered=False, stops=ground)
        return surveys.as_surveyed_cells(cells)

    def _are_loaded(self, points: np.ndarray) -> bool:
        with self._view.lock:
            return self._state.store.are_loaded(np.floor(points).astype(np.int64))


def view_of(world: World) -> WorldView:
    """Returns the read-only view through which the package's other layers see a world."""
    return world._view
