"""Writes a Sponge schematic of version 2, which WorldEdit 7 and FAWE read."""

import gzip
import struct
from collections.abc import Iterator, Mapping
from typing import BinaryIO

import numpy as np

from jaxcore.sections import UNLOADED
from pipelines.formats.build import Build
from pipelines.formats.losses import Losses
from pipelines.formats.minecraft import free_entities, nbt, states, versions
from pipelines.formats.minecraft.legal import first_version_of, spelled_for, survives_upgrade
from pipelines.formats.minecraft.outline import BYTE_ARRAY, COMPOUND, LIST, SHORT
from pipelines.formats.minecraft.payload_steps import at_version
from pipelines.formats.minecraft.payloads import SPONGE_FRAME, MinecraftPayload
from pipelines.formats.minecraft.schematics import MOST_BYTES, PASTE_OFFSET_TAGS
from pipelines.formats.minecraft.spelling import AIR_STATE, VOID_STATE, State
from pipelines.formats.minecraft.versions import UntranslatableError
from pipelines.formats.minecraft.writable import Precedents, checked_states, without_keys
from pipelines.voxels.build_record import BuildRecord
from pipelines.voxels.format import Game

_LONGEST_SIDE = 0xFFFF
_BIOMES_IN_3D = nbt.named(COMPOUND, "Biomes", b"")  # how those of version 3 begin


def write_schematic(file: BinaryIO, build: Build, losses: Losses) -> None:
    if max(build.box.shape) > _LONGEST_SIDE:
        raise ValueError(f"it can be {_LONGEST_SIDE:,} cells long at most; give a smaller box")
    build.check_sections(low=(0, 0, 0))
    record = build.record_for(Game.MINECRAFT, losses)
    found = _states_of(build, record, losses)
    version = _choose_version(found, build, record)
    low = np.array(build.box.low)
    sizes = zip(("Width", "Height", "Length"), build.box.shape, strict=True)
    paste_offset = low + record.paste_offset if build.source.build else (0, 0, 0)
    metadata = [record.metadata, *map(nbt.int_tag, PASTE_OFFSET_TAGS, paste_offset)]
    lists = {
        "BlockEntities": list(_block_entities(build, version, losses)),
        "Entities": list(_free_entities(build, record, version, losses)),
    }
    tags = [
        nbt.int_tag("Version", 2),
        nbt.int_tag("DataVersion", version),
        nbt.named(COMPOUND, "Metadata", nbt.compound(metadata)),
        *(nbt.named(SHORT, name, struct.pack(">H", size)) for name, size in sizes),
        nbt.int_array_tag("Offset", (low + record.offset).tolist()),
        *_block_tags(build, found, version),
        *(nbt.named(LIST, name, nbt.list_of(COMPOUND, items)) for name, items in lists.items()),
        _biome_tags(build, record, losses),
    ]
    root = nbt.named(COMPOUND, "Schematic", nbt.compound(tags))
    if len(root) > MOST_BYTES:
        raise ValueError(f"it would inflate past {MOST_BYTES >> 20} MiB; give a smaller box")
    file.write(gzip.compress(root, compresslevel=6, mtime=0))


def _states_of(build: Build, record: BuildRecord, losses: Losses) -> dict[int, State]:
    """Returns each id's state. A mod's property stays only on a block that came from its files."""
    precedents = Precedents(build.source.blocks[: build.source.states_read])
    is_newer = (record.version or 0) > versions.LAST_TABULATED
    found = checked_states(build.blocks, precedents, trusts_states=is_newer)
    for block_id, state in found.items():
        if keys := precedents.unseen_keys(state):
            found[block_id] = without_keys(state, keys)
            for cell in build.cells_of(block_id):
                losses.add(
                    f"the {min(keys)} of {state.name}", cell, "the game has no such property"
                )
    return found


def _choose_version(found: Mapping[int, State], build: Build, record: BuildRecord) -> int:
    """Returns the oldest version that loses least, since newer games upgrade a schematic."""
    oldest = max(
        [versions.OLDEST_WRITTEN, record.version or 0, *map(_first_version, found.values())]
    )
    payloads = [each for each in build.payloads.values() if isinstance(each, MinecraftPayload)]
    # Payloads stay in the form that they have, unless another version can take more of them.
    newest_first = sorted(
        {max(oldest, each.version) for each in payloads} or [oldest], reverse=True
    )
    return min(newest_first, key=lambda version: sum(not _can_go(p, version) for p in payloads))


