"""The heightmap of a world that changes. `jaxcore.column_heights` is the same for a whole one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore import LightTable, Opacity
from jaxcore.light.types import BOTTOM_FACE, NO_HEIGHT, NOT_A_BLOCK
from jaxcore.sections import SIDE, UNLOADED
from pipelines.voxels.boxes import Cell, CellBox, Column, Key, ScatteredCells
from pipelines.voxels.palette import Palette
from pipelines.voxels.store import BlockStore

Heights = NDArray[np.int32]

_EVERY_COLUMN = np.arange(SIDE**2)
_OPEN_SKY = np.full((SIDE, SIDE), NO_HEIGHT, np.int32)
_TOP_FACE = BOTTOM_FACE + 1


class _Shading(NamedTuple):
    """What each id does to the sky. `sealed` is None in a world without shapes."""

    source: LightTable
    shades: NDArray[np.bool_]
    faces: NDArray[np.uint8]
    sealed: NDArray[np.bool_] | None

    @classmethod
    def of(cls, table: LightTable) -> "_Shading":
        opacity = np.full(UNLOADED + 1, NOT_A_BLOCK, np.uint8)
        opacity[: len(table.opacity)] = table.opacity
        faces = np.asarray(table.faces)
        sealed = np.asarray(table.sealed) if faces.any() else None
        return cls(table, opacity < Opacity.TRANSPARENT, faces, sealed)


def under_roof(
    heights: Heights, chunks: Sequence[Column], roof: Mapping[Column, Heights]
) -> Heights:
    """Returns the `[chunk, x, z]` heights of some chunks, raised to their roof."""
    if not roof:
        return heights
    raised = heights.copy()
    for place, chunk in enumerate(chunks):
        np.maximum(raised[place], roof.get(chunk, _OPEN_SKY), out=raised[place])
    return raised


class Heightmap:
    """The height of the sky's lower edge in each column, found for a chunk when first needed.

    An edit takes its chunks' heights out before it writes, and puts the new ones in afterwards.
    So whatever is in `known` is right. Its arrays are replaced, and never written to.

    Attributes:
        known: The heights that have been found, by chunk.
        roof: The heights of blocks that lie above the loaded cells, and were not loaded.
    """

    def __init__(self, store: BlockStore, palette: Palette, roof: dict[Column, Heights]) -> None:
        self.known: dict[Column, Heights] = {}
        self.roof = roof
        self._store, self._palette = store, palette
        self._shading: _Shading | None = None

    def of(self, chunk: Column) -> Heights:
        """Returns a chunk's heights, indexed `[x, z]`."""
        if chunk not in self._store.columns:
            return _OPEN_SKY
        if chunk not in self.known:
            self.known[chunk] = self._scan(chunk, _EVERY_COLUMN).reshape(SIDE, SIDE)
        return self.known[chunk]

    def take(self, chunks: Iterable[Column], find_missing: bool) -> dict[Column, Heights]:
        """Removes the heights of chunks that are about to change, and returns them."""
        wanted = [
            chunk
            for chunk in chunks
            if chunk in self.known or (find_missing and chunk in self._store.columns)
        ]
        former = {chunk: self.of(chunk) for chunk in wanted}
        for chunk in wanted:
            del self.known[chunk]
        return former

    def after_edits(
        self, former: dict[Column, Heights], cells: ScatteredCells, ids: NDArray[np.uint16]
    ) -> None:
        """Works out the new heights from the former ones, after `BlockStore.write_cells`."""
        if not former:
            return
        if len(ids) == 1 and self._leaves_sky(former, cells.boxes()[0].low):
            self.known.update(former)
            return
        shading, numbers = self._table(), {chunk: n for n, chunk in enumerate(former)}
        chunks = cells.spread([numbers.get((x, z), -1) for x, _, z in cells.keys])
        ys = cells.spread([y * SIDE for _, y, _ in cells.keys]) + cells.inner // SIDE % SIDE
        columns = chunks * SIDE**2 + cells.inner // SIDE**2 * SIDE + cells.inner % SIDE
        heights = np.array(list(former.values()))
        tops, shades = heights.take(columns), shading.shades[ids]
        raised = shades & (chunks >= 0)
        np.maximum.at(heights.reshape(-1), columns[raised], ys[raised].astype(np.int32))

        # A clear block may uncover what is below it, or with its shape seal a face.
        in_doubt = ~shades & (chunks >= 0) & (ys == tops if shading.sealed is None else ys >= tops)
        listed = list(former)
        for number in set(chunks[in_doubt].tolist()):
            own = np.unique(columns[in_doubt & (chunks == number)]) % SIDE**2
            heights[number].put(own, self._scan(listed[number], own))
        self.known.update({chunk: heights[n].copy() for chunk, n in numbers.items()})

    def after_load(self, keys: Iterable[Key]) -> None:
        """Drops the roof wherever its block's cell is now loaded, since that cell has the say."""
        for x, y, z in keys if self.roof else ():
            if (roof := self.roof.get((x, z))) is not None:
                xs, zs = np.nonzero(roof // SIDE == y)
                ids = self._columns_of((x, y, z), xs, zs)[np.arange(len(xs)), roof[xs, zs] % SIDE]
                self.roof[x, z] = roof = roof.copy()
                roof[xs[ids != UNLOADED], zs[ids != UNLOADED]] = NO_HEIGHT

    def boxes_between(self, former: dict[Column, Heights]) -> Iterator[CellBox]:
        """Yields for each chunk a box around the cells through which the sky's edge has moved."""
        for (x, z), before in former.items():
            after, levels = self.of((x, z)), self._store.columns.get((x, z))
            if levels and after is not before and (moved := before != after).any():
                (xs, zs), ends = np.nonzero(moved), np.concatenate([before[moved], after[moved]])
                low = x * SIDE + xs.min(), max(ends.min(), min(levels) * SIDE), z * SIDE + zs.min()
                last = x * SIDE + xs.max(), ends.max(), z * SIDE + zs.max()
                yield CellBox(tuple(map(int, low)), tuple(int(end) + 1 for end in last))

    def _leaves_sky(self, former: dict[Column, Heights], cell: Cell) -> bool:
        """Returns whether a cell that was just set is sure to have left its column's height."""
        (x, y, z), (heights,), shading = cell, former.values(), self._table()
        top = heights.item(x % SIDE, z % SIDE)
        if shading.sealed is not None or y <= top:
            return y < top
        section = self._store.section((x // SIDE, y // SIDE, z // SIDE))
        block = section if isinstance(section, int) else section.item(x % SIDE, y % SIDE, z % SIDE)
        return not shading.shades[block]

    def _table(self) -> _Shading:
        table = self._palette.light_table
        if self._shading is None or self._shading.source is not table:
            self._shading = _Shading.of(table)
        return self._shading

    def _scan(self, chunk: Column, columns: np.ndarray) -> Heights:
        """Walks down some columns, numbered by x and then z, until each has met its shade."""
        heights, unshaded = np.full(len(columns), NO_HEIGHT, np.int32), np.arange(len(columns))
        for key in sorted(self._store.sections_of(chunk), reverse=True):
            if self._table().sealed is None and self._store.slots[key] == ~0:
                continue
            shades = self._shades(key, *np.divmod(columns[unshaded], SIDE))
            is_shaded = shades.any(axis=1)
            highest = SIDE - 1 - shades[is_shaded, ::-1].argmax(axis=1)
            heights[unshaded[is_shaded]] = key[1] * SIDE + highest
            unshaded = unshaded[~is_shaded]
            if len(unshaded) == 0:
                break
        return np.maximum(heights, self.roof.get(chunk, _OPEN_SKY).take(columns))

    def _shades(self, key: Key, xs: np.ndarray, zs: np.ndarray) -> NDArray[np.bool_]:
        """Returns which cells of some columns of a section shade the sky, as `[column, y]`."""
        table, ids = self._table(), self._columns_of(key, xs, zs)
        shades = table.shades.take(ids)
        if table.sealed is None:
            return shades
        ceiling = self._columns_of((key[0], key[1] + 1, key[2]), xs, zs)[:, :1]
        above = np.concatenate([ids[:, 1:], ceiling], axis=1)
        under = table.faces[:, BOTTOM_FACE].take(above * (above != UNLOADED))
        top = table.faces[:, _TOP_FACE].take(ids * (ids != UNLOADED))
        return shades | table.sealed[under, top] & (ids != UNLOADED)

    def _columns_of(self, key: Key, xs: np.ndarray, zs: np.ndarray) -> NDArray[np.uint16]:
        section = self._store.section(key)
        if isinstance(section, int):
            return np.full((len(xs), SIDE), section, np.uint16)
        return section[xs, :, zs]
