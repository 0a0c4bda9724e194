"""Reads block entities, free entities and prefab payloads plainly, with nbtlib, json and bson."""

import json
import re
from typing import NamedTuple

import bson
import bson.json_util
import nbtlib
import numpy as np

from tests.reference.builds import (
    Stream,
    in_file_order,
    read_litematic,
    read_schem,
    state_text,
)
from tests.reference.saves import level_of

LATEST = 5023
AIR, VOID = "air", "structure_void"
SIDES = ("north", "east", "south", "west")
NOT_PAYLOAD = {"id", "Id", "x", "y", "z", "keepPacked"}


class Payload(NamedTuple):
    """A block entity's type, without `minecraft:`, and its other tags as nbtlib reads them."""

    type: str
    tags: dict


class Entity(NamedTuple):
    """A free entity. Its position is measured from the build's low corner."""

    type: str
    position: tuple
    tags: dict


class Build(NamedTuple):
    """A Minecraft build, by cell from its low corner. Cells that it does not cover are absent.

    An MCEdit file's states are `name:data`. The name is a number, unless the file maps it.
    """

    version: int | None
    size: tuple
    states: dict
    payloads: dict
    entities: list


def short(name):
    return str(name).removeprefix("minecraft:")


def split_state(state):
    """Returns a state's name, without `minecraft:`, and its properties."""
    name, _, listed = state.partition("[")
    return short(name), dict(re.findall(r"(\w+)=(\w+)", listed))


def join_state(name, properties):
    listed = ",".join(f"{key}={value}" for key, value in sorted(properties.items()))
    return f"{name}[{listed}]" if listed else name


# The upgrade steps of block states


def _renaming(names):
    return lambda name, properties: (names.get(name, name), properties)


def _raise_wall_sides(name, properties):
    if name.endswith("_wall") and ":" not in name:
        sides = [side for side in SIDES if side in properties]
        properties = properties | {s: "low" if properties[s] == "true" else "none" for s in sides}
    return name, properties


def _orient_jigsaw(name, properties):
    if name == "jigsaw" and "facing" in properties:
        facing = properties["facing"]
        top = {"up": "north", "down": "south"}.get(facing, "up")
        properties = {"orientation": f"{facing}_{top}"}
    return name, properties


def _extend_wire(name, properties):
    if name != "redstone_wire":
        return name, properties
    is_bare = [properties.get(side, "none") == "none" for side in SIDES]
    grown = [
        side for at, side in enumerate(SIDES) if is_bare[at] and is_bare[at - 1] and is_bare[at - 3]
    ]
    return name, properties | dict.fromkeys(grown, "side")


def _split_cauldron(name, properties):
    if name != "cauldron":
        return name, properties
    return (name, {}) if properties.get("level", "0") == "0" else ("water_cauldron", properties)


def _rename_grimstone(name, properties):
    prefix = "cobbled_" if re.fullmatch("grimstone_(slab|stairs|wall)", name) else ""
    return prefix + name.replace("grimstone", "deepslate"), properties


def _name_heart_state(name, properties):
    if name == "creaking_heart" and "active" in properties:
        properties = dict(properties)
        is_active = properties.pop("active") == "true"
        properties["creaking_heart_state"] = "awake" if is_active else "uprooted"
    return name, properties


def _name_test_mode(name, properties):
    if name == "test_block":
        properties = {key.removeprefix("test_block_"): value for key, value in properties.items()}
    return name, properties


def _copper_ages():
    ages = {"lightly_weathered": "exposed", "semi_weathered": "weathered"}
    shapes = ("copper_block", "cut_copper", "cut_copper_slab", "cut_copper_stairs")
    plain = {
        f"{old}_{shape}": f"{new}_{shape}"
        for old, new in (ages | {"weathered": "oxidized"}).items()
        for shape in shapes
    }
    return plain | {
        f"waxed_{old}_{shape}": f"waxed_{new}_{shape}"
        for old, new in ages.items()
        for shape in ("copper", *shapes)
    }