def _first_version(state: State) -> int:
    if not states.is_known(state):
        return 0 if ":" in state.name else versions.POPLARS
    first = first_version_of(state)
    return first if survives_upgrade(state, first, np.inf) else max(first, versions.NETHER_UPDATE)


def _can_go(payload: MinecraftPayload, version: int) -> bool:
    try:
        at_version(payload, version)
    except UntranslatableError:
        return False
    return True


def _block_tags(build: Build, found: Mapping[int, State], version: int) -> list[bytes]:
    has_gaps = bool(build.ids.max() == UNLOADED)
    palette = {str(AIR_STATE): 0}
    indices = {
        block_id: palette.setdefault(str(spelled_for(state, version, version)), len(palette))
        for block_id, state in (dict(found) | ({UNLOADED: VOID_STATE} if has_gaps else {})).items()
    }
    layers = build.numbered(indices, np.uint16).transpose(1, 2, 0)
    cells = b"".join(_varints(layer.ravel()) for layer in layers)
    entries = [nbt.int_tag(text, index) for text, index in palette.items()]
    return [
        nbt.int_tag("PaletteMax", len(palette)),
        nbt.named(COMPOUND, "Palette", nbt.compound(entries)),
        nbt.named(BYTE_ARRAY, "BlockData", struct.pack(">i", len(cells)) + cells),
    ]


def _block_entities(build: Build, version: int, losses: Losses) -> Iterator[bytes]:
    for cell, payload in sorted(build.payloads.items()):
        block = build.block_at(cell)
        try:
            if not isinstance(payload, MinecraftPayload):
                raise UntranslatableError("it is another game's")
            carried = at_version(payload, version)
            names = set(carried.tags().children if carried and carried.is_modded else ())
            if clashes := names.intersection(SPONGE_FRAME):
                raise UntranslatableError(f"the format has its own use for the tag {min(clashes)}")
        except UntranslatableError as error:
            losses.add(f"the contents of {block.name}", cell, str(error))
            continue
        if carried:
            # WorldEdit goes by the block, so its name can stand in for a type that no file told.
            kind = carried.full_type if carried.type else State(block.name, ()).full_name
            position = nbt.int_array_tag("Pos", np.subtract(cell, build.box.low).tolist())
            # Alone, a mod's own `Data` would read as the wrapper of version 3.
            keys = ("Id", "id") if names == {"Data"} else ("Id",)
            types = (nbt.string_tag(key, kind) for key in keys)
            yield nbt.compound([*types, position, carried.children])


def _free_entities(
    build: Build, record: BuildRecord, version: int, losses: Losses
) -> Iterator[bytes]:
    for entity in build.entities_of(record):
        if (record.version or versions.UNSTATED) == version:
            yield free_entities.sponge_entry(entity, record.offset)
        else:
            why = f"it is of DataVersion {record.version or versions.UNSTATED}, and not {version}"
            losses.add(free_entities.type_of(entity), entity.cell, why)


def _biome_tags(build: Build, record: BuildRecord, losses: Losses) -> bytes:
    if not record.biomes or not build.box.holds(record.box):  # a cut leaves them
        return b""
    is_same_area = (build.box.low[::2], build.box.high[::2]) == (
        record.box.low[::2],
        record.box.high[::2],
    )
    if is_same_area and not record.biomes.startswith(_BIOMES_IN_3D):
        return record.biomes
    losses.add("the biomes", record.box.low, "only those of version 2 are kept, at their own size")
    return b""


def _varints(numbers: np.ndarray) -> bytes:
    """Spells numbers in 7 bits a byte, lowest first, with bit 7 set where more follow."""
    if numbers.max() < 128:
        return numbers.astype(np.uint8).tobytes()
    rests = numbers[:, None] >> np.array([0, 7, 14], np.uint16)
    digits = (rests & 127 | (rests > 127) << 7).astype(np.uint8)
    return digits[(rests > 0) | (True, False, False)].tobytes()
