"""Models the light that a vanilla server and a Paper server hold after loading a chunk.

`chunks` maps (x, z) to root tags, and `sections` is the range of the dimension's section heights.
Only loading is modelled: not upgrades, and not Paper's later repair of chunk borders.
"""

import functools
import itertools

import numpy as np

from tests.reference.saves import level_of, levels_of, sections_of

AIR = {"air", "cave_air", "void_air"}
FIRST_PADDED = 2529

# Each light version with the DataVersion of the last release before it, since all that follows a
# release leads to the next one. They are 1.21.8, 1.19.4, 1.18.2, 1.17.1 and 1.16.5.
LIGHT_VERSIONS = {10: 4440, 9: 3337, 8: 2975, 7: 2730, 5: 2586}
STATE_TAGS = {"SkyLight": "starlight.skylight_state", "BlockLight": "starlight.blocklight_state"}
NO_STATE, ALL_ZERO, WITH_ARRAY = 0, 1, (2, 3)

DARK = np.zeros((16, 16, 16), np.uint8)
DAYLIGHT = np.full((16, 16, 16), 15, np.uint8)


def near_sections(chunks, place):
    """Returns the heights of a chunk's sections that hold a block or touch one that does."""
    near = set()
    for dx, dz in itertools.product((-1, 0, 1), repeat=2):
        tags = chunks.get((place[0] + dx, place[1] + dz))
        if tags is not None and is_finished(tags):
            near |= {y + dy for y in occupied_sections(tags) for dy in (-1, 0, 1)}
    return near


def vanilla_light(chunks, place, sections, has_sky):
    """Returns vanilla's sky and block light as [x, y, z], or None if the chunk is unlit to it."""
    tags = chunks[place]
    if not is_finished(tags) or not level_of(tags).get("isLightOn"):
        return None
    sky = _vanilla_sky(tags, sections, near_sections(chunks, place)) if has_sky else {}
    return _column(sky, sections), _column(_stored_arrays(tags, "BlockLight"), sections)


def paper_light(chunks, place, sections, has_sky):
    """Returns Paper's sky and block light as [x, y, z], or None if the chunk is unlit to it."""
    tags = chunks[place]
    names = ["BlockLight", "SkyLight"] if has_sky else ["BlockLight"]
    if not _is_marked_for_paper(tags) or not _paper_can_parse(tags, sections, names):
        return None
    sky = _paper_sky(tags, sections) if has_sky else {}
    return _column(sky, sections), _column(_paper_arrays(tags, "BlockLight"), sections)


def paper_light_version(data_version):
    """Returns the light version of the Paper that writes such chunks, or None before 1.17."""
    return next((own for own, before in LIGHT_VERSIONS.items() if data_version > before), None)


def is_finished(tags):
    return level_of(tags).get("Status") in ("full", "minecraft:full")


def occupied_sections(tags):
    """Returns the heights of a chunk's own sections that hold a block other than air."""
    is_padded = tags["DataVersion"] >= FIRST_PADDED
    return {y for y, section in sections_of(tags).items() if _holds_block(section, is_padded)}


def _holds_block(section, is_padded):
    states = section.get("block_states", {})
    palette = states.get("palette", section.get("Palette", []))
    is_block = [_name_of(entry) not in AIR for entry in palette]
    if all(is_block) or not any(is_block):  # then the indices cannot matter, and may be absent
        return any(is_block)
    words = np.asarray(states.get("data", section.get("BlockStates"))).astype("<i8").tobytes()
    width = max(4, (len(palette) - 1).bit_length())
    return any(is_block[index] for index in _used_indices(words, width, is_padded))


def _name_of(entry):
    if not isinstance(entry, str):
        entry = next(entry[key] for key in ("Name", "id", "") if key in entry)
    return entry.removeprefix("minecraft:")


@functools.lru_cache(4096)  # keyed by content, so that tests may edit tags between calls
def _used_indices(words, width, is_padded):
    bits = np.unpackbits(np.frombuffer(words, np.uint8), bitorder="little")
    if is_padded:
        bits = bits.reshape(-1, 64)[:, : 64 // width * width].ravel()
    indices = bits[: 4096 * width].reshape(4096, width) @ (1 << np.arange(width))
    return frozenset(indices.tolist())


def _stored_arrays(tags, name):
    found = sections_of(tags).items()
    return {y: levels_of(section[name]) for y, section in found if name in section}


def _vanilla_sky(tags, sections, near):
    heights = _light_heights(sections)
    sky = {y: levels for y, levels in _stored_arrays(tags, "SkyLight").items() if y in heights}
    top = max(sky, default=-np.inf)
    for y in reversed(heights):
        if y in sky:
            continue
        if y > top:
            sky[y] = DAYLIGHT
        else:
            sky[y] = DARK if y in near else _repeat_lowest_layer(sky[y + 1])
    return sky


def _is_marked_for_paper(tags):
    level, own = level_of(tags), paper_light_version(tags["DataVersion"])
    has_own_version = own is not None and level.get("starlight.light_version") == own
    return is_finished(tags) and "isLightOn" in level and has_own_version


def _paper_can_parse(tags, sections, names):
    """Tells whether all sections are in range and have the arrays that their states promise."""
    for y, section in sections_of(tags).items():
        promised = [name for name in names if section.get(STATE_TAGS[name]) in WITH_ARRAY]
        if y not in _light_heights(sections) or any(name not in section for name in promised):
            return False
    return True


def _paper_arrays(tags, name):
    arrays = {}
    for y, section in sections_of(tags).items():
        state = section.get(STATE_TAGS[name], NO_STATE)
        if state != NO_STATE:
            arrays[y] = DARK if state == ALL_ZERO else levels_of(section[name])
    return arrays


def _paper_sky(tags, sections):
    """Returns the sky light by height.

    Paper spells darkness as a state, so a section without one is never dark for being near. It is
    open sky above the chunk's own highest block, and otherwise takes after the section above.
    """
    sky = _paper_arrays(tags, "SkyLight")
    top = max(occupied_sections(tags), default=-np.inf)
    for y in reversed(_light_heights(sections)):
        if y not in sky:
            sky[y] = DAYLIGHT if y > top else _repeat_lowest_layer(sky.get(y + 1, DAYLIGHT))
    return sky


def _light_heights(sections):
    return range(sections[0] - 1, sections[-1] + 2)


def _repeat_lowest_layer(levels):
    return levels[:, :1].repeat(16, axis=1)


def _column(arrays, sections):
    return np.concatenate([arrays.get(y, DARK) for y in sections], axis=1)
