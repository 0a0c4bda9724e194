"""Loads the native kernels, and calls them: through XLA, or straight on NumPy's arrays."""

import ctypes
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import jax
import numpy as np
from numpy.typing import DTypeLike

from jaxcore.arrays import AnyArray
from jaxcore.native.loading import load_library, register_handler

Form: TypeAlias = tuple[tuple[int, ...], DTypeLike]
"""The shape and the number type of a result."""

HostKernel: TypeAlias = Callable[[tuple[tuple[AnyArray, ...], tuple[AnyArray, ...], object]], None]
"""Takes `(operands, results, settings)`, which are tuples, and fills the results in."""

INSTRUCTION_SETS = ("scalar", "avx2", "avx512")  # a processor that has one has those before it

_ALIGNMENT = 64  # bytes, as the light kernel's vectors need


def call(
    kernel: str,
    backend: str,
    operands: Sequence[AnyArray],
    results: Sequence[Form],
    settings: Sequence[int] = (),
    in_place: Mapping[int, int] | None = None,
) -> list[jax.Array]:
    """Runs a kernel of a back end that is not `portable`. NumPy in gives NumPy out.

    Under `vmap` it is still one call, with the worlds' axes in front of every buffer.

    Args:
        kernel: Its name in `src/cpu.cc`.
        backend: Whose library has it.
        operands: Contiguous arrays of just the kernel's types.
        results: What to make room for.
        settings: Numbers that are fixed when the call is traced.
        in_place: By operand, the result that starts out as that operand.
    """
    if all(type(operand) is np.ndarray for operand in operands):
        found = tuple(_aligned_empty(*form) for form in results)
        host_kernel(kernel, backend)((tuple(operands), found, tuple(settings)))
        return list(found)  # type: ignore[arg-type]
    instructions = _instructions_of(backend)
    target = register_handler(_library(instructions), kernel, instructions)
    return call_handler(target, operands, results, settings, in_place)


def call_handler(
    target: str,
    operands: Sequence[AnyArray],
    results: Sequence[Form],
    settings: Sequence[int],
    in_place: Mapping[int, int] | None = None,
) -> list[jax.Array]:
    """Calls a handler that was made with `src/xla.h`."""
    handler = jax.ffi.ffi_call(
        target,
        [jax.ShapeDtypeStruct(*form) for form in results],
        vmap_method="broadcast_all" if in_place else "expand_dims",
        input_output_aliases=dict(in_place or {}),
    )
    rank = np.int32(len(results[0][0]))
    return list(handler(*operands, rank=rank, settings=np.array([*settings, 0], np.int32)))


def host_kernel(kernel: str, backend: str) -> HostKernel:
    """Returns a CPU kernel as a plain function. It lets other threads run, and has its own too."""
    return _host_kernel(kernel, _instructions_of(backend))


@functools.cache
def instruction_set() -> str | None:
    """Loads the kernels and returns the best set that runs here, or None if none were built."""
    scalar = _load("scalar")
    runnable = INSTRUCTION_SETS[: scalar.voxjax_cpu_level() + 1] if scalar else ()
    return next((name for name in reversed(runnable) if _load(name)), None)


def has_cuda() -> bool:
    """Loads the CUDA kernel if it was built. That needs no GPU."""
    return _load("cuda") is not None


def _instructions_of(backend: str) -> str:
    return (instruction_set() if backend == "native" else None) or backend


@functools.cache
def _host_kernel(kernel: str, instructions: str) -> HostKernel:
    prototype = ctypes.PYFUNCTYPE(None, ctypes.py_object)
    return prototype((f"voxjax_host_{kernel}", _library(instructions)))


def _library(instructions: str) -> ctypes.CDLL:
    library = _load(instructions)
    assert library is not None, "`choose_backend` refuses a back end that was not built"
    return library


@functools.cache
def _load(instructions: str) -> ctypes.CDLL | None:
    return load_library(Path(__file__).with_name(f"voxjax_{instructions}.so"))


def _aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    if dtype != "u2":  # which is light
        return np.empty(shape, dtype)
    raw = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, raw, offset=-raw.__array_interface__["data"][0] % _ALIGNMENT)
