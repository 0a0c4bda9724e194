"""Turns functions of one row into functions of any leading axes, and `vmap` into larger batches."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from types import ModuleType
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import DTypeLike

from jaxcore.arrays import AnyArray, Numbers
from jaxcore.platforms import is_for_cpu, per_platform

Tree = TypeVar("Tree")
Rows = TypeVar("Rows")
Result = TypeVar("Result")
Vectors = TypeVar("Vectors", bound=AnyArray)

_HOST_TYPES = frozenset((np.ndarray, float, int))
_MOST_BLIND_TURNS = 128


def device_arrays_in(values: object) -> list[jax.Array]:
    """Lists the device arrays in a tree. A tuple such as `(x, 5.0, z)` may hold traced values."""
    # Testing for a device array is slow, and a small query would spend a tenth of its time on it.
    if type(values) is tuple and _HOST_TYPES.issuperset(map(type, values)):
        return []
    leaves = jax.tree.leaves(values)
    if _HOST_TYPES.issuperset(map(type, leaves)):
        return []
    return [leaf for leaf in leaves if isinstance(leaf, jax.Array)]


def as_array(values: Numbers) -> AnyArray:
    """Keeps host values in NumPy, where 64-bit numbers are not narrowed."""
    return jnp.asarray(values) if device_arrays_in(values) else np.asarray(values)


def namespace_of(*values: object) -> ModuleType:
    """Returns `jax.numpy` if a device array is among the values, and otherwise NumPy."""
    return jnp if device_arrays_in(values) else np


def as_floats(xp: ModuleType, given: Numbers, vectors_name: str | None = None) -> AnyArray:
    """Returns floats, in their own precision if they are so. With a name, they are `[..., 3]`."""
    numbers = xp.asarray(given)
    if not jnp.issubdtype(numbers.dtype, jnp.floating):
        numbers = numbers.astype(float if xp is np else np.float32)
    return check_vectors(numbers, vectors_name) if vectors_name else numbers


def as_alike_floats(xp: ModuleType, values: Iterable[Numbers]) -> list[AnyArray]:
    """Returns floats that JAX can combine: under x64, one float64 array widens all the others."""
    arrays = [xp.asarray(value) for value in values]
    if xp is not np and any(part.dtype == np.float64 and not part.weak_type for part in arrays):
        return [part.astype(np.float64) for part in arrays]
    return [as_floats(xp, part) for part in arrays]


def check_vectors(vectors: Vectors, name: str) -> Vectors:
    if vectors.shape[-1:] != (3,):
        raise ValueError(f"{name} must have the shape [..., 3], not {vectors.shape}")
    return vectors


def as_count(given: object, name: str, *, most: int, least: int = 1) -> int:
    """Checks a number that sizes an array or a loop. Every such number has a limit."""
    if not isinstance(given, int | np.integer) or not least <= given <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {given!r}")
    return int(given)


def check_size(count: int, what: str, most: int) -> None:
    """Refuses a result that is too large to make, before any of it is."""
    if count > most:
        raise ValueError(f"this would make {count:,} {what}, and the limit is {most:,} at once")


def narrowed(given: Numbers, kind: DTypeLike = np.float32) -> Any:
    """Gives values a kernel's type. Host values stay in NumPy, which `jit` takes in faster."""
    with np.errstate(over="ignore"):
        return namespace_of(given).asarray(given, kind)


def as_vectors(given: Numbers, name: str) -> Any:
    return check_vectors(narrowed(given), name)


def as_cells(given: Numbers | None, name: str = "origin_cell") -> Any:
    """Narrows integers such that those beyond the limit stay beyond it, and do not wrap."""
    cells = check_vectors(as_array((0, 0, 0) if given is None else given), name)
    if not jnp.issubdtype(cells.dtype, jnp.integer):
        raise TypeError(f"{name} must hold integers, not {cells.dtype}")
    return as_int32(cells)


def as_int32(integers: AnyArray) -> AnyArray:
    """Narrows integers, and gives those that do not fit the nearest value that does."""
    if integers.dtype != bool and (kind := np.iinfo(integers.dtype)).max > 2**31:
        integers = integers.clip(max(kind.min, -(2**31)), 2**31 - 1)
    return integers.astype(np.int32)


def leading_axes(vectors: object, scalars: object = ()) -> tuple[int, ...]:
    """Returns the shape that trees of `[..., 3]` and of `[...]` arrays broadcast to."""
    shapes = [leaf.shape[:-1] for leaf in jax.tree.leaves(vectors)]
    shapes += [leaf.shape for leaf in jax.tree.leaves(scalars)]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = ", ".join(map(str, dict.fromkeys(filter(None, shapes))))
        raise ValueError(f"the arguments' leading axes do not broadcast: {listed}") from None


def spread(tree: Tree, shape: tuple[int, ...]) -> Tree:
    return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, shape), tree)


def select(condition: AnyArray, chosen: Tree, otherwise: Tree) -> Tree:
    """Picks one of two trees of arrays."""
    return jax.tree.map(functools.partial(jnp.where, condition), chosen, otherwise)


def over_rows(function: Callable[..., Result], batch: tuple[int, ...], *rows: object) -> Result:
    """Maps a function over trees of arrays that all have the leading axes `batch`."""
    count = math.prod(batch)
    flat = jax.tree.map(lambda leaf: leaf.reshape(count, *leaf.shape[len(batch) :]), rows)
    results = jax.vmap(function)(*flat)
    return jax.tree.map(lambda leaf: leaf.reshape(batch + leaf.shape[1:]), results)


