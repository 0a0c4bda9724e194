"""Takes a .vox file apart into its models, the nodes of its scene and its palette."""

import dataclasses
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.binary import Cursor
from pipelines.support.errors import FormatError, placed

Attributes = dict[str, str]

LONGEST_SIDE = 256  # a voxel's coordinates are bytes


class Model(NamedTuple):
    size: NDArray[np.int32]
    voxels: NDArray[np.uint8]  # rows of x, y, z and a colour's number


@dataclasses.dataclass
class Node:
    """A transform, a group or a shape. Of an animation it has the first frame."""

    attributes: Attributes
    children: list[int] = dataclasses.field(default_factory=list)
    frame: Attributes = dataclasses.field(default_factory=dict)
    layer: int | None = None
    model: int | None = None


class VoxFile:
    """The chunks that matter, in the editor's own axes.

    Attributes:
        palette: Rows of red, green, blue and alpha for the colours from 1 up, if it has its own.
        materials: By the colour's number.
    """

    def __init__(self, data: bytes) -> None:
        self.models: list[Model] = []
        self.nodes: dict[int, Node] = {}
        self.layers: dict[int, Attributes] = {}
        self.materials: dict[int, Attributes] = {}
        self.palette: NDArray[np.uint8] | None = None
        self._size: NDArray[np.int32] | None = None

        if data[:4] != b"VOX " or data[8:12] != b"MAIN":
            raise FormatError("not a MagicaVoxel file: it does not begin with VOX and MAIN")
        *_, children = _take_chunk(Cursor(data[8:]))
        cursor = Cursor(children)
        while not cursor.is_at_end:
            kind, content, _ = _take_chunk(cursor)
            try:
                self._add_chunk(kind, Cursor(content))
            except FormatError as error:
                raise placed(f"a chunk {kind}", error) from None

    def _add_chunk(self, kind: str, content: Cursor) -> None:
        match kind:
            case "SIZE":
                self._size = content.array("<i4", 3)
            case "XYZI":
                self.models.append(_take_model(content, self._size))
                self._size = None
            case "RGBA":
                self.palette = content.array(np.uint8, 255 * 4).reshape(-1, 4)
            case "MATL" | "LAYR":
                number = content.number("<i")
                known = self.materials if kind == "MATL" else self.layers
                known[number] = _take_attributes(content)
            case "nTRN" | "nGRP" | "nSHP":
                number = content.number("<i")
                self.nodes[number] = _take_node(kind, content)


def _take_chunk(cursor: Cursor) -> tuple[str, bytes, bytes]:
    kind, own, children = cursor.take(4), cursor.number("<I"), cursor.number("<I")
    return kind.decode(errors="replace"), cursor.take(own), cursor.take(children)


def _take_model(content: Cursor, size: NDArray[np.int32] | None) -> Model:
    if size is None:
        raise FormatError("no SIZE comes before it")
    shown = " x ".join(map(str, size))
    if size.min() < 0 or size.max() > LONGEST_SIDE:
        raise FormatError(f"a model has at most {LONGEST_SIDE} voxels to a side, not {shown}")
    voxels = content.array(np.uint8, 4 * content.number("<I")).reshape(-1, 4)
    if len(outside := voxels[np.any(voxels[:, :3] >= size, axis=1), :3]):
        raise FormatError(f"the voxel {tuple(outside[0].tolist())} is outside its model of {shown}")
    return Model(size, voxels)


def _take_node(kind: str, content: Cursor) -> Node:
    node = Node(_take_attributes(content))
    if kind == "nTRN":
        child, _, node.layer, frames = content.array("<i4", 4).tolist()
        node.children, node.frame = [child], _take_attributes(content) if frames else {}
    elif kind == "nGRP":
        node.children = content.array("<i4", content.number("<I")).tolist()
    elif content.number("<I"):
        node.model = content.number("<i")
    return node


def _take_attributes(content: Cursor) -> Attributes:
    return {content.text("<I"): content.text("<I") for _ in range(content.number("<I"))}
