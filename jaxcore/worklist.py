"""Runs a loop for each row of a batch, such that no row waits for a slower one.

A fixed number of *lanes* take a step together. A lane whose row is done then takes the next row
that waits. On a GPU each turn costs a sync with the host, so a step should do a lot.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int32

from jaxcore.batching import listing

State = TypeVar("State")
Constants = TypeVar("Constants")
Table = Int32[Array, "row field"]


class LaneTurn(NamedTuple, Generic[State]):
    """What one step of one row gives.

    Attributes:
        state: The row's next state.
        is_done: Whether that is its last.
        tally: Places in the total that all rows share, and what to add there.
    """

    state: State
    is_done: Bool[Array, ""]
    tally: tuple[Array, Array] | None = None


class _Progress(NamedTuple):
    rows: Int32[Array, " lane"]  # the number of rows, for a lane that is idle
    taken: Int32[Array, ""]  # how many rows have been given a lane
    states: Table
    total: Array | None


def run_until_done(
    step: Callable[[Constants, State], LaneTurn[State]],
    constants: Constants,
    first: State,
    is_wanted: Bool[Array, " row"],
    widths: Sequence[int],
    total: Array | None = None,
) -> tuple[State, Array | None]:
    """Repeats `step(constants, state)` for each wanted row.

    Args:
        step: Takes one row.
        constants: A tree of `[row]` arrays of flags or of 32-bit numbers.
        first: The first states, in a tree of that kind. A row that is not wanted keeps it.
        is_wanted: Which rows to run.
        widths: Numbers of lanes, descending. Each is used until the next has room for the rest.
        total: What the steps' tallies are added to. A place beyond it is dropped.

    Returns:
        The last states, and the total.
    """
    count, fixed = len(is_wanted), _pack(constants)
    waiting, wanted = listing(is_wanted, count + 1), jnp.sum(is_wanted, dtype=jnp.int32)

    def is_over(room: int, progress: _Progress) -> Bool[Array, ""]:
        busy = jnp.sum(progress.rows < count, dtype=jnp.int32)
        return busy + jnp.maximum(wanted - progress.taken, 0) > room

    def turn(progress: _Progress) -> _Progress:
        is_idle = progress.rows == count
        taken = progress.taken + jnp.cumsum(is_idle, dtype=jnp.int32)
        rows = jnp.where(is_idle, _rows_of(waiting, taken - 1), progress.rows)
        given = _unpack(_rows_of(fixed, rows), constants)
        stepped, is_done, tally = jax.vmap(step)(
            given, _unpack(_rows_of(progress.states, rows), first)
        )
        states = progress.states.at[rows].set(_pack(stepped), mode="drop")
        total = progress.total
        if total is not None and tally is not None:
            total = total.at[jnp.where(rows < count, tally[0], len(total))].add(
                tally[1], mode="drop"
            )
        return _Progress(jnp.where(is_done, count, rows), taken[-1], states, total)

    progress = _Progress(jnp.full(widths[0], count, jnp.int32), jnp.int32(0), _pack(first), total)
    for room in (*widths[1:], 0):
        progress = jax.lax.while_loop(functools.partial(is_over, room), turn, progress)
        progress = progress._replace(rows=jnp.sort(progress.rows)[:room])
    return _unpack(progress.states, first), progress.total


def _pack(tree: object) -> Table:
    """Packs a tree of rows into one table.

    A row's fields lie side by side, so that one gather fetches them all.
    """
    columns = [
        field.astype(jnp.int32) if field.dtype == bool else field.view(jnp.int32)
        for field in jax.tree.leaves(tree)
    ]
    return jnp.stack(columns, axis=1)


def _unpack(table: Table, like: State) -> State:
    columns = (table[:, place] for place in range(table.shape[1]))

    def restore(field: Array) -> Array:
        return next(columns) != 0 if field.dtype == bool else next(columns).view(field.dtype)

    return jax.tree.map(restore, like)


def _rows_of(table: Array, rows: Int32[Array, " lane"]) -> Array:
    return table.at[rows].get(mode="clip", wrap_negative_indices=False)
