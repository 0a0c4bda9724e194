"""Loads the native codec loops."""

import ctypes
import functools
import importlib
from ctypes import c_int, c_int64, c_void_p
from pathlib import Path

import numpy as np

from jaxcore.native.loading import load_library
from jaxcore.sections import SECTION_SHAPE
from pipelines.voxels.boxes import Section

# A buffer is passed as bytes or as an address, and with its size. Every function returns a count.
_BUFFER = (c_void_p, c_int64)
_ARGUMENTS = {
    "find_tags": (*_BUFFER, c_void_p, c_int, c_int, c_int, c_int64, c_void_p, c_int64),
    "read_batch": (c_void_p, *_BUFFER, *_BUFFER),
    "list_batch": (c_void_p, *_BUFFER, *_BUFFER),
    "name_batch": (c_void_p, *_BUFFER, *_BUFFER, *_BUFFER),
    "place_batch": (c_void_p, *_BUFFER, *_BUFFER, *_BUFFER, *_BUFFER),
    "write_batch": (c_void_p, *_BUFFER, c_void_p, c_void_p, c_int, *_BUFFER),
    "list_states": (*_BUFFER, *_BUFFER),
    "place_states": (*_BUFFER, *_BUFFER),
    "write_light": (*_BUFFER, *_BUFFER, *_BUFFER, c_int, *_BUFFER),
    "decode_tree": (*_BUFFER, *_BUFFER),
}

# In the order of `Libdeflate` in `src/minecraft/batch.cc`.
_LIBDEFLATE = (
    *("alloc_decompressor", "zlib_decompress", "free_decompressor"),
    *("alloc_compressor", "zlib_compress", "free_compressor"),
)

NO_ROOM, NO_MEMORY = -100, -101
"""What a function returns if a buffer is too small, or memory ran out, as in `src/codecs.h`."""


@functools.cache
def load() -> ctypes.CDLL | None:
    """Returns the library, or None if it was not built."""
    library = load_library(Path(__file__).with_name("voxjax_codecs.so"))
    if library is None:
        return None
    for name, arguments in _ARGUMENTS.items():
        function = getattr(library, f"voxjax_{name}")
        function.argtypes, function.restype, function.errcheck = arguments, c_int64, _checked
    library.voxjax_new_batch.argtypes, library.voxjax_new_batch.restype = [c_void_p], c_void_p
    library.voxjax_free_batch.argtypes, library.voxjax_free_batch.restype = [c_void_p], None
    return library


@functools.cache
def libdeflate() -> "ctypes.Array[c_void_p] | None":
    """Returns the addresses of libdeflate's functions, if the `deflate` package exports them."""
    package = ctypes.CDLL(importlib.import_module("deflate._deflate").__file__)
    functions = [getattr(package, f"libdeflate_{name}", None) for name in _LIBDEFLATE]
    if not all(functions):
        return None
    return (c_void_p * len(functions))(*(ctypes.cast(each or 0, c_void_p) for each in functions))


def has_libdeflate() -> bool:
    """Returns whether the native code can inflate and deflate by itself."""
    return load() is not None and libdeflate() is not None


def address_or_value(light: Section) -> int:
    """Returns a section as the native code takes it: its address, or `~value` if it is uniform."""
    if isinstance(light, int):
        return ~light
    assert light.shape == SECTION_SHAPE and light.dtype == np.uint16 and light.flags.c_contiguous
    return light.__array_interface__["data"][0]


def _checked(result: int, function: object, arguments: object) -> int:
    if result == NO_MEMORY:
        raise MemoryError
    if result == NO_ROOM:
        raise BufferError(f"{getattr(function, '__name__', function)} was given too small a buffer")
    return result
