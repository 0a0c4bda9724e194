"""Loads the native kernels and registers them with XLA."""

import ctypes
import functools
from pathlib import Path
from typing import Any

from jaxcore.native.loading import load_library, register_handlers

_CPU_KERNELS = ("cast_rays", "column_heights", "first_overlaps", "light_sections")
_CUDA_KERNELS = ("cast_rays",)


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
    library = load_library(Path(__file__).with_name(f"voxjax_{instructions}.so"))
    if library is not None:
        is_cuda = instructions == "cuda"
        register_handlers(
            library, _CUDA_KERNELS if is_cuda else _CPU_KERNELS, instructions, is_cuda
        )
    return library
