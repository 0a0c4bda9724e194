"""The four ways in which Minecraft compresses a chunk."""

import functools
import importlib
import struct
from types import ModuleType

from pipelines.formats.binary import INFLATED_LIMIT, Cursor, check_inflated_size
from pipelines.support.errors import FormatError, UnsupportedError

DEFLATE_LEVEL = 4
"""libdeflate's fastest level whose files stay within 2% of those that zlib's level 6 gives."""

GZIP, _ZLIB, _NONE, _LZ4, _CUSTOM = 1, 2, 3, 4, 127
_WINDOW_BITS = {GZIP: 31, _ZLIB: 15}

# LZ4 is not in the frame format, but in the Java library's run of blocks.
_BLOCK_HEAD = struct.Struct("<8sBiII")  # magic, method, stored size, size, checksum
_MAGIC = b"LZ4Block"
_RAW, _COMPRESSED = 1, 2
_BLOCK_BITS = 16
_CHECKSUM_SEED, _CHECKSUM_MASK = 0x9747B28C, 0x0FFFFFFF


def decompress(stored: bytes, compression: int, limit: int = INFLATED_LIMIT) -> bytes:
    if compression == _NONE:
        check_inflated_size(len(stored), limit)
        return stored
    if compression == _LZ4:
        return _decompress_lz4(Cursor(stored), limit)
    if compression == _CUSTOM:
        raise UnsupportedError(f"compression type {compression} is not supported: it is a mod's")
    if compression not in _WINDOW_BITS:
        raise FormatError(f"its compression type {compression} does not exist")
    inflater = _zlib().decompressobj(_WINDOW_BITS[compression])
    try:
        data = inflater.decompress(stored, limit + 1)
    except _zlib().error as error:
        raise FormatError(f"its compressed data is corrupt: {error}") from error
    check_inflated_size(len(data), limit)
    if not inflater.eof:
        raise FormatError("its compressed data is cut short")
    return data


def compress(data: bytes, compression: int) -> bytes:
    if compression == _NONE:
        return data
    if compression == _LZ4:
        size = 1 << _BLOCK_BITS
        blocks = [data[start : start + size] for start in range(0, len(data), size)]
        return b"".join(map(_compress_lz4_block, [*blocks, b""]))
    import deflate

    deflater = deflate.gzip_compress if compression == GZIP else deflate.zlib_compress
    return bytes(deflater(data, DEFLATE_LEVEL))


@functools.cache
def _zlib() -> ModuleType:
    """Imports zlib-ng on first use, so that the kernels run on a machine without it."""
    return importlib.import_module("zlib_ng.zlib_ng")


def _decompress_lz4(stored: Cursor, limit: int) -> bytes:
    import lz4.block

    data = bytearray()
    while True:
        magic, method, stored_size, size, checksum = _BLOCK_HEAD.unpack(
            stored.take(_BLOCK_HEAD.size)
        )
        if magic != _MAGIC or method >> 4 not in (_RAW, _COMPRESSED):
            raise FormatError("its LZ4 data is corrupt")
        if size == 0:
            return bytes(data)
        check_inflated_size(len(data) + size, limit)
        block = stored.take(stored_size)
        try:
            block = block if method >> 4 == _RAW else lz4.block.decompress(block, size)
        except lz4.block.LZ4BlockError as error:
            raise FormatError(f"its LZ4 data is corrupt: {error}") from error
        # Some tools leave the checksum out.
        if len(block) != size or (0 < checksum <= _CHECKSUM_MASK and checksum != _checksum(block)):
            raise FormatError("its LZ4 data is corrupt: a block does not match its checksum")
        data += block


def _compress_lz4_block(block: bytes) -> bytes:
    """Compresses one block of an LZ4 stream.

    The empty block ends the run.
    """
    import lz4.block

    stored = min(block, lz4.block.compress(block, store_size=False), key=len)
    method = (_RAW if stored is block else _COMPRESSED) << 4 | _BLOCK_BITS - 10
    return _BLOCK_HEAD.pack(_MAGIC, method, len(stored), len(block), _checksum(block)) + stored


def _checksum(block: bytes) -> int:
    import xxhash

    return xxhash.xxh32_intdigest(block, _CHECKSUM_SEED) & _CHECKSUM_MASK if block else 0
