"""Reads a store into a world's contents."""

import contextlib
import copy
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SECTION_SHAPE, SIDE, UNLOADED
from pipelines.formats.drafts import Draft, Selection
from pipelines.formats.report import RelightReport
from pipelines.formats.source import Loader, Source
from pipelines.formats.zarr import layout
from pipelines.formats.zarr.documents import decode_heights, read_payloads, read_unread
from pipelines.formats.zarr.draft import StoreDraft
from pipelines.formats.zarr.header import encode_header, read_header
from pipelines.formats.zarr.layout import (
    BLOCKS,
    LIGHT,
    METADATA,
    PAYLOADS,
    UNREAD,
    shard_box,
    shard_path,
)
from pipelines.support.errors import FormatError, reading
from pipelines.support.files import walk
from pipelines.support.work import Progress, silent
from pipelines.voxels.boxes import (
    EVERYWHERE,
    CellBox,
    Column,
    Key,
    Section,
    columns_around,
    pieces,
    section_box,
)
from pipelines.voxels.contents import Contents, LightRecord
from pipelines.voxels.format import Format
from pipelines.voxels.store import BlockStore
from pipelines.voxels.stored_light import StoredLight, Validity


class ZarrSource(Source):
    region_side = 512
    chunk_side = layout.SHARD_SHAPE[0]
    halo = SIDE
    holds_light = holds_definitions = True
    marks_of_a_world = (METADATA,)

    def __init__(self, path: Path) -> None:
        self.folder = path
        layout.readable_path(path)
        header = read_header(path)
        self.header = header._replace(shards=[], light=None)  # tasks carry a copy
        self.light_record, self.floor = header.light, header.bounds.low[1]
        self._shards_at: dict[Column, list[Key]] = {}
        for shard in header.shards:
            x, _, z = shard_box(shard).low
            region = (x // self.region_side, z // self.region_side)
            self._shards_at.setdefault(region, []).append(shard)

    def regions(self) -> list[Column]:
        return list(self._shards_at)

    def near(self, region: Column) -> Self:
        fewer = copy.copy(self)
        if record := self.light_record:
            nearby = self.region_box(region).widened(self.region_side)
            outdated = [key for key in record.outdated if section_box(key).meets(nearby)]
            fewer.light_record = record._replace(outdated=outdated)
        around = [place for place in columns_around(region) if place in self._shards_at]
        fewer._shards_at = {place: self._shards_at[place] for place in around}
        shards = set(fewer.shards_in(EVERYWHERE))
        documents = {name: shards & own for name, own in self.header.documents.items()}
        roof = self.roof_over(self.region_box(region).widened(self.region_side))
        fewer.header = self.header._replace(documents=documents, roof=roof)
        return fewer

    def loader(self, with_light: bool, with_payloads: bool = False) -> "ZarrLoader":
        return ZarrLoader(self, with_light, with_payloads)

    def find_bounds(self, within: CellBox) -> CellBox | None:
        bounds = self.header.bounds.overlap(within)
        boxes = [shard_box(shard).overlap(bounds) for shard in self.shards_in(bounds)]
        return functools.reduce(CellBox.hull, boxes) if boxes else None

    def draft(
        self, region: Column, selection: Selection, report: RelightReport
    ) -> contextlib.AbstractContextManager[Draft]:
        return contextlib.nullcontext(StoreDraft(self, region, selection, report))

    def changed_since(self, time: float) -> set[Column]:
        files = {shard: self.shard_path(BLOCKS, shard) for shard in self.shards_in(EVERYWHERE)}
        return {(x, z) for (x, _, z), file in files.items() if file.stat().st_mtime >= time}

    def recorded_light(self) -> LightRecord | None:
        return self.light_record

    def record_light(self, record: LightRecord | None) -> dict[Path, bytes]:
        header = read_header(self.folder)
        if header.light == record:
            return {}
        return {self.folder / METADATA: encode_header(header._replace(light=record))}

    def writable_paths(self) -> list[Path]:
        return list(walk(self.folder))

    def shards_in(self, box: CellBox) -> list[Key]:
        every = (shard for shards in self._shards_at.values() for shard in shards)
        return [shard for shard in every if shard_box(shard).meets(box)]

    def roof_over(self, box: CellBox) -> dict[Column, str]:
        xs, _, zs = box.in_units_of(SIDE)
        return {(x, z): text for (x, z), text in self.header.roof.items() if x in xs and z in zs}

    def shard_path(self, array: str, shard: Key) -> Path:
        return self.folder / shard_path(array, self.header.index_of(shard))


class ZarrLoader(Loader):
    def __init__(self, source: ZarrSource, with_light: bool, with_payloads: bool) -> None:
        self._source, header = source, source.header
        self._documents = header.documents if with_payloads else {}
        self._arrays = {name: self._open(name) for name in (BLOCKS, LIGHT)[: 1 + with_light]}
        self._stored = _SavedLight(header.bounds, source.light_record) if with_light else None
        self.contents = Contents(
            BlockStore(),
            list(header.blocks),
            header.rules,
            Format("voxjax"),
            header.calculation,
            self._stored,
            dict(header.unknown),
            build=header.build,
            states_read=header.states_read,
        )

    def load(self, box: CellBox, progress: Progress = silent) -> None:
        shards = self._source.shards_in(box)
        # The light of a part is not what lighting that part would give.
        is_whole = box.holds(self._source.header.bounds)
        self.contents.light = self._source.light_record if is_whole else None
        for done, shard in enumerate(shards, 1):
            try:
                self.load_shard(shard, box)
            except FormatError as error:
                self._skip(error, self._source.skips_damage)
                self.contents.light = None
            progress(done, len(shards))

    def load_shard(self, shard: Key, box: CellBox) -> None:
        """Loads the part of a shard that is in the box; none of it if it is damaged."""
        part = shard_box(shard).overlap(box).overlap(self._source.header.bounds)
        if part.is_empty:
            return
        ids, states = self._read(BLOCKS, shard, part), len(self.contents.blocks)
        highest = int((ids + np.uint16(1)).max()) - 1  # unloaded wraps around to the bottom
        if highest >= states:
            place = self._source.shard_path(BLOCKS, shard)
            raise FormatError(f"{place}: id {highest} is outside the table of {states} blocks")
        paths = {
            n: self._source.shard_path(n, shard) for n, s in self._documents.items() if shard in s
        }
        payloads = read_payloads(paths[PAYLOADS]) if PAYLOADS in paths else None
        unread = read_unread(paths[UNREAD]) if UNREAD in paths else {}
        with reading(self._source.folder / METADATA):
            roof = {at: decode_heights(text) for at, text in self._source.roof_over(part).items()}
        self.contents.roof.update(roof)
        if self._stored is not None:
            self._stored.add(part, self._read(LIGHT, shard, part), ids)
        if payloads:
            self.contents.payloads.add(payloads, part)
        for key, flags in unread.items():
            self.contents.unread.set(key, flags)
        self.contents.store.write_sparse(part.low, ids)

    def _open(self, name: str) -> Any:
        with reading(self._source.folder / name):
            try:
                array = layout.open_array(self._source.folder / name)
            except ValueError as error:
                raise FormatError(_without_details(error)) from error
            shape, shard_shape = self._source.header.array_box.shape, layout.SHARD_SHAPE
            found = (array.dtype.numpy_dtype, array.shape, array.chunk_layout.write_chunk.shape)
            if found != (np.uint16, shape, shard_shape):
                raise FormatError(f"it must be uint16 of shape {shape}, in shards of {shard_shape}")
        return array

    def _read(self, name: str, shard: Key, part: CellBox) -> NDArray[np.uint16]:
        path = self._source.shard_path(name, shard)
        if not path.is_file():
            raise FormatError(f"{path}: the shard is missing")
        try:
            return self._arrays[name][part.index_in(self._source.header.array_box)].read().result()
        except ValueError as error:
            raise FormatError(f"{path}: the shard is corrupt: {_without_details(error)}") from error


class _SavedLight(StoredLight):
    side = SIDE

    def __init__(self, bounds: CellBox, record: LightRecord | None) -> None:
        self._has_record = record is not None
        self._outdated = set(record.outdated if record else ())
        self._heights = bounds.in_units_of(SIDE)[1]
        self._sections: dict[Key, Section] = {}

    def add(self, box: CellBox, light: NDArray[np.uint16], ids: NDArray[np.uint16]) -> None:
        for key, in_section, in_box in pieces(box):
            if ids[in_box].min() != UNLOADED:
                cells = np.broadcast_to(np.uint16(self._section(key)), SECTION_SHAPE).copy()
                cells[in_section] = light[in_box]
                self._sections[key] = cells.item(0) if cells.min() == cells.max() else cells

    def _validities(self) -> Iterator[tuple[Key, Validity]]:
        was_lit = self._has_record or any(map(np.any, self._sections.values()))
        usual = Validity.VALID if was_lit else Validity.NEVER_LIT
        for key in self._sections:
            yield key, Validity.OUTDATED if key in self._outdated else usual

    def _span(self, x: int, z: int) -> range:
        return self._heights

    def _section(self, key: Key) -> Section:
        return self._sections.get(key, 0)


def _without_details(error: ValueError) -> str:
    """Returns the part of an error's message that users can act on.

    TensorStore ends its messages with its own source lines and the whole spec.
    """
    return str(error).partition(" [")[0]
