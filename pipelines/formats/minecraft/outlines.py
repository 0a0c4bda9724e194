"""The outlines that Minecraft's crosshair meets, where they are not a block's collision boxes."""

import functools
import re
from collections.abc import Callable

from pipelines.formats.minecraft.boxes import (
    COMPASS,
    CUBE,
    SIDES,
    Boxes,
    Cuboid,
    column,
    side_slice,
    turned,
)
from pipelines.formats.minecraft.spelling import Properties

_Rule = Boxes | Callable[[Properties], Boxes]

_FLAG = {"true": True, "false": False}


def outline_of(name: str, properties: Properties, collision: Boxes) -> Boxes:
    """Takes all of a state's properties. A value that the game lacks is a lookup error."""
    rule = _rule_for(name)
    return collision if rule is None else rule(properties) if callable(rule) else rule


@functools.cache
def _rule_for(name: str) -> _Rule | None:
    return next((rule for names, rule in _RULES.items() if re.fullmatch(names, name)), None)


def _facing(*boxes: Cuboid) -> _Rule:
    """Takes the boxes of a block that faces north."""
    return lambda state: turned(boxes, state["facing"])


def _by(key: str, **choices: Boxes) -> _Rule:
    return lambda state: choices[state[key]]


def _by_number(key: str, *choices: Boxes) -> _Rule:
    return lambda state: choices[int(state[key])]


def _growing(width: int, heights: range) -> _Rule:
    return _by_number("age", *(column(width, height) for height in heights))


def _arms(state: Properties, **by_value: Boxes) -> Boxes:
    """Takes, for each value that a side can have, the boxes that it gives the north side."""
    return tuple(box for side in COMPASS for box in turned(by_value[state[side]], side))


def _coats(state: Properties) -> Boxes:
    return tuple(side_slice(side, 1) for side in SIDES if _FLAG[state.get(side, "false")])


def _fence(state: Properties) -> Boxes:
    """Returns the outline of a fence.

    Two crossed bars make fewer pieces than a post and four arms.
    """
    north, west, south, east = (6 * _FLAG[state[side]] for side in COMPASS)
    along_x, along_z = (6 - west, 0, 6, 10 + east, 16, 10), (6, 0, 6 - north, 10, 16, 10 + south)
    if not (north or south):
        return (along_x,)
    return (along_x, along_z) if west or east else (along_z,)


def _wall(state: Properties) -> Boxes:
    arms = _arms(state, none=(), low=((5, 0, 0, 11, 14, 11),), tall=((5, 0, 0, 11, 16, 11),))
    return column(8, 16) * _FLAG[state["up"]] + arms


def _gate(state: Properties) -> Boxes:
    return turned(((0, 0, 6, 16, 13 if _FLAG[state["in_wall"]] else 16, 10),), state["facing"])


def _wire(state: Properties) -> Boxes:
    flat = (3, 0, 0, 13, 1, 3)
    return column(10, 1) + _arms(state, none=(), side=(flat,), up=(flat, (3, 0, 0, 13, 16, 1)))


def _moss_carpet(state: Properties) -> Boxes:
    sides = _arms(state, none=(), low=((0, 0, 0, 16, 10, 1),), tall=((0, 0, 0, 16, 16, 1),))
    return column(16, 1) * _FLAG[state["bottom"]] + sides or CUBE


def _switch(state: Properties, length: int, depth: int) -> Boxes:
    near, far = 8 - length / 2, 8 + length / 2
    boxes = {
        "floor": (5, 0, near, 11, depth, far),
        "wall": (5, near, 16 - depth, 11, far, 16),
        "ceiling": (5, 16 - depth, near, 11, 16, far),
    }
    return turned((boxes[state["face"]],), state["facing"])


def _hanging_sign(state: Properties) -> Boxes:
    quarters, rest = divmod(int(state["rotation"]), 4)
    return column(10, 16) if rest else turned(((1, 0, 7, 15, 10, 9),), COMPASS[quarters])


def _petals(state: Properties, key: str, height: int) -> Boxes:
    width, length = {"1": (8, 8), "2": (8, 16), "3": (16, 16), "4": (16, 16)}[state[key]]
    return turned(((0, 0, 0, width, height, length),), state["facing"])


def _propagule(state: Properties) -> Boxes:
    return column(2, 16, bottom=(13, 10, 7, 3, 0)[int(state["age"])] * _FLAG[state["hanging"]])


def _pitcher_crop(state: Properties) -> Boxes:
    lower = (column(6, 3, -1), column(10, 14, -1), *[column(10, 16, -1)] * 3)
    upper = ((), (), (), column(10, 11), column(10, 15))
    return {"lower": lower, "upper": upper}[state["half"]][int(state["age"])]


def _dripleaf(state: Properties) -> Boxes:
    top = {"none": 15, "unstable": 15, "partial": 13, "full": 13}[state["tilt"]]
    leaf = () if state["tilt"] == "full" else column(16, top, bottom=11)
    return turned(((5, 0, 9, 11, top, 15),), state["facing"]) + leaf


def _scaffolding(state: Properties) -> Boxes:
    legs = tuple(box for side in COMPASS for box in turned(((0, 0, 0, 2, 16, 2),), side))
    return legs + column(16, 16, bottom=14) + column(16, 2) * _FLAG[state["bottom"]]


def _composter(state: Properties) -> Boxes:
    filling = column(16, (2, 3, 5, 7, 9, 11, 13, 15, 15)[int(state["level"])])
    return filling + tuple(side_slice(side, 2) for side in COMPASS)


