"""The light rules of the two games, and the calculations that go with them."""

import dataclasses

from jaxcore import LightRules, Opacity, Sky
from jaxcore.light.types import IMPASSABLE
from pipelines.voxels.block import Block

CALCULATIONS = ("flood", "seamless", "fullbright")

HYTALE_RULES = LightRules(
    leave=(IMPASSABLE, 2, 2, 1), enter=(0, 0, 1, 0), sky=Sky.FROM_TOP_BLOCK, name="hytale"
)
"""Solid cells hold light and never pass it on."""

MINECRAFT_RULES = LightRules(
    leave=(1, 1, 1, 1),
    enter=(IMPASSABLE, 0, 0, 0),
    sky=Sky.ABOVE_TOP_BLOCK,
    name="minecraft",
    reads_block_states=True,
    allows_flood=False,
)
"""Solid cells take no light in, and pass on their own. The game's opacity 1 is semitransparent."""

_BY_NAME = {rules.name: rules for rules in (HYTALE_RULES, MINECRAFT_RULES)}


def as_rules(rules: str | LightRules) -> LightRules:
    if isinstance(rules, LightRules):
        return rules
    if rules not in _BY_NAME:
        raise ValueError(f"unknown rules {rules!r}; give 'hytale', 'minecraft' or a LightRules")
    return _BY_NAME[rules]


def still_shining(block: Block, source: LightRules, target: LightRules) -> Block:
    """Makes a lamp transparent if it shines under its own rules, and would not under others."""
    goes_dark = source.leave[block.opacity] < IMPASSABLE == target.leave[block.opacity]
    if goes_dark and any(block.light):
        return dataclasses.replace(block, opacity=Opacity.TRANSPARENT)
    return block


def check_calculation(name: str, rules: LightRules) -> None:
    if name not in CALCULATIONS:
        raise ValueError(f"unknown calculation {name!r}; choose {', '.join(CALCULATIONS)}")
    if name == "flood" and not rules.allows_flood:
        raise ValueError(
            f"flood is the Hytale server's calculation; {rules.name.title()}'s rules need seamless"
        )
