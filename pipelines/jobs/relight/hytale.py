"""Relights a Hytale region."""

from collections.abc import Iterator

from pipelines.formats.hytale.chunk import SECTIONS
from pipelines.formats.hytale.reader import HytaleSource
from pipelines.formats.hytale.writer import encode_with_light
from pipelines.formats.regions import Slot
from pipelines.jobs.relight.games import GameTask, Tile
from pipelines.lighting.relight import relight_for_server


class HytaleTask(GameTask):
    def _encode(self, source: HytaleSource, tile: Tile) -> Iterator[tuple[Slot, bytes | None]]:
        settings, table = self._settings, self._light_table(tile.contents)
        light = relight_for_server(
            tile.contents.store, table, settings.calculation, settings.backend
        )
        for slot in list(tile.own):
            keys = [(slot.x, y, slot.z) for y in range(SECTIONS)]
            fields = [(light.local.section(key), light.whole.section(key)) for key in keys]
            heights, is_final = light.heights[slot.place], tile.is_final(slot.place)
            yield slot, encode_with_light(tile.own.pop(slot), heights, fields, is_final)