STATE_STEPS = {
    1802: _renaming(
        {"stone_slab": "smooth_stone_slab", "sign": "oak_sign", "wall_sign": "oak_wall_sign"}
    ),
    2209: _renaming({"bee_hive": "beehive"}),
    2503: _raise_wall_sides,
    2508: _renaming({f"{kind}_fungi": f"{kind}_fungus" for kind in ("crimson", "warped")}),
    2518: _orient_jigsaw,
    2528: _renaming({f"soul_fire_{n}": f"soul_{n}" for n in ("torch", "wall_torch", "lantern")}),
    2531: _extend_wire,
    2679: _split_cauldron,
    2680: _renaming({"grass_path": "dirt_path"}),
    2690: _renaming(_copper_ages()),
    2691: _renaming(
        {f"{age}_copper_block": f"{age}_copper" for age in ("exposed", "weathered", "oxidized")}
        | {"waxed_copper": "waxed_copper_block"}
    ),
    2696: _rename_grimstone,
    2700: _renaming({"cave_vines_head": "cave_vines", "cave_vines_body": "cave_vines_plant"}),
    2717: _renaming({"azalea_leaves_flowers": "flowering_azalea_leaves"}),
    3692: _renaming({"grass": "short_grass"}),
    4294: _name_heart_state,
    4305: _name_test_mode,
    4541: _renaming({"chain": "iron_chain"}),
}


def upgrade_state(state, version, target=LATEST):
    """Returns a state of DataVersion `version` as the game of `target` loads it.

    The result has sorted properties and no `minecraft:`. A version of None upgrades nothing.
    """
    name, properties = split_state(state)
    for step, upgrade in STATE_STEPS.items():
        if version is not None and version < step <= target:
            name, properties = upgrade(name, properties)
    return join_state(name, properties)


# Turns


def turn_state(state, turns=0, mirror=None):
    """Mirrors a state, and then turns it. Each turn takes north to west."""
    name, properties = split_state(state)
    swapped = {"x": ("east", "west"), "z": ("north", "south"), None: ()}[mirror]
    words = {"left": "right", "right": "left"} if mirror else {}
    for side in SIDES:
        words[side] = SIDES[(SIDES.index(side) + 2 * (side in swapped) - turns) % 4]
    turned = {}
    for key, value in properties.items():
        if key == "axis" and turns % 2:
            value = {"x": "z", "z": "x"}.get(value, value)
        elif key == "rotation":
            mirrored = {"x": 16 - int(value), "z": 8 - int(value), None: int(value)}[mirror]
            value = str((mirrored - 4 * turns) % 16)
        elif key in ("facing", "orientation", "shape", "hinge", "type", "side_chain"):
            parts = [words.get(word, word) for word in value.split("_")]
            if key == "shape" and set(parts) <= set(SIDES):  # a rail
                parts.sort(key=("north", "south", "east", "west").index)
            value = "_".join(parts)
        turned[words[key] if key in SIDES else key] = value
    return join_state(name, turned)


def turn_cell(cell, size, turns=0, mirror=None):
    """Returns where a cell of a box goes, both measured from the box's low corner."""
    (x, y, z), (width, _, length) = cell, size
    x = width - 1 - x if mirror == "x" else x
    z = length - 1 - z if mirror == "z" else z
    for _ in range(turns % 4):
        x, z, width, length = z, width - 1 - x, length, width
    return x, y, z


# Block entities

SHARED_TYPES = {
    "hanging_sign": r".*_hanging_sign",
    "sign": r"(.*_)?sign",
    "chest": r"(.*copper_)?chest",
    "shulker_box": r".*shulker_box",
    "banner": r".*_banner",
    "bed": r".*_bed",
    "skull": r".*_skull|(?!piston).*_head",
    "shelf": r".*_shelf",
    "copper_golem_statue": r".*copper_golem_statue",
    "command_block": r".*command_block",
    "campfire": r".*campfire",
    "beehive": r"beehive|bee_nest",
    "brushable_block": r"suspicious_.*",
    "mob_spawner": r"spawner",
    "piston": r"moving_piston",
}
OWN_TYPES = {
    *("trapped_chest", "ender_chest", "barrel", "furnace", "blast_furnace", "smoker", "hopper"),
    *("dispenser", "dropper", "crafter", "chiseled_bookshelf", "trial_spawner", "vault"),
    *("sculk_sensor", "calibrated_sculk_sensor", "sculk_shrieker", "sculk_catalyst"),
    *("structure_block", "jigsaw", "test_block", "test_instance_block", "jukebox", "lectern"),
    *("bell", "beacon", "conduit", "comparator", "daylight_detector", "brewing_stand"),
    *("enchanting_table", "decorated_pot", "creaking_heart", "potent_sulfur", "end_portal"),
    "end_gateway",
}


