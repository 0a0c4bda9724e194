"""Loads the native kernels and registers them with XLA."""

import ctypes
import functools
import importlib.resources
from typing import Any

import jax

_KERNELS = ("cast_rays", "column_heights", "first_overlaps", "light_sections")


def target_name(kernel: str, backend: str) -> str:
    """Returns the name under which XLA knows a kernel of the `native` or `scalar` back end."""
    return f"voxjax_{kernel}_{_instructions_of(backend)}"


def function(name: str, backend: str) -> Any:
    """Returns a plain C function of the `native` or `scalar` back end."""
    return getattr(_load(_instructions_of(backend)), f"voxjax_{name}")


def _instructions_of(backend: str) -> str | None:
    return "scalar" if backend == "scalar" else instruction_set()


@functools.cache
def instruction_set() -> str | None:
    """Loads the kernels and returns the best set that runs here, or None if none were built."""
    scalar = _load("scalar")
    if scalar is None:
        return None
    return "avx2" if scalar.voxjax_cpu_has_avx2() and _load("avx2") else "scalar"


@functools.cache
def _load(instructions: str) -> ctypes.CDLL | None:
    path = importlib.resources.files("jaxcore.native") / f"voxjax_{instructions}.so"
    if not path.is_file():
        return None
    library = ctypes.CDLL(str(path))
    library.voxjax_cast_rays_in_place.restype = ctypes.c_char_p
    # A handler that XLA cannot use keeps the whole CPU back end from starting if it is registered
    # first. Registered afterwards, it only raises.
    jax.devices()
    for kernel in _KERNELS:
        handler = jax.ffi.pycapsule(getattr(library, f"voxjax_{kernel}"))
        jax.ffi.register_ffi_target(f"voxjax_{kernel}_{instructions}", handler, platform="cpu")
    return library
