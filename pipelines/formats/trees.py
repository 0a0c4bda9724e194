"""Takes typed values from parsed JSON, BSON and NBT."""

import json
import math
import re
from collections.abc import Collection, Sequence
from typing import Any

from pipelines.support.errors import FormatError, reading
from pipelines.support.typos import is_one_slip_from, nearest

Tree = dict[str, Any]
"""A parsed mapping. Nothing is known of its values until `field` has checked them."""

_REQUIRED = object()
_LARGEST = 3.5e38  # the games keep float32

# Strings come first, so that what looks like a comment or a last comma inside one is kept.
# One that never ends matches too, or it would be scanned again from each escaped quote in it.
_COMMENT = re.compile(r'("(?:\\.|[^"\\])*+"?)|//.*')
_LAST_COMMA = re.compile(r'("(?:\\.|[^"\\])*+"?)|,(?=\s*+[]}])')


def field(tree: Any, key: str, kind: type, default: Any = _REQUIRED) -> Any:
    """Returns `tree[key]`, which must be a `kind`. With a default, it may be absent or null."""
    if not isinstance(tree, dict):
        raise FormatError(f"expected a mapping with the key {key}, not {type(tree).__name__}")
    value = tree.get(key)
    if value is None:
        if default is _REQUIRED:
            raise FormatError(f"{key} is missing")
        return default
    if not isinstance(value, kind):
        raise FormatError(f"{key} must be of type {kind.__name__}, not {type(value).__name__}")
    return value


def number(tree: Any, key: str, default: float, least: float = -math.inf) -> float:
    value = field(tree, key, object, default)
    if type(value) not in (int, float) or not (least <= value and abs(value) <= _LARGEST):
        bound = f" from {least:g} up" if least > -math.inf else ""
        raise FormatError(f"{key} must be a number{bound}, not {value!r}")
    return float(value)


def whole_number(tree: Any, key: str, *default: int) -> int:
    value = field(tree, key, object, *default)
    if not (type(value) is int or (isinstance(value, float) and value.is_integer())):
        raise FormatError(f"{key} must be a whole number, not {value!r}")
    return int(value)


def vector(tree: Any, key: str) -> tuple[float, float, float]:
    """Reads `{"X": ..., "Y": ..., "Z": ...}`. Published packs leave out zeros."""
    parts = field(tree, key, dict, {})
    with reading(key):
        return number(parts, "X", 0), number(parts, "Y", 0), number(parts, "Z", 0)


def choice(tree: Any, key: str, choices: Sequence[str]) -> str:
    """Reads a key whose value is one of some words.

    The first choice is the default.
    """
    value = field(tree, key, str, choices[0])
    if value not in choices:
        raise FormatError(f"{key} must be one of {', '.join(choices)}, not {value!r}")
    return value


def strings(values: Any, what: str) -> tuple[str, ...]:
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise FormatError(f"{what} must be a list of strings")
    return tuple(values)


def refuse_misspelt(tree: object, known: Collection[str]) -> None:
    """Refuses a key that is like a known one which is absent, since it would be ignored."""
    keys = tree.keys() if isinstance(tree, dict) else set[str]()
    absent = [key for key in known if key not in keys]
    for key in keys - set(known):
        slips = (each for each in absent if len(each) > 1 and is_one_slip_from(key, each))
        if meant := nearest(key, absent) or next(slips, None):
            raise FormatError(f"the key {key} is not known; did you mean {meant}?")


def parse_json(data: bytes) -> dict[str, Any]:
    """Parses an object as modders write them, with `//` comments and commas after last items."""
    try:
        text = _LAST_COMMA.sub(_string_of, _COMMENT.sub(_string_of, data.decode("utf-8-sig")))
        tree = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"not valid JSON in UTF-8: {error}") from error
    if not isinstance(tree, dict):
        raise FormatError(f"expected a JSON object, not {type(tree).__name__}")
    return tree


def _string_of(match: re.Match[str]) -> str:
    return match[1] or ""