def entity_type(state):
    """Returns the type of the block entity that one of the game's blocks has, or None."""
    name = split_state(state)[0]
    shared = (kind for kind, pattern in SHARED_TYPES.items() if re.fullmatch(pattern, name))
    return None if ":" in name else next(shared, name if name in OWN_TYPES else None)


def _payload(kind, tags, position_key=None):
    own = {key: tag for key, tag in tags.items() if key not in NOT_PAYLOAD and key != position_key}
    return Payload(kind and short(kind), own)


def _cell(tags):
    return tuple(int(tags[axis]) for axis in "xyz")


def _moved(cell, by):
    return tuple(at + step for at, step in zip(cell, by, strict=True))


def chunk_payloads(tags):
    """Returns a chunk's block entities by world cell, `DUMMY` entries included."""
    level = level_of(tags)
    entries = level.get("block_entities", level.get("TileEntities", []))
    payloads = {_cell(entry): _payload(entry["id"], entry) for entry in entries}
    assert len(payloads) == len(entries), "two block entities share a cell"
    return payloads


def _entity(kind, position, tags):
    own = {key: tag for key, tag in tags.items() if key not in ("id", "Id", "Pos")}
    return Entity(short(kind), tuple(map(float, position)), own)


def _sponge_size(root):
    return tuple(int(root[key]) % 65536 for key in ("Width", "Height", "Length"))


def _read_sponge(path, root):
    holder, is_nested = root.get("Blocks", root), root.get("Version") == 3
    payloads = {}
    for entry in holder.get("BlockEntities", holder.get("TileEntities", [])):
        cell = tuple(map(int, entry["Pos"]))
        if is_nested and "Data" in entry:
            payloads[cell] = _payload(entry["Id"], entry["Data"])
        else:
            payloads[cell] = _payload(entry["Id"], entry, "Pos")
            if root.get("Version", 1) == 1:
                payloads[cell].tags.pop("ContentVersion", None)
    # Version 2 has its entities in the world's frame, and version 3 from the low corner.
    low = np.zeros(3) if is_nested else np.array(root.get("Offset", (0, 0, 0)), float)
    entities = [
        _entity(each["Id"], each["Pos"] - low, each.get("Data", each) if is_nested else each)
        for each in root.get("Entities", [])
    ]
    return _stated(root), _sponge_size(root), read_schem(path), payloads, entities


def _stated(root):
    return int(root.get("DataVersion", root.get("MinecraftDataVersion", 0))) or None


def _mcedit_numbers(root):
    numbers = np.asarray(root["Blocks"]).view(np.uint8).astype(int)
    if "AddBlocks" in root:
        pairs = np.asarray(root["AddBlocks"]).view(np.uint8).astype(int)
        nibbles = (
            [pairs >> 4, pairs & 15] if "SchematicaMapping" in root else [pairs & 15, pairs >> 4]
        )
        numbers += 256 * np.stack(nibbles, axis=1).ravel()[: len(numbers)]
    elif "Add" in root:
        numbers += 256 * np.asarray(root["Add"]).view(np.uint8).astype(int)
    return numbers.tolist()


def _read_mcedit(root):
    names = {int(number): name for name, number in root.get("SchematicaMapping", {}).items()}
    pairs = zip(_mcedit_numbers(root), root["Data"].tolist(), strict=True)
    texts = [f"{short(names.get(n, n))}:{data}" if n else AIR for n, data in pairs]
    size = _sponge_size(root)
    states = dict(zip(in_file_order((0, 0, 0), size), texts, strict=True))
    payloads = {_cell(each): _payload(each["id"], each) for each in root.get("TileEntities", [])}
    entities = [_entity(each["id"], each["Pos"], each) for each in root.get("Entities", [])]
    return None, size, states, payloads, entities


