"""The store's two arrays of JSON text, which have one element for each shard.

`payloads` lists the payloads in a shard, and `unread` its unread cells. An element is a file of its
own, in the form of zarr's codecs `vlen-utf8` and `zstd`.
"""

import base64
import contextlib
import functools
import json
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SECTION_SHAPE, SIDE
from pipelines.formats.binary import check_inflated_size
from pipelines.formats.hytale.payloads import HytalePayload, any_block
from pipelines.formats.minecraft.payloads import MinecraftPayload
from pipelines.formats.trees import Tree, field, whole_number
from pipelines.support.errors import FormatError, reading
from pipelines.voxels.boxes import Cell, Key, as_box, as_cell, as_numbers
from pipelines.voxels.build_record import BuildRecord, FreeEntity
from pipelines.voxels.format import Game
from pipelines.voxels.payloads import Parsed, Payload, Unparsed
from pipelines.voxels.unread import Flags

_COUNT_AND_LENGTH = struct.Struct("<II")
_LONGEST_DOCUMENT = 1 << 30
_PAYLOAD_TYPES = {kind.game.value: kind for kind in (MinecraftPayload, HytalePayload)}


def array_metadata(shape: Sequence[int]) -> Tree:
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": "string",
        "fill_value": "",
        "dimension_names": ["x", "y", "z"],
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": (1, 1, 1)}},
        "chunk_key_encoding": {"name": "default"},
        "codecs": [
            {"name": "vlen-utf8", "configuration": {}},
            {"name": "zstd", "configuration": {"level": 3, "checksum": True}},
        ],
    }


def encode_payloads(payloads: Parsed) -> bytes:
    rows = [
        {
            "cell": cell,
            "game": p.game,
            "type": p.type,
            "version": p.version,
            "data": _text(p.encoded),
        }
        for cell, p in sorted(payloads.items())
    ]
    return _encode(rows)


def read_payloads(path: Path) -> Unparsed:
    """Checks a file, and keeps it to be parsed later, since the store may be replaced by then."""
    with reading(path):
        _inflate(stored := _read(path))
    return Unparsed(functools.partial(_parse_payloads, path, stored), any_block)


def encode_unread(sections: Mapping[Key, Flags]) -> bytes:
    rows = [
        {"section": key} | ({} if flags is True else {"bits": _text(np.packbits(flags).tobytes())})
        for key, flags in sorted(sections.items())
    ]
    return _encode(rows)


def read_unread(path: Path) -> dict[Key, Flags]:
    with reading(path), _as_format_errors():
        rows = json.loads(_inflate(_read(path)))
        return {as_numbers(field(row, "section", list), "section", 3): _flags(row) for row in rows}


def encode_build(record: BuildRecord) -> Tree:
    entities = [{"position": at, "data": _text(data)} for at, data in record.entities()]
    texts = {"metadata": _text(record.metadata), "biomes": _text(record.biomes)}
    return record._asdict() | {"entities": entities} | texts


def decode_build(tree: Tree) -> BuildRecord:
    entities = [
        FreeEntity(tuple(map(float, field(row, "position", list))), _bytes(row, "data"))
        for row in field(tree, "entities", list)
    ]
    return BuildRecord(
        game=Game(field(tree, "game", str)),
        version=field(tree, "version", int, None),
        offset=as_numbers(field(tree, "offset", list), "offset", 3),
        paste_offset=as_numbers(field(tree, "paste_offset", list), "offset", 3),
        entities=functools.partial(list, entities),
        metadata=_bytes(tree, "metadata"),
        biomes=_bytes(tree, "biomes"),
        box=as_box(*field(tree, "box", list)),
    )


def encode_heights(heights: NDArray[np.int32]) -> str:
    """Returns the `[x, z]` heights of a chunk as text."""
    return _text(zlib.compress(heights.astype("<i4").tobytes()))


def decode_heights(text: str) -> NDArray[np.int32]:
    try:
        inflated = zlib.decompressobj().decompress(base64.b64decode(text), 4 * SIDE**2 + 1)
        return np.frombuffer(inflated, "<i4").reshape(SIDE, SIDE).astype(np.int32)
    except (ValueError, zlib.error) as error:
        raise FormatError(f"a chunk of its roof is damaged: {error}") from error


def _parse_payloads(path: Path, stored: bytes) -> dict[Cell, Payload]:
    with reading(path), _as_format_errors():
        return {
            as_cell(field(row, "cell", list), "a cell"): _PAYLOAD_TYPES[field(row, "game", str)](
                field(row, "type", str), whole_number(row, "version"), _bytes(row, "data")
            )
            for row in json.loads(_inflate(stored))
        }


def _flags(row: Tree) -> Flags:
    if "bits" not in row:
        return True
    bits = np.unpackbits(np.frombuffer(_bytes(row, "bits"), np.uint8), count=SIDE**3)
    return bits.view(bool).reshape(SECTION_SHAPE)


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _bytes(row: Tree, key: str) -> bytes:
    return base64.b64decode(field(row, key, str), validate=True)


def _encode(rows: Sequence[Mapping[str, object]]) -> bytes:
    import zstandard

    text = json.dumps(rows, separators=(",", ":")).encode()
    check_inflated_size(len(text), _LONGEST_DOCUMENT)
    element = _COUNT_AND_LENGTH.pack(1, len(text)) + text
    return zstandard.ZstdCompressor(level=3, write_checksum=True).compress(element)


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise FormatError("the file is missing")
    return path.read_bytes()


def _inflate(stored: bytes) -> bytes:
    import zstandard

    try:
        if (size := zstandard.frame_content_size(stored)) < _COUNT_AND_LENGTH.size:
            raise FormatError("the file is corrupt: it does not tell its size")
        check_inflated_size(size - _COUNT_AND_LENGTH.size, _LONGEST_DOCUMENT)
        return zstandard.decompress(stored)[_COUNT_AND_LENGTH.size :]
    except zstandard.ZstdError as error:
        raise FormatError(f"the file is corrupt: {error}") from error


@contextlib.contextmanager
def _as_format_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise FormatError(str(error)) from error
