"""Checks the settings of a step, and runs it once or many times in one `scan`."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np

from jaxcore.batching import as_count, check_size

State = TypeVar("State")

MOST_TICKS = 10_000_000
_MOST_NUMBERS = 1 << 32  # in the states of all ticks


def check_ticks(ticks: Any) -> int | None:
    return None if ticks is None else as_count(ticks, "ticks", least=0, most=MOST_TICKS)


def check_physics(physics: Any, kind: Any) -> None:
    if not isinstance(physics, kind):
        raise TypeError(f"physics must be {kind.__name__}, not {physics!r}")
    for name, value in physics._asdict().items():
        if np.ndim(value) or not (isinstance(value, jax.Array) or np.isfinite(value)):
            raise ValueError(f"physics.{name} must be one finite number for all, not {value!r}")


def run_ticks(
    step: Callable[[State, Any], State], first: State, inputs: Any, ticks: int | None
) -> State:
    """Runs a step once, or `ticks` times in one `scan`.

    With `ticks`, the inputs and the result have a first axis of that length.
    """
    if ticks is None:
        return step(first, inputs)
    check_size(ticks * sum(map(np.size, jax.tree.leaves(first))), "numbers", _MOST_NUMBERS)

    def advance(state: State, given: Any) -> tuple[State, State]:
        following = step(state, given)
        return following, following

    return jax.lax.scan(advance, first, inputs, length=ticks)[1]
