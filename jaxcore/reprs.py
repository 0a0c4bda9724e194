"""Shows a tuple of arrays as a short table, however many rows it has."""

import enum
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import jax
import numpy as np

Result = TypeVar("Result", bound=type)

_MOST_LISTED = 9  # values


def readable(**kinds: type[enum.IntEnum]) -> Callable[[Result], Result]:
    """Gives a named tuple that repr. A keyword names the enumeration that a field holds."""

    def decorate(result: Any) -> Any:
        result.__repr__ = lambda self: _table(self, kinds)
        return result

    return decorate


def _table(result: Any, kinds: Mapping[str, type[enum.IntEnum]]) -> str:
    rows = [(name, *_describe(value, kinds.get(name))) for name, value in _fields(result)]
    first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
    lines = (f"  {name:{first}}  {form:{second}}  {values}".rstrip() for name, form, values in rows)
    return "\n".join([type(result).__name__, *lines])


def _fields(result: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in result._asdict().items():
        if hasattr(value, "_asdict"):
            yield from _fields(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _describe(value: Any, kind: type[enum.IntEnum] | None) -> tuple[str, str]:
    """Returns a field's type with its shape, and a summary of its values.

    JAX also fills these tuples with tracers, shapes, axes and placeholders.
    """
    if not isinstance(value, np.ndarray | np.generic | jax.Array):
        return "", repr(value)
    form = f"{value.dtype}[{', '.join(map(str, value.shape))}]"
    if isinstance(value, jax.core.Tracer):
        return form, "traced"
    return form, _summary(np.asarray(value), kind) if value.dtype.kind in "biuf" else ""


def _summary(values: Any, kind: type[enum.IntEnum] | None) -> str:
    if kind is not None:
        counts = {member.name: np.count_nonzero(values == member.value) for member in kind}
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    if values.size <= _MOST_LISTED:
        return " ".join(np.array2string(values, precision=4, separator=", ").split())
    if values.dtype == bool:
        return f"{np.count_nonzero(values):,} true"
    finite = values[np.isfinite(values)]
    layout = ".6g" if values.dtype.kind == "f" else "d"
    parts = [f"{finite.min():{layout}} to {finite.max():{layout}}"] if finite.size else []
    parts += [f"{values.size - finite.size:,} not finite"] * (finite.size < values.size)
    return ", ".join(parts)
