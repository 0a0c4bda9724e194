"""Relights a region of our own store."""

import copy
from collections.abc import Iterator
from pathlib import Path

from pipelines.formats.zarr.layout import LIGHT, encode_shard, shard_box
from pipelines.formats.zarr.reader import ZarrSource
from pipelines.lighting.relight import relight
from pipelines.saves.tasks import RegionTask, RelightReport
from pipelines.support.errors import FormatError
from pipelines.voxels.boxes import Box, Key, Section, read_box, section_box


class StoreTask(RegionTask[ZarrSource]):
    def _new_files(self, report: RelightReport) -> Iterator[tuple[Path, bytes]]:
        source = self._source
        light: dict[Key, Section] = {}
        damaged: dict[Key, str] = {}
        for box in self._tiles():
            if source.shards_in(box):
                light |= self._relight_tile(box, report, damaged)
        for shard in source.shards_in(source.region_box(self._region)):
            if shard in damaged:
                report.damaged.append(damaged[shard])
                continue
            path = source.shard_path(LIGHT, shard)
            data = encode_shard(LIGHT, read_box(shard_box(shard), lambda key: light.get(key, 0)))
            report.lit += 1
            if not path.is_file() or path.read_bytes() != data:
                report.changed += 1
                yield path, data

    def _relight_tile(
        self, box: Box, report: RelightReport, damaged: dict[Key, str]
    ) -> dict[Key, Section]:
        source = self._source
        loader, around = source.loader(with_light=False), box.widened(source.halo)
        for shard in source.shards_in(around):
            try:
                loader.load_shard(shard, around)
            except FormatError as error:
                damaged[shard] = str(error)
        contents, settings = loader.contents, self._settings
        if contents.store.bounds is None:
            return {}
        report._add_unknown(contents.count_unknown(box))
        table, floor = self._light_table(contents), source.header.bounds.low[1]
        light = relight(contents.store, table, settings.calculation, settings.backend, floor=floor)
        keys = map(tuple, contents.store.index.keys.tolist())
        # A view would keep the light of the whole tile and its halo alive.
        return {key: copy.copy(light.section(key)) for key in keys if section_box(key).meets(box)}
