"""Hytale's block sets, which pick blocks by name, group, hitbox and category."""

from __future__ import annotations

import fnmatch
import functools
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from pipelines.formats.hytale.definitions import Definitions, Labels
from pipelines.formats.opening import BlockSources, definition_paths
from pipelines.formats.trees import field, strings
from pipelines.support.errors import FormatError, UnknownBlocksWarning, reading
from pipelines.voxels.block import Block

_PATTERN_KEYS = {"BlockTypes": "name", "BlockGroups": "group", "HitboxTypes": "hitbox"}

_Rule = tuple[bool, Callable[[Labels], bool]]
"""Whether it includes or excludes, and the blocks that it picks."""


def read_block_set(name: str, assets: BlockSources) -> Callable[[Block], bool]:
    """Reads a set from Hytale's `Block/Sets`, as a function that says whether a block is in it.

    That serves as `World.target_in_set`'s members, and as any query's `stops`.

    Args:
        name: The set's id, which is its file's name without `.json`.
        assets: An asset folder or zip file, or a list in which later ones override earlier ones.

    Returns:
        A function from `Block` to bool.
    """
    definitions = Definitions(definition_paths(assets))
    if name.lower() not in definitions.sets:
        raise ValueError(f"the assets have no block set {name!r}")
    rules = _rules_of(definitions, name)

    def holds(block: Block) -> bool:
        labels = definitions.labels(block.name)
        return next((includes for includes, picks in reversed(rules) if picks(labels)), False)

    return holds


def _rules_of(definitions: Definitions, name: str | None) -> list[_Rule]:
    """Lists the rules in the order in which they apply, from the furthest parent's on."""
    rules: list[_Rule] = []
    heirs: list[str] = []
    while name:
        if name.lower() in map(str.lower, heirs):
            raise FormatError(f"a block set's parents never end: {' -> '.join((*heirs, name))}")
        asset = definitions.sets.get(name.lower())
        if asset is None:
            message = f"the block set {heirs[-1]} has the parent {name}, which the assets lack"
            warnings.warn(f"{message}; it counts as empty", UnknownBlocksWarning, stacklevel=3)
            break
        tree = asset.tree
        heirs.append(name)
        with reading(asset.place):
            rules[:0] = _own_rules(tree)
            name = field(tree, "Parent", str, None)
    return rules


def _own_rules(tree: dict[str, Any]) -> Iterator[_Rule]:
    if field(tree, "IncludeAll", bool, False):
        yield True, lambda _: True
    for verb in ("Include", "Exclude"):
        for key, label in _PATTERN_KEYS.items():
            for pattern in strings(field(tree, verb + key, list, []), verb + key):
                yield verb == "Include", functools.partial(_fits, _compiled(pattern), label)
    for verb in ("Include", "Exclude"):
        for listed in field(tree, f"{verb}Categories", list, []):
            categories = strings(listed, f"each item of {verb}Categories")
            if categories:
                yield verb == "Include", functools.partial(_is_filed_under, categories)


def _compiled(pattern: str) -> re.Pattern[str]:
    """Compiles a pattern of names with wildcards.

    Only `*` and `?` are special, so a bracket is made to stand for itself.
    """
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]")))


def _fits(pattern: re.Pattern[str], label: str, labels: Labels) -> bool:
    value = getattr(labels, label)
    return value is not None and pattern.match(value) is not None


def _is_filed_under(categories: tuple[str, ...], labels: Labels) -> bool:
    first, *excluded = categories
    return first in labels.categories and set(excluded).isdisjoint(labels.categories)
