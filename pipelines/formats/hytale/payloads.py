"""What a Hytale cell has beside its state: components, support, a chance and its fluid's level."""

import dataclasses
import json
import struct
from collections.abc import Mapping
from typing import Self

from jaxcore.sections import SIDE
from pipelines.formats.trees import Tree
from pipelines.support.errors import FormatError
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import Cell, Column
from pipelines.voxels.format import Game
from pipelines.voxels.payloads import Payload

COMPONENTS, SUPPORT, CHANCE, LEVEL = "components", "support", "chance", "level"
KEEPS_BLOCK = "keeps_block"  # the prefab lists the cell's fluid, and no block

_STATE_MARK = "_State_Definitions_"
_COMPONENT_LIST = b"\x03BlockComponents\0"
_EMPTY_DOCUMENT = b"\5\0\0\0\0"


@dataclasses.dataclass(frozen=True)
class HytalePayload(Payload):
    """Its bytes are a JSON object, with components in the extended JSON of a prefab."""

    game = Game.HYTALE

    @classmethod
    def of(cls, parts: Mapping[str, object], version: int) -> Self:
        return cls(Game.HYTALE.value, version, json.dumps(parts).encode())

    def decode(self) -> dict[str, object]:
        try:
            return dict(json.loads(self.encoded))
        except (ValueError, TypeError, RecursionError) as error:
            raise FormatError(f"a payload is not a JSON object: {error}") from error

    def leaves_block(self) -> bool:
        return KEEPS_BLOCK.encode() in self.encoded and bool(self.decode().get(KEEPS_BLOCK))

    def after_edit(self, old: Block, new: Block) -> Self | None:
        """Returns what is left of this payload when its cell's block changes.

        The level goes with the fluid, and all else with the block in any of its states.
        """
        is_same_block, is_same_fluid = _owner(old) == _owner(new), old.fluid == new.fluid
        parts = self.decode().items()
        left = {key: v for key, v in parts if (is_same_fluid if key == LEVEL else is_same_block)}
        return self.of(left, self.version) if left else None


def _owner(block: Block) -> str:
    return "" if block.empty else block.name.lstrip("*").partition(_STATE_MARK)[0]


def any_block(block: Block) -> bool:
    """Says that a block may have a payload, since any can have support or a chance."""
    return True


def parse_parts(parts: Mapping[Cell, Tree], version: int) -> dict[Cell, Payload]:
    """Takes each cell's parts as they were read, with components perhaps still in BSON."""
    shared: dict[Payload, Payload] = {}  # most cells have just a level or support
    payloads = {}
    for cell, own in parts.items():
        decoded = {key: from_bson(v) if isinstance(v, bytes) else v for key, v in own.items()}
        payload = HytalePayload.of(decoded, version)
        payloads[cell] = shared.setdefault(payload, payload)
    return payloads


def from_bson(data: bytes) -> Tree:
    """Returns a document as a JSON prefab spells it."""
    import bson
    from bson import json_util

    try:
        return json.loads(
            json_util.dumps(bson.decode(data), json_options=json_util.LEGACY_JSON_OPTIONS)
        )
    except (bson.errors.BSONError, ValueError, RecursionError) as error:
        raise FormatError(f"the BSON of a component or an entity is corrupt: {error}") from error


def components_in(chunk: bytes) -> bytes:
    """Returns the unparsed BSON of a chunk's block components, or nothing if it has none."""
    import bson
    from bson.raw_bson import RawBSONDocument

    place = chunk.rfind(_COMPONENT_LIST)
    if place < 0 or chunk.startswith(_EMPTY_DOCUMENT, place + len(_COMPONENT_LIST)):
        return b""
    try:
        return RawBSONDocument(chunk)["Components"]["BlockComponentChunk"]["BlockComponents"].raw
    except (KeyError, TypeError, AttributeError):
        return b""
    except (bson.InvalidBSON, IndexError, struct.error) as error:
        raise FormatError(f"its BSON is corrupt: {error}") from error


def parse_components(listed: bytes, chunk: Column, version: int) -> dict[Cell, Payload]:
    """Reads what `components_in` gave. Its keys are the cells' indices in the chunk."""
    payloads: dict[Cell, Payload] = {}
    for key, components in from_bson(listed).items():
        if key.isdecimal():
            y, z, x = int(key) // SIDE**2, int(key) // SIDE % SIDE, int(key) % SIDE
            cell = (chunk[0] * SIDE + x, y, chunk[1] * SIDE + z)
            payloads[cell] = HytalePayload.of({COMPONENTS: components}, version)
    return payloads
