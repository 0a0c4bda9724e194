"""Takes typed values from parsed JSON, BSON and NBT."""

import json
import re
from typing import Any

from pipelines.errors import FormatError

_REQUIRED = object()

# Strings come first, so that what looks like a comment or a last comma inside one is kept.
_COMMENT = re.compile(r'("(?:\\.|[^"\\])*+")|//.*')
_LAST_COMMA = re.compile(r'("(?:\\.|[^"\\])*+")|,(?=\s*+[]}])')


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


def strings(values: Any, what: str) -> tuple[str, ...]:
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise FormatError(f"{what} must be a list of strings")
    return tuple(values)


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
