"""Places a .vox file's models by its scene graph, and turns its z up into our y up."""

import collections
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.vox.chunks import Attributes, Model, Node, VoxFile
from pipelines.support.errors import FormatError
from pipelines.voxels.boxes import CellBox

Integers = NDArray[np.int64]

_ROOT = 0
_Y_UP = np.array([(1, 0, 0), (0, 0, 1), (0, -1, 0)])
# A few shared groups can repeat a model without bounds.
_DEEPEST = 128
MOST_VOXELS = 1 << 26
_LIMITS = {"nodes": 1 << 17, "voxels": MOST_VOXELS}


class Instance(NamedTuple):
    """A model in its place: the point p of its own box lies at `turn @ p + corner`."""

    model: Model
    turn: Integers
    corner: Integers

    @property
    def box(self) -> CellBox:
        ends = np.sort([self.corner, self.turn @ self.model.size + self.corner], axis=0)
        return CellBox(*map(tuple, ends.tolist()))

    def cells(self) -> NDArray[np.int32]:
        # Along an axis that is reversed, a voxel's low corner becomes its cell's high one.
        first = self.corner + np.minimum(self.turn.sum(axis=1), 0)
        return self.model.voxels[:, :3] @ self.turn.T.astype(np.int32) + first.astype(np.int32)


def place_models(file: VoxFile) -> list[Instance]:
    """Places each model of a file by its scene graph.

    Without a graph, further models are frames of the first, whose low corner goes to 0.
    """
    if not file.nodes:
        return [Instance(m, _Y_UP, np.array([0, 0, m.size[1]])) for m in file.models[:1]]
    for what, count in _count_below(file, _ROOT, (), {}).items():
        if count > _LIMITS[what]:
            raise FormatError(f"its scene unfolds to {count:,} {what}, over {_LIMITS[what]:,}")
    return list(_unfold(file))


def _count_below(
    file: VoxFile, number: int, above: tuple[int, ...], known: dict[int, collections.Counter[str]]
) -> collections.Counter[str]:
    """Checks the graph and sums up what it would unfold to, with one visit to each node."""
    if number in above:
        cycle = " -> ".join(map(str, (*above[above.index(number) :], number)))
        raise FormatError(f"its scene graph has a cycle: {cycle}")
    if len(above) > _DEEPEST:
        raise FormatError(f"its scene graph is over {_DEEPEST} nodes deep")
    if number not in file.nodes:
        raise FormatError(f"its scene graph names the node {number}, which is missing")
    if number not in known:
        node, counts = file.nodes[number], collections.Counter(nodes=1)
        if _is_shown(file, node):
            counts["voxels"] = sum(len(model.voxels) for model in _models_of(file, node))
            for child in node.children:
                counts.update(_count_below(file, child, (*above, number), known))
        known[number] = counts
    return known[number]


def _unfold(file: VoxFile) -> Iterator[Instance]:
    pending = [(_ROOT, _Y_UP, np.zeros(3, np.int64))]
    while pending:
        number, turn, centre = pending.pop()
        node = file.nodes[number]
        if _is_shown(file, node):
            turn, centre = turn @ _turn_of(node.frame), centre + turn @ _shift_of(node.frame)
            for model in _models_of(file, node):
                yield Instance(model, turn, centre - turn @ (model.size // 2))
            pending += [(child, turn, centre) for child in reversed(node.children)]


def _is_shown(file: VoxFile, node: Node) -> bool:
    layer = {} if node.layer is None else file.layers.get(node.layer, {})
    return "1" not in (node.attributes.get("_hidden"), layer.get("_hidden"))


def _models_of(file: VoxFile, node: Node) -> list[Model]:
    if node.model is None:
        return []
    if node.model not in range(len(file.models)):
        raise FormatError(f"its scene graph names the model {node.model}, which is missing")
    return [file.models[node.model]]


def _turn_of(frame: Attributes) -> Integers:
    """Decodes a frame's rotation into a matrix.

    Two pairs of bits give the columns of the first two rows, and three more the signs.
    """
    text = frame.get("_r", "4")
    code = int(text) if re.fullmatch(r"[0-9]{1,3}", text) else 0
    first, second = code & 3, code >> 2 & 3
    if first == second or 3 in (first, second):
        raise FormatError(f"{text!r} is not a rotation")
    signs = 1 - 2 * (code >> np.array([[4], [5], [6]]) & 1)
    return signs * np.eye(3, dtype=np.int64)[[first, second, 3 - first - second]]


def _shift_of(frame: Attributes) -> Integers:
    text = frame.get("_t", "0 0 0")
    parts = text.split()
    if len(parts) != 3 or not all(re.fullmatch(r"-?[0-9]{1,10}", part) for part in parts):
        raise FormatError(f"{text!r} is not a translation of three whole numbers")
    return np.array(parts, np.int64)
