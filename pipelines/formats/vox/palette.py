"""Turns a .vox file's colours and materials into blocks."""

import itertools
import math

from jaxcore import Opacity
from pipelines.formats.vox.chunks import Attributes, VoxFile
from pipelines.support.errors import FormatError
from pipelines.voxels.block import Block, Triple
from pipelines.voxels.materials import is_clear

_BRIGHTEST = 15


def block_of(file: VoxFile, number: int) -> Block:
    """Takes a colour's number, from 1 to 255."""
    red, green, blue = (_DEFAULT if file.palette is None else file.palette)[number - 1][:3]
    colour, material = (int(red), int(green), int(blue)), file.materials.get(number, {})
    match material.get("_type"):
        case "_glass":
            return Block(f"glass_{number}", Opacity.TRANSPARENT, colour=colour)
        case "_emit" if any(light := _light_of(colour, material)):
            # Under Hytale's rules no light leaves a solid block.
            return Block(f"lamp_{number}", Opacity.TRANSPARENT, light, colour=colour)
    return Block(f"colour_{number}", colour=colour)


def material_of(block: Block) -> Attributes:
    """Returns the material that `block_of` would read as this block's light and clarity."""
    if level := max(block.light):
        power = 1 if level == _BRIGHTEST else ((level - 0.5) / _BRIGHTEST) ** 2
        return {"_type": "_emit", "_emit": f"{power:.4g}"}
    return {"_type": "_glass", "_trans": "0.5", "_alpha": "0.5"} if is_clear(block) else {}


def _light_of(colour: Triple, material: Attributes) -> Triple:
    """Returns the light that a material of some colour emits.

    A level is a reach in blocks, and so goes with the square root of the power.
    """
    power = _amount(material, "_emit", _amount(material, "_weight", 1))
    power *= 1 + _amount(material, "_flux", 0)
    level = math.ceil(_BRIGHTEST * math.sqrt(min(power, 1)))
    red, green, blue = (round(level * part / (max(colour) or 1)) for part in colour)
    return red, green, blue


def _amount(material: Attributes, key: str, default: float) -> float:
    try:
        amount = float(material.get(key, default))
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise FormatError(f"a material's {key} must be a number from 0 up, not {material[key]!r}")
    return amount


def _default_palette() -> list[tuple[int, ...]]:
    """Returns the palette of a file that has none.

    The editor's: a cube of six steps without its black, then ramps in the steps between.
    """
    cube = list(itertools.product(range(255, -1, -51), repeat=3))[:-1]
    steps = [step for step in range(255, 0, -17) if step % 51]
    hues = (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1)
    return cube + [tuple(step * part for part in hue) for hue in hues for step in steps]


_DEFAULT = _default_palette()
