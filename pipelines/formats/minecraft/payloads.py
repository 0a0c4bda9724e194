"""Minecraft's block entities as payloads, and how each kind of file lists them."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np

from pipelines.formats.minecraft import nbt
from pipelines.formats.minecraft.dimensions import SIDE
from pipelines.formats.minecraft.entity_types import entity_type, is_games_own
from pipelines.formats.minecraft.nbt import Tag
from pipelines.formats.minecraft.outline import COMPOUND, INT, INT_ARRAY, STRING
from pipelines.formats.minecraft.payload_moves import move_tags
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import Cell, Column
from pipelines.voxels.format import Game
from pipelines.voxels.payloads import Move, Payload

PLACEHOLDER = "DUMMY"
"""The game makes the right empty entity of this type when its chunk starts to tick."""

_FRAME = ("id", "x", "y", "z", "keepPacked")
SPONGE_FRAME = (*_FRAME, "Id", "Pos", "ContentVersion")
_BLANK_LINES = ("", '""', '{"text":""}', "null", {"text": ""})
_BLANK_VALUES = {"TransferCooldown": -1, "Color": "black", "color": "black"}
_LINES = ("Text1", "Text2", "Text3", "Text4", "messages", "filtered_messages")


@dataclasses.dataclass(frozen=True)
class MinecraftPayload(Payload):
    """Its bytes are the value of an NBT compound. Its type is empty if no file told it."""

    game = Game.MINECRAFT

    @property
    def is_modded(self) -> bool:
        return ":" in self.type or not self.type

    @property
    def full_type(self) -> str:
        return self.type if ":" in self.type else f"minecraft:{self.type}"

    @property
    def children(self) -> bytes:
        """Its tags, to be put among others."""
        return self.encoded[:-1]

    def tags(self) -> Tag:
        return nbt.read_compound(self.encoded)

    def decode(self) -> dict[str, object]:
        return self.tags().as_tree()

    def is_empty(self) -> bool:
        """Returns whether it holds nothing that a new entity of its type would lack."""
        tree = self.decode()
        return not tree if self.is_modded else _is_blank("", tree)

    def fits(self, block: Block) -> bool:
        """Returns whether the game would keep it in a cell with this block."""
        is_mods = ":" in self.type or not is_games_own(block.name)  # a mod may extend any block
        return is_mods or entity_type(block.name) == self.type

    def after_edit(self, old: Block, new: Block) -> Self | None:
        is_same_type = entity_type(old.name) == entity_type(new.name) == self.type
        return self if is_same_type or old.name == new.name else None

    def moved(self, move: Move) -> tuple[Self, bool]:
        if self.is_modded:
            return self, self.is_empty()
        encoded, is_exact = move_tags(self.type, self.encoded, move)
        return dataclasses.replace(self, encoded=encoded), is_exact


def _is_blank(name: str, value: object) -> bool:
    if name in _LINES:
        return all(line in _BLANK_LINES for line in (value if isinstance(value, list) else [value]))
    if isinstance(value, dict):
        return "LootTable" not in value and all(_is_blank(*pair) for pair in value.items())
    if isinstance(value, list):
        return all(_is_blank("", item) for item in value)
    if isinstance(value, np.ndarray):
        return not value.any()
    return not value or value == _BLANK_VALUES.get(name)


def payload_of(
    entry: Tag, kind: str, version: int, frame: tuple[str, ...] = _FRAME
) -> MinecraftPayload:
    """Takes an entity's own tags from a compound that may also have its type and position."""
    own = (tag.encoded for name, tag in entry.children.items() if name not in frame)
    return MinecraftPayload(kind.removeprefix("minecraft:"), version, nbt.compound(own))


def text_of(entry: Tag, name: str) -> str:
    tag = entry.children.get(name)
    return str(tag.value()) if tag and tag.kind == STRING else ""


def entries_of(listed: bytes) -> Iterator[Tag]:
    """Yields the compounds in a whole named list, each with all of its own children."""
    for value in nbt.compounds_in(listed):
        yield nbt.read_compound(value, depth=1)


def _cell_of(entry: Tag) -> Cell | None:
    """Returns an entry's position. One without any is passed over, as the game does."""
    parts = [entry.children.get(axis) for axis in "xyz"]
    if not all(part and part.kind == INT for part in parts):
        return None
    return tuple(entry.field(axis, int) for axis in "xyz")


def cell_in_chunk(entry: Tag, chunk: Column) -> Cell | None:
    """Returns where an entry lies. The game takes it into its chunk if it names another."""
    if (cell := _cell_of(entry)) is None:
        return None
    return chunk[0] * SIDE + cell[0] % SIDE, cell[1], chunk[1] * SIDE + cell[2] % SIDE


def parse_chunk_entities(listed: bytes, chunk: Column, version: int) -> dict[Cell, Payload]:
    placed = ((cell_in_chunk(entry, chunk), entry) for entry in entries_of(listed))
    return {
        cell: payload_of(entry, kind, version)
        for cell, entry in placed
        if cell and (kind := text_of(entry, "id")) not in ("", PLACEHOLDER)
    }


def parse_build_entities(
    listed: bytes, version: int, block_at: Callable[[Cell], str | None]
) -> dict[Cell, Payload]:
    """Reads the list of a Sponge or MCEdit schematic, or of a litematic's region.

    Args:
        listed: The whole named list.
        version: The file's.
        block_at: Returns the name of the block at a cell from the low corner, or None outside.
    """
    payloads: dict[Cell, Payload] = {}
    for entry in entries_of(listed):
        position = entry.children.get("Pos")
        if position and position.kind == INT_ARRAY:
            cell, kind = tuple(entry.field("Pos", np.ndarray).tolist()), text_of(entry, "Id")
            own, frame = _sponge_tags(entry)
        else:
            cell, kind, own, frame = _cell_of(entry) or (), "", entry, _FRAME
        if len(cell) == 3 and (name := block_at(cell)) is not None:
            kind = kind or text_of(own, "id") or type_by_block(name)
            if kind != PLACEHOLDER:
                payloads[cell] = payload_of(own, kind, version, frame)
    return payloads


def type_by_block(name: str) -> str:
    """Returns the type for an entry that has none. That of a mod's block cannot be told."""
    return (entity_type(name) or "") if is_games_own(name) else ""


def _sponge_tags(entry: Tag) -> tuple[Tag, tuple[str, ...]]:
    """Returns the compound with an entry's own tags, and the names in it that are not its own."""
    data = entry.children.get("Data")
    if data and data.kind == COMPOUND and entry.children.keys() <= {"Id", "Pos", "Data"}:
        return data.with_every_child(), _FRAME  # as in version 3
    return entry, SPONGE_FRAME
