"""The store's arrays, and the shards in which they are kept."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SECTION_SHAPE, UNLOADED
from pipelines.support.errors import FormatError
from pipelines.support.work import thread_count
from pipelines.voxels.boxes import CellBox, Key, box_at, pieces

METADATA = "zarr.json"
BLOCKS, LIGHT = "blocks", "light"
PAYLOADS, UNREAD = DOCUMENTS = "payloads", "unread"
FILL = {BLOCKS: UNLOADED, LIGHT: 0}

# Low enough that both games' floors are the floor of a shard, and small enough to hold dense.
SHARD_SHAPE = (256, 64, 256)

_LEVEL = 3  # of zstd
_ABSENT = 2**64 - 1  # in a shard's index, for a section that holds only the fill value


def is_store(path: Path) -> bool:
    return (path / METADATA).is_file()


def shard_box(shard: Key) -> CellBox:
    """Shards are numbered as sections are: by their lowest cell in the world over their shape."""
    low = tuple(number * size for number, size in zip(shard, SHARD_SHAPE, strict=True))
    return box_at(low, SHARD_SHAPE)


def shard_of(cell: tuple[int, ...]) -> Key:
    return tuple(part // size for part, size in zip(cell, SHARD_SHAPE, strict=True))


def shard_path(array: str, index: Key) -> Path:
    """Returns the file of a shard by its index in the array."""
    return Path(array, "c", *map(str, index))


def array_metadata(array: str, shape: tuple[int, ...]) -> dict[str, Any]:
    little_endian = {"name": "bytes", "configuration": {"endian": "little"}}
    sharding = {
        "chunk_shape": SECTION_SHAPE,
        "codecs": [
            little_endian,
            {"name": "zstd", "configuration": {"level": _LEVEL, "checksum": True}},
        ],
        "index_codecs": [little_endian, {"name": "crc32c"}],
    }
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": "uint16",
        "fill_value": FILL[array],
        "dimension_names": ["x", "y", "z"],
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": SHARD_SHAPE}},
        "chunk_key_encoding": {"name": "default"},
        "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
    }


def open_array(folder: Path) -> Any:
    import tensorstore

    spec = {
        "driver": "zarr3",
        "kvstore": {"driver": "file", "path": readable_path(folder)},
        "context": {"data_copy_concurrency": {"limit": thread_count()}},
    }
    return tensorstore.open(spec, read=True).result()


def readable_path(folder: Path) -> str:
    """Returns a folder as TensorStore takes it: in UTF-8, without `..` and without backslashes."""
    path = folder.resolve().as_posix()
    if re.search(r"[\\\ud800-\udfff]", path):
        raise FormatError(
            f"{folder}: a store cannot lie on a path with a backslash or with a byte that is not "
            "UTF-8; rename that folder"
        )
    return path


def encode_shard(array: str, cells: NDArray[np.uint16]) -> bytes:
    """Returns a shard's file: its compressed sections, and then their index with a checksum.

    TensorStore is not used for this. Its threads would outlive an interrupted save, and go on
    reading the caller's memory.
    """
    import google_crc32c
    import zstandard

    compressor = zstandard.ZstdCompressor(_LEVEL, write_checksum=True)
    places = [in_shard for _, _, in_shard in pieces(box_at((0, 0, 0), SHARD_SHAPE))]
    index, parts, offset = np.full((len(places), 2), _ABSENT, "<u8"), [], 0
    for number, place in enumerate(places):
        section = np.ascontiguousarray(cells[place], "<u2")
        if not section.min() == section.max() == FILL[array]:
            parts.append(compressor.compress(section.data))
            index[number] = offset, len(parts[-1])
            offset += len(parts[-1])
    checksum = google_crc32c.value(index.tobytes()).to_bytes(4, "little")
    return b"".join([*parts, index.tobytes(), checksum])
