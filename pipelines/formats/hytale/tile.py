"""Puts fresh light into a tile of a Hytale region."""

from pipelines.formats.drafts import Lighter
from pipelines.formats.game_drafts import GameDraft, GameTile
from pipelines.formats.games import GameLoader
from pipelines.formats.hytale.chunk import SECTIONS, HytaleChunk
from pipelines.formats.hytale.codec import ChunkWriter
from pipelines.formats.regions import Slot
from pipelines.support.errors import NewerVersionError
from pipelines.voxels.boxes import Box


class HytaleTile(GameTile[HytaleChunk]):
    def __init__(self, draft: GameDraft, box: Box) -> None:
        super().__init__(draft, box)
        self._source, self._writer = draft.source, ChunkWriter()

    def loader(self) -> GameLoader:
        return self._source.loader(with_light=False)

    def accepts_light(self, chunk: HytaleChunk) -> bool:
        if chunk.is_update_7:  # its light is valid only with a stamp, whose rule is not known
            raise NewerVersionError(
                f"{self.path}: its chunks are of Update 7, which is newer than this voxjax can "
                "write light into; they can be opened, and `convert` makes a store of them"
            )
        return True

    def light(self, lighter: Lighter) -> None:
        self._light = lighter.light_in_two_phases(self.contents)

    def encode(self, slot: Slot, chunk: HytaleChunk, is_final: bool) -> bytes:
        light, keys = self._light, [(slot.x, y, slot.z) for y in range(SECTIONS)]
        fields = [kept.get(key, 0) for key in keys for kept in (light.local, light.sections)]
        return self._writer.write(chunk.data, light.heights[slot.place], fields, is_final)
