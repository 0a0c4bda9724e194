"""Gives blocks colours: their own, or else one that suits their name."""

import colorsys
import functools
import re
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pipelines.voxels.block import Block, Triple

_GRAY, _PLANT, _WOOD = (130, 130, 134), (104, 160, 68), (166, 130, 80)

# An ore has the colour of its specks, since by its stone they would all look alike.
_ORES: dict[str, Triple] = {
    "coal_ore": (28, 28, 32),
    "iron_ore ore_iron": (206, 164, 136),
    "copper_ore ore_copper": (216, 112, 64),
    "gold_ore ore_gold": (240, 208, 60),
    "redstone_ore ore_adamantite": (204, 32, 32),
    "lapis_ore ore_cobalt": (36, 68, 184),
    "diamond_ore ore_mithril": (96, 228, 222),
    "emerald_ore ore_thorium": (36, 200, 96),
    "quartz_ore ore_silver": (236, 224, 220),
}
_BARKS: dict[str, Triple] = {
    "birch": (218, 216, 204),
    "pale_oak": (150, 138, 130),
    "dark_oak": (38, 28, 16),
    "spruce": (72, 44, 24),
    "jungle": (122, 112, 40),
    "acacia": (108, 100, 94),
    "mangrove": (124, 52, 44),
    "cherry": (74, 38, 70),
}
_LOGS = {f"{tree}_log {tree}_wood {tree}_trunk": bark for tree, bark in _BARKS.items()}

# The first row that has one of a name's words, or of its runs of words, decides.
_BY_WORD: dict[str, Triple] = {
    "potted flower_pot decorated_pot": (150, 84, 60),
    **_ORES,
    **_LOGS,
    "water bubble_column": (48, 104, 190),
    "cooled": (62, 54, 56),
    "dead_bush dry_grass leaf_litter hanging_roots": (150, 112, 62),
    "dead": (132, 124, 120),
    "soul_fire soul_torch soul_wall_torch soul_lantern soul_campfire": (96, 210, 220),
    "fire_coral rose_bush weeping nether_wart crimson_roots crimson_fungus tnt": (164, 44, 46),
    "warped oxidized sea_pickle": (66, 146, 128),
    "weathered": (108, 150, 110),
    "lava magma fire campfire": (240, 110, 24),
    "cherry_leaves cherry_sapling pink peony brain_coral spore_blossom": (226, 150, 186),
    "red_poplar": (176, 62, 44),
    "orange_poplar red_sand red_sandstone": (200, 110, 44),
    "yellow_poplar sunflower wildflowers horn_coral sponge bell honey honeycomb": (226, 192, 58),
    "pumpkin_stem melon_stem dripleaf_stem carrots potatoes beetroots": _PLANT,
    "leaves vine vines bush cactus sapling propagule azalea dripleaf lily_pad": (62, 122, 48),
    "blue_ice": (150, 190, 240),
    "snow white quartz marble calcite chalk diorite": (232, 235, 238),
    "daisy bluet valley cobweb bone skull cake mushroom_stem end_rod": (222, 222, 210),
    "black obsidian blackstone coal netherite dragon_egg": (44, 42, 50),
    "red redstone poppy cinnabar": (170, 56, 46),
    "orange copper pumpkin jack resin torchflower shroomlight lightning_rod": (208, 120, 52),
    "sea_lantern beacon": (190, 222, 216),
    "yellow gold dandelion hay glowstone torch lantern lamp sulfur": (222, 190, 62),
    "lime slime": (128, 200, 44),
    "emerald": (52, 196, 104),
    "green melon": (84, 124, 44),
    "light_blue": (104, 168, 218),
    "diamond": (110, 224, 218),
    "cyan prismarine": (48, 148, 150),
    "blue lapis cornflower tube_coral": (58, 88, 180),
    "magenta lilac allium bubble_coral": (196, 84, 186),
    "purple amethyst purpur chorus nether_portal": (132, 76, 180),
    "light_gray": (160, 160, 156),
    "ice glass": (170, 206, 236),
    "path pathway farmland": (148, 122, 74),
    "wheat bamboo scaffolding bee beehive": (196, 176, 84),
    "grass moss fern seagrass kelp plant crop cane lichen": _PLANT,
    "soul_sand": (84, 66, 52),
    "sand sandstone end_stone": (218, 204, 152),
    "dirt soil mud podzol brown terracotta cocoa dripstone debris": (128, 92, 62),
    "crimson": (112, 56, 76),
    "log trunk branch roots stem": (100, 76, 46),
    "spruce": (116, 86, 50),
    "dark_oak": (68, 44, 22),
    "birch": (200, 184, 128),
    "pale_oak": (228, 218, 212),
    "acacia": (176, 94, 50),
    "mangrove": (120, 52, 48),
    "jungle": (176, 116, 106),
    "cherry": (220, 172, 166),
    "planks wood oak poplar furniture chest barrel ladder bookshelf table": _WOOD,
    "composter lectern loom jukebox note daylight": _WOOD,
    "netherrack nether": (112, 50, 50),
    "sculk": (20, 44, 54),
    "deepslate basalt volcanic bedrock slate shale tuff anvil cauldron hopper": (76, 76, 84),
    "spawner vault": (76, 76, 84),
    "stone rock cobblestone andesite gravel ore clay gray iron mycelium": _GRAY,
    "furnace smoker dispenser dropper observer piston crafter grindstone stonecutter": _GRAY,
    "rail lever repeater comparator tripwire brewing lodestone chain": _GRAY,
    "granite brick bricks": (152, 100, 82),
}
_ROWS = {
    run: (place, colour)
    for place, (listed, colour) in enumerate(_BY_WORD.items())
    for run in listed.split()
}


def shown_name(block: Block) -> str:
    return block.fluid if block.empty and block.fluid else block.name


def srgb_colours(blocks: Sequence[Block]) -> NDArray[np.uint8]:
    return np.array([block.colour or _guess(block) for block in blocks], np.uint8)


def words_of(name: str) -> set[str]:
    return set(re.split(r"[^a-z]+", name.lower()))


def _guess(block: Block) -> tuple[float, ...]:
    if len(set(block.light)) > 1:
        return tuple(255 * (0.25 + 0.75 * level / max(block.light)) for level in block.light)
    if block.properties.get("half") == "lower" and not block.collides:  # a tall flower's stalk
        return _PLANT
    return _colour_of_name(shown_name(block))


@functools.lru_cache(maxsize=1 << 12)
def _colour_of_name(name: str) -> tuple[float, ...]:
    words = re.split(r"[^a-z]+", name.lower())
    runs = ("_".join(words[at : at + size]) for at in range(len(words)) for size in (1, 2, 3))
    if rows := [_ROWS[run] for run in runs if run in _ROWS]:
        return min(rows)[1]
    hue = zlib.crc32(name.encode(errors="replace")) / 2**32
    return tuple(255 * part for part in colorsys.hsv_to_rgb(hue, 0.3, 0.65))
