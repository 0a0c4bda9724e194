"""The mobs, frames and carts of a Minecraft build, which belong to no cell."""

import math
from collections.abc import Sequence

import numpy as np

from pipelines.formats.minecraft import nbt
from pipelines.formats.minecraft.nbt import Tag
from pipelines.formats.minecraft.outline import COMPOUND, DOUBLE, INT, INT_ARRAY, LIST
from pipelines.formats.minecraft.payloads import entries_of, text_of
from pipelines.voxels.boxes import Cell
from pipelines.voxels.build_record import FreeEntity

_HOOK_TAGS = ("TileX", "TileY", "TileZ")
_FURTHEST_HOOK = 8  # cells from the middle of the largest painting
_FURTHEST = 1e9


def parse_free_entities(lists: Sequence[tuple[bytes, Cell]]) -> list[FreeEntity]:
    """Reads whole named lists, each with the cell that its positions count from.

    An entity's bytes are its own compound, with `id` and with whatever `Pos` it had.
    """
    entities = []
    for listed, origin in lists:
        for entry in entries_of(listed):
            position, own = _point(entry, "Pos") or _point(entry, "pos"), _own_tags(entry)
            if position and (kind := text_of(entry, "Id") or text_of(own, "id")):
                others = (t.encoded for name, t in own.children.items() if name not in ("id", "Id"))
                encoded = nbt.compound([nbt.string_tag("id", kind), *others])
                entities.append(FreeEntity(tuple(np.add(position, origin).tolist()), encoded))
    return entities


def type_of(entity: FreeEntity) -> str:
    return text_of(nbt.read_compound(entity.encoded, depth=1), "id")


def sponge_entry(entity: FreeEntity, offset: Cell) -> bytes:
    """Returns an item of `Entities` for version 2, whose positions are the game's own."""
    own, position = nbt.read_compound(entity.encoded, depth=1), np.add(entity.position, offset)
    tags = {name: tag.encoded for name, tag in own.children.items() if name != "id"}
    tags |= _hook_tags(own, tuple(position.tolist()))
    tags["Pos"] = nbt.doubles_tag("Pos", tuple(position.tolist()))
    return nbt.compound([nbt.string_tag("Id", text_of(own, "id")), *tags.values()])


def _own_tags(entry: Tag) -> Tag:
    """Returns the tag that holds an entity's own data.

    A structure keeps them in `nbt`, and version 3 of Sponge in `Data`.
    """
    is_wrapper = entry.children.keys() <= {"Id", "Pos", "Data", "pos", "blockPos", "nbt"}
    inner = entry.children.get("nbt") or entry.children.get("Data")
    return inner.with_every_child() if is_wrapper and inner and inner.kind == COMPOUND else entry


def _point(holder: Tag, name: str) -> tuple[float, ...] | None:
    tag = holder.children.get(name)
    if not (tag and tag.kind == LIST and tag.item_kind == DOUBLE and len(tag.items) == 3):
        return None
    point = tuple(holder.field(name, list))
    return point if all(abs(part) < _FURTHEST for part in point) else None


def _hook_tags(own: Tag, position: tuple[float, ...]) -> dict[str, bytes]:
    """Moves the cell that a frame or a painting hangs in. Some tools leave it where it once was."""
    kinds = [tag.kind if (tag := own.children.get(name)) else None for name in _HOOK_TAGS]
    packed = own.children.get("block_pos")
    if kinds == [INT] * 3:
        hook = np.array([own.field(name, int) for name in _HOOK_TAGS])
    elif packed and packed.kind == INT_ARRAY and len(own.field("block_pos", np.ndarray)) == 3:
        hook = own.field("block_pos", np.ndarray)
    else:
        return {}
    reach = hook - np.array(_point(own, "Pos") or (math.inf,) * 3)
    is_in_step = np.abs(reach).max() < _FURTHEST_HOOK
    cell = (np.rint(position + reach) if is_in_step else np.floor(position)).astype(int).tolist()
    if kinds == [INT] * 3:
        return {name: nbt.int_tag(name, part) for name, part in zip(_HOOK_TAGS, cell, strict=True)}
    return {"block_pos": nbt.int_array_tag("block_pos", cell)}
