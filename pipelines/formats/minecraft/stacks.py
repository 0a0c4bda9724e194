"""Translates the plain item stacks in a block entity to a newer version of the game."""

import re
from collections.abc import Iterator

from pipelines.formats.minecraft import nbt, versions
from pipelines.formats.minecraft.facts import first_versions_of_items
from pipelines.formats.minecraft.nbt import Splice, Tag
from pipelines.formats.minecraft.outline import COMPOUND, LIST, STRING
from pipelines.formats.minecraft.upgrades import upgraded_item
from pipelines.formats.minecraft.versions import Crossing, UntranslatableError

_COUNT_AS_INT = 3818
_COUNTS = range(1, 100)
_GAMES_NAME = re.compile(r"minecraft:(\w+)")
_HOLDERS = ("Items", "item", "Book", "RecordItem")
_PLAIN_KEYS = {"Slot", "id", "Count", "count", "tag", "components"}

# Those that change a stack with a tag or components, or what it may hold in turn.
_STEPS_OF_OTHER_STACKS = (
    *(1803, 1948, 2514, 2523, 3094, 3097, 3209, 3322, 3568, 3803, 3813, 3814, 3818, 3820, 3825),
    *(3945, 4054, 4055, 4059, 4064, 4068, 4175, 4176, 4290, 4291, 4292, 4299, 4307, 4649, 4888),
    *(4996, 5007, 5008, 5014, 5016),
)


def has_any(root: Tag) -> bool:
    return bool(_all_stacks(root))


def translate(root: Tag, crossing: Crossing) -> bytes:
    """Returns an entity's tags with its stacks in the newer form, or unchanged if that is safe."""
    every, plain = _all_stacks(root), list(filter(_is_plain, _held_stacks(root)))
    components = root.children.get("components")
    if len(every) > len(plain) or (components and components.holds_anything()):
        crossing.refuse(_STEPS_OF_OTHER_STACKS, "items with tags or components")
        without_plain = [stack.with_child("id", b"") for stack in plain]
        refuse_renamed(nbt.edited_compound(root, without_plain), crossing)
    if crossing.is_upwards:
        return nbt.edited_compound(root, [e for each in plain for e in _upgrade(each, crossing)])
    for stack in plain:
        crossing.refuse([_COUNT_AS_INT], "items")
        name = _bare_name(stack)
        if ":" not in name and name not in first_versions_of_items():  # one of the newest games'
            crossing.refuse([versions.SULFUR, versions.POPLARS], f"the item {name}")
        _refuse_if_renamed(name, crossing)
    return nbt.edited_compound(root, [])


def refuse_renamed(encoded: bytes, crossing: Crossing) -> None:
    """Refuses tags that name, anywhere, an item or a block that the other version lacks."""
    for tag in nbt.read_compound(encoded).descendants():
        for name in _GAMES_NAME.findall(str(tag.value())) if tag.kind == STRING else ():
            _refuse_if_renamed(name, crossing)


def _held_stacks(root: Tag) -> list[Tag]:
    """Returns the stacks that lie where the game's containers keep theirs."""
    holders = (root.children[name] for name in _HOLDERS if name in root.children)
    tags = (
        tag for holder in holders for tag in (holder.items if holder.kind == LIST else [holder])
    )
    return [tag for tag in tags if tag.kind == COMPOUND and "id" in tag.children]


def _all_stacks(root: Tag) -> set[Tag]:
    compounds = (tag for tag in root.descendants() if tag.kind == COMPOUND)
    counted = (tag for tag in compounds if tag.children.keys() & {"Count", "count"})
    return {*_held_stacks(root), *(tag for tag in counted if "id" in tag.children)}


def _is_plain(stack: Tag) -> bool:
    tree = stack.as_tree()
    count = tree.get("Count", tree.get("count", 1))
    extras = (tree.get("tag", {}), tree.get("components", {}))
    return (
        tree.keys() <= _PLAIN_KEYS
        and stack.children["id"].kind == STRING
        and isinstance(count, int)
        and count in _COUNTS
        and all(_is_undamaged(extra) for extra in extras)
    )


def _is_undamaged(extra: object) -> bool:
    """Returns whether a stack's tag or components say no more than that."""
    if not isinstance(extra, dict) or extra.keys() - {"Damage"}:
        return False
    return isinstance(damage := extra.get("Damage", 0), int) and damage == 0


def _upgrade(stack: Tag, crossing: Crossing) -> Iterator[Splice]:
    name = _bare_name(stack)
    if (new_name := upgraded_item(name, crossing.old, crossing.new)) != name:
        yield stack.with_child("id", nbt.string_tag("id", f"minecraft:{new_name}"))
    if crossing.passes(_COUNT_AS_INT) and "Count" in stack.children:
        yield stack.with_child("Count", nbt.int_tag("count", stack.field("Count", int)))
        yield stack.with_child("tag", b"")


def _refuse_if_renamed(name: str, crossing: Crossing) -> None:
    """Refuses an item whose name changes between two versions.

    A game drops an item that it does not know, or takes its name for another's.
    """
    is_too_new = first_versions_of_items().get(name, 0) > max(crossing.new, versions.OLDEST_WRITTEN)
    if (is_too_new and not crossing.is_upwards) or upgraded_item(name, *sorted(crossing)) != name:
        raise UntranslatableError(f"DataVersion {crossing.new} has no {name}")


def _bare_name(stack: Tag) -> str:
    return str(stack.children["id"].value()).removeprefix("minecraft:")
