"""Rewrites the light of a region of our own store."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pipelines.formats.drafts import Draft, Lighter, Selection, Tile
from pipelines.formats.report import RelightReport
from pipelines.formats.zarr.layout import LIGHT, encode_shard, shard_box
from pipelines.support.errors import FormatError
from pipelines.voxels.boxes import CellBox, Column, Key, Section, read_box, section_box, tiles_of

if TYPE_CHECKING:
    from pipelines.formats.zarr.reader import ZarrSource


class StoreDraft(Draft):
    """Gathers the light of a region's sections, and the shards that cannot be read."""

    def __init__(
        self, source: ZarrSource, region: Column, selection: Selection, report: RelightReport
    ) -> None:
        self.source, self.report, self._box = source, report, source.region_box(region)
        shards = source.shards_in(self._box)
        self._shards = [key for key in shards if selection is None or key[::2] in selection]
        self.light: dict[Key, Section] = {}
        self.damaged: dict[Key, str] = {}

    def tiles(self, size: int) -> Iterator[Tile]:
        for box in tiles_of(self._box, size):
            if any(shard_box(shard).meets(box) for shard in self._shards):
                yield _StoreTile(self, box)

    def changed_files(self) -> Iterator[tuple[Path, bytes]]:
        for shard in self._shards:
            if shard in self.damaged:
                self.report.damaged.append(self.damaged[shard])
                continue
            path = self.source.shard_path(LIGHT, shard)
            cells = read_box(shard_box(shard), lambda key: self.light.get(key, 0))
            data = encode_shard(LIGHT, cells)
            self.report.lit += 1
            if not path.is_file() or path.read_bytes() != data:
                self.report.changed += 1
                yield path, data


class _StoreTile(Tile):
    def __init__(self, draft: StoreDraft, box: CellBox) -> None:
        super().__init__(box, draft.source.folder, draft.report)
        self._draft, self._source = draft, draft.source

    def read(self) -> bool:
        loader, around = self._source.loader(with_light=False), self.box.widened(self._source.halo)
        for shard in self._source.shards_in(around):
            try:
                loader.load_shard(shard, around)
            except FormatError as error:
                self._draft.damaged[shard] = str(error)
        self.contents = loader.contents
        return self.contents.store.bounds is not None

    def light(self, lighter: Lighter) -> None:
        self._light = lighter.light(self.contents, floor=self._source.floor)

    def write(self) -> None:
        for key in self.contents.store.slots:
            if section_box(key).meets(self.box):
                # A view would keep the light of the whole tile and its halo alive.
                self._draft.light[key] = copy.copy(self._light.section(key))
