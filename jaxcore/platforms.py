"""Traces code once for each platform, so that the one compiled for decides which form runs."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import jax

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

CPU, ACCELERATOR = "cpu", "accelerator"

tracing_for = jax.make_user_context(default_value=None)
"""`with tracing_for(CPU):` traces that platform's forms alone. It is part of `jit`'s cache key."""


def per_platform(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Lets a function ask `is_for_cpu`. It is traced for both answers, and lowering keeps one."""

    @functools.wraps(function)
    def branch(*arguments: Parameters.args, **named: Parameters.kwargs) -> Result:
        def trace(platform: str) -> Result:
            with tracing_for(platform):
                return function(*arguments, **named)

        if tracing_for.value is not None:
            return function(*arguments, **named)
        return jax.lax.platform_dependent(
            cpu=lambda: trace(CPU), default=lambda: trace(ACCELERATOR)
        )

    return branch


def is_for_cpu() -> bool:
    """Returns whether the code that is being traced will run on a CPU."""
    assert tracing_for.value is not None, "only a function under `per_platform` may ask"
    return bool(tracing_for.value == CPU)
