"""Puts fresh light into a tile of a Hytale region."""

from pipelines.formats.drafts import Lighter
from pipelines.formats.game_drafts import GameTile
from pipelines.formats.hytale.chunk import SECTIONS, HytaleChunk
from pipelines.formats.hytale.codec import ChunkWriter
from pipelines.formats.regions import Slot
from pipelines.support.errors import NewerVersionError
from pipelines.voxels.boxes import columns_around


class HytaleTile(GameTile):
    def read(self) -> bool:
        chunks: dict[Slot, HytaleChunk] = dict(
            self.load(self.draft.source.loader(with_light=False))
        )
        self._known = {slot.place for slot in chunks}
        self._own = {slot: chunk for slot, chunk in chunks.items() if self.selects(slot.place)}
        # The light of Update 7 is valid only with a stamp, whose rule is not known.
        if any(chunk.is_update_7 for chunk in self._own.values()):
            raise NewerVersionError(
                f"{self.path}: its chunks are of Update 7, which is newer than this voxjax can "
                "write light into; they can be opened, and `convert` makes a store of them"
            )
        return bool(self._own)

    def light(self, lighter: Lighter) -> None:
        self._light = lighter.light_in_two_phases(self.contents)

    def write(self) -> None:
        light, writer = self._light, ChunkWriter()
        for slot, chunk in self._own.items():
            keys = [(slot.x, y, slot.z) for y in range(SECTIONS)]
            fields = [kept.get(key, 0) for key in keys for kept in (light.local, light.sections)]
            is_final = self._known.issuperset(columns_around(slot.place))
            self.report.lit += 1
            self.report.rim += not is_final
            data = writer.write(chunk.data, light.heights[slot.place], fields, is_final)
            self.keep_if_changed(slot, data, chunk.data)
