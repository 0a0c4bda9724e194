"""Relights a Hytale region."""

from collections.abc import Iterator

from pipelines.formats.hytale.chunk import SECTIONS
from pipelines.formats.hytale.codec import ChunkWriter
from pipelines.formats.hytale.reader import HytaleSource
from pipelines.formats.regions import Slot
from pipelines.lighting.relight import relight_for_server
from pipelines.saves.games_task import GameTask, Tile
from pipelines.saves.tasks import RelightReport


class HytaleTask(GameTask[HytaleSource]):
    def _encode(self, tile: Tile, report: RelightReport) -> Iterator[tuple[Slot, bytes, bool]]:
        settings, table = self._settings, self._light_table(tile.contents)
        light = relight_for_server(
            tile.contents.store, table, settings.calculation, settings.backend
        )
        writer = ChunkWriter()
        for slot, chunk in tile.own.items():
            keys = [(slot.x, y, slot.z) for y in range(SECTIONS)]
            fields = [kept.get(key, 0) for key in keys for kept in (light.local, light.sections)]
            heights, is_final = light.heights[slot.place], tile.is_final(slot.place)
            yield slot, writer.write(chunk.data, heights, fields, is_final), is_final
