"""Writes a MagicaVoxel file: each block as a cube of its colour."""

import collections
import itertools
import re
import struct
from collections.abc import Iterator, Mapping
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.build import Build, refuse_blocks
from pipelines.formats.losses import Losses
from pipelines.formats.vox.chunks import LONGEST_SIDE, Attributes
from pipelines.formats.vox.palette import material_of
from pipelines.formats.vox.scene import MOST_VOXELS
from pipelines.voxels.block import Block
from pipelines.voxels.colours import srgb_colours
from pipelines.voxels.materials import is_visible

_COLOURS = 255
_EDITORS_REACH = 1000  # cells from 0
_NUMBERED_NAME = re.compile(r"(?:colour|glass|lamp)_([0-9]{1,3})")


class _Paint(NamedTuple):
    colour: tuple[int, ...]
    material: tuple[tuple[str, str], ...]


def write_vox(file: BinaryIO, build: Build, losses: Losses) -> None:
    """Writes a picture of the blocks, which loses nothing by leaving out their payloads."""
    paints, numbers = _palette({n: block for n, block in build.blocks.items() if is_visible(block)})
    cells = build.numbered(numbers, np.uint8)[:, :, ::-1].transpose(0, 2, 1)  # its z is up
    if (count := np.count_nonzero(cells)) > MOST_VOXELS:
        raise ValueError(
            f"{count:,} voxels are over its limit of {MOST_VOXELS:,}; give a smaller box"
        )
    models, corner = list(_models(cells)), _corner(cells.shape, losses)
    build.check_sections(low=(corner[0], corner[2], -corner[1] - cells.shape[1]))
    colours = np.full((_COLOURS + 1, 4), 255, np.uint8)
    for number, paint in paints.items():
        colours[number - 1, :3] = paint.colour
    chunks = [
        *(chunk for _, model in models for chunk in _model_chunks(model)),
        *_scene(models, corner),
        _chunk("RGBA", colours.tobytes()),
        *(
            _chunk("MATL", _ints(n), _pairs(dict(p.material)))
            for n, p in paints.items()
            if p.material
        ),
    ]
    file.write(b"VOX " + _ints(150) + b"MAIN" + _ints(0, sum(map(len, chunks))))
    file.writelines(chunks)


def _palette(blocks: Mapping[int, Block]) -> tuple[dict[int, _Paint], dict[int, int]]:
    """Returns the paint of each colour number, and the number of each id.

    Blocks that look alike share a number. Those that came from a .vox file keep theirs.
    """
    colours = srgb_colours(list(blocks.values())).tolist()
    looks = {
        block_id: _Paint(tuple(colour), tuple(material_of(block).items()))
        for (block_id, block), colour in zip(blocks.items(), colours, strict=True)
    }
    paints: dict[int, _Paint] = {}
    numbers = {}
    for block_id, block in blocks.items():
        match = _NUMBERED_NAME.fullmatch(block.name)
        if match and 0 < (number := int(match[1])) <= _COLOURS and number not in paints:
            paints[number], numbers[block_id] = looks[block_id], number
    known = {paint: number for number, paint in paints.items()}
    free = collections.deque(number for number in range(1, _COLOURS + 1) if number not in paints)
    for block_id, paint in looks.items():
        if paint not in known and free:
            known[paint] = free.popleft()
            paints[known[paint]] = paint
        if block_id not in numbers and paint in known:
            numbers[block_id] = known[paint]
    left_over = {block.name for block_id, block in blocks.items() if block_id not in numbers}
    refuse_blocks(left_over, f"its {_COLOURS} colours are taken; give some blocks the same colour")
    return paints, numbers


def _corner(shape: tuple[int, ...], losses: Losses) -> tuple[int, ...]:
    """Returns where the low corner goes: so that the build opens at 0, if the editor shows that."""
    width, depth, height = shape
    if max(width, depth) > 2 * _EDITORS_REACH or height > _EDITORS_REACH:
        losses.remarks.append(
            f"MagicaVoxel shows {2 * _EDITORS_REACH:,} x {_EDITORS_REACH:,} x "
            f"{2 * _EDITORS_REACH:,} cells, and may clip or move what lies beyond"
        )
    x = 0 if width <= _EDITORS_REACH else -(width // 2)
    return x, -depth if depth <= _EDITORS_REACH else -(depth // 2), 0


def _models(cells: NDArray[np.uint8]) -> Iterator[tuple[tuple[int, ...], NDArray[np.uint8]]]:
    """Cuts the cells into models, each with its low corner. The outermost keep the bounds."""
    corners = list(itertools.product(*(range(0, size, LONGEST_SIDE) for size in cells.shape)))
    for corner in corners:
        model = cells[tuple(slice(start, start + LONGEST_SIDE) for start in corner)]
        if corner in (corners[0], corners[-1]) or model.any():
            yield corner, model


def _model_chunks(model: NDArray[np.uint8]) -> tuple[bytes, bytes]:
    places = np.nonzero(model)
    voxels = np.stack([*places, model[places]], axis=1, dtype=np.uint8, casting="unsafe")
    return _chunk("SIZE", _ints(*model.shape)), _chunk("XYZI", _ints(len(voxels)), voxels.tobytes())


def _scene(
    models: list[tuple[tuple[int, ...], NDArray[np.uint8]]], low: tuple[int, ...]
) -> Iterator[bytes]:
    """Yields a root, a group, and for each model a transform and a shape."""
    transforms = range(2, 2 + 2 * len(models), 2)
    yield _transform(0, child=1, layer=-1, frame={})
    yield _chunk("nGRP", _ints(1), _pairs({}), _ints(len(models), *transforms))
    for number, (node, (corner, model)) in enumerate(zip(transforms, models, strict=True)):
        pivot = np.add(corner, np.floor_divide(model.shape, 2)) + low
        yield _transform(node, child=node + 1, layer=0, frame={"_t": " ".join(map(str, pivot))})
        yield _chunk("nSHP", _ints(node + 1), _pairs({}), _ints(1, number), _pairs({}))
    yield _chunk("LAYR", _ints(0), _pairs({}), _ints(-1))


def _transform(node: int, child: int, layer: int, frame: Attributes) -> bytes:
    return _chunk("nTRN", _ints(node), _pairs({}), _ints(child, -1, layer, 1), _pairs(frame))


def _chunk(kind: str, *parts: bytes) -> bytes:
    return b"".join([kind.encode(), _ints(sum(map(len, parts)), 0), *parts])


def _pairs(attributes: Attributes) -> bytes:
    texts = (text.encode() for pair in attributes.items() for text in pair)
    return _ints(len(attributes)) + b"".join(_ints(len(text)) + text for text in texts)


def _ints(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}i", *numbers)
