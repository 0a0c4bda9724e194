"""Says which back ends there are, and which is the fastest."""

from __future__ import annotations

import functools
import warnings

import jax

from jaxcore.native import library
from jaxcore.platforms import CPU, tracing_for

CPU_BACKENDS = ("native", "scalar")

_BACKENDS = (*CPU_BACKENDS, "portable", "cuda")


def available_backends() -> tuple[str, ...]:
    """Lists the values of `backend=` that work on JAX's default device.

    `portable` is the `jax.numpy` definition, which runs on any device. On the CPU, `native` is the
    C++ kernel with the best SIMD that the processor has, and `scalar` is its twin for any
    processor. On an NVIDIA GPU, `cuda` is the same C++ with a thread for each row. Each of its
    kernels is compared with `scalar` on first use, and gives way to `portable` if it differs.

    Returns:
        Their names, the default first.
    """
    if is_on_cpu():
        return (*CPU_BACKENDS, "portable") if library.instruction_set() else ("portable",)
    return ("cuda", "portable") if has_card() and library.has_cuda() else ("portable",)


def is_on_cpu() -> bool:
    """Returns whether JAX's default device, which `jax.default_device` may have set, is a CPU."""
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return (getattr(chosen, "platform", chosen) or jax.default_backend()) == "cpu"


def has_card() -> bool:
    """Returns whether JAX runs on an NVIDIA GPU."""
    return "cuda" in jax.devices()[0].client.platform_version.lower()


def choose_backend(backend: str | None) -> str:
    """Checks a requested back end, or picks the fastest one for JAX's default device."""
    if backend is None:
        return fastest_on_cpu() if is_on_cpu() else available_backends()[0]
    check_backend_name(backend)
    if backend in CPU_BACKENDS and not library.instruction_set():
        raise ValueError(f"the {backend} backend was not built; reinstall with a C++ compiler")
    if backend == "cuda" and not has_card():
        raise ValueError("the cuda backend needs an NVIDIA GPU and the cuda extra; JAX found none")
    if backend == "cuda" and not library.has_cuda():
        raise ValueError(
            "the cuda backend was not built; reinstall with nvcc 12 or later and VOXJAX_CUDA=ON"
        )
    return backend


def check_backend_name(backend: str | None) -> None:
    """Refuses an unknown name. It does not start JAX, which would take a GPU's memory."""
    if backend is not None and backend not in _BACKENDS:
        raise ValueError(f"unknown backend {backend!r}; choose one of {', '.join(_BACKENDS)}")


def check_placement(backend: str) -> None:
    """Refuses a back end of the CPU for a program that JAX would put on another device."""
    if backend in CPU_BACKENDS and tracing_for.value != CPU and not is_on_cpu():
        raise ValueError(
            f"the {backend} backend runs on the CPU, and JAX's default device is another; call "
            "this within `with jax.default_device(jax.devices('cpu')[0]):`, or name no backend"
        )


@functools.cache
def fastest_on_cpu() -> str:
    """Returns the CPU's default back end, and warns once if that is the slow one."""
    if library.instruction_set():
        return "native"
    if is_on_cpu():
        warnings.warn(
            "voxjax is on its slow path: the native kernels were not built. "
            "Reinstall it with GCC or Clang present.",
            RuntimeWarning,
            stacklevel=2,
        )
    return "portable"
