"""Loads the native kernels, and calls them: through XLA, or straight on NumPy's arrays."""

import ctypes
import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import jax
import numpy as np

from jaxcore.arrays import AnyArray
from jaxcore.native.loading import load_library, register_handler
from jaxcore.native.signatures import Arguments, Form, Signature

HostKernel: TypeAlias = Callable[[tuple[tuple[object, ...], tuple[object, ...], object]], None]
"""Takes `(operands, results, settings)`, which are tuples, and fills the results in."""

INSTRUCTION_SETS = ("scalar", "avx2", "avx512")  # a processor that has one has those before it

_ALIGNMENT = 64  # bytes, as the light kernel's vectors need


def call_traced(
    signature: Signature, target: str, arguments: Arguments, with_scratch: bool = False
) -> Sequence[jax.Array]:
    """Calls a handler that was made with `src/xla.h`, and returns its results.

    Under `vmap` it is still one call, with the worlds' axes in front of every buffer.
    """
    signature.check(arguments)
    forms = signature.forms(arguments)
    scratch = signature.scratch(arguments) if with_scratch else []
    handler = jax.ffi.ffi_call(
        target,
        [jax.ShapeDtypeStruct(form.shape, form.dtype) for form in forms + scratch],
        vmap_method="expand_dims",
        input_output_aliases=signature.aliases,
    )
    settings = np.array([*signature.settings(arguments), 0], np.int32)  # XLA refuses an empty one
    rank = np.int32(len(forms[0].shape))
    given = list(signature.operands(arguments))
    for place in signature.aliases:
        given[place] = _mapped_like(given[place], given)
    return handler(*given, rank=rank, settings=settings)[: len(forms)]


@jax.custom_batching.custom_vmap
def _mapped_like(array: AnyArray, others: list[AnyArray]) -> AnyArray:
    """Returns an array, with a copy for each world under a `vmap` over any of the others.

    A kernel that works in place needs those copies, and can share all its other operands.
    """
    return array


@_mapped_like.def_vmap
def _copy_for_each_world(
    size: int, mapped: list[object], array: AnyArray, others: list[AnyArray]
) -> tuple[AnyArray, bool]:
    copies = array if mapped[0] else jax.lax.broadcast(array, (size,))
    return _mapped_like(copies, others), True


def call_on_host(signature: Signature, backend: str, arguments: Arguments) -> list[np.ndarray]:
    """Runs a CPU kernel straight on NumPy's arrays, and returns its results."""
    results = [_aligned_empty(form) for form in signature.forms(arguments)]
    operands = list(signature.operands(arguments))
    for operand, result in signature.aliases.items():
        results[result][...] = operands[operand]
        operands[operand] = results[result]
    kernel = host_kernel(signature.declaration.name, backend)
    kernel((tuple(operands), tuple(results), signature.settings(arguments)))
    return results


def target_of(kernel: str, backend: str) -> str:
    """Returns the name under which XLA knows a back end's kernel."""
    instructions = _instructions_of(backend)
    return register_handler(_library(instructions), kernel, instructions)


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
    """Loads the CUDA twins if they were built. That needs no GPU."""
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


def _aligned_empty(form: Form) -> np.ndarray:
    shape, dtype = form
    if dtype != "uint16":  # only light needs the alignment
        return np.empty(shape, dtype)
    raw = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, raw, offset=-raw.__array_interface__["data"][0] % _ALIGNMENT)
