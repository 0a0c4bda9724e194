"""The heightmap of a world that changes. `jaxcore.column_heights` is the same for a whole one."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxcore import LightTable, Opacity
from jaxcore.light.types import BOTTOM_FACE, NO_HEIGHT, NOT_A_BLOCK
from jaxcore.sections import SIDE, UNLOADED
from pipelines.world.boxes import Key, Place, ScatteredCells
from pipelines.world.store import BlockStore

Heights = NDArray[np.int32]

_EVERY_COLUMN = np.arange(SIDE**2)
_OPEN_SKY = np.full((SIDE, SIDE), NO_HEIGHT, np.int32)
_TOP_FACE = BOTTOM_FACE + 1


class Heightmap:
    """A chunk's heights are found when first needed. Its array is replaced, never written."""

    def __init__(self, store: BlockStore, table: LightTable) -> None:
        self.known: dict[Place, Heights] = {}
        self._store = store
        self.set_table(table)

    def set_table(self, table: LightTable) -> None:
        opacity = np.full(UNLOADED + 1, NOT_A_BLOCK, np.uint8)
        opacity[: len(table.opacity)] = table.opacity
        self._shades = opacity < Opacity.TRANSPARENT
        self._faces: Any = np.asarray(table.faces)
        self._sealed = np.asarray(table.sealed) if self._faces.any() else None

    def of(self, chunk: Place) -> Heights:
        """Returns them indexed `[x, z]`."""
        if chunk not in self._store.columns:
            return _OPEN_SKY
        if chunk not in self.known:
            self.known[chunk] = self._scan(chunk, _EVERY_COLUMN).reshape(SIDE, SIDE)
        return self.known[chunk]

    def after_edits(self, cells: ScatteredCells, ids: NDArray[np.uint16]) -> list[Key]:
        """Follows `BlockStore.write_cells`. Returns the sections whose sky has changed."""
        numbers = {
            chunk: n
            for n, chunk in enumerate({(x, z) for x, _, z in cells.keys} & self.known.keys())
        }
        if not numbers:
            return []
        chunks = cells.spread([numbers.get((x, z), -1) for x, _, z in cells.keys])
        ys = cells.spread([y * SIDE for _, y, _ in cells.keys]) + cells.inner // SIDE % SIDE
        columns = chunks * SIDE**2 + cells.inner // SIDE**2 * SIDE + cells.inner % SIDE
        former = np.array([self.known[chunk] for chunk in numbers])
        tops, shades = former.take(columns), self._shades[ids]
        heights, raised = former.copy(), shades & (chunks >= 0)
        np.maximum.at(heights.reshape(-1), columns[raised], ys[raised].astype(np.int32))

        # A clear block may uncover what is below it, or with its shape seal a face.
        in_doubt = ~shades & (chunks >= 0) & (ys == tops if self._sealed is None else ys >= tops)
        places = list(numbers)
        for number in set(chunks[in_doubt].tolist()):
            own = np.unique(columns[in_doubt & (chunks == number)]) % SIDE**2
            heights[number].put(own, self._scan(places[number], own))
        moved = np.flatnonzero((heights != former).any(axis=(1, 2))).tolist()
        return [key for n in moved for key in self._replace(places[n], heights[n].copy())]

    def after_loads(self, chunks: Iterable[Place]) -> list[Key]:
        """Follows any change to these chunks, and returns what `after_edits` does."""
        known = [chunk for chunk in chunks if chunk in self.known]
        fresh = (self._scan(chunk, _EVERY_COLUMN).reshape(SIDE, SIDE) for chunk in known)
        sections = [key for pair in zip(known, fresh, strict=True) for key in self._replace(*pair)]
        for chunk in known:
            if chunk not in self._store.columns:
                del self.known[chunk]
        return sections

    def _replace(self, chunk: Place, heights: Heights) -> list[Key]:
        former, self.known[chunk] = self.known[chunk], heights
        moved = former != heights
        if not moved.any():
            return []
        ends = np.concatenate([former[moved], heights[moved]]) // SIDE
        between = range(ends.min(), ends.max() + 1)
        return [key for key in self._store.sections_of(chunk) if key[1] in between]

    def _scan(self, chunk: Place, columns: NDArray[Any]) -> Heights:
        """Walks down some columns, numbered by x and then z, until each has met its shade."""
        heights, open_places = np.full(len(columns), NO_HEIGHT, np.int32), np.arange(len(columns))
        for key in sorted(self._store.sections_of(chunk), reverse=True):
            if self._sealed is None and self._store.slots[key] == ~0:
                continue
            shades = self._shading(key, *np.divmod(columns[open_places], SIDE))
            is_shaded = shades.any(axis=1)
            highest = SIDE - 1 - shades[is_shaded, ::-1].argmax(axis=1)
            heights[open_places[is_shaded]] = key[1] * SIDE + highest
            open_places = open_places[~is_shaded]
            if len(open_places) == 0:
                break
        return heights

    def _shading(self, key: Key, xs: NDArray[Any], zs: NDArray[Any]) -> NDArray[np.bool_]:
        """Returns which cells of some columns of a section shade the sky, as `[column, y]`."""
        ids = self._columns_of(key, xs, zs)
        shades = self._shades.take(ids)
        if self._sealed is None:
            return shades
        ceiling = self._columns_of((key[0], key[1] + 1, key[2]), xs, zs)[:, :1]
        above = np.concatenate([ids[:, 1:], ceiling], axis=1)
        under = self._faces[:, BOTTOM_FACE].take(above * (above != UNLOADED))
        top = self._faces[:, _TOP_FACE].take(ids * (ids != UNLOADED))
        return shades | self._sealed[under, top] & (ids != UNLOADED)

    def _columns_of(self, key: Key, xs: NDArray[Any], zs: NDArray[Any]) -> NDArray[np.uint16]:
        section = self._store.section(key)
        if isinstance(section, int):
            return np.full((len(xs), SIDE), section, np.uint16)
        return section[xs, :, zs]
