"""Loads the native codec loops."""

import ctypes
import functools
import importlib.resources
from ctypes import c_int, c_int64, c_void_p

# Buffers are passed as bytes or as addresses. Every function returns a count.
_ARGUMENTS = {
    "find_tags": (c_void_p, c_int64, c_void_p, c_int, c_int, c_int64, c_void_p, c_int64),
    "unpack_indices": (c_void_p, c_int, c_int, c_void_p, c_int, c_void_p, c_int),
    "list_states": (c_void_p, c_int64, c_void_p),
    "place_states": (c_void_p, c_void_p),
    "write_light": (c_void_p, c_int64, c_void_p, c_void_p, c_int, c_void_p),
    "decode_tree": (c_void_p, c_int64, c_void_p),
}


@functools.cache
def load() -> ctypes.CDLL | None:
    """Returns the library, or None if it was not built."""
    path = importlib.resources.files("pipelines.formats.native") / "voxjax_codecs.so"
    if not path.is_file():
        return None
    library = ctypes.CDLL(str(path))
    for name, arguments in _ARGUMENTS.items():
        function = getattr(library, f"voxjax_{name}")
        function.argtypes, function.restype = arguments, c_int64
    return library