def over_vectors(
    function: Callable[..., Result], vectors: Sequence[Array], scalar: Array
) -> Result:
    """Maps `function(*vectors, scalar)` over leading axes that broadcast."""
    batch = leading_axes(vectors, scalar)
    return over_rows(function, batch, *spread(vectors, (*batch, 3)), spread(scalar, batch))


def count_rows(rows: object) -> int:
    """Returns the size of a flat batch, in which a field with a single row serves all."""
    return max({len(leaf) for leaf in jax.tree.leaves(rows)} - {1}, default=1)


def with_all_rows(rows: Rows) -> Rows:
    """Repeats the fields of a flat batch that have a single row."""
    count = count_rows(rows)
    return jax.tree.map(lambda field: jnp.broadcast_to(field, (count, *field.shape[1:])), rows)


def group_size(on_cpu: int = 256, on_accelerator: int = 1 << 20) -> int:
    """Returns how many rows to take at once: few for a CPU's caches, and many to fill a GPU."""
    return on_cpu if is_for_cpu() else on_accelerator


def listing(flags: Array, size: int) -> Array:
    """Returns the places of the flags that are set, and after them places beyond the end."""
    ranks = jnp.where(flags, jnp.cumsum(flags, dtype=jnp.int32) - 1, size)
    places = jnp.arange(len(flags), dtype=jnp.int32)
    return jnp.full(size, len(flags), jnp.int32).at[ranks].set(places, mode="drop")


@per_platform
def map_in_groups(function: Callable[[Rows], Result], rows: Rows) -> Result:
    """Maps a function with loops over a flat batch. It also gets rows of zeros, as padding."""
    return map_over_groups(jax.vmap(function), rows, group_size())


@per_platform
def map_in_turn(function: Callable[[Rows], Result], rows: Rows) -> Result:
    """Maps a function of large rows. A CPU takes one at a time, and skips what a `cond` leaves."""
    return jax.lax.map(function, rows) if is_for_cpu() else jax.vmap(function)(rows)


@per_platform
def repeat_while(
    goes_on: Callable[[Tree], Array], turn: Callable[[Tree], Tree], first: Tree, most_turns: int
) -> Tree:
    """Runs a `while_loop` that is known to end within so many turns.

    A GPU would wait for the host after each turn. So it takes them all if they are few.
    """
    if is_for_cpu() or most_turns > _MOST_BLIND_TURNS:
        return jax.lax.while_loop(goes_on, turn, first)
    return jax.lax.fori_loop(
        0, most_turns, lambda _, state: select(goes_on(state), turn(state), state), first
    )


def map_over_groups(function: Callable[[Rows], Result], rows: Rows, most: int) -> Result:
    """Gives a function of flat batches one group after another, padded with rows of zeros."""
    count = count_rows(rows)
    groups = -(-count // most) or 1
    size = -(-count // groups) or 1

    def split(field: Array) -> Array:
        full = jnp.broadcast_to(field, (count, *field.shape[1:]))
        full = jnp.pad(full, [(0, groups * size - count)] + [(0, 0)] * (field.ndim - 1))
        return full.reshape(groups, size, *field.shape[1:])

    results = jax.lax.map(function, jax.tree.map(split, rows))
    return jax.tree.map(lambda field: jax.lax.collapse(field, 0, 2)[:count], results)


def flatten(field: Array, batch: tuple[int, ...]) -> Array:
    """Merges a field's leading axes, which broadcast to `batch`. A single row stays single."""
    leading, row = field.shape[: len(batch)], field.shape[len(batch) :]
    if 0 in batch:  # a kernel needs a row, if only to give the result its types
        return jnp.zeros((1, *row), field.dtype)
    if set(leading) - {1}:
        field = jnp.broadcast_to(field, batch + row)
    return field.reshape(math.prod(field.shape[: len(batch)]), *row)


def merging_batches(kernel: Callable[[Tree, Rows], Result]) -> Callable[[Tree, Rows], Result]:
    """Wraps `kernel(world, flat batch)` such that `vmap` over batches makes one large one."""
    merging = jax.custom_batching.custom_vmap(kernel)

    @merging.def_vmap
    def map_batches(size: int, mapped: Any, *operands: Any) -> tuple[Any, Any]:
        if any(jax.tree.leaves(mapped[0])):  # each batch has a world of its own
            axes = jax.tree.map(lambda is_mapped: 0 if is_mapped else None, tuple(mapped))
            results = jax.vmap(kernel, axes)(*operands)
        else:
            rows = jax.tree.map(lambda row, on: row if on else row[None], operands[1], mapped[1])
            batch = size, max(field.shape[1] for field in jax.tree.leaves(rows))
            merged = merging(operands[0], jax.tree.map(lambda field: flatten(field, batch), rows))
            results = jax.tree.map(lambda field: _split(field, *batch), merged)
        return results, jax.tree.map(lambda _: True, results)

    return merging


@jax.custom_batching.custom_vmap
def any_in_batches(flags: Array) -> Array:
    """Returns whether any flag is set, in any batch of a `vmap` too.

    A `cond` on that stays a branch under `vmap`. On a mapped flag it would run both sides, and
    copy all that they read for each batch.
    """
    return flags.any()


@any_in_batches.def_vmap
def _any_in_mapped_batches(size: int, mapped: object, flags: Array) -> tuple[Array, bool]:
    return any_in_batches(flags), False


def _split(field: Array, size: int, count: int) -> Array:
    """Splits a field's rows into `size` batches of `count`. A field without rows stays empty."""
    return field[: size * count].reshape(size, count * (len(field) > 0), *field.shape[1:])