_LECTERN = _facing(
    *column(16, 2),
    *column(8, 14, bottom=2),
    (0, 10, 1, 16, 14, 16 / 3),
    (0, 12, 16 / 3, 16, 16, 29 / 3),
    (0, 14, 29 / 3, 16, 18, 14),
)
_PLATE, _PRESSED_PLATE = column(14, 1), column(14, 0.5)
_FLOWERS = (
    "(golden_)?dandelion|torchflower|poppy|blue_orchid|allium|azure_bluet|(?!potted).*_tulip"
    "|oxeye_daisy|cornflower|wither_rose|lily_of_the_valley|(open|closed)_eyeblossom"
)
_FILLING_THEIR_CELL = (
    "cobweb|soul_sand|mud|honey_block|powder_snow|sculk_shrieker|end_gateway|kelp_plant"
    "|sunflower|lilac|rose_bush|peony|tall_grass|large_fern|pitcher_plant|firefly_bush"
)

# The first pattern that fits a whole name decides.
_RULES: dict[str, _Rule] = {
    _FILLING_THEIR_CELL: CUBE,
    # Plants
    _FLOWERS: column(6, 10),
    "bamboo_sapling": column(8, 12),
    "(?!potted).*_sapling|seagrass": column(12, 12),
    "short_grass|fern|dead_bush|(warped|crimson)_roots|small_dripleaf": column(12, 13),
    "bush": column(16, 13),
    "short_dry_grass": column(12, 10),
    "tall_dry_grass|cactus|weeping_vines_plant|cave_vines(_plant)?": column(14, 16),
    "tall_seagrass|sugar_cane": column(12, 16),
    "(brown|red)_mushroom": column(6, 6),
    "(warped|crimson)_fungus": column(8, 9),
    "cactus_flower": column(14, 12),
    "nether_sprouts": column(12, 3),
    "weeping_vines": column(8, 16, bottom=9),
    "twisting_vines": column(8, 15),
    "twisting_vines_plant": column(8, 16),
    "spore_blossom": column(12, 16, bottom=13),
    "hanging_roots": column(12, 16, bottom=10),
    "kelp": column(16, 9),
    "frogspawn": column(16, 1.5),
    ".*_coral": column(12, 15),
    ".*_coral_fan": column(12, 4),
    ".*_coral_wall_fan": _facing((0, 4, 5, 16, 12, 16)),
    "bamboo": _by("leaves", none=column(6, 16), small=column(6, 16), large=column(10, 16)),
    "big_dripleaf": _dripleaf,
    "big_dripleaf_stem": _facing((5, 0, 9, 11, 16, 15)),
    "mangrove_propagule": _propagule,
    "pale_hanging_moss": _by("tip", true=column(14, 16, bottom=2), false=column(14, 16)),
    "pale_moss_carpet": _moss_carpet,
    "pink_petals|wildflowers": functools.partial(_petals, key="flower_amount", height=3),
    "leaf_litter": functools.partial(_petals, key="segment_amount", height=1),
    "vine|glow_lichen|resin_clump|sculk_vein": lambda state: _coats(state) or CUBE,
    # Crops
    "wheat": _growing(16, range(2, 17, 2)),
    "carrots|potatoes": _growing(16, range(2, 10)),
    "beetroots": _growing(16, range(2, 9, 2)),
    "nether_wart": _growing(16, range(5, 15, 3)),
    "torchflower_crop": _growing(6, range(6, 11, 4)),
    "(pumpkin|melon)_stem": _growing(2, range(2, 17, 2)),
    "attached_.*_stem": _facing((6, 0, 0, 10, 10, 10)),
    "sweet_berry_bush": _by_number("age", column(10, 8), column(14, 16), column(14, 16), CUBE),
    "pitcher_crop": _pitcher_crop,
    # Things on walls, and their standing kinds
    "(.*_)?wall_torch": _facing((5.5, 3, 11, 10.5, 13, 16)),
    "(.*_)?torch": column(4, 10),
    ".*_wall_hanging_sign": _facing((1, 0, 7, 15, 10, 9), (0, 14, 6, 16, 16, 10)),
    ".*_hanging_sign": _hanging_sign,
    ".*_wall_sign": _facing((0, 4.5, 14, 16, 12.5, 16)),
    ".*_wall_banner": _facing((0, 0, 14, 16, 12.5, 16)),
    ".*_(sign|banner)": column(8, 16),
    # Redstone
    "redstone_wire": _wire,
    "(.*_)?rail": lambda state: column(16, 8 if state["shape"].startswith("ascending") else 2),
    "lever": functools.partial(_switch, length=8, depth=6),
    ".*_button": lambda state: _switch(state, length=4, depth=2 - _FLAG[state["powered"]]),
    ".*_weighted_pressure_plate": _by_number("power", _PLATE, *[_PRESSED_PLATE] * 15),
    ".*_pressure_plate": _by("powered", true=_PRESSED_PLATE, false=_PLATE),
    "tripwire": _by("attached", true=column(16, 2.5, bottom=1), false=column(16, 8)),
    "tripwire_hook": _facing((5, 0, 10, 11, 10, 16)),
    # All else
    ".*_fence": _fence,
    ".*_fence_gate": _gate,
    ".*_wall": _wall,
    "snow": lambda state: column(16, 2 * int(state["layers"])),
    "fire": lambda state: _coats(state) or column(16, 1),
    "soul_fire": column(16, 1),
    "nether_portal": _by("axis", x=((0, 0, 6, 16, 16, 10),), z=((6, 0, 0, 10, 16, 16),)),
    "end_portal": column(16, 12, bottom=6),
    "structure_void": column(6, 11, bottom=5),
    "scaffolding": _scaffolding,
    "composter": _composter,
    "lectern": _LECTERN,
}
