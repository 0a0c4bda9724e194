"""Lets a result be cut by rows, as an array is."""

from typing import Protocol, Self, TypeVar

import jax
import numpy as np

Kind = TypeVar("Kind", bound=type)


class _Result(Protocol):
    _fields: tuple[str, ...]

    def _replace(self, **fields: object) -> Self: ...


def by_rows(result: Kind) -> Kind:
    """Makes `result[index]` index the leading axes that all of a named tuple's fields share.

    Unpacking it, and `len`, still go by its fields.
    """
    result.__getitem__ = rows_at  # type: ignore[index]
    return result


def rows_at(result: _Result, index: object) -> _Result:
    """Returns a result with some of its rows."""
    fields = {name: getattr(result, name) for name in result._fields}
    axes = min(np.ndim(field) for field in fields.values())
    parts = index if isinstance(index, tuple) else (index,)
    if any(isinstance(part, str) for part in parts):
        raise TypeError(
            f"an index picks rows; a field is an attribute, such as .{result._fields[0]}"
        )

    def cut(field: np.ndarray | jax.Array) -> np.ndarray | jax.Array:
        if not any(part is Ellipsis for part in parts):
            return field[(*parts, ..., *[slice(None)] * (field.ndim - axes))]
        return field[(*parts, *[slice(None)] * (field.ndim - axes))]

    return result._replace(**{name: cut(field) for name, field in fields.items()})
