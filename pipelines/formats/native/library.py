"""Loads the native codec loops."""

import ctypes
import functools
from ctypes import c_int, c_int64, c_void_p
from pathlib import Path

from jaxcore.native.loading import load_library

# A buffer is passed as bytes or as an address, and with its size. Every function returns a count.
_BUFFER = (c_void_p, c_int64)
_ARGUMENTS = {
    "find_tags": (*_BUFFER, c_void_p, c_int, c_int, c_int, c_int64, c_void_p, c_int64),
    "unpack_indices": (*_BUFFER, c_int, c_int, *_BUFFER, *_BUFFER, c_int),
    "list_states": (*_BUFFER, *_BUFFER),
    "place_states": (*_BUFFER, *_BUFFER),
    "write_light": (*_BUFFER, *_BUFFER, *_BUFFER, c_int, *_BUFFER),
    "decode_tree": (*_BUFFER, *_BUFFER),
}

NO_ROOM = -100
"""What a function returns if a buffer is too small. `kNoRoom` in `src/codecs.h` is the same."""


@functools.cache
def load() -> ctypes.CDLL | None:
    """Returns the library, or None if it was not built."""
    library = load_library(Path(__file__).with_name("voxjax_codecs.so"))
    if library is None:
        return None
    for name, arguments in _ARGUMENTS.items():
        function = getattr(library, f"voxjax_{name}")
        function.argtypes, function.restype, function.errcheck = arguments, c_int64, _checked
    return library


def _checked(result: int, function: object, arguments: object) -> int:
    if result == NO_ROOM:
        raise BufferError(f"{getattr(function, '__name__', function)} was given too small a buffer")
    return result
