"""The light and the heightmaps that the Hytale server stored."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore.sections import SIDE
from pipelines.formats.binary import Cursor
from pipelines.formats.hytale.chunk import SECTIONS, StoredField, decode_fields
from pipelines.formats.hytale.heights import decode_heights
from pipelines.formats.hytale.tree import decode_tree
from pipelines.support.errors import reading
from pipelines.voxels.boxes import Column, Key, Section, as_box, read_box, read_columns
from pipelines.voxels.stored_light import StoredLight, Validity


class HytaleLight(StoredLight):
    """Both of the server's light fields, and its heights. `light` gives the global field."""

    side = SIDE

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._local: dict[Key, StoredField] = {}
        self._global: dict[Key, StoredField] = {}
        self._heights: dict[Column, bytes] = {}

    def local_light(self, low: ArrayLike, high: ArrayLike) -> NDArray[np.uint16]:
        """Returns the light that each section has from its own lamps and sky."""
        return read_box(as_box(low, high), lambda key: self._decode(self._local, key))

    def heights(self, low: ArrayLike, high: ArrayLike) -> NDArray[np.int16]:
        """Returns the stored heights over a box, indexed `[x, z]`; 0 where no chunk was read."""
        return read_columns(as_box(low, high), self._heights_of, np.int16)

    def _heights_of(self, chunk: Column) -> Any:
        return decode_heights(Cursor(self._heights[chunk])) if self._heights.get(chunk) else 0

    def _add_heights(self, x: int, z: int, heightmap: bytes) -> None:
        self._heights[x, z] = heightmap

    def _add_fields(self, key: Key, light: bytes) -> None:
        self._local[key], self._global[key] = decode_fields(Cursor(light))

    def _validities(self) -> Iterator[tuple[Key, Validity]]:
        return ((key, _validity_of(field)) for key, field in self._global.items())

    def _count_with_local_light(self) -> int:
        return sum(_validity_of(field) is Validity.VALID for field in self._local.values())

    def _has_local_light(self, key: Key) -> bool:
        return _validity_of(self._local.get(key, StoredField())) is Validity.VALID

    def _span(self, x: int, z: int) -> range:
        return range(SECTIONS)

    def _section(self, key: Key) -> Section:
        return self._decode(self._global, key)

    def _decode(self, fields: dict[Key, StoredField], key: Key) -> Section:
        tree = fields.get(key, StoredField()).tree
        if tree is None:
            return 0
        x, y, z = key
        path = self._folder / f"{x >> 5}.{z >> 5}.region.bin"
        with reading(f"{path}: chunk ({x}, {z}): section {y}"):
            return decode_tree(tree)


def _validity_of(field: StoredField) -> Validity:
    if field.tree is None and field.change_id == 0:
        return Validity.NEVER_LIT
    return Validity.VALID if field.change_id == field.counter else Validity.OUTDATED
