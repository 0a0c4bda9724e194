"""Decodes a Minecraft chunk of any version from 1.13 on."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import COORDINATE_LIMIT
from pipelines.errors import FormatError, reading
from pipelines.formats.binary import unpack_bit_fields
from pipelines.formats.minecraft.nbt import parse_nbt
from pipelines.formats.minecraft.states import State, make_state
from pipelines.formats.trees import field
from pipelines.lighting.stored import Validity

SIDE = 16

_CELLS = SIDE**3
_FINISHED = {"full", "fullchunk", "postprocessed"}
_FARTHEST_CHUNK = COORDINATE_LIMIT // SIDE - 1

# Values of `DataVersion` from which on something holds.
_HAS_PALETTES, _HAS_MODERN_LIGHT, _PADS_WORDS, _HAS_NO_LEVEL = 1519, 1901, 2529, 2844


class Blocks(NamedTuple):
    palette: list[State]
    cells: NDArray[Any] | None  # None if all hold the first entry


class Chunk(NamedTuple):
    x: int
    z: int
    span: range  # of the sections within the world's height
    blocks: dict[int, Blocks]  # by section; an absent one is air
    sky_light: dict[int, NDArray[np.uint8]]
    block_light: dict[int, NDArray[np.uint8]]
    validity: Validity


def decode_chunk(data: bytes) -> Chunk | None:
    """Returns None for a chunk that the game has not finished generating."""
    root = parse_nbt(data)
    version = field(root, "DataVersion", int, 0)
    if version < _HAS_PALETTES:
        raise FormatError(f"DataVersion {version} is older than 1.13, which is not supported")
    level = root if version >= _HAS_NO_LEVEL else field(root, "Level", dict)
    if field(level, "Status", str, "full").removeprefix("minecraft:") not in _FINISHED:
        return None
    x, z = field(level, "xPos", int), field(level, "zPos", int)
    if max(abs(x), abs(z)) > _FARTHEST_CHUNK:
        raise FormatError(f"it claims the position ({x}, {z}), more than a billion blocks from 0")

    chunk = Chunk(x, z, range(0), {}, {}, {}, _validity(level, version))
    for section in field(level, "sections" if level is root else "Sections", list, []):
        y = _section_number(section, "Y")
        with reading(f"section {y}"):
            _add_section(chunk, y, section, version)
    return chunk._replace(span=_span(level, chunk.blocks))


def _section_number(tree: Any, key: str) -> int:
    number: int = field(tree, key, int)
    if not -128 <= number < 128:
        raise FormatError(f"{key} is {number}, beyond the height of any world")
    return number


def _validity(level: dict[str, Any], version: int) -> Validity:
    if version < _HAS_MODERN_LIGHT:  # the game relights these when it upgrades them
        return Validity.OUTDATED
    is_lit = field(level, "isLightOn", int, 0) or "starlight.light_version" in level
    return Validity.VALID if is_lit else Validity.NEVER_LIT


def _span(level: dict[str, Any], blocks: dict[int, Blocks]) -> range:
    """The height is not stored as such: it is the dimension's usual one, or what the data needs."""
    lowest = _section_number(level, "yPos") if "yPos" in level else min([0, *blocks])
    usual_end = {0: 16, -4: 20}.get(lowest, lowest + 1)
    return range(min([lowest, *blocks]), max([usual_end - 1, *blocks]) + 1)


def _add_section(chunk: Chunk, y: int, section: dict[str, Any], version: int) -> None:
    if version >= _HAS_NO_LEVEL:
        holder, palette_key, data_key = field(section, "block_states", dict, {}), "palette", "data"
    else:
        holder, palette_key, data_key = section, "Palette", "BlockStates"
    if palette := [_decode_state(entry) for entry in field(holder, palette_key, list, [])]:
        cells = None
        if len(palette) > 1:
            words = field(holder, data_key, np.ndarray)
            cells = _unpack_indices(words, len(palette), padded=version >= _PADS_WORDS)
        chunk.blocks[y] = Blocks(palette, cells)
    for key, arrays in (("SkyLight", chunk.sky_light), ("BlockLight", chunk.block_light)):
        nibbles = field(section, key, np.ndarray, ())
        if len(nibbles) == 0 or chunk.validity is Validity.NEVER_LIT:
            continue
        if len(nibbles) != _CELLS // 2 or nibbles.dtype != np.uint8:
            raise FormatError(f"{key} has {nibbles.nbytes:,} bytes instead of {_CELLS // 2:,}")
        arrays[y] = nibbles.copy()  # a view would keep the whole chunk's bytes alive


def _decode_state(entry: Any) -> State:
    if isinstance(entry, dict) and "" in entry:  # how a list holds a bare name among compounds
        entry = entry[""]
    if isinstance(entry, str):
        return make_state(entry, {})
    name = field(entry, "id", str, None) or field(entry, "Name", str)
    properties = field(entry, "Properties", dict, None) or field(entry, "properties", dict, {})
    return make_state(name, {key: field(properties, key, str) for key in properties})


def _unpack_indices(words: NDArray[Any], palette_size: int, padded: bool) -> NDArray[Any]:
    bits = max(4, (palette_size - 1).bit_length())
    per_word = 64 // bits
    expected = -(-_CELLS // per_word) if padded else _CELLS * bits // 64
    if bits > 16 or words.itemsize != 8 or len(words) != expected:
        raise FormatError(f"it has {len(words)} words of indices, not {expected} of {bits} bits")
    cells: NDArray[Any]
    if padded:
        shifts = np.arange(per_word, dtype=np.uint64) * np.uint64(bits)
        shifted = (words.astype(np.uint64)[:, None] >> shifts).astype(np.uint16)
        cells = shifted.ravel()[:_CELLS] & (1 << bits) - 1
    else:
        cells = unpack_bit_fields(words.astype("<u8").view(np.uint8), bits, _CELLS)
    if cells.max() >= palette_size:
        raise FormatError(f"a cell holds id {cells.max()}, outside its palette of {palette_size}")
    return cells