def _region_box(region):
    position, size = (np.array(_cell(region[key])) for key in ("Position", "Size"))
    low = np.where(size > 0, position, position + size + 1)
    return low, low + abs(size)


def _read_litematic(path, root):
    boxes = [_region_box(region) for region in root["Regions"].values()]
    corner = np.min([low for low, _ in boxes], axis=0)
    size = np.max([high for _, high in boxes], axis=0) - corner
    shift = (-corner).tolist()
    states = read_litematic(path)
    if any(shift):
        states = {_moved(cell, shift): state for cell, state in states.items()}
    payloads, entities = {}, []
    for region, box in zip(root["Regions"].values(), boxes, strict=True):
        low, high = ((each - corner).tolist() for each in box)
        payloads = {cell: each for cell, each in payloads.items() if not is_in(cell, low, high)}
        for entry in region.get("TileEntities", []):
            cell, tags = _moved(_cell(entry), low), entry.get("TileNBT", entry)
            payloads[cell] = _payload(tags.get("id") or entity_type(states[cell]), tags)
        # Unlike block entities, these are measured from `Position`, which may be a high corner.
        start = _cell(region["Position"]) - corner
        entities += [_entity(e["id"], e["Pos"] + start, e) for e in region.get("Entities", [])]
    return _stated(root), tuple(size.tolist()), states, payloads, entities


def is_in(cell, low, high):
    return all(start <= at < end for start, at, end in zip(low, cell, high, strict=True))


def _read_structure(root):
    names = list(map(state_text, root.get("palette") or root["palettes"][0]))
    states, payloads = {}, {}
    for entry in root["blocks"]:
        cell = tuple(map(int, entry["pos"]))
        states[cell] = names[entry["state"]]
        if "nbt" in entry:
            payloads[cell] = _payload(entry["nbt"]["id"], entry["nbt"])
    entities = [_entity(e["nbt"]["id"], e["pos"], e["nbt"]) for e in root.get("entities", [])]
    return _stated(root), tuple(map(int, root["size"])), states, payloads, entities


def read_build(path):
    """Reads a Minecraft build of any kind, which it tells by the tags."""
    root = nbtlib.load(path)
    root = root.get("Schematic", root)
    if "Regions" in root:
        return Build(*_read_litematic(path, root))
    if "blocks" in root:
        return Build(*_read_structure(root))
    return Build(*(_read_mcedit(root) if "Materials" in root else _read_sponge(path, root)))


def upgraded_states(build):
    """Returns the cells that a build covers, in today's spelling and with one kind of air."""
    upgraded = {state: upgrade_state(state, build.version) for state in set(build.states.values())}
    upgraded |= {state: AIR for state, new in upgraded.items() if new in ("cave_air", "void_air")}
    return {cell: upgraded[old] for cell, old in build.states.items() if upgraded[old] != VOID}


# What a payload holds, in any version


def typed(tag):
    """Returns tags as plain values that are equal only if their NBT types are equal too."""
    if isinstance(tag, dict):
        return {str(key): typed(each) for key, each in tag.items()}
    return list(map(typed, tag)) if isinstance(tag, list) else tag.snbt()


def stacks_of(payload):
    """Returns the tags of a payload's item stacks."""
    single = [payload.tags[key] for key in ("item", "Book", "RecordItem") if key in payload.tags]
    return [stack for stack in (*payload.tags.get("Items", []), *single) if "id" in stack]


def is_plain(stack):
    extra = {key: tag for key, tag in stack.items() if key not in ("Slot", "id", "Count", "count")}
    return typed(extra) in ({}, {"tag": {"Damage": "0"}})


def _component_text(component):
    if isinstance(component, list):
        return "".join(map(_component_text, component))
    if isinstance(component, dict):
        own = component.get("text", component.get("", ""))
        return str(own) + _component_text(component.get("extra", []))
    return "" if component is None else str(component)


def _line_text(line, version):
    if version >= 4290:
        return _component_text(line)
    try:
        return _component_text(json.loads(line))
    except json.JSONDecodeError:
        return str(line)


