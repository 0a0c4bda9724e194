"""Lays hits out as the columns of a table."""

import difflib
import importlib.util
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from jaxcore.arrays import AnyArray

if TYPE_CHECKING:
    import pandas

    Column: TypeAlias = np.ndarray | pandas.Categorical
else:
    Column = np.ndarray  # pandas is optional, and slow to import

_VECTORS = {"p": "point", "c": "cell", "n": "normal"}
_NAMES_OF_ID_ZERO = ("", "air")


def hit_columns(
    fields: Mapping[str, AnyArray],
    given: Sequence[str | Sequence[str]],
    statuses: Sequence[str],
    names: Sequence[str] | None,
) -> dict[str, Column]:
    """Makes the columns that `given` names. A list in it that begins with id 0 names the blocks."""
    wanted: list[str] = []
    for part in given:
        if not isinstance(part, str) and len(part) and part[0] in _NAMES_OF_ID_ZERO:
            names = part
        else:
            wanted += [part] if isinstance(part, str) else part
    makers = _makers(fields, statuses, names)
    for name in wanted:
        if name not in makers:
            raise _unknown(name, list(makers))
    return {name: makers[name]() for name in wanted or makers}


def _makers(
    fields: Mapping[str, AnyArray], statuses: Sequence[str], names: Sequence[str] | None
) -> dict[str, Callable[[], Column]]:
    def part_of(field: str, axis: int) -> Callable[[], Column]:
        return lambda: np.asarray(fields[field]).reshape(-1, 3)[:, axis]

    makers: dict[str, Callable[[], Column]] = {
        "hit": lambda: np.ravel(fields["hit"]),
        "status": lambda: _categories(np.ravel(fields["status"]), statuses),
        "distance": lambda: np.ravel(fields["distance"]),
    }
    for prefix, field in _VECTORS.items():
        makers |= {prefix + letter: part_of(field, axis) for axis, letter in enumerate("xyz")}
    makers["block"] = lambda: np.ravel(fields["block"])
    if names is not None:
        makers["name"] = lambda: _categories(np.ravel(fields["block"]), names)
    return makers


def _categories(codes: np.ndarray, labels: Sequence[str]) -> Column:
    """Returns each code's label: as pandas' categories, of which all occur, or else as objects."""
    words = np.array(labels, object)
    if importlib.util.find_spec("pandas") is None:
        return words[codes]
    import pandas

    occurs = np.bincount(codes, minlength=len(words)) > 0
    places = np.zeros(len(words), np.int32)
    places[occurs], categories = pandas.factorize(words[occurs])
    return pandas.Categorical.from_codes(places[codes], categories)


def _unknown(name: str, known: list[str]) -> ValueError:
    if name == "name":
        return ValueError("these hits do not know the blocks' names; pass names=world.block_names")
    close = difflib.get_close_matches(str(name), known, n=1)
    hint = f"did you mean {close[0]}?" if close else f"they have {', '.join(known)}"
    return ValueError(f"hits have no column {name!r}; {hint}")
