"""Hytale's light trees. `native/src/hytale/tree.h` has the fast twins.

A node cuts its cells, in stored order, into eight runs. It is a byte with a bit for each run that
is a node in turn, and then the runs in order: a nested node, or the one value of all its cells.
"""

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SECTION_SHAPE, SIDE
from pipelines.formats.binary import to_xyz
from pipelines.formats.native import library
from pipelines.support.errors import FormatError
from pipelines.voxels.boxes import Section

_CHILDREN = 8
_CELLS = SIDE**3
_CORRUPT = "its light tree is corrupt"


def encode_tree(light: Section) -> bytes:
    """Returns the smallest tree, which is the one that the server writes."""
    if isinstance(light, int):
        return b"\0" + light.to_bytes(2) * _CHILDREN
    return _encode_node(light.transpose(1, 2, 0).astype(">u2").tobytes())


def decode_tree(tree: bytes) -> NDArray[np.uint16]:
    native = library.load()
    if native is None:
        runs: list[bytes] = []
        if _decode_node(tree, 0, _CELLS // _CHILDREN, runs) != len(tree):
            raise FormatError(_CORRUPT)
        return to_xyz(np.frombuffer(b"".join(runs), ">u2").astype(np.uint16), SIDE)
    light = np.empty(SECTION_SHAPE, np.uint16)
    if not native.voxjax_decode_tree(tree, len(tree), light.ctypes.data, light.nbytes):
        raise FormatError(_CORRUPT)
    return light


def _encode_node(cells: bytes) -> bytes:
    size = len(cells) // _CHILDREN
    if size == 2:
        return b"\0" + cells
    branches, children = 0, []
    for child in range(_CHILDREN):
        run = cells[child * size : (child + 1) * size]
        is_mixed = run[2:] != run[:-2]
        branches |= is_mixed << child
        children.append(_encode_node(run) if is_mixed else run[:2])
    return bytes([branches]) + b"".join(children)


def _decode_node(tree: bytes, place: int, run: int, runs: list[bytes]) -> int:
    """Appends the cells of the node at `place` to `runs`, and returns where the node ends."""
    if place >= len(tree) or (run == 1 and tree[place]):
        raise FormatError(_CORRUPT)
    branches = tree[place]
    place += 1
    for child in range(_CHILDREN):
        if branches >> child & 1:
            place = _decode_node(tree, place, run // _CHILDREN, runs)
        else:
            runs.append(tree[place : place + 2] * run)
            place += 2
    return place