def sign_lines(payload, version):
    """Returns a sign's four front and four back lines as plain text.

    It reads only the form of `version`, so lines in another version's form are blank or garbled.
    """
    tags = payload.tags
    if version < 3439:
        lines = [tags.get(f"Text{number}", "") for number in range(1, 5)] + [""] * 4
    else:
        sides = [tags.get(side, {}) for side in ("front_text", "back_text")]
        lines = [line for side in sides for line in side.get("messages", [""] * 4)]
    return tuple(_line_text(line, version) for line in lines)


def summary(payload, version):
    """Returns the stacks as (slot, id, count), and the sign lines, that a game of `version` finds.

    A payload with neither, `DUMMY` included, gives two empty tuples.
    """
    count = "count" if version >= 3818 else "Count"
    stacks = [
        (int(stack.get("Slot", -1)), short(stack["id"]), int(stack.get(count, count == "count")))
        for stack in stacks_of(payload)
    ]
    lines = sign_lines(payload, version) if payload.type.endswith("sign") else ()
    return tuple(sorted(stacks)), lines if any(lines) else ()


def _is_blank(tag):
    if isinstance(tag, dict | list | str):
        return len(tag) == 0
    return not np.asarray(tag).any()


def is_empty(payload, version):
    """Says whether a payload holds nothing that a newly placed block would lack."""
    tags = dict(payload.tags)
    if ":" in payload.type:
        return False
    if tags.get("TransferCooldown") == -1:
        del tags["TransferCooldown"]
    if payload.type.endswith("sign") and not any(sign_lines(payload, version)):
        for key in ("Text1", "Text2", "Text3", "Text4", "Color", "front_text", "back_text"):
            tags.pop(key, None)
    return all(map(_is_blank, tags.values()))


# Hytale's prefabs


class Prefab(NamedTuple):
    """A prefab's payloads by cell from its anchor. Each leaves out cells with the default.

    `fluids` has a name and a level for every row, dry ones included. Documents are as bson decodes
    them, whichever kind of file they come from.
    """

    components: dict
    support: dict
    chances: dict
    fluids: dict
    entities: list


def _document(tree):
    return bson.json_util.loads(json.dumps(tree))


def _read_json_prefab(path):
    tree, prefab = json.loads(path.read_bytes()), Prefab({}, {}, {}, {}, [])
    shift = [-tree.get(f"anchor{axis}", 0) for axis in "XYZ"]
    for entry in tree["blocks"]:
        cell, percent = _moved(_cell(entry), shift), entry["name"].rpartition("%")[0]
        if "components" in entry:
            prefab.components[cell] = _document(entry["components"])
        if entry.get("support"):
            prefab.support[cell] = entry["support"]
        if float(percent or 100) != 100:
            prefab.chances[cell] = float(percent) / 100
    for row in tree.get("fluids", []):
        prefab.fluids[_moved(_cell(row), shift)] = row["name"], row["level"]
    prefab.entities.extend(map(_document, tree.get("entities", [])))
    return prefab


def _read_lpf_entry(stream, x, z, fluid_names, prefab):
    y, _, flags = stream.numbers(">hiB")
    if flags & 1 and (chance := stream.number(">f")) != 1:
        prefab.chances[x, y, z] = chance
    if flags & 2:
        prefab.components[x, y, z] = bson.decode(stream.sized(">H"))
    if flags & 8 and (support := stream.number("B")):
        prefab.support[x, y, z] = support
    stream.read(2 * bool(flags & 16) + bool(flags & 32))
    if flags & 4:
        prefab.fluids[x, y, z] = fluid_names[stream.number(">i")], stream.number("B")


def _read_lpf(path):
    stream, prefab = Stream(path.read_bytes()[12:]), Prefab({}, {}, {}, {}, [])
    _, fluid_names = [
        {stream.number(">i"): stream.sized(">H").decode() for _ in range(stream.number(">i"))}
        for _ in range(2)
    ]
    for _ in range(stream.number(">i")):
        x, z, count = stream.numbers(">hhi")
        for _ in range(count):
            _read_lpf_entry(stream, x, z, fluid_names, prefab)
        prefab.entities.extend(bson.decode(stream.sized(">H")) for _ in range(stream.number(">H")))
    assert stream.read() == b""
    return prefab


def read_prefab(path):
    """Reads the payloads of a `.prefab.json` or a `.lpf`."""
    return _read_lpf(path) if path.suffix == ".lpf" else _read_json_prefab(path)
