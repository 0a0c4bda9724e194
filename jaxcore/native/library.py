"""Loads the native kernels and registers them with XLA."""

import ctypes
import functools
import importlib.resources
from typing import Any

import jax

_CPU_KERNELS = ("cast_rays", "column_heights", "first_overlaps", "light_sections", "walk_plainly")
_CUDA_KERNELS = ("cast_rays", "walk_plainly")


def target_name(kernel: str, backend: str) -> str:
    """Returns the name under which XLA knows a kernel of a back end that is not `portable`."""
    return f"voxjax_{kernel}_{_instructions_of(backend)}"


def function(name: str, backend: str) -> Any:
    """Returns a plain C function of the `native` or `scalar` back end."""
    return getattr(_load(_instructions_of(backend)), f"voxjax_{name}")


def _instructions_of(backend: str) -> str | None:
    return instruction_set() if backend == "native" else backend


@functools.cache
def instruction_set() -> str | None:
    """Loads the kernels and returns the best set that runs here, or None if none were built."""
    scalar = _load("scalar")
    if scalar is None:
        return None
    return "avx2" if scalar.voxjax_cpu_has_avx2() and _load("avx2") else "scalar"


def has_cuda() -> bool:
    """Loads the CUDA kernel if it was built. That needs no GPU."""
    return _load("cuda") is not None


@functools.cache
def _load(instructions: str) -> ctypes.CDLL | None:
    path = importlib.resources.files("jaxcore.native") / f"voxjax_{instructions}.so"
    if not path.is_file():
        return None
    library, is_cuda = ctypes.CDLL(str(path)), instructions == "cuda"
    # A handler that XLA cannot use keeps the whole back end from starting if it is registered
    # first. Registered afterwards, it only raises.
    jax.devices()
    for kernel in _CUDA_KERNELS if is_cuda else _CPU_KERNELS:
        handler = jax.ffi.pycapsule(getattr(library, f"voxjax_{kernel}"))
        platform = "CUDA" if is_cuda else "cpu"
        jax.ffi.register_ffi_target(f"voxjax_{kernel}_{instructions}", handler, platform=platform)
    return library
