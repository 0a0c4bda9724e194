"""Loads a native library, if it was built from the source that is installed beside it."""

import ctypes
import functools
import hashlib
from pathlib import Path

import jax

_SOURCE_SUFFIXES = (".h", ".cc", ".cu", ".toml")


def load_library(path: Path) -> ctypes.CDLL | None:
    """Returns a library, or None if it was not built.

    Raises:
        ImportError: If it is from another version of the C++ in the folder `src` beside it. Its
            functions might then take other arguments than they are given.
    """
    if not path.is_file():
        return None
    library = ctypes.CDLL(str(path))
    if _digest_in(library) != _digest_of(path.parent / "src"):
        raise ImportError(
            f"{path} was built from another version of voxjax's source; build it again with "
            "`pip install -e .` in the checkout, or reinstall voxjax"
        )
    return library


@functools.cache
def register_handler(library: ctypes.CDLL, kernel: str, variant: str) -> str:
    """Makes a kernel known to XLA, and returns its name there. The variant `cuda` is for GPUs."""
    # A handler that XLA cannot use keeps the whole back end from starting if it is registered
    # first. Registered afterwards, it only raises.
    jax.devices()
    target = f"voxjax_{kernel}_{variant}"
    handler = jax.ffi.pycapsule(getattr(library, f"voxjax_{kernel}"))
    jax.ffi.register_ffi_target(target, handler, platform="CUDA" if variant == "cuda" else "cpu")
    return target


def _digest_in(library: ctypes.CDLL) -> str | None:
    if not hasattr(library, "voxjax_source_digest"):
        return None
    library.voxjax_source_digest.restype = ctypes.c_char_p
    return library.voxjax_source_digest().decode()


@functools.cache
def _digest_of(folder: Path) -> str:
    """Computes what `write_digest` in CMakeLists.txt does."""
    sources = (path for path in folder.rglob("*") if path.suffix in _SOURCE_SUFFIXES)
    digests = sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in sources)
    return hashlib.sha256(";".join(digests).encode()).hexdigest()
