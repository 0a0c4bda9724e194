"""Puts fresh light into a tile of a Minecraft region."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from jaxcore.light.types import FULL_LEVEL, FULL_SKY
from jaxcore.sections import SIDE as OUR_SIDE
from pipelines.formats.drafts import Lighter
from pipelines.formats.game_drafts import GameDraft, GameTile
from pipelines.formats.minecraft import table, versions
from pipelines.formats.minecraft.batch import HEIGHTS, ORDER, LightSlots
from pipelines.formats.minecraft.chunk import SIDE, Chunk
from pipelines.formats.minecraft.light import MinecraftLight
from pipelines.formats.minecraft.writer import PackedLight, encode_with_light, pack_light
from pipelines.formats.regions import Slot
from pipelines.voxels.boxes import CellBox, Column, Section, box_at, read_box
from pipelines.voxels.world_light import WorldLight

if TYPE_CHECKING:
    from pipelines.formats.minecraft.source import MinecraftSource

# The bits of light that are set in a level of 2 or more, which reaches the next cell.
_SPREADING, _SPREADING_FROM_LAMPS = 0xEEEE, 0x0EEE


class MinecraftTile(GameTile):
    """Works on a table of its chunks. Those that the native code declined are also kept whole."""

    def __init__(self, source: MinecraftSource, draft: GameDraft, box: CellBox) -> None:
        super().__init__(draft, box)
        self._source, self._loader = source, source.loader(with_light=False)
        self._loader.batches = []
        self._in_python: dict[Column, tuple[Slot, Chunk]] = {}
        self._is_sure: NDArray[np.bool_] | bool = True

    def read(self) -> bool:
        for slot, chunk in self.load(self._loader):
            self._in_python[slot.place] = slot, chunk
        rows = self._rows = self._loader.chunks()
        if len(unfinished := self._loader.unfinished):
            self.report.unfinished += int(self.are_selected(*unfinished.T).sum())
        if not len(rows):
            return False
        is_selected = self.are_selected(rows["x"], rows["z"])
        is_too_old = rows["is_finished"] & (rows["version"] < versions.MODERN_LIGHT)
        self.report.unfinished += int(np.sum(is_selected & ~rows["is_finished"]))
        self.report.too_old += int(np.sum(is_selected & is_too_old))
        self._is_own = is_selected & rows["is_finished"] & ~is_too_old
        self._is_final = table.are_final(rows)
        return bool(self._is_own.any())

    def spare(self, learnt: Collection[int], guessed: Collection[int]) -> None:
        rows = self._rows
        is_in_doubt = table.any_around(rows, self._have_any(guessed))
        # On the rim the game may have known blocks that we do not, so its light is the better one.
        is_on_rim = ~self._is_final & table.any_around(rows, self._have_any(learnt))
        is_kept = self._is_own & rows["is_lit"] & (is_in_doubt | is_on_rim)
        if is_kept.any():
            stored = self._stored_light()
            is_kept[is_kept] = [not self._only_brightens(row, stored) for row in rows[is_kept]]
        self._is_own &= ~is_kept
        self.report.kept += int(is_kept.sum())
        self.report.guessed += int(np.sum(self._is_own & is_in_doubt))
        self._is_sure = ~is_in_doubt

    def light(self, lighter: Lighter) -> None:
        self._within, self._beyond = lighter.light(self.contents), None
        if self._lets_light_out():  # the game also lights a section beyond each end of the world
            for box in self._boxes_beyond():
                self.contents.store.fill(box, 0)
            self._beyond = lighter.light(self.contents)

    def write(self) -> None:
        rows, orders = self._rows[self._is_own], self._orders()[self._is_own]
        self.report.lit += len(rows)
        self.report.rim += int(np.sum(self._is_own & ~self._is_final))
        kinds = collections.Counter(
            zip(rows["version"].tolist(), orders["is_final"].tolist(), strict=True)
        )
        discards = self._source.dimension.discards_light
        self.report.lost_on_upgrade += sum(n for kind, n in kinds.items() if discards(*kind))
        grids = (
            LightSlots(self._within.sections),
            LightSlots(self._beyond and self._beyond.sections),
        )
        for number, batch in enumerate(self._loader.batches or ()):
            if len(own := orders[rows["batch"] == number]):
                places, blobs = own[["x", "z"]].tolist(), batch.write(own, *grids)
                self.draft.changed.update(
                    itertools.compress(zip(places, blobs, strict=True), blobs)
                )
        for order in orders[rows["batch"] == table.IN_PYTHON]:
            self._write_in_python(order)

    def _orders(self) -> np.ndarray:
        rows, orders = self._rows, np.zeros(len(self._rows), ORDER)
        for name in ("x", "z", "bottom", "top", "has_sky"):
            orders[name] = rows[name]
        orders["chunk"], orders["is_final"] = rows["number"], self._is_final & self._is_sure
        orders["is_near"] = table.near_sections(rows)
        for version in np.unique(rows["version"]).tolist():
            is_papers = (rows["version"] == version) & (orders["is_final"] > 0)
            orders["paper_version"][is_papers] = versions.paper_light_version(version) or 0
        return orders

    def _write_in_python(self, order: np.void) -> None:
        slot, chunk = self._in_python[int(order["x"]), int(order["z"])]
        heights = itertools.compress(HEIGHTS, order["is_near"])
        light = {y: self._light_of(chunk, y) for y in heights}
        has_sky, is_final = bool(order["has_sky"]), bool(order["is_final"])
        data = encode_with_light(chunk, light, has_sky=has_sky, is_final=is_final)
        self.keep_if_changed(slot, data, chunk.data)

    def _light_of(self, chunk: Chunk, y: int) -> PackedLight:
        light = self._within if y in chunk.span else self._beyond
        if light is None:
            return pack_light(FULL_SKY if y >= chunk.span.stop else 0)
        return pack_light(_cube(light, chunk.x, y, chunk.z))

    def _stored_light(self) -> MinecraftLight:
        loader = self._source.loader(with_light=True)
        collections.deque(loader.load_chunks(self.box.widened(SIDE)), maxlen=0)
        assert loader.stored is not None
        return loader.stored

    def _only_brightens(self, row: np.void, stored: MinecraftLight) -> bool:
        """Returns whether our light is brighter than the game's somewhere, and nowhere darker."""
        x, z, bottom, top = (int(row[name]) for name in ("x", "z", "bottom", "top"))
        if not stored._stores_any_light(x, z):
            return True  # as converters leave a chunk: it claims to be lit, and has nothing to lose
        box = box_at((x * SIDE, bottom * SIDE, z * SIDE), (SIDE, (top - bottom) * SIDE, SIDE))
        theirs = stored._read(box)
        ours = stored._as_kept((x, bottom, z), read_box(box, self._within.section))
        channels = (FULL_LEVEL, FULL_SKY)
        is_darker = any(np.any(ours & bits < theirs & bits) for bits in channels)
        return not is_darker and not np.array_equal(ours, theirs)

    def _have_any(self, ids: Collection[int]) -> NDArray[np.bool_]:
        """Returns for each chunk whether it holds one of some ids."""
        found = self.contents.store.columns_with(ids, side=SIDE)
        return np.array([place in found for place in self._rows[["x", "z"]].tolist()])

    def _lets_light_out(self) -> bool:
        """Returns whether light leaves the world's height where the game would keep it."""
        spans = np.unique(np.c_[self._rows["bottom"], self._rows["top"]], axis=0).tolist()
        if len(spans) > 1:
            return True  # sideways, from the taller chunks
        ((bottom, top),) = spans
        ends = ((bottom * SIDE, _SPREADING), (top * SIDE - 1, _SPREADING_FROM_LAMPS))
        return any(
            _bits_in_layer(self._within.section((x, y // OUR_SIDE, z)), y % OUR_SIDE) & spreading
            for y, spreading in ends
            if self._rows["is_filled"][:, y // SIDE - HEIGHTS.start].any()
            for x, z in self.contents.store.columns
        )

    def _boxes_beyond(self) -> Iterator[CellBox]:
        """Yields the sections below and above the chunks, four at once where they are level."""
        columns = collections.defaultdict[tuple[int, ...], list[Column]](list)
        for x, z, bottom, top in self._rows[["x", "z", "bottom", "top"]].tolist():
            columns[x >> 1, z >> 1, bottom, top].append((x, z))
        for (_, _, bottom, top), chunks in columns.items():
            corners, side = ([min(chunks)], OUR_SIDE) if len(chunks) == 4 else (chunks, SIDE)
            for (x, z), y in itertools.product(corners, (bottom - 1, top)):
                yield box_at((x * SIDE, y * SIDE, z * SIDE), (side, SIDE, side))


def _bits_in_layer(light: Section, y: int) -> int:
    return light if isinstance(light, int) else int(np.bitwise_or.reduce(light[:, y], axis=None))


def _cube(light: WorldLight, x: int, y: int, z: int) -> Section:
    """Returns one of the game's sections, which is an eighth of one of ours."""
    section = light.section((x >> 1, y >> 1, z >> 1))
    if isinstance(section, int):
        return section
    return section.reshape(2, SIDE, 2, SIDE, 2, SIDE)[x & 1, :, y & 1, :, z & 1]
